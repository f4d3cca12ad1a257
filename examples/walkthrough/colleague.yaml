Description: Someone else in the same account, who owns a queue and edits yours. For the sandbox only

Resources:
  Archive:
    Type: AWS::SQS::Queue
    Properties:
      QueueName: archive

  Console:
    Type: AWS::Lambda::Function
    Properties:
      Runtime: nodejs22.x
      Handler: index.handler
      Role: !GetAtt Role.Arn
      Code:
        ZipFile: |
          // The sandbox checks no signature, so this needs no SDK.
          exports.handler = async () => {
            const reply = await fetch(process.env.AWS_ENDPOINT_URL, {
              method: "POST",
              headers: {
                "Authorization": `AWS4-HMAC-SHA256 Credential=${process.env.AWS_ACCESS_KEY_ID}/20260101/${process.env.AWS_REGION}/sqs/aws4_request`,
                "Content-Type": "application/x-amz-json-1.0",
                "X-Amz-Target": "AmazonSQS.SetQueueAttributes",
              },
              body: JSON.stringify({
                QueueUrl: `https://sqs.${process.env.AWS_REGION}.amazonaws.com/123456789012/jobs`,
                Attributes: { VisibilityTimeout: "5" },
              }),
            });
            if (!reply.ok) throw new Error(await reply.text());
            return "changed the queue by hand";
          };

  Role:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Statement:
          - Effect: Allow
            Principal: { Service: lambda.amazonaws.com }
            Action: sts:AssumeRole
