Transform: AWS::Serverless-2016-10-31
Parameters:
  Delay:
    Type: Number
Resources:
  Queue:
    Type: AWS::SQS::Queue
    Properties:
      DelaySeconds: !Ref Delay
      VisibilityTimeout: 40
  Seen:
    Type: AWS::Serverless::SimpleTable
Outputs:
  QueueUrl:
    Value: !Ref Queue
  QueueArn:
    Value: !GetAtt Queue.Arn
