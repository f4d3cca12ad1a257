// The CDK apps that the benchmarks deploy. To write their templates again, run `node app.js` in this folder.
const fs = require('node:fs');
const cdk = require('aws-cdk-lib');
const { aws_apigateway: apigateway, aws_dynamodb: dynamodb, aws_ec2: ec2, aws_ecs: ecs, aws_ecs_patterns: patterns,
  aws_lambda: lambda, aws_sqs: sqs } = cdk;

const app = new cdk.App({ analyticsReporting: false });
const stack = (name) => new cdk.Stack(app, name, { synthesizer: new cdk.DefaultStackSynthesizer({ generateBootstrapVersionRule: false }) });

const api = stack('api');
const table = new dynamodb.Table(api, 'Table', { partitionKey: { name: 'id', type: dynamodb.AttributeType.STRING } });
const queue = new sqs.Queue(api, 'Queue');
const handler = new lambda.Function(api, 'Handler', {
  runtime: lambda.Runtime.NODEJS_22_X,
  handler: 'index.handler',
  code: lambda.Code.fromInline('exports.handler = async () => "revision-1"'),
  environment: { TABLE: table.tableName, QUEUE: queue.queueUrl },
});
table.grantReadWriteData(handler);
queue.grantSendMessages(handler);
new apigateway.LambdaRestApi(api, 'Api', { handler, cloudWatchRole: false });

const service = stack('service');
new patterns.ApplicationLoadBalancedFargateService(service, 'Web', {
  cluster: new ecs.Cluster(service, 'Cluster', { vpc: new ec2.Vpc(service, 'Vpc', { maxAzs: 2 }) }),
  minHealthyPercent: 100,
  taskImageOptions: { image: ecs.ContainerImage.fromRegistry('web:revision-1') },
});

for (const each of [api, service]) {
  cdk.RemovalPolicies.of(each).destroy();
}
for (const { stackName, template } of app.synth().stacks) {
  fs.writeFileSync(`${stackName}.json`, JSON.stringify(template, null, 1) + '\n');
}
