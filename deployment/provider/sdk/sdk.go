// Package sdk is the first tier: the types that are served by direct calls to their services.
package sdk

import (
	"maps"
	"slices"

	"github.com/unfold/unfold/deployment/provider"
	"github.com/unfold/unfold/deployment/provider/apigateway"
	"github.com/unfold/unfold/deployment/provider/apigatewayv2"
	"github.com/unfold/unfold/deployment/provider/cdk"
	"github.com/unfold/unfold/deployment/provider/cloudwatch"
	"github.com/unfold/unfold/deployment/provider/dynamodb"
	"github.com/unfold/unfold/deployment/provider/ecr"
	"github.com/unfold/unfold/deployment/provider/events"
	"github.com/unfold/unfold/deployment/provider/iam"
	"github.com/unfold/unfold/deployment/provider/internal/balancing"
	"github.com/unfold/unfold/deployment/provider/internal/containers"
	"github.com/unfold/unfold/deployment/provider/internal/network"
	"github.com/unfold/unfold/deployment/provider/internal/pipes"
	"github.com/unfold/unfold/deployment/provider/internal/scheduler"
	"github.com/unfold/unfold/deployment/provider/kms"
	"github.com/unfold/unfold/deployment/provider/lambda"
	"github.com/unfold/unfold/deployment/provider/logs"
	"github.com/unfold/unfold/deployment/provider/route53"
	"github.com/unfold/unfold/deployment/provider/s3"
	"github.com/unfold/unfold/deployment/provider/secretsmanager"
	"github.com/unfold/unfold/deployment/provider/sns"
	"github.com/unfold/unfold/deployment/provider/sqs"
	"github.com/unfold/unfold/deployment/provider/ssm"
	"github.com/unfold/unfold/deployment/provider/stepfunctions"
)

// constructors is never changed.
var constructors = map[string]func() provider.Provider{
	"AWS::ApiGateway::Account":                  apigateway.Account,
	"AWS::ApiGateway::Deployment":               apigateway.Deployment,
	"AWS::ApiGateway::Method":                   apigateway.Method,
	"AWS::ApiGateway::Resource":                 apigateway.Resource,
	"AWS::ApiGateway::RestApi":                  apigateway.RestAPI,
	"AWS::ApiGateway::Stage":                    apigateway.Stage,
	"AWS::ApiGatewayV2::Api":                    apigatewayv2.API,
	"AWS::ApiGatewayV2::Integration":            apigatewayv2.Integration,
	"AWS::ApiGatewayV2::Route":                  apigatewayv2.Route,
	"AWS::ApiGatewayV2::Stage":                  apigatewayv2.Stage,
	"AWS::CDK::Metadata":                        cdk.Metadata,
	"AWS::CloudWatch::Alarm":                    cloudwatch.Alarm,
	"AWS::DynamoDB::Table":                      dynamodb.Table,
	"AWS::EC2::EIP":                             network.EIP,
	"AWS::EC2::InternetGateway":                 network.InternetGateway,
	"AWS::EC2::NatGateway":                      network.NatGateway,
	"AWS::EC2::Route":                           network.Route,
	"AWS::EC2::RouteTable":                      network.RouteTable,
	"AWS::EC2::SecurityGroup":                   network.SecurityGroup,
	"AWS::EC2::SecurityGroupEgress":             network.Egress,
	"AWS::EC2::SecurityGroupIngress":            network.Ingress,
	"AWS::EC2::Subnet":                          network.Subnet,
	"AWS::EC2::SubnetRouteTableAssociation":     network.TableAssociation,
	"AWS::EC2::VPC":                             network.VPC,
	"AWS::EC2::VPCGatewayAttachment":            network.GatewayAttachment,
	"AWS::ECR::Repository":                      ecr.Repository,
	"AWS::ECS::Cluster":                         containers.Cluster,
	"AWS::ECS::Service":                         containers.Service,
	"AWS::ECS::TaskDefinition":                  containers.TaskDefinition,
	"AWS::ElasticLoadBalancingV2::Listener":     balancing.Listener,
	"AWS::ElasticLoadBalancingV2::LoadBalancer": balancing.LoadBalancer,
	"AWS::ElasticLoadBalancingV2::TargetGroup":  balancing.TargetGroup,
	"AWS::Events::EventBus":                     events.EventBus,
	"AWS::Events::Rule":                         events.Rule,
	"AWS::IAM::InstanceProfile":                 iam.InstanceProfile,
	"AWS::IAM::ManagedPolicy":                   iam.ManagedPolicy,
	"AWS::IAM::Policy":                          iam.Policy,
	"AWS::IAM::Role":                            iam.Role,
	"AWS::KMS::Alias":                           kms.Alias,
	"AWS::KMS::Key":                             kms.Key,
	"AWS::Lambda::Alias":                        lambda.Alias,
	"AWS::Lambda::EventInvokeConfig":            lambda.EventInvokeConfig,
	"AWS::Lambda::EventSourceMapping":           lambda.EventSourceMapping,
	"AWS::Lambda::Function":                     lambda.Function,
	"AWS::Lambda::LayerVersion":                 lambda.LayerVersion,
	"AWS::Lambda::Permission":                   lambda.Permission,
	"AWS::Lambda::Url":                          lambda.URL,
	"AWS::Lambda::Version":                      lambda.Version,
	"AWS::Logs::LogGroup":                       logs.LogGroup,
	"AWS::Pipes::Pipe":                          pipes.Pipe,
	"AWS::Route53::RecordSet":                   route53.RecordSet,
	"AWS::Route53::RecordSetGroup":              route53.RecordSetGroup,
	"AWS::S3::Bucket":                           s3.Bucket,
	"AWS::S3::BucketPolicy":                     s3.BucketPolicy,
	"AWS::SNS::Subscription":                    sns.Subscription,
	"AWS::SNS::Topic":                           sns.Topic,
	"AWS::SNS::TopicPolicy":                     sns.TopicPolicy,
	"AWS::SQS::Queue":                           sqs.Queue,
	"AWS::SQS::QueuePolicy":                     sqs.QueuePolicy,
	"AWS::SSM::Parameter":                       ssm.Parameter,
	"AWS::Scheduler::Schedule":                  scheduler.Schedule,
	"AWS::SecretsManager::Secret":               secretsmanager.Secret,
	"AWS::StepFunctions::StateMachine":          stepfunctions.StateMachine,
}

// Lookup returns the provider of a type, such as "AWS::SQS::Queue".
func Lookup(typeName string) (provider.Provider, bool) {
	build, ok := constructors[typeName]
	if !ok {
		return nil, false
	}
	return build(), true
}

// Types returns the types that have a provider, sorted.
func Types() []string { return slices.Sorted(maps.Keys(constructors)) }
