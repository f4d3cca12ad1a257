// A web service in a stage, in two regions.
const cdk = require('aws-cdk-lib');
const { aws_autoscaling: autoscaling, aws_cloudfront: cloudfront, aws_cloudfront_origins: origins, aws_cognito: cognito, aws_dynamodb: dynamodb,
  aws_ec2: ec2, aws_ecs: ecs, aws_ecs_patterns: patterns, aws_rds: rds, aws_s3: s3 } = cdk;

const app = new cdk.App();
const revised = Number(app.node.getContext('revision')) > 1;
const account = process.env.CDK_DEFAULT_ACCOUNT;
const stage = new cdk.Stage(app, 'Prod', { env: { account, region: 'eu-west-1' } });

const network = new cdk.Stack(stage, 'Network');
const vpc = new ec2.Vpc(network, 'Vpc', { maxAzs: 2, natGateways: revised ? 2 : 1 });
vpc.addGatewayEndpoint('S3', { service: ec2.GatewayVpcEndpointAwsService.S3 });
new cdk.CfnOutput(network, 'VpcId', { value: vpc.vpcId });

const service = new cdk.Stack(stage, 'Service');
const database = new rds.DatabaseInstance(service, 'Database', {
  vpc,
  engine: rds.DatabaseInstanceEngine.POSTGRES,
  allocatedStorage: revised ? 200 : 100,
});
const table = new dynamodb.TableV2(service, 'Sessions', { partitionKey: { name: 'id', type: dynamodb.AttributeType.STRING } });
const web = new patterns.ApplicationLoadBalancedFargateService(service, 'Web', {
  cluster: new ecs.Cluster(service, 'Cluster', { vpc }),
  minHealthyPercent: 100,
  taskImageOptions: {
    image: ecs.ContainerImage.fromRegistry(revised ? 'web:2' : 'web:1'),
    environment: { TABLE: table.tableName, HOST: database.dbInstanceEndpointAddress },
    secrets: { PASSWORD: ecs.Secret.fromSecretsManager(database.secret, 'password') },
  },
});
web.service.autoScaleTaskCount({ maxCapacity: 4 }).scaleOnCpuUtilization('Cpu', { targetUtilizationPercent: revised ? 60 : 50 });
database.connections.allowDefaultPortFrom(web.service);
table.grantReadWriteData(web.taskDefinition.taskRole);
new autoscaling.AutoScalingGroup(service, 'Workers', {
  vpc,
  launchTemplate: new ec2.LaunchTemplate(service, 'Worker', {
    instanceType: new ec2.InstanceType('t3.micro'),
    machineImage: ec2.MachineImage.genericLinux({ 'eu-west-1': 'ami-12345678' }),
    securityGroup: new ec2.SecurityGroup(service, 'WorkerGroup', { vpc }),
  }),
  maxCapacity: revised ? 3 : 2,
});
new cdk.CfnOutput(service, 'ServiceArn', { value: web.service.serviceArn });
new cdk.CfnOutput(service, 'TaskDefinition', { value: web.taskDefinition.taskDefinitionArn });

const edge = new cdk.Stack(stage, 'Edge', { env: { account, region: 'us-east-1' } });
const site = new cloudfront.Distribution(edge, 'Site', {
  defaultBehavior: { origin: origins.S3BucketOrigin.withOriginAccessControl(new s3.Bucket(edge, 'Pages')) },
  defaultRootObject: revised ? 'home.html' : 'index.html',
});
new cognito.UserPool(edge, 'Users').addClient('Browser', { oAuth: { callbackUrls: [`https://${site.domainName}/`] } });
new cdk.CfnOutput(edge, 'Distribution', { value: site.distributionId });

for (const stack of [network, service, edge]) {
  cdk.RemovalPolicies.of(stack).destroy();
}
