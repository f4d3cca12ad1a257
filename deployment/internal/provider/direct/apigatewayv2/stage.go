package apigatewayv2

import (
	"cmp"
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/apigatewayv2"
	"github.com/aws/aws-sdk-go-v2/service/apigatewayv2/types"

	"github.com/unfold/unfold/deployment/internal/provider"
	"github.com/unfold/unfold/deployment/internal/provider/kit"
)

type stage struct{ apigatewayv2.CreateStageInput }

// Stage serves AWS::ApiGatewayV2::Stage.
func Stage() provider.Provider {
	id := func(op *kit.Op[stage]) string { return aws.ToString(op.P.ApiId) + "|" + aws.ToString(op.P.StageName) }
	get := func(ctx context.Context, c *kit.Call) (map[string]string, error) {
		out, err := client(c).GetStage(ctx, &apigatewayv2.GetStageInput{ApiId: c.Part(0), StageName: c.Part(1)})
		if err != nil {
			return nil, err
		}
		return out.Tags, nil
	}
	tagging := tagsAt(func(c *kit.Call) string { return *c.Part(0) + "/stages/" + *c.Part(1) })
	tagging.List = get
	return kit.New(kit.Spec[stage]{
		Type:     "AWS::ApiGatewayV2::Stage",
		Defaults: `{"AutoDeploy": false, "ClientCertificateId": "", "DefaultRouteSettings": {}}`,
		Gone:     []string{notFound},
		Taken:    []string{conflict},
		NotYet:   notYet(),
		Parents:  onAPI,
		Claims:   func(props provider.Props) []string { return kit.Key("", props, "ApiId", "StageName") },
		Tags:     tagging,
		ID:       id,
		Create: func(ctx context.Context, op *kit.Op[stage]) (provider.Result, error) {
			in := op.P.CreateStageInput
			in.Tags = op.NewTags()
			if _, err := client(op.Call).CreateStage(ctx, &in); err != nil {
				return kit.Fail(err)
			}
			return kit.Made(id(op), *in.StageName), nil
		},
		Read: func(ctx context.Context, op *kit.Op[stage]) (provider.Result, error) {
			if _, err := get(ctx, op.Call); err != nil {
				return kit.Fail(err)
			}
			return kit.Made(op.Current.ID, *op.Part(1)), nil
		},
		Update: updateStage,
		Delete: func(ctx context.Context, op *kit.Op[stage]) error {
			return kit.Err(client(op.Call).DeleteStage(ctx, &apigatewayv2.DeleteStageInput{ApiId: op.Part(0), StageName: op.Part(1)}))
		},
		Needs: kit.Needs{
			On:     partOfAPI(),
			Always: httpMethods + " TagResource UntagResource",
		},
	})
}

func updateStage(ctx context.Context, op *kit.Op[stage]) error {
	c, in := client(op.Call), kit.As[apigatewayv2.UpdateStageInput](op.P)
	in.StageVariables = cleared(op.Was.StageVariables, in.StageVariables, "")
	if was := op.Was.DefaultRouteSettings; was != nil {
		in.DefaultRouteSettings = new(reset(*was, *in.DefaultRouteSettings))
	}
	var steps kit.Steps
	steps.If(op.Removed("AccessLogSettings"), func() error {
		return kit.Err(c.DeleteAccessLogSettings(ctx, &apigatewayv2.DeleteAccessLogSettingsInput{ApiId: in.ApiId, StageName: in.StageName}))
	})
	for route, was := range op.Was.RouteSettings {
		// A route's settings go as a whole, so that what it no longer sets follows the stage again.
		now, kept := op.P.RouteSettings[route]
		steps.If(!kept || reset(was, now) != now, func() error {
			return kit.Ignore(kit.Err(c.DeleteRouteSettings(ctx, &apigatewayv2.DeleteRouteSettingsInput{ApiId: in.ApiId, StageName: in.StageName, RouteKey: &route})), notFound)
		})
	}
	steps.Add(func() error { return kit.Err(c.UpdateStage(ctx, in)) })
	return steps.InOrder()
}

// reset gives a default to each setting that only was has. No call unsets a
// limit, and 0 would refuse every request, so a limit becomes an account's usual one.
func reset(was, now types.RouteSettings) types.RouteSettings {
	if was.DataTraceEnabled != nil {
		now.DataTraceEnabled = cmp.Or(now.DataTraceEnabled, new(false))
	}
	if was.DetailedMetricsEnabled != nil {
		now.DetailedMetricsEnabled = cmp.Or(now.DetailedMetricsEnabled, new(false))
	}
	if was.LoggingLevel != "" {
		now.LoggingLevel = cmp.Or(now.LoggingLevel, types.LoggingLevelOff)
	}
	if was.ThrottlingBurstLimit != nil {
		now.ThrottlingBurstLimit = cmp.Or(now.ThrottlingBurstLimit, new(int32(5000)))
	}
	if was.ThrottlingRateLimit != nil {
		now.ThrottlingRateLimit = cmp.Or(now.ThrottlingRateLimit, new(10000.0))
	}
	return now
}
