// Package elbv2 serves the load balancers, target groups and listeners of Elastic Load Balancing v2.
//
// Each Create call succeeds if its like is already there, so a custom name is probed first.
package elbv2

import (
	"context"
	"slices"
	"time"

	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/unfold/unfold/deployment/internal/provider/kit"
	"github.com/unfold/unfold/internal/awsx"
)

const tagActions = "elasticloadbalancing:AddTags RemoveTags"

const (
	balancerGone = "LoadBalancerNotFound"
	groupGone    = "TargetGroupNotFound"
	// lag is how long something that this deploy has just made may be unknown to other calls.
	lag = 30 * time.Second
)

func client(c *kit.Call) *elb.Client { return awsx.Client(c.AWS, elb.NewFromConfig) }

func tagList(tags map[string]string) []types.Tag {
	return kit.TagList(tags, func(k, v *string) types.Tag { return types.Tag{Key: k, Value: v} })
}

func tagging() *kit.Tagging {
	return &kit.Tagging{
		List: func(ctx context.Context, c *kit.Call) (map[string]string, error) {
			out, err := client(c).DescribeTags(ctx, &elb.DescribeTagsInput{ResourceArns: []string{c.Current.ID}})
			if err != nil || len(out.TagDescriptions) == 0 {
				return nil, err
			}
			return kit.TagMap(out.TagDescriptions[0].Tags, func(t types.Tag) (k, v *string) { return t.Key, t.Value }), nil
		},
		Add: func(ctx context.Context, c *kit.Call, tags map[string]string) error {
			return kit.Err(client(c).AddTags(ctx, &elb.AddTagsInput{ResourceArns: []string{c.Current.ID}, Tags: tagList(tags)}))
		},
		Remove: func(ctx context.Context, c *kit.Call, keys []string) error {
			return kit.Err(client(c).RemoveTags(ctx, &elb.RemoveTagsInput{ResourceArns: []string{c.Current.ID}, TagKeys: keys}))
		},
	}
}

// create makes a call that names other resources, and waits for the service to see those that this deploy made.
func create[T any](ctx context.Context, c *kit.Call, call func() (T, error)) (out T, err error) {
	unseen := map[string]time.Duration{}
	if anyFresh(c, c.Props) {
		for _, code := range []string{"NotFound", "InvalidSecurityGroup", "InvalidSubnet"} {
			unseen[code] = lag
		}
	}
	err = c.Retry(ctx, unseen, func() error {
		out, err = call()
		return err
	})
	return out, err
}

func anyFresh(c *kit.Call, value any) bool {
	switch value := value.(type) {
	case []any:
		return slices.ContainsFunc(value, func(item any) bool { return anyFresh(c, item) })
	case map[string]any:
		for _, member := range value {
			if anyFresh(c, member) {
				return true
			}
		}
		return false
	}
	return c.Fresh(value)
}
