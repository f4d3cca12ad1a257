Transform: AWS::Serverless-2016-10-31
Parameters:
  QueueArn:
    Type: String
  Alias:
    Type: String
Resources:
  Store:
    Type: AWS::Serverless::Application
    Properties:
      Location: inner/template.yaml
  Consumer:
    Type: AWS::Serverless::Function
    Properties:
      Runtime: python3.13
      Handler: app.main
      CodeUri: code/
      AutoPublishAlias: !Ref Alias
      Environment:
        Variables:
          TABLE: !GetAtt Store.Outputs.Table
      Events:
        Queued:
          Type: SQS
          Properties:
            Queue: !Ref QueueArn
Outputs:
  Function:
    Value: !Ref Consumer
  Table:
    Value: !GetAtt Store.Outputs.Table
