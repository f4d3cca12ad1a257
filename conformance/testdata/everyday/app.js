// The constructs that most serverless apps are made of, with their defaults.
const cdk = require('aws-cdk-lib');
const { aws_apigateway: apigateway, aws_apigatewayv2: apigatewayv2, aws_apigatewayv2_integrations: integrations, aws_cloudwatch: cloudwatch,
  aws_cloudwatch_actions: actions, aws_dynamodb: dynamodb, aws_events: events, aws_events_targets: targets, aws_iam: iam, aws_kms: kms,
  aws_lambda: lambda, aws_lambda_event_sources: sources, aws_logs: logs, aws_route53: route53, aws_s3: s3, aws_secretsmanager: secretsmanager,
  aws_sns: sns, aws_sqs: sqs, aws_stepfunctions: sfn, aws_stepfunctions_tasks: tasks } = cdk;

const app = new cdk.App();
const revised = Number(app.node.getContext('revision')) > 1;
const stack = new cdk.Stack(app, 'Everyday', { env: { account: process.env.CDK_DEFAULT_ACCOUNT, region: process.env.CDK_DEFAULT_REGION } });
cdk.RemovalPolicies.of(stack).destroy();
cdk.Tags.of(stack).add('revision', revised ? 'two' : 'one');
const text = (name) => ({ name, type: dynamodb.AttributeType.STRING });

const key = new kms.Key(stack, 'Key', { alias: 'everyday', enableKeyRotation: !revised });
const secret = new secretsmanager.Secret(stack, 'Secret', {
  encryptionKey: key,
  generateSecretString: { secretStringTemplate: '{"user":"shop"}', generateStringKey: 'password', passwordLength: 24, excludePunctuation: true },
});
const bucket = new s3.Bucket(stack, 'Files', {
  encryptionKey: key,
  blockPublicAccess: s3.BlockPublicAccess.BLOCK_ALL,
  lifecycleRules: [{ expiration: cdk.Duration.days(revised ? 60 : 30) }],
  cors: [{ allowedMethods: [s3.HttpMethods.GET], allowedOrigins: ['*'] }],
});
const table = new dynamodb.Table(stack, 'Table', {
  partitionKey: text('pk'),
  sortKey: text('sk'),
  billingMode: dynamodb.BillingMode.PAY_PER_REQUEST,
  stream: dynamodb.StreamViewType.NEW_AND_OLD_IMAGES,
  timeToLiveAttribute: 'expires',
  pointInTimeRecoverySpecification: { pointInTimeRecoveryEnabled: true },
});
for (const name of ['owner', 'status', ...(revised ? ['day'] : [])]) {
  table.addGlobalSecondaryIndex({ indexName: name, partitionKey: text(name) });
}

const failures = new sqs.Queue(stack, 'Failures', { enforceSSL: true, retentionPeriod: cdk.Duration.days(14) });
const handler = new lambda.Function(stack, 'Handler', {
  runtime: lambda.Runtime.NODEJS_22_X,
  architecture: lambda.Architecture.ARM_64,
  handler: 'index.handler',
  code: lambda.Code.fromAsset('handler'),
  environment: { TABLE: table.tableName, SECRET: secret.secretArn, USER_NAME: secret.secretValueFromJson('user').unsafeUnwrap() },
  deadLetterQueue: failures,
  retryAttempts: revised ? 0 : 1,
  tracing: lambda.Tracing.ACTIVE,
  logGroup: new logs.LogGroup(stack, 'Logs', { retention: logs.RetentionDays.ONE_WEEK }),
});
const live = handler.addAlias('live');
handler.addFunctionUrl();
handler.addEventSource(new sources.DynamoEventSource(table, {
  startingPosition: lambda.StartingPosition.LATEST,
  batchSize: revised ? 20 : 10,
  onFailure: new sources.SqsDlq(failures),
  filters: [lambda.FilterCriteria.filter({ eventName: lambda.FilterRule.isEqual('INSERT') })],
}));
table.grantReadWriteData(handler);
secret.grantRead(handler);
new iam.ManagedPolicy(stack, 'ReadFiles', {
  roles: [handler.role],
  statements: [new iam.PolicyStatement({ actions: [revised ? 's3:GetObject*' : 's3:GetObject'], resources: [bucket.arnForObjects('*')] })],
});

const rest = new apigateway.LambdaRestApi(stack, 'Rest', {
  handler: live,
  defaultCorsPreflightOptions: { allowOrigins: apigateway.Cors.ALL_ORIGINS },
  deployOptions: { description: revised ? 'second' : 'first', throttlingRateLimit: 50, throttlingBurstLimit: 100, metricsEnabled: true },
});
if (revised) {
  new apigateway.Resource(stack, 'Health', { parent: rest.root, pathPart: 'health' }); // with a preflight method
}
const http = new apigatewayv2.HttpApi(stack, 'Http', { corsPreflight: { allowOrigins: ['*'] } });
http.addRoutes({
  path: revised ? '/v2/items' : '/items',
  methods: [apigatewayv2.HttpMethod.GET, apigatewayv2.HttpMethod.POST],
  integration: new integrations.HttpLambdaIntegration('Items', handler),
});

const machine = new sfn.StateMachine(stack, 'Machine', {
  definitionBody: sfn.DefinitionBody.fromChainable(new tasks.LambdaInvoke(stack, 'Work', { lambdaFunction: handler })
    .next(new sfn.Wait(stack, 'Pause', { time: sfn.WaitTime.duration(cdk.Duration.seconds(revised ? 9 : 3)) }))),
  logs: { destination: new logs.LogGroup(stack, 'MachineLogs'), level: sfn.LogLevel.ERROR },
});
const bus = new events.EventBus(stack, 'Bus');
const placed = new events.Rule(stack, 'Placed', {
  eventBus: bus,
  eventPattern: { source: [revised ? 'shop.v2' : 'shop'] },
  targets: [new targets.SfnStateMachine(machine, { deadLetterQueue: failures })],
});
new events.Rule(stack, 'Nightly', {
  schedule: events.Schedule.cron({ hour: '3', minute: '0' }),
  targets: [new targets.LambdaFunction(handler, { event: events.RuleTargetInput.fromObject({ job: 'nightly' }) })],
});

const pager = new sns.Topic(stack, 'Pager');
const alarm = handler.metricErrors().createAlarm(stack, 'Errors', { threshold: revised ? 5 : 1, evaluationPeriods: 2 });
alarm.addAlarmAction(new actions.SnsAction(pager));
new cloudwatch.MathExpression({ expression: 'bad / calls', usingMetrics: { bad: rest.metricServerError(), calls: rest.metricCount() } })
  .createAlarm(stack, 'ErrorRate', { threshold: 0.05, evaluationPeriods: 3 });

const zone = route53.HostedZone.fromLookup(stack, 'Zone', { domainName: 'shop.test' });
new route53.ARecord(stack, 'Apex', { zone, target: route53.RecordTarget.fromIpAddresses(revised ? '192.0.2.2' : '192.0.2.1') });
new route53.CnameRecord(stack, 'Api', { zone, recordName: revised ? 'api2' : 'api', domainName: cdk.Fn.parseDomainName(http.apiEndpoint) });
new route53.TxtRecord(stack, 'Mail', { zone, values: ['v=spf1 -all'] });

for (const [name, value] of Object.entries({
  Key: key.keyArn, Secret: secret.secretArn, Bucket: bucket.bucketName, Table: table.tableName, Function: handler.functionName,
  Alias: live.functionArn, Rest: rest.restApiId, Http: http.apiId, Machine: machine.stateMachineArn, Bus: bus.eventBusName,
  Rule: placed.ruleArn, Alarm: alarm.alarmName, Pager: pager.topicArn,
})) {
  new cdk.CfnOutput(stack, `${name}Output`, { key: name, value });
}
