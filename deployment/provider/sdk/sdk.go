// Package sdk is the first tier: the types that are served by direct calls to their services.
package sdk

import (
	"maps"
	"slices"

	"github.com/unfold/unfold/deployment/provider"
	"github.com/unfold/unfold/deployment/provider/cdk"
	"github.com/unfold/unfold/deployment/provider/iam"
	"github.com/unfold/unfold/deployment/provider/sns"
	"github.com/unfold/unfold/deployment/provider/sqs"
	"github.com/unfold/unfold/deployment/provider/ssm"
)

// constructors is never changed.
var constructors = map[string]func() provider.Provider{
	"AWS::CDK::Metadata":    cdk.Metadata,
	"AWS::IAM::Role":        iam.Role,
	"AWS::SNS::Topic":       sns.Topic,
	"AWS::SQS::Queue":       sqs.Queue,
	"AWS::SQS::QueuePolicy": sqs.QueuePolicy,
	"AWS::SSM::Parameter":   ssm.Parameter,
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
