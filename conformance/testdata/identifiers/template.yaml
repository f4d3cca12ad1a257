Description: Resources whose physical ID is not enough to find them by
Parameters:
  Zone: {Type: String}
Resources:
  Address:
    Type: AWS::EC2::EIP
    Properties:
      Tags: [{Key: revision, Value: first}]
  Web:
    Type: AWS::Route53::RecordSet
    Properties: {HostedZoneId: !Ref Zone, Name: www.shop.test, Type: A, TTL: 60, ResourceRecords: [!Ref Address]}
  Wildcard:
    Type: AWS::Route53::RecordSet
    Properties: {HostedZoneId: !Ref Zone, Name: "*.Apps.shop.test", Type: A, TTL: 60, ResourceRecords: [192.0.2.4]}
  Blue:
    Type: AWS::Route53::RecordSet
    Properties: {HostedZoneName: shop.test., Name: api.shop.test., Type: A, SetIdentifier: blue, Weight: 1, TTL: 60, ResourceRecords: [192.0.2.1]}
  Green:
    Type: AWS::Route53::RecordSet
    Properties: {HostedZoneName: shop.test., Name: api.shop.test., Type: A, SetIdentifier: green, Weight: 1, TTL: 60, ResourceRecords: [192.0.2.2]}
  Mail:
    Type: AWS::Route53::RecordSetGroup
    Properties:
      HostedZoneName: shop.test.
      RecordSets:
        - {Name: shop.test., Type: MX, TTL: 60, ResourceRecords: [10 mail.shop.test.]}
        - {Name: mail.shop.test., Type: A, TTL: 60, ResourceRecords: [192.0.2.3]}
  Daily:
    Type: AWS::Scheduler::Schedule
    Properties:
      Description: first
      ScheduleExpression: rate(1 day)
      FlexibleTimeWindow: {Mode: "OFF"}
      Target: {Arn: "arn:aws:sqs:us-east-1:123456789012:jobs", RoleArn: "arn:aws:iam::123456789012:role/scheduling"}
  Grouped:
    Type: AWS::Scheduler::Schedule
    Properties:
      GroupName: reports
      Description: first
      ScheduleExpression: rate(7 days)
      FlexibleTimeWindow: {Mode: "OFF"}
      Target: {Arn: "arn:aws:sqs:us-east-1:123456789012:jobs", RoleArn: "arn:aws:iam::123456789012:role/scheduling"}
Outputs:
  Allocation: {Value: !GetAtt Address.AllocationId}
  Schedule: {Value: !GetAtt Grouped.Arn}
