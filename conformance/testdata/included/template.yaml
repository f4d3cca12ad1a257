Transform: AWS::Serverless-2016-10-31
Metadata:
  Bulk: PADDING
Resources:
  Greeter:
    Type: AWS::Serverless::Function
    Properties:
      Description: Café
      Runtime: python3.13
      Handler: index.main
      InlineCode: "def main(event, context): pass"
      Fn::Transform:
        Name: AWS::Include
        Parameters:
          Location: settings.yaml
Outputs:
  Function:
    Value: !Ref Greeter
