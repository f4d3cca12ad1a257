package lookup

import (
	"context"
	"errors"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/unfold/unfold/internal/awsx"
)

// tagBatch is the most load balancers that one DescribeTags call takes.
const tagBatch = 20

func loadBalancer(ctx context.Context, s *awsx.Session, q query) (any, error) {
	matches, err := loadBalancers(ctx, awsx.Client(s, elb.NewFromConfig), q)
	if err != nil {
		return nil, err
	}
	found, err := only(matches, q.LoadBalancerType+" load balancer")
	addressType := "dualstack" // The CDK CLI gives this for every type but ipv4.
	if found.IpAddressType == types.IpAddressTypeIpv4 {
		addressType = "ipv4"
	}
	return map[string]any{
		"loadBalancerArn": found.LoadBalancerArn, "loadBalancerCanonicalHostedZoneId": found.CanonicalHostedZoneId, "loadBalancerDnsName": found.DNSName,
		"vpcId": found.VpcId, "securityGroupIds": append([]string{}, found.SecurityGroups...), "ipAddressType": addressType,
	}, err
}

func listener(ctx context.Context, s *awsx.Session, q query) (any, error) {
	client := awsx.Client(s, elb.NewFromConfig)
	if q.ListenerARN != "" {
		named, err := listeners(ctx, client, &elb.DescribeListenersInput{ListenerArns: []string{q.ListenerARN}})
		if err != nil {
			return nil, err
		}
		found, err := only(named, "listener")
		if err != nil {
			return nil, err
		}
		q.LoadBalancerARN = aws.ToString(found.LoadBalancerArn)
	}
	balancers, err := loadBalancers(ctx, client, q)
	if err != nil {
		return nil, err
	}
	var matches []map[string]any
	for _, balancer := range balancers {
		all, err := listeners(ctx, client, &elb.DescribeListenersInput{LoadBalancerArn: balancer.LoadBalancerArn})
		if err != nil {
			return nil, err
		}
		for _, l := range all {
			if q.wantsListener(l) {
				matches = append(matches, map[string]any{"listenerArn": l.ListenerArn, "listenerPort": l.Port, "securityGroupIds": append([]string{}, balancer.SecurityGroups...)})
			}
		}
	}
	return only(matches, "listener")
}

func (q query) wantsListener(l types.Listener) bool {
	if q.ListenerARN != "" {
		return aws.ToString(l.ListenerArn) == q.ListenerARN
	}
	portMatches := q.ListenerPort == 0 || aws.ToInt32(l.Port) == q.ListenerPort
	return portMatches && (q.ListenerProtocol == "" || string(l.Protocol) == q.ListenerProtocol)
}

func listeners(ctx context.Context, client *elb.Client, in *elb.DescribeListenersInput) ([]types.Listener, error) {
	return collect(ctx, elb.NewDescribeListenersPaginator(client, in), func(page *elb.DescribeListenersOutput) []types.Listener { return page.Listeners })
}

// loadBalancers returns those of the query's type that have its ARN and all of its tags.
func loadBalancers(ctx context.Context, client *elb.Client, q query) ([]types.LoadBalancer, error) {
	in := &elb.DescribeLoadBalancersInput{}
	if q.LoadBalancerARN != "" {
		in.LoadBalancerArns = []string{q.LoadBalancerARN}
	} else if q.LoadBalancerTags == nil {
		return nil, errors.New("a load balancer is looked up by its ARN or its tags")
	}
	all, err := collect(ctx, elb.NewDescribeLoadBalancersPaginator(client, in), func(page *elb.DescribeLoadBalancersOutput) []types.LoadBalancer { return page.LoadBalancers })
	all = slices.DeleteFunc(all, func(b types.LoadBalancer) bool { return string(b.Type) != q.LoadBalancerType })
	if err != nil || len(q.LoadBalancerTags) == 0 {
		return all, err
	}
	tagged := map[string]bool{}
	for batch := range slices.Chunk(all, tagBatch) {
		var arns []string
		for _, balancer := range batch {
			arns = append(arns, aws.ToString(balancer.LoadBalancerArn))
		}
		out, err := client.DescribeTags(ctx, &elb.DescribeTagsInput{ResourceArns: arns})
		if err != nil {
			return nil, err
		}
		for _, description := range out.TagDescriptions {
			tagged[aws.ToString(description.ResourceArn)] = q.wantsTags(description.Tags)
		}
	}
	return slices.DeleteFunc(all, func(b types.LoadBalancer) bool { return !tagged[aws.ToString(b.LoadBalancerArn)] }), nil
}

func (q query) wantsTags(tags []types.Tag) bool {
	for _, wanted := range q.LoadBalancerTags {
		if !slices.ContainsFunc(tags, func(t types.Tag) bool {
			return aws.ToString(t.Key) == wanted.Key && aws.ToString(t.Value) == wanted.Value
		}) {
			return false
		}
	}
	return true
}
