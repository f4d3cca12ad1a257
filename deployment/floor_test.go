package deployment_test

import (
	"time"

	"github.com/unfold/unfold/analyzer"
	"github.com/unfold/unfold/state"
)

// cost is what AWS requires of any tool for one operation on one resource, as the benchmarks' apps declare it.
type cost struct {
	// writes counts the calls that cannot overlap.
	writes int
	// seconds is the time until the resource is ready, or gone.
	seconds float64
}

func (c cost) wait() time.Duration { return time.Duration(c.seconds * float64(time.Second)) }

// costs follows the services' API references, and knows nothing of the providers.
//
// The seconds are a model. One published test found that Cloud Control takes 16 s to create and 6 s to
// delete even a VPC or a bucket, and a role is reported to take 7 to 12 s. The others are estimates.
var costs = map[string]struct{ create, update, remove cost }{
	"AWS::ApiGateway::Deployment":           {create: cost{1, 0}, remove: cost{1, 0}},
	"AWS::ApiGateway::Method":               {create: cost{2, 0}, remove: cost{1, 0}}, // The method, and its integration.
	"AWS::ApiGateway::Resource":             {create: cost{1, 0}, remove: cost{1, 0}},
	"AWS::ApiGateway::RestApi":              {create: cost{1, 0}, remove: cost{1, 0}},
	"AWS::ApiGateway::Stage":                {create: cost{1, 0}, remove: cost{1, 0}},
	"AWS::DynamoDB::Table":                  {create: cost{1, 6}, remove: cost{1, 0}},
	"AWS::EC2::EIP":                         {create: cost{1, 0}, remove: cost{1, 0}},
	"AWS::EC2::InternetGateway":             {create: cost{1, 0}, remove: cost{1, 0}},
	"AWS::EC2::NatGateway":                  {create: cost{1, 100}, remove: cost{1, 50}},
	"AWS::EC2::Route":                       {create: cost{1, 0}, remove: cost{1, 0}},
	"AWS::EC2::RouteTable":                  {create: cost{1, 0}, remove: cost{1, 0}},
	"AWS::EC2::SecurityGroup":               {create: cost{2, 0}, remove: cost{1, 0}}, // The group, and its rules.
	"AWS::EC2::SecurityGroupEgress":         {create: cost{1, 0}, remove: cost{1, 0}},
	"AWS::EC2::SecurityGroupIngress":        {create: cost{1, 0}, remove: cost{1, 0}},
	"AWS::EC2::Subnet":                      {create: cost{2, 0}, remove: cost{1, 0}}, // The subnet, and MapPublicIpOnLaunch.
	"AWS::EC2::SubnetRouteTableAssociation": {create: cost{1, 0}, remove: cost{1, 0}},
	"AWS::EC2::VPC":                         {create: cost{2, 1}, remove: cost{1, 0}}, // The VPC, and EnableDnsHostnames.
	"AWS::EC2::VPCGatewayAttachment":        {create: cost{1, 0}, remove: cost{1, 0}},
	"AWS::IAM::Policy":                      {create: cost{1, 0}, remove: cost{1, 0}},
	"AWS::IAM::Role":                        {create: cost{2, 10}, remove: cost{2, 0}}, // The role, and its policies.
	"AWS::Lambda::Alias":                    {create: cost{1, 0}, update: cost{1, 0}, remove: cost{1, 0}},
	"AWS::Lambda::EventSourceMapping":       {create: cost{1, 10}, remove: cost{1, 0}},
	"AWS::Lambda::Function":                 {create: cost{1, 2}, update: cost{1, 2}, remove: cost{1, 0}},
	"AWS::Lambda::Permission":               {create: cost{1, 0}, remove: cost{1, 0}},
	"AWS::Lambda::Url":                      {create: cost{1, 0}, remove: cost{1, 0}},
	"AWS::Lambda::Version":                  {create: cost{1, 0}, remove: cost{1, 0}},
	"AWS::Logs::LogGroup":                   {create: cost{1, 0}, remove: cost{1, 0}},
	"AWS::S3::Bucket":                       {create: cost{1, 0}, remove: cost{1, 0}},
	"AWS::SNS::Subscription":                {create: cost{1, 0}, remove: cost{1, 0}},
	"AWS::SNS::Topic":                       {create: cost{1, 0}, remove: cost{1, 0}},
	"AWS::SQS::Queue":                       {create: cost{1, 0}, remove: cost{1, 0}},
	"AWS::SSM::Parameter":                   {create: cost{1, 0}, remove: cost{1, 0}},

	// These go through Cloud Control.
	"AWS::ECS::Cluster":                         {create: cost{1, 16}, remove: cost{1, 6}},
	"AWS::ECS::Service":                         {create: cost{1, 60}, update: cost{1, 150}, remove: cost{1, 60}},
	"AWS::ECS::TaskDefinition":                  {create: cost{1, 16}, remove: cost{1, 6}},
	"AWS::ElasticLoadBalancingV2::Listener":     {create: cost{1, 16}, remove: cost{1, 6}},
	"AWS::ElasticLoadBalancingV2::LoadBalancer": {create: cost{1, 150}, remove: cost{1, 6}},
	"AWS::ElasticLoadBalancingV2::TargetGroup":  {create: cost{1, 16}, remove: cost{1, 6}},
}

func costOf(operation, typeName string) cost {
	row, ok := costs[typeName]
	if !ok {
		panic("the table of costs lacks " + typeName)
	}
	return map[string]cost{"CREATE": row.create, "UPDATE": row.update, "DELETE": row.remove}[operation]
}

// floor is the least time in which any tool could carry out a plan: the longest path through what it
// creates and updates, and then the longest through what it deletes.
func floor(plan *analyzer.Plan, waits bool) time.Duration {
	var making, removing []job
	for _, s := range plan.Steps {
		add := func(jobs *[]job, operation string, after []state.Address) {
			c := costOf(operation, s.Type)
			takes := time.Duration(c.writes) * roundTrip
			if waits {
				takes += c.wait()
			}
			*jobs = append(*jobs, job{s.Address, after, takes})
		}
		switch s.Action {
		case analyzer.Create, analyzer.Replace:
			add(&making, "CREATE", s.DependsOn)
		case analyzer.Update:
			add(&making, "UPDATE", s.DependsOn)
		default:
			making = append(making, job{s.Address, s.DependsOn, 0})
		}
		if (s.Action == analyzer.Delete || s.Action == analyzer.Replace) && !analyzer.Retains(s.Disposal) {
			add(&removing, "DELETE", s.Prior.DependsOn) // A path is as long backwards.
		}
	}
	return longestPath(making) + longestPath(removing)
}

type job struct {
	address state.Address
	after   []state.Address
	takes   time.Duration
}

func longestPath(jobs []job) (longest time.Duration) {
	ends := map[state.Address]time.Duration{}
	for range jobs { // Each pass settles at least one more job.
		for _, j := range jobs {
			var begins time.Duration
			for _, earlier := range j.after {
				begins = max(begins, ends[earlier])
			}
			ends[j.address] = begins + j.takes
			longest = max(longest, ends[j.address])
		}
	}
	return longest
}
