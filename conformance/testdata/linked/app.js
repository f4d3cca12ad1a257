// Two stacks, linked by exports. The second holds a nested stack, and uses a macro.
const cdk = require('aws-cdk-lib');
const { aws_dynamodb: dynamodb, aws_lambda: lambda, aws_lambda_event_sources: sources, aws_logs: logs, aws_s3: s3, aws_sns: sns,
  aws_sns_subscriptions: subscriptions, aws_sqs: sqs, aws_ssm: ssm } = cdk;

const app = new cdk.App();
const revised = Number(app.node.getContext('revision')) > 1;
const removalPolicy = cdk.RemovalPolicy.DESTROY;
cdk.Tags.of(app).add('team', revised ? 'payments' : 'orders');

const data = new cdk.Stack(app, 'Data');
const table = new dynamodb.Table(data, 'Orders', { // retained, by the CDK's default
  partitionKey: { name: 'id', type: dynamodb.AttributeType.STRING },
  billingMode: dynamodb.BillingMode.PAY_PER_REQUEST,
});
const bucket = new s3.Bucket(data, 'Receipts', { removalPolicy, versioned: revised, enforceSSL: true });
const topic = new sns.Topic(data, 'Placed');
new cdk.CfnOutput(data, 'Table', { value: table.tableName });
new cdk.CfnOutput(data, 'Bucket', { value: bucket.bucketName });
new cdk.CfnOutput(data, 'Topic', { value: topic.topicArn });

const service = new cdk.Stack(app, 'Service');
service.addTransform('AWS::LanguageExtensions');
// Naming the queue replaces it, and so its policy, subscription and event source mapping too.
const inbox = new sqs.Queue(service, 'Inbox', { queueName: revised ? 'inbox' : undefined, visibilityTimeout: cdk.Duration.seconds(60) });
topic.addSubscription(new subscriptions.SqsSubscription(inbox));
new ssm.StringParameter(service, 'Settings', { parameterName: '/shop/settings', stringValue: service.toJsonString({ table: table.tableName }) });
if (!revised) {
  new ssm.StringParameter(service, 'Legacy', { stringValue: 'on' });
}

const workers = new cdk.NestedStack(service, 'Workers');
const worker = new lambda.Function(workers, 'Worker', {
  runtime: lambda.Runtime.NODEJS_22_X,
  handler: 'index.handler',
  code: lambda.Code.fromAsset('handler'),
  memorySize: revised ? 512 : undefined,
  environment: { TABLE: table.tableName, BUCKET: bucket.bucketName },
  logGroup: new logs.LogGroup(workers, 'Logs', { removalPolicy }),
  events: [new sources.SqsEventSource(inbox)],
});
table.grantWriteData(worker);
bucket.grantPut(worker);
new cdk.CfnOutput(service, 'Queue', { value: inbox.queueUrl });
new cdk.CfnOutput(service, 'Function', { value: worker.functionName });
