AWSTemplateFormatVersion: 2010-09-09
Description: An encrypted inbox and work queue. Production alone gets an alarm.

Parameters:
  Environment:
    Type: String
    AllowedValues: [dev, prod]
  Project:
    Type: String
    Default: inbox
    AllowedPattern: (?!aws)[a-z][a-z0-9-]{2,19}
    ConstraintDescription: must be 3 to 20 lowercase letters, digits or hyphens, and not start with "aws"

Mappings:
  Settings:
    dev:
      VisibilityTimeout: 30
      MaxReceives: 2
    prod:
      VisibilityTimeout: 300
      MaxReceives: 5

Conditions:
  IsProd: !Equals [!Ref Environment, prod]

Resources:
  Key:
    Type: AWS::KMS::Key
    Properties:
      Description: !Sub Encrypts ${Project} in ${Environment}
      EnableKeyRotation: true
      PendingWindowInDays: !If [IsProd, !Ref AWS::NoValue, 7]
      KeyPolicy:
        Version: 2012-10-17
        Statement:
          - Effect: Allow
            Principal:
              AWS: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:root
            Action: kms:*
            Resource: "*"

  KeyAlias:
    Type: AWS::KMS::Alias
    Properties:
      AliasName: !Sub alias/${Project}-${Environment}
      TargetKeyId: !Ref Key

  Bucket:
    Type: AWS::S3::Bucket
    DeletionPolicy: !If [IsProd, Retain, Delete]
    UpdateReplacePolicy: !If [IsProd, Retain, Delete]
    Properties:
      BucketEncryption:
        ServerSideEncryptionConfiguration:
          - ServerSideEncryptionByDefault:
              SSEAlgorithm: aws:kms
              KMSMasterKeyID: !GetAtt Key.Arn
      Tags:
        - Key: environment
          Value: !Ref Environment

  BucketPolicy:
    Type: AWS::S3::BucketPolicy
    Properties:
      Bucket: !Ref Bucket
      PolicyDocument:
        Version: 2012-10-17
        Statement:
          - Effect: Deny
            Principal: "*"
            Action: s3:*
            Resource: [!GetAtt Bucket.Arn, !Sub "${Bucket.Arn}/*"]
            Condition:
              Bool:
                aws:SecureTransport: "false"

  DeadLetters:
    Type: AWS::SQS::Queue
    Properties:
      KmsMasterKeyId: !Ref Key
      MessageRetentionPeriod: 1209600

  Queue:
    Type: AWS::SQS::Queue
    Properties:
      KmsMasterKeyId: !Ref Key
      VisibilityTimeout: !FindInMap [Settings, !Ref Environment, VisibilityTimeout]
      RedrivePolicy:
        deadLetterTargetArn: !GetAtt DeadLetters.Arn
        maxReceiveCount: !FindInMap [Settings, !Ref Environment, MaxReceives]

  WorkerRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: 2012-10-17
        Statement:
          - Effect: Allow
            Principal:
              Service: lambda.amazonaws.com
            Action: sts:AssumeRole
      Policies:
        - PolicyName: work
          PolicyDocument:
            Version: 2012-10-17
            Statement:
              - Effect: Allow
                Action: [sqs:ReceiveMessage, sqs:DeleteMessage, sqs:GetQueueAttributes]
                Resource: !GetAtt Queue.Arn
              - Effect: Allow
                Action: s3:GetObject
                Resource: !Sub ${Bucket.Arn}/*
              - Effect: Allow
                Action: kms:Decrypt
                Resource: !GetAtt Key.Arn

  DeadLetterAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: IsProd
    Properties:
      AlarmDescription: !Sub ${Project} has messages that it could not process
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions:
        - Name: QueueName
          Value: !GetAtt DeadLetters.QueueName
      Statistic: Maximum
      Period: 60
      EvaluationPeriods: 1
      Threshold: 0
      ComparisonOperator: GreaterThanThreshold

Outputs:
  BucketName:
    Value: !Ref Bucket
  QueueUrl:
    Value: !Ref Queue
    Export:
      Name: !Sub ${AWS::StackName}-queue
  AlarmArn:
    Condition: IsProd
    Value: !GetAtt DeadLetterAlarm.Arn
