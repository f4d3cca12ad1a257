// Package ec2 serves the EC2 types that make up a VPC.
//
// EC2 is eventually consistent: what one call has made may be unknown to the next for some seconds,
// and what one call has deleted may go on blocking the next. Each provider allows for both.
package ec2

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/unfold/unfold/deployment/internal/provider"
	"github.com/unfold/unfold/deployment/internal/provider/kit"
	"github.com/unfold/unfold/internal/awsx"
)

const (
	tagActions = "ec2:CreateTags DeleteTags"
	// A new group's default rule is given the template's description, so even a create may need the last two.
	ruleActions = "ec2:AuthorizeSecurityGroupEgress AuthorizeSecurityGroupIngress RevokeSecurityGroupEgress RevokeSecurityGroupIngress " +
		"UpdateSecurityGroupRuleDescriptionsEgress UpdateSecurityGroupRuleDescriptionsIngress"
	ruleReadActions = "ec2:DescribeTags DescribeSecurityGroups DescribeSecurityGroupRules"
)

func client(c *kit.Call) *ec2.Client { return awsx.Client(c.AWS, ec2.NewFromConfig) }

const (
	// lag is how long something that this deploy has just made may be unknown to other calls.
	lag = 30 * time.Second
	// briefLag is the wait where it is likelier that the thing really is not there.
	briefLag = 3 * time.Second
)

// lingering is for deletes. The network interfaces of functions, tasks and load balancers outlive their owners by many minutes.
func lingering() map[string]time.Duration {
	return map[string]time.Duration{"DependencyViolation": 20 * time.Minute}
}

// write makes a call that names other resources, and waits for EC2 to see those that are new.
func write[T any](ctx context.Context, c *kit.Call, call func() (T, error)) (out T, err error) {
	patience := briefLag
	finishing := c.Current.ID != "" && c.Old == nil
	if finishing || slices.ContainsFunc(slices.Collect(maps.Values(c.Props)), c.Fresh) {
		patience = lag
	}
	err = c.Retry(ctx, map[string]time.Duration{"NotFound": patience, "belong to different networks": lag}, func() error {
		out, err = call()
		return err
	})
	return out, err
}

// remove makes a call that deletes. In a rollback, "not found" may only mean that the resource is too new.
func remove[T any](ctx context.Context, c *kit.Call, call func() (T, error)) error {
	if !c.RollingBack {
		return kit.Err(call())
	}
	return c.Retry(ctx, map[string]time.Duration{"NotFound": briefLag}, func() error { return kit.Err(call()) })
}

// filters takes pairs of name and value.
func filters(pairs ...string) []types.Filter {
	var all []types.Filter
	for pair := range slices.Chunk(pairs, 2) {
		all = append(all, types.Filter{Name: &pair[0], Values: pair[1:]})
	}
	return all
}

// first returns the first of what a Describe call lists.
func first[T any](items []T) (*T, error) {
	if len(items) == 0 {
		return nil, provider.ErrNotFound
	}
	return &items[0], nil
}

func tagList(tags map[string]string) []types.Tag {
	return kit.TagList(tags, func(k, v *string) types.Tag { return types.Tag{Key: k, Value: v} })
}

func tagsFor(kind types.ResourceType, tags map[string]string) []types.TagSpecification {
	if len(tags) == 0 {
		return nil
	}
	return []types.TagSpecification{{ResourceType: kind, Tags: tagList(tags)}}
}

// tagging goes by the last part of the resource's ID.
func tagging() *kit.Tagging {
	id := func(c *kit.Call) string { return kit.After(c.Current.ID, "|") }
	return &kit.Tagging{
		List: func(ctx context.Context, c *kit.Call) (map[string]string, error) {
			tags, err := kit.All(ctx, ec2.NewDescribeTagsPaginator(client(c), &ec2.DescribeTagsInput{Filters: filters("resource-id", id(c))}),
				func(page *ec2.DescribeTagsOutput) []types.TagDescription { return page.Tags })
			return kit.TagMap(tags, func(t types.TagDescription) (k, v *string) { return t.Key, t.Value }), err
		},
		Add: func(ctx context.Context, c *kit.Call, tags map[string]string) error {
			return kit.Err(client(c).CreateTags(ctx, &ec2.CreateTagsInput{Resources: []string{id(c)}, Tags: tagList(tags)}))
		},
		Remove: func(ctx context.Context, c *kit.Call, keys []string) error {
			tags := kit.Map(keys, func(key string) types.Tag { return types.Tag{Key: &key} })
			return kit.Err(client(c).DeleteTags(ctx, &ec2.DeleteTagsInput{Resources: []string{id(c)}, Tags: tags}))
		},
	}
}

// byOwnerTag makes a Search of a function that returns the ID of what matches some filters.
// It looks for some seconds, since a miss would have the resource made twice.
func byOwnerTag[P any](find func(context.Context, *kit.Call, []types.Filter) (string, error)) func(context.Context, *kit.Op[P]) (string, error) {
	return func(ctx context.Context, op *kit.Op[P]) (id string, err error) {
		err = op.Retry(ctx, map[string]time.Duration{provider.ErrNotFound.Error(): briefLag}, func() error {
			id, err = find(ctx, op.Call, filters("tag:"+provider.OwnerTag, op.Token))
			return err
		})
		if errors.Is(err, provider.ErrNotFound) {
			return "", nil
		}
		return id, err
	}
}

// appear polls a new resource until done is content, and takes "not found" for "not yet" during the first seconds.
func appear(ctx context.Context, c *kit.Call, pace kit.Pace, what string, done func() (bool, error)) error {
	unseen := map[string]time.Duration{"NotFound": lag, provider.ErrNotFound.Error(): lag}
	return c.Wait(ctx, pace, what, func() (ok bool, err error) {
		err = c.Retry(ctx, unseen, func() error {
			ok, err = done()
			return err
		})
		return ok, err
	})
}

// quick is the pace of what is ready within a second or two.
func quick() kit.Pace {
	return kit.Pace{First: 100 * time.Millisecond, Usual: time.Second, Limit: 10 * time.Minute}
}

func flag(on bool) *types.AttributeBooleanValue { return &types.AttributeBooleanValue{Value: &on} }

// standing reports whether a CIDR block's association is, or is about to be, in force.
func standing[S ~string](state S) bool { return strings.HasPrefix(string(state), "associat") }
