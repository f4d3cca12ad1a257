package ec2

import (
	"context"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/unfold/unfold/deployment/internal/provider"
	"github.com/unfold/unfold/deployment/internal/provider/kit"
)

type launchTemplate struct {
	LaunchTemplateData                     types.RequestLaunchTemplateData
	LaunchTemplateName, VersionDescription *string
	TagSpecifications                      []types.TagSpecification
}

// LaunchTemplate serves AWS::EC2::LaunchTemplate.
func LaunchTemplate() provider.Provider {
	describe := func(ctx context.Context, c *kit.Call, in *ec2.DescribeLaunchTemplatesInput) (provider.Result, error) {
		out, err := client(c).DescribeLaunchTemplates(ctx, in)
		if err != nil {
			return kit.Fail(err)
		}
		live, err := first(out.LaunchTemplates)
		if err != nil {
			return kit.Fail(err)
		}
		return launchTemplateResult(live), nil
	}
	return kit.New(kit.Spec[launchTemplate]{
		Type:  "AWS::EC2::LaunchTemplate",
		Name:  kit.Naming{Property: "LaunchTemplateName", Max: 128},
		Gone:  []string{"InvalidLaunchTemplateId.NotFound", "InvalidLaunchTemplateName.NotFoundException"},
		Taken: []string{"InvalidLaunchTemplateName.AlreadyExistsException"},
		Search: func(ctx context.Context, op *kit.Op[launchTemplate]) (string, error) {
			found, err := describe(ctx, op.Call, &ec2.DescribeLaunchTemplatesInput{LaunchTemplateNames: []string{op.Name}})
			return found.ID, err
		},
		Create: func(ctx context.Context, op *kit.Op[launchTemplate]) (provider.Result, error) {
			in := kit.As[ec2.CreateLaunchTemplateInput](op.P)
			in.LaunchTemplateName = &op.Name
			in.LaunchTemplateData = &op.P.LaunchTemplateData
			in.ClientToken = &op.Token
			out, err := write(ctx, op.Call, func() (*ec2.CreateLaunchTemplateOutput, error) { return client(op.Call).CreateLaunchTemplate(ctx, in) })
			if err != nil {
				return kit.Fail(err)
			}
			return launchTemplateResult(out.LaunchTemplate), nil
		},
		Read: func(ctx context.Context, op *kit.Op[launchTemplate]) (provider.Result, error) {
			return describe(ctx, op.Call, &ec2.DescribeLaunchTemplatesInput{LaunchTemplateIds: []string{op.Current.ID}})
		},
		Update: kit.LeaveToCloudControl[launchTemplate],
		Delete: func(ctx context.Context, op *kit.Op[launchTemplate]) error {
			return remove(ctx, op.Call, func() (*ec2.DeleteLaunchTemplateOutput, error) {
				return client(op.Call).DeleteLaunchTemplate(ctx, &ec2.DeleteLaunchTemplateInput{LaunchTemplateId: op.ID()})
			})
		},
		Needs: kit.Needs{
			ARN:           "ec2:launch-template/%",
			IDAttribute:   "LaunchTemplateId",
			Always:        tagActions,
			Life:          "ec2:DeleteLaunchTemplate",
			Unscoped:      "ec2:DescribeTags DescribeLaunchTemplates",
			Making:        "ec2:CreateLaunchTemplate",
			LeavesUpdates: true,
		},
	})
}

func launchTemplateResult(live *types.LaunchTemplate) provider.Result {
	id := aws.ToString(live.LaunchTemplateId)
	return kit.Made(id, id, "LaunchTemplateId", id,
		"DefaultVersionNumber", strconv.FormatInt(aws.ToInt64(live.DefaultVersionNumber), 10),
		"LatestVersionNumber", strconv.FormatInt(aws.ToInt64(live.LatestVersionNumber), 10))
}
