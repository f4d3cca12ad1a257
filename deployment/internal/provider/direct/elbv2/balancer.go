package elbv2

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/unfold/unfold/deployment/internal/provider"
	"github.com/unfold/unfold/deployment/internal/provider/kit"
)

type balancer struct {
	elb.CreateLoadBalancerInput
	LoadBalancerAttributes []types.LoadBalancerAttribute
}

// LoadBalancer serves AWS::ElasticLoadBalancingV2::LoadBalancer.
func LoadBalancer() provider.Provider {
	return kit.New(kit.Spec[balancer]{
		Type:       "AWS::ElasticLoadBalancingV2::LoadBalancer",
		Name:       kit.Naming{Property: "Name", Max: 32},
		Gone:       []string{balancerGone},
		Taken:      []string{"DuplicateLoadBalancerName"},
		Overwrites: true,
		Tags:       tagging(),
		Search: func(ctx context.Context, op *kit.Op[balancer]) (string, error) {
			live, err := describeBalancer(ctx, op.Call, &elb.DescribeLoadBalancersInput{Names: []string{balancerName(op)}})
			return aws.ToString(live.LoadBalancerArn), err
		},
		Create: func(ctx context.Context, op *kit.Op[balancer]) (provider.Result, error) {
			in := op.P.CreateLoadBalancerInput
			in.Name = new(balancerName(op))
			in.Tags = tagList(op.NewTags())
			out, err := create(ctx, op.Call, func() (*elb.CreateLoadBalancerOutput, error) { return client(op.Call).CreateLoadBalancer(ctx, &in) })
			if err != nil {
				return kit.Fail(err)
			}
			live, err := kit.First(out.LoadBalancers)
			return balancerResult(live), err
		},
		Finish: func(ctx context.Context, op *kit.Op[balancer]) error {
			if err := awaitActive(ctx, op); err != nil {
				return err
			}
			return setBalancerAttributes(ctx, op)
		},
		Read: func(ctx context.Context, op *kit.Op[balancer]) (provider.Result, error) {
			live, err := currentBalancer(ctx, op.Call)
			if err != nil {
				return kit.Fail(err)
			}
			result := balancerResult(live)
			result.Failure = balancerFailure(live)
			return result, nil
		},
		Update: kit.LeaveToCloudControl[balancer],
		Delete: func(ctx context.Context, op *kit.Op[balancer]) error {
			// An endpoint service that was deleted a moment ago may still hold it.
			return op.Retry(ctx, map[string]time.Duration{"ResourceInUse": 3 * time.Minute}, func() error {
				return kit.Err(client(op.Call).DeleteLoadBalancer(ctx, &elb.DeleteLoadBalancerInput{LoadBalancerArn: op.ID()}))
			})
		},
		Needs: kit.Needs{
			ARN:           "elasticloadbalancing:loadbalancer/%",
			IDAttribute:   "LoadBalancerArn",
			Always:        tagActions,
			Life:          "elasticloadbalancing:CreateLoadBalancer DeleteLoadBalancer ModifyLoadBalancerAttributes",
			Unscoped:      "elasticloadbalancing:DescribeTags DescribeLoadBalancers",
			LeavesUpdates: true,
		},
	})
}

// balancerName keeps a generated name from beginning with "internal-", which the service refuses.
func balancerName(op *kit.Op[balancer]) string {
	if aws.ToString(op.P.Name) == "" && strings.HasPrefix(strings.ToLower(op.Name), "internal-") {
		return "x" + op.Name[1:]
	}
	return op.Name
}

func describeBalancer(ctx context.Context, c *kit.Call, in *elb.DescribeLoadBalancersInput) (types.LoadBalancer, error) {
	out, err := client(c).DescribeLoadBalancers(ctx, in)
	if err != nil {
		return types.LoadBalancer{}, err
	}
	return kit.First(out.LoadBalancers)
}

func currentBalancer(ctx context.Context, c *kit.Call) (types.LoadBalancer, error) {
	return describeBalancer(ctx, c, &elb.DescribeLoadBalancersInput{LoadBalancerArns: []string{c.Current.ID}})
}

func balancerResult(live types.LoadBalancer) provider.Result {
	arn := aws.ToString(live.LoadBalancerArn)
	result := kit.Made(arn, arn, "LoadBalancerArn", arn, "LoadBalancerFullName", kit.After(arn, ":loadbalancer/"), "LoadBalancerName", aws.ToString(live.LoadBalancerName),
		"DNSName", aws.ToString(live.DNSName), "CanonicalHostedZoneID", aws.ToString(live.CanonicalHostedZoneId))
	result.Attrs["SecurityGroups"] = kit.List(live.SecurityGroups)
	return kit.Pending(result, live.State != nil && live.State.Code == types.LoadBalancerStateEnumProvisioning)
}

func balancerFailure(live types.LoadBalancer) error {
	if live.State != nil && live.State.Code == types.LoadBalancerStateEnumFailed {
		return provider.Broken(fmt.Errorf("the load balancer could not be set up: %s", aws.ToString(live.State.Reason)))
	}
	return nil
}

func awaitActive(ctx context.Context, op *kit.Op[balancer]) error {
	pace := kit.Pace{First: 2 * time.Second, Usual: 150 * time.Second, Limit: 30 * time.Minute}
	return op.Wait(ctx, pace, "the load balancer to be active", func() (bool, error) {
		live, err := kit.OnceSeen(ctx, op.Call, lag, currentBalancer)
		if err != nil {
			return false, err
		}
		if err := balancerFailure(live); err != nil {
			return false, err
		}
		op.Current = balancerResult(live)
		return !op.Pending() || (op.NoWait && len(attributesToSet(op.P)) == 0), nil
	})
}

// attributesToSet leaves out the one default that the CDK writes into every load balancer.
func attributesToSet(b balancer) []types.LoadBalancerAttribute {
	return slices.DeleteFunc(slices.Clone(b.LoadBalancerAttributes), func(a types.LoadBalancerAttribute) bool {
		return aws.ToString(a.Key) == "deletion_protection.enabled" && aws.ToString(a.Value) == "false"
	})
}

// setBalancerAttributes keeps within the 20 that a call takes. Those that turn logs on go last, after their buckets.
func setBalancerAttributes(ctx context.Context, op *kit.Op[balancer]) error {
	var settings, switches []types.LoadBalancerAttribute
	for _, attribute := range attributesToSet(op.P) {
		if strings.HasSuffix(aws.ToString(attribute.Key), "logs.s3.enabled") {
			switches = append(switches, attribute)
		} else {
			settings = append(settings, attribute)
		}
	}
	for batch := range slices.Chunk(append(settings, switches...), 20) {
		if _, err := client(op.Call).ModifyLoadBalancerAttributes(ctx, &elb.ModifyLoadBalancerAttributesInput{LoadBalancerArn: op.ID(), Attributes: batch}); err != nil {
			return err
		}
	}
	return nil
}
