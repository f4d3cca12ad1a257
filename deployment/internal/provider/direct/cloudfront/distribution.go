// Package cloudfront creates and deletes distributions and origin access controls. Cloud Control updates them.
package cloudfront

import (
	"context"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudfront"
	"github.com/aws/aws-sdk-go-v2/service/cloudfront/types"

	"github.com/unfold/unfold/deployment/internal/provider"
	"github.com/unfold/unfold/deployment/internal/provider/kit"
	"github.com/unfold/unfold/internal/awsx"
)

func client(c *kit.Call) *cloudfront.Client { return awsx.Client(c.AWS, cloudfront.NewFromConfig) }

const (
	distributionGone = "NoSuchDistribution"
	// staleETag is the refusal of a write that another has overtaken.
	staleETag = "PreconditionFailed"
)

type distribution struct{ DistributionConfig config }

// Distribution serves AWS::CloudFront::Distribution.
func Distribution() provider.Provider {
	return kit.New(kit.Spec[distribution]{
		Type:      "AWS::CloudFront::Distribution",
		Gone:      []string{distributionGone},
		Taken:     []string{"DistributionAlreadyExists"},
		NotYet:    map[string]time.Duration{staleETag: time.Minute, "DistributionNotDisabled": time.Minute},
		Tags:      tagging(),
		Anonymous: true,
		Search:    searchDistribution,
		Create: func(ctx context.Context, op *kit.Op[distribution]) (provider.Result, error) {
			tagged := &types.DistributionConfigWithTags{DistributionConfig: op.P.DistributionConfig.api(op.Token), Tags: tagList(op.NewTags())}
			out, err := client(op.Call).CreateDistributionWithTags(ctx, &cloudfront.CreateDistributionWithTagsInput{DistributionConfigWithTags: tagged})
			if err != nil {
				return kit.Fail(err)
			}
			return distributionResult(out.Distribution), nil
		},
		Finish: func(ctx context.Context, op *kit.Op[distribution]) error {
			if !op.Pending() || op.NoWait {
				return nil
			}
			return kit.Err(deployed(ctx, op.Call))
		},
		Read: func(ctx context.Context, op *kit.Op[distribution]) (provider.Result, error) {
			out, err := getDistribution(ctx, op.Call, op.ID())
			if err != nil {
				return kit.Fail(err)
			}
			return distributionResult(out.Distribution), nil
		},
		Update: kit.LeaveToCloudControl[distribution],
		Delete: deleteDistribution,
		Needs: kit.Needs{
			ARN:         "cloudfront:distribution/%",
			IDAttribute: "Id",
			Always:      "cloudfront:GetDistribution ListTagsForResource TagResource",
			// A distribution must be disabled before it can be deleted.
			Life:          "cloudfront:UpdateDistribution DeleteDistribution",
			Update:        "cloudfront:UntagResource",
			Unscoped:      "cloudfront:ListDistributions",
			Making:        "cloudfront:CreateDistribution CreateDistributionWithTags TagResource",
			LeavesUpdates: true,
		},
	})
}

func getDistribution(ctx context.Context, c *kit.Call, id *string) (*cloudfront.GetDistributionOutput, error) {
	return client(c).GetDistribution(ctx, &cloudfront.GetDistributionInput{Id: id})
}

func inProgress(live *types.Distribution) bool { return aws.ToString(live.Status) == "InProgress" }

func distributionResult(live *types.Distribution) provider.Result {
	id := aws.ToString(live.Id)
	return kit.Pending(kit.Made(id, id, "Id", id, "DomainName", aws.ToString(live.DomainName)), inProgress(live))
}

// deployed returns the distribution once every edge has its configuration.
func deployed(ctx context.Context, c *kit.Call) (out *cloudfront.GetDistributionOutput, err error) {
	pace := kit.Pace{First: 2 * time.Second, Usual: 160 * time.Second, Limit: 3 * time.Hour}
	err = c.Wait(ctx, pace, "the distribution to be deployed", func() (bool, error) {
		out, err = getDistribution(ctx, c, c.ID())
		return err == nil && !inProgress(out.Distribution), err
	})
	return out, err
}

// searchDistribution finds the one whose caller reference is the token. A listing lacks those, so it reads the ones that look alike.
func searchDistribution(ctx context.Context, op *kit.Op[distribution]) (string, error) {
	pages := cloudfront.NewListDistributionsPaginator(client(op.Call), &cloudfront.ListDistributionsInput{})
	all, err := kit.All(ctx, pages, func(page *cloudfront.ListDistributionsOutput) []types.DistributionSummary {
		return page.DistributionList.Items
	})
	target := aws.ToString(op.P.DistributionConfig.DefaultCacheBehavior.TargetOriginId)
	for _, listed := range all {
		if behavior := listed.DefaultCacheBehavior; behavior != nil && aws.ToString(behavior.TargetOriginId) != target {
			continue
		}
		out, err := getDistribution(ctx, op.Call, listed.Id)
		if kit.Ignore(err, distributionGone) != nil {
			return "", err
		}
		if err == nil && aws.ToString(out.Distribution.DistributionConfig.CallerReference) == op.Token {
			return aws.ToString(listed.Id), nil
		}
	}
	return "", err
}

// deleteDistribution first disables it and waits for that to be deployed, as CloudFront requires.
func deleteDistribution(ctx context.Context, op *kit.Op[distribution]) error {
	out, err := getDistribution(ctx, op.Call, op.ID())
	if err != nil {
		return err
	}
	if live := out.Distribution.DistributionConfig; live != nil && aws.ToBool(live.Enabled) {
		live.Enabled = new(false)
		if _, err := client(op.Call).UpdateDistribution(ctx, &cloudfront.UpdateDistributionInput{Id: op.ID(), IfMatch: out.ETag, DistributionConfig: live}); err != nil {
			return err
		}
	}
	if out, err = deployed(ctx, op.Call); err != nil {
		return err
	}
	return kit.Err(client(op.Call).DeleteDistribution(ctx, &cloudfront.DeleteDistributionInput{Id: op.ID(), IfMatch: out.ETag}))
}

func tagList(tags map[string]string) *types.Tags {
	return &types.Tags{Items: kit.TagList(tags, func(k, v *string) types.Tag { return types.Tag{Key: k, Value: v} })}
}

func tagging() *kit.Tagging {
	arn := func(c *kit.Call) *string {
		return new("arn:" + c.Partition + ":cloudfront::" + c.Account + ":distribution/" + c.Current.ID)
	}
	return &kit.Tagging{
		List: func(ctx context.Context, c *kit.Call) (map[string]string, error) {
			out, err := client(c).ListTagsForResource(ctx, &cloudfront.ListTagsForResourceInput{Resource: arn(c)})
			if err != nil {
				return nil, err
			}
			return kit.TagMap(out.Tags.Items, func(t types.Tag) (k, v *string) { return t.Key, t.Value }), nil
		},
		Add: func(ctx context.Context, c *kit.Call, tags map[string]string) error {
			return kit.Err(client(c).TagResource(ctx, &cloudfront.TagResourceInput{Resource: arn(c), Tags: tagList(tags)}))
		},
		Remove: func(ctx context.Context, c *kit.Call, keys []string) error {
			return kit.Err(client(c).UntagResource(ctx, &cloudfront.UntagResourceInput{Resource: arn(c), TagKeys: &types.TagKeys{Items: keys}}))
		},
	}
}
