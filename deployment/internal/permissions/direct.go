package permissions

import (
	"sync"

	"github.com/unfold/unfold/deployment/internal/provider/direct"
	"github.com/unfold/unfold/deployment/internal/provider/kit"
)

const (
	alias       = "AWS::Lambda::Alias"
	cdkMetadata = "AWS::CDK::Metadata"
	function    = "AWS::Lambda::Function"
	group       = "AWS::IAM::Group"
	role        = "AWS::IAM::Role"
	topic       = "AWS::SNS::Topic"
	user        = "AWS::IAM::User"
	version     = "AWS::Lambda::Version"
	zone        = "AWS::Route53::HostedZone"
)

// directNeeds holds what each direct provider says that it calls. Tests hold that to the providers' source, and to their calls.
var directNeeds = sync.OnceValue(func() map[string]kit.Needs {
	// These have no direct provider, but other resources are set on them.
	all := map[string]kit.Needs{
		user:  {ARN: "iam:user/%"},
		group: {ARN: "iam:group/%"},
		zone:  {ARN: "route53:hostedzone/%", IDAttribute: "Id"},
	}
	for _, typeName := range direct.Types() {
		p, _ := direct.Lookup(typeName)
		all[typeName] = kit.NeedsOf(p)
	}
	return all
})
