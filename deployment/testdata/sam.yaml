# A SAM application of the services that the sandbox has. sam.expanded.json is AWS's translation of it.
Transform: AWS::Serverless-2016-10-31
Globals:
  Function:
    Runtime: nodejs22.x
    Handler: index.handler
    AutoPublishAlias: live
Resources:
  Orders:
    Type: AWS::Serverless::SimpleTable
  Inbox:
    Type: AWS::SQS::Queue
  Placed:
    Type: AWS::SNS::Topic
  Front:
    Type: AWS::Serverless::Function
    Properties:
      InlineCode: exports.handler = async () => {}
      FunctionUrlConfig: {AuthType: AWS_IAM}
      Policies:
        - SQSSendMessagePolicy: {QueueName: !GetAtt Inbox.QueueName}
  Worker:
    Type: AWS::Serverless::Function
    Properties:
      InlineCode: exports.handler = async () => {}
      Policies:
        - DynamoDBCrudPolicy: {TableName: !Ref Orders}
      Events:
        Job: {Type: SQS, Properties: {Queue: !GetAtt Inbox.Arn}}
        News: {Type: SNS, Properties: {Topic: !Ref Placed}}
