// Package sdk is the first tier: the types that are served by direct calls to their services.
package sdk

import (
	"maps"
	"slices"

	"github.com/unfold/unfold/deployment/provider"
	"github.com/unfold/unfold/deployment/provider/cdk"
	"github.com/unfold/unfold/deployment/provider/dynamodb"
	"github.com/unfold/unfold/deployment/provider/iam"
	"github.com/unfold/unfold/deployment/provider/lambda"
	"github.com/unfold/unfold/deployment/provider/logs"
	"github.com/unfold/unfold/deployment/provider/s3"
	"github.com/unfold/unfold/deployment/provider/sns"
	"github.com/unfold/unfold/deployment/provider/sqs"
	"github.com/unfold/unfold/deployment/provider/ssm"
)

// constructors is never changed.
var constructors = map[string]func() provider.Provider{
	"AWS::CDK::Metadata":              cdk.Metadata,
	"AWS::DynamoDB::Table":            dynamodb.Table,
	"AWS::IAM::InstanceProfile":       iam.InstanceProfile,
	"AWS::IAM::ManagedPolicy":         iam.ManagedPolicy,
	"AWS::IAM::Policy":                iam.Policy,
	"AWS::IAM::Role":                  iam.Role,
	"AWS::Lambda::Alias":              lambda.Alias,
	"AWS::Lambda::EventInvokeConfig":  lambda.EventInvokeConfig,
	"AWS::Lambda::EventSourceMapping": lambda.EventSourceMapping,
	"AWS::Lambda::Function":           lambda.Function,
	"AWS::Lambda::LayerVersion":       lambda.LayerVersion,
	"AWS::Lambda::Permission":         lambda.Permission,
	"AWS::Lambda::Url":                lambda.URL,
	"AWS::Lambda::Version":            lambda.Version,
	"AWS::Logs::LogGroup":             logs.LogGroup,
	"AWS::S3::Bucket":                 s3.Bucket,
	"AWS::S3::BucketPolicy":           s3.BucketPolicy,
	"AWS::SNS::Subscription":          sns.Subscription,
	"AWS::SNS::Topic":                 sns.Topic,
	"AWS::SNS::TopicPolicy":           sns.TopicPolicy,
	"AWS::SQS::Queue":                 sqs.Queue,
	"AWS::SQS::QueuePolicy":           sqs.QueuePolicy,
	"AWS::SSM::Parameter":             ssm.Parameter,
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
