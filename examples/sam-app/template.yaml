AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: A notes service, reached through two APIs, a queue and a schedule

Globals:
  Function:
    Runtime: python3.13
    Timeout: 10
    Layers:
      - !Ref Shared
    Environment:
      Variables:
        TABLE: !Ref Notes

Resources:
  Notes:
    Type: AWS::Serverless::SimpleTable

  Inbox:
    Type: AWS::SQS::Queue
    Properties:
      VisibilityTimeout: 60

  Shared:
    Type: AWS::Serverless::LayerVersion
    Properties:
      ContentUri: layer/
      CompatibleRuntimes: [python3.13]
      RetentionPolicy: Delete

  Reader:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: src/
      Handler: app.read
      AutoPublishAlias: live
      Policies:
        - DynamoDBReadPolicy:
            TableName: !Ref Notes
      Events:
        Rest:
          Type: Api
          Properties:
            Path: /notes/{id}
            Method: get
        Http:
          Type: HttpApi
          Properties:
            Path: /notes/{id}
            Method: get

  Writer:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: src/
      Handler: app.write
      Policies:
        - DynamoDBWritePolicy:
            TableName: !Ref Notes
      Events:
        Queued:
          Type: SQS
          Properties:
            Queue: !GetAtt Inbox.Arn
        Hourly:
          Type: Schedule
          Properties:
            Schedule: rate(1 hour)

Outputs:
  RestUrl:
    Value: !Sub https://${ServerlessRestApi}.execute-api.${AWS::Region}.${AWS::URLSuffix}/Prod/notes
  HttpUrl:
    Value: !Sub https://${ServerlessHttpApi}.execute-api.${AWS::Region}.${AWS::URLSuffix}/notes
  QueueUrl:
    Value: !Ref Inbox
  TableName:
    Value: !Ref Notes
