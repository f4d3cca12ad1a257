Description: A work queue, and a role that may read it

Parameters:
  Archive:
    Description: The name of a second queue, if one is wanted
    Type: String
    Default: ""

Conditions:
  HasArchive: !Not [!Equals [!Ref Archive, ""]]

Resources:
  Jobs:
    Type: AWS::SQS::Queue
    Properties:
      QueueName: jobs
      VisibilityTimeout: 30

  Worker:
    Type: AWS::IAM::Role
    Properties:
      RoleName: worker
      AssumeRolePolicyDocument:
        Statement:
          - Effect: Allow
            Principal: { Service: lambda.amazonaws.com }
            Action: sts:AssumeRole
      Policies:
        - PolicyName: work
          PolicyDocument:
            Statement:
              - Effect: Allow
                Action: sqs:ReceiveMessage
                Resource: !GetAtt Jobs.Arn

  ArchiveQueue:
    Type: AWS::SQS::Queue
    Condition: HasArchive
    DependsOn: Jobs
    Properties:
      QueueName: !Ref Archive

Outputs:
  JobsUrl:
    Value: !Ref Jobs
