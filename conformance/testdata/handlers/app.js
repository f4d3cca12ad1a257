// Custom resources: two of the CDK's own, and two inline ones that answer through the modules that unfold supplies.
const cdk = require('aws-cdk-lib');
const { aws_lambda: lambda, aws_s3: s3, aws_s3_notifications: notifications, aws_sqs: sqs } = cdk;

const app = new cdk.App();
const revised = Number(app.node.getContext('revision')) > 1;
const stack = new cdk.Stack(app, 'Uploads');

// Naming the bucket replaces it.
const bucket = new s3.Bucket(stack, 'Files', {
  bucketName: revised ? 'named-uploads' : undefined,
  versioned: true,
  removalPolicy: cdk.RemovalPolicy.DESTROY,
  autoDeleteObjects: true,
});
const arrivals = new sqs.Queue(stack, 'Arrivals');
bucket.addObjectCreatedNotification(new notifications.SqsDestination(arrivals), { prefix: 'in/' });
new cdk.CfnOutput(stack, 'Bucket', { value: bucket.bucketName });
new cdk.CfnOutput(stack, 'Queue', { value: arrivals.queueArn });

const word = new cdk.CfnParameter(stack, 'Word', { default: 'café' });
const inline = (name, runtime, source) => {
  const handler = new lambda.Function(stack, `${name}Handler`, { runtime, handler: 'index.handler', code: lambda.Code.fromInline(source) });
  const resource = new cdk.CustomResource(stack, `${name}Resource`, { serviceToken: handler.functionArn, properties: { Word: word.valueAsString, Times: 2 } });
  new cdk.CfnOutput(stack, name, { value: `${resource.ref} ${resource.getAttString('Said')}` });
};
inline('Node', lambda.Runtime.NODEJS_22_X, `
const response = require('cfn-response');
exports.handler = (event, context) => {
  const { Word, Times } = event.ResourceProperties;
  response.send(event, context, response.SUCCESS, { Said: [event.RequestType, Word, JSON.stringify(Times)].join(' ') }, 'from-node');
};`);
inline('Python', lambda.Runtime.PYTHON_3_13, `
import cfnresponse
def handler(event, context):
    word = event["ResourceProperties"]["Word"]
    status = cfnresponse.FAILED if word == "no" else cfnresponse.SUCCESS
    cfnresponse.send(event, context, status, {"Said": event["RequestType"] + " " + word}, "from-python", reason="it would not say " + word)
`);
