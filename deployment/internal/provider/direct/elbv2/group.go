package elbv2

import (
	"context"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/unfold/unfold/deployment/internal/provider"
	"github.com/unfold/unfold/deployment/internal/provider/kit"
)

type group struct {
	elb.CreateTargetGroupInput
	TargetGroupAttributes []types.TargetGroupAttribute
	Targets               []types.TargetDescription
}

// TargetGroup serves AWS::ElasticLoadBalancingV2::TargetGroup.
func TargetGroup() provider.Provider {
	return kit.New(kit.Spec[group]{
		Type:       "AWS::ElasticLoadBalancingV2::TargetGroup",
		Name:       kit.Naming{Property: "Name", Max: 32},
		Gone:       []string{groupGone},
		Taken:      []string{"DuplicateTargetGroupName"},
		Overwrites: true,
		// A listener or a rule that was deleted a moment ago may still hold it.
		NotYet: map[string]time.Duration{"ResourceInUse": 3 * time.Minute},
		Tags:   tagging(),
		Search: func(ctx context.Context, op *kit.Op[group]) (string, error) {
			found, err := describeGroup(ctx, op.Call, &elb.DescribeTargetGroupsInput{Names: []string{op.Name}})
			return found.ID, err
		},
		Create: func(ctx context.Context, op *kit.Op[group]) (provider.Result, error) {
			in := op.P.CreateTargetGroupInput
			in.Name = &op.Name
			in.Tags = tagList(op.NewTags())
			out, err := create(ctx, op.Call, func() (*elb.CreateTargetGroupOutput, error) { return client(op.Call).CreateTargetGroup(ctx, &in) })
			if err != nil {
				return kit.Fail(err)
			}
			return groupResult(out.TargetGroups)
		},
		Finish: finishGroup,
		Read: func(ctx context.Context, op *kit.Op[group]) (provider.Result, error) {
			return describeGroup(ctx, op.Call, &elb.DescribeTargetGroupsInput{TargetGroupArns: []string{op.Current.ID}})
		},
		Update: kit.LeaveToCloudControl[group],
		Delete: func(ctx context.Context, op *kit.Op[group]) error {
			return kit.Err(client(op.Call).DeleteTargetGroup(ctx, &elb.DeleteTargetGroupInput{TargetGroupArn: op.ID()}))
		},
		Needs: kit.Needs{
			ARN:           "elasticloadbalancing:targetgroup/%/*",
			Always:        tagActions,
			Life:          "elasticloadbalancing:CreateTargetGroup DeleteTargetGroup ModifyTargetGroupAttributes RegisterTargets",
			Unscoped:      "elasticloadbalancing:DescribeTags DescribeTargetGroups",
			LeavesUpdates: true,
		},
	})
}

func describeGroup(ctx context.Context, c *kit.Call, in *elb.DescribeTargetGroupsInput) (provider.Result, error) {
	out, err := client(c).DescribeTargetGroups(ctx, in)
	if err != nil {
		return kit.Fail(err)
	}
	return groupResult(out.TargetGroups)
}

func groupResult(groups []types.TargetGroup) (provider.Result, error) {
	live, err := kit.First(groups)
	if err != nil {
		return kit.Fail(err)
	}
	arn := aws.ToString(live.TargetGroupArn)
	result := kit.Made(arn, arn, "TargetGroupArn", arn, "TargetGroupFullName", kit.After(arn, ":"), "TargetGroupName", aws.ToString(live.TargetGroupName))
	result.Attrs["LoadBalancerArns"] = kit.List(live.LoadBalancerArns)
	return result, nil
}

func finishGroup(ctx context.Context, op *kit.Op[group]) error {
	var steps kit.Steps
	steps.If(len(op.P.TargetGroupAttributes) > 0, func() error {
		return kit.Err(client(op.Call).ModifyTargetGroupAttributes(ctx, &elb.ModifyTargetGroupAttributesInput{TargetGroupArn: op.ID(), Attributes: op.P.TargetGroupAttributes}))
	})
	steps.If(len(op.P.Targets) > 0, func() error {
		return kit.Err(client(op.Call).RegisterTargets(ctx, &elb.RegisterTargetsInput{TargetGroupArn: op.ID(), Targets: op.P.Targets}))
	})
	return steps.InOrder()
}
