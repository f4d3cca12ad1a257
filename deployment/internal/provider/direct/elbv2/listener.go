package elbv2

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/unfold/unfold/deployment/internal/provider"
	"github.com/unfold/unfold/deployment/internal/provider/kit"
)

type listener struct {
	elb.CreateListenerInput
	ListenerAttributes []types.ListenerAttribute
}

// Listener serves AWS::ElasticLoadBalancingV2::Listener.
func Listener() provider.Provider {
	return kit.New(kit.Spec[listener]{
		Type:       "AWS::ElasticLoadBalancingV2::Listener",
		Gone:       []string{"ListenerNotFound", balancerGone},
		Taken:      []string{"DuplicateListener"},
		Overwrites: true,
		Parent:     "LoadBalancerArn",
		Claims:     func(props provider.Props) []string { return kit.Key("", props, "LoadBalancerArn", "Port") },
		Tags:       tagging(),
		Search:     searchPort,
		Create: func(ctx context.Context, op *kit.Op[listener]) (provider.Result, error) {
			in := op.P.CreateListenerInput
			in.Tags = tagList(op.NewTags())
			out, err := create(ctx, op.Call, func() (*elb.CreateListenerOutput, error) { return client(op.Call).CreateListener(ctx, &in) })
			if err != nil {
				return kit.Fail(err)
			}
			return listenerResult(out.Listeners)
		},
		Finish: func(ctx context.Context, op *kit.Op[listener]) error {
			if len(op.P.ListenerAttributes) == 0 {
				return nil
			}
			return kit.Err(client(op.Call).ModifyListenerAttributes(ctx, &elb.ModifyListenerAttributesInput{ListenerArn: op.ID(), Attributes: op.P.ListenerAttributes}))
		},
		Read: func(ctx context.Context, op *kit.Op[listener]) (provider.Result, error) {
			out, err := client(op.Call).DescribeListeners(ctx, &elb.DescribeListenersInput{ListenerArns: []string{op.Current.ID}})
			if err != nil {
				return kit.Fail(err)
			}
			return listenerResult(out.Listeners)
		},
		Update: kit.LeaveToCloudControl[listener],
		Delete: func(ctx context.Context, op *kit.Op[listener]) error {
			return kit.Err(client(op.Call).DeleteListener(ctx, &elb.DeleteListenerInput{ListenerArn: op.ID()}))
		},
		Needs: kit.Needs{
			ARN:           "elasticloadbalancing:listener/%",
			IDAttribute:   "ListenerArn",
			On:            map[string]string{"LoadBalancerArn": "AWS::ElasticLoadBalancingV2::LoadBalancer"},
			Always:        tagActions,
			Life:          "elasticloadbalancing:CreateListener DeleteListener ModifyListenerAttributes",
			Unscoped:      "elasticloadbalancing:DescribeTags DescribeListeners",
			LeavesUpdates: true,
		},
	})
}

// searchPort finds the load balancer's listener on the port. A gateway load balancer's only listener has none.
func searchPort(ctx context.Context, op *kit.Op[listener]) (string, error) {
	pages := elb.NewDescribeListenersPaginator(client(op.Call), &elb.DescribeListenersInput{LoadBalancerArn: op.P.LoadBalancerArn})
	listeners, err := kit.All(ctx, pages, func(page *elb.DescribeListenersOutput) []types.Listener { return page.Listeners })
	for _, live := range listeners {
		if aws.ToInt32(live.Port) == aws.ToInt32(op.P.Port) {
			return aws.ToString(live.ListenerArn), nil
		}
	}
	return "", err
}

func listenerResult(listeners []types.Listener) (provider.Result, error) {
	live, err := kit.First(listeners)
	if err != nil {
		return kit.Fail(err)
	}
	arn := aws.ToString(live.ListenerArn)
	return kit.Made(arn, arn, "ListenerArn", arn), nil
}
