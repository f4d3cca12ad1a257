package cloudfront

import (
	"context"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudfront"
	"github.com/aws/aws-sdk-go-v2/service/cloudfront/types"

	"github.com/unfold/unfold/deployment/internal/provider"
	"github.com/unfold/unfold/deployment/internal/provider/kit"
)

type accessControl struct {
	OriginAccessControlConfig types.OriginAccessControlConfig
}

// OriginAccessControl serves AWS::CloudFront::OriginAccessControl.
func OriginAccessControl() provider.Provider {
	result := func(live *types.OriginAccessControl) provider.Result {
		return kit.Made(*live.Id, *live.Id, "Id", *live.Id)
	}
	get := func(ctx context.Context, c *kit.Call) (*cloudfront.GetOriginAccessControlOutput, error) {
		return client(c).GetOriginAccessControl(ctx, &cloudfront.GetOriginAccessControlInput{Id: c.ID()})
	}
	return kit.New(kit.Spec[accessControl]{
		Type:   "AWS::CloudFront::OriginAccessControl",
		Gone:   []string{"NoSuchOriginAccessControl"},
		Taken:  []string{"OriginAccessControlAlreadyExists"},
		NotYet: map[string]time.Duration{"OriginAccessControlInUse": 3 * time.Minute, staleETag: time.Minute},
		Search: searchAccessControl,
		Create: func(ctx context.Context, op *kit.Op[accessControl]) (provider.Result, error) {
			out, err := client(op.Call).CreateOriginAccessControl(ctx, &cloudfront.CreateOriginAccessControlInput{OriginAccessControlConfig: &op.P.OriginAccessControlConfig})
			if err != nil {
				return kit.Fail(err)
			}
			return result(out.OriginAccessControl), nil
		},
		Read: func(ctx context.Context, op *kit.Op[accessControl]) (provider.Result, error) {
			out, err := get(ctx, op.Call)
			if err != nil {
				return kit.Fail(err)
			}
			return result(out.OriginAccessControl), nil
		},
		Update: kit.LeaveToCloudControl[accessControl],
		Delete: func(ctx context.Context, op *kit.Op[accessControl]) error {
			out, err := get(ctx, op.Call)
			if err != nil {
				return err
			}
			return kit.Err(client(op.Call).DeleteOriginAccessControl(ctx, &cloudfront.DeleteOriginAccessControlInput{Id: op.ID(), IfMatch: out.ETag}))
		},
		Needs: kit.Needs{
			ARN:           "cloudfront:origin-access-control/%",
			IDAttribute:   "Id",
			Always:        "cloudfront:GetOriginAccessControl",
			Life:          "cloudfront:DeleteOriginAccessControl",
			Unscoped:      "cloudfront:ListOriginAccessControls",
			Making:        "cloudfront:CreateOriginAccessControl",
			LeavesUpdates: true,
		},
	})
}

// searchAccessControl goes by the name, which no two of an account share.
func searchAccessControl(ctx context.Context, op *kit.Op[accessControl]) (string, error) {
	pages := cloudfront.NewListOriginAccessControlsPaginator(client(op.Call), &cloudfront.ListOriginAccessControlsInput{})
	all, err := kit.All(ctx, pages, func(page *cloudfront.ListOriginAccessControlsOutput) []types.OriginAccessControlSummary {
		return page.OriginAccessControlList.Items
	})
	for _, live := range all {
		if aws.ToString(live.Name) == aws.ToString(op.P.OriginAccessControlConfig.Name) {
			return aws.ToString(live.Id), nil
		}
	}
	return "", err
}
