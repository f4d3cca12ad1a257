Transform: AWS::Serverless-2016-10-31
Resources:
  Mailbox:
    Type: AWS::Serverless::Application
    Properties:
      Location: https://s3.us-east-1.amazonaws.com/published-apps/mailbox.yaml
      Parameters:
        Delay: 5
  Worker:
    Type: AWS::Serverless::Application
    Properties:
      Location: local/template.yaml
      Parameters:
        QueueArn: !GetAtt Mailbox.Outputs.QueueArn
        Alias: live
Outputs:
  QueueUrl:
    Value: !GetAtt Mailbox.Outputs.QueueUrl
  Function:
    Value: !GetAtt Worker.Outputs.Function
  Table:
    Value: !GetAtt Worker.Outputs.Table
