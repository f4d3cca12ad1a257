package apigatewayv2

import (
	"cmp"
	"context"
	"reflect"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/apigatewayv2"
	"github.com/aws/aws-sdk-go-v2/service/apigatewayv2/types"

	"github.com/unfold/unfold/deployment/internal/provider"
	"github.com/unfold/unfold/deployment/internal/provider/kit"
	"github.com/unfold/unfold/internal/awsx"
)

type api struct {
	apigatewayv2.CreateApiInput
	Body           *string `cfn:"json"`
	BodyS3Location *kit.Object
	BasePath       *string
	FailOnWarnings *bool
}

// noteID records the API's ID, since importing a definition may wipe the owner tag.
const noteID = "id"

// API serves AWS::ApiGatewayV2::Api.
//
// ImportApi takes no tag by which a lost reply could be traced, so an API with
// a definition is made empty, and the definition is imported afterwards.
func API() provider.Provider {
	return kit.New(kit.Spec[api]{
		Type: "AWS::ApiGatewayV2::Api",
		Defaults: `{"ApiKeySelectionExpression": "$request.header.x-api-key", "Description": "", "DisableExecuteApiEndpoint": false,
			"DisableSchemaValidation": false, "IpAddressType": "ipv4", "Version": ""}`,
		Gone:      []string{notFound},
		NotYet:    notYet(),
		Tags:      apiTags(),
		Anonymous: true,
		Search:    searchAPI,
		Create: func(ctx context.Context, op *kit.Op[api]) (provider.Result, error) {
			in := op.P.CreateApiInput
			in.Tags = op.NewTags()
			if op.P.defined() { // the definition's title takes over
				in.Name, in.ProtocolType = cmp.Or(in.Name, &op.LogicalID), cmp.Or(in.ProtocolType, types.ProtocolTypeHttp)
			}
			out, err := client(op.Call).CreateApi(ctx, &in)
			if err == nil && op.P.defined() {
				err = op.Note(awsx.Repeatable(ctx), noteID, aws.ToString(out.ApiId))
			}
			if err != nil {
				return kit.Fail(err)
			}
			return apiResult(op.Call, out.ApiId, out.ApiEndpoint), nil
		},
		Finish: define,
		Read: func(ctx context.Context, op *kit.Op[api]) (provider.Result, error) {
			out, err := client(op.Call).GetApi(ctx, &apigatewayv2.GetApiInput{ApiId: op.ID()})
			if err != nil {
				return kit.Fail(err)
			}
			return apiResult(op.Call, out.ApiId, out.ApiEndpoint), nil
		},
		Update: func(ctx context.Context, op *kit.Op[api]) error {
			definition := []string{"Body", "BodyS3Location", "BasePath", "FailOnWarnings"}
			var steps kit.Steps
			steps.If(op.Removed("CorsConfiguration"), func() error {
				return kit.Err(client(op.Call).DeleteCorsConfiguration(ctx, &apigatewayv2.DeleteCorsConfigurationInput{ApiId: op.ID()}))
			})
			steps.If(op.ChangedBesides(definition...), func() error { return updateAPI(ctx, op) })
			steps.If(op.Changed(definition...), func() error { return define(ctx, op) })
			return steps.InOrder()
		},
		Delete: func(ctx context.Context, op *kit.Op[api]) error {
			return kit.Err(client(op.Call).DeleteApi(ctx, &apigatewayv2.DeleteApiInput{ApiId: op.ID()}))
		},
		Needs: kit.Needs{
			ARN:         "apigateway:/apis apigateway:/apis/% apigateway:/apis/%/* apigateway:/tags/*",
			IDAttribute: "ApiId",
			Always:      httpMethods + " TagResource UntagResource",
			PassesRoles: true,
		},
	})
}

func (p api) defined() bool { return p.Body != nil || p.BodyS3Location != nil }

func apiTags() *kit.Tagging { return tagsAt(func(c *kit.Call) string { return c.Current.ID }) }

func apiResult(c *kit.Call, id, endpoint *string) provider.Result {
	return kit.Made(*id, *id, "ApiId", *id, "ApiEndpoint", aws.ToString(endpoint), "ExecuteApiArn", c.ARN("execute-api", *id))
}

func searchAPI(ctx context.Context, op *kit.Op[api]) (string, error) {
	if id := op.Notes[noteID]; id != "" {
		return id, nil
	}
	apis, err := pages(func(token *string) ([]types.Api, *string, error) {
		out, err := client(op.Call).GetApis(ctx, &apigatewayv2.GetApisInput{NextToken: token})
		if err != nil {
			return nil, nil, err
		}
		return out.Items, out.NextToken, nil
	})
	if i := slices.IndexFunc(apis, func(a types.Api) bool { return op.Owns(a.Tags) }); i >= 0 {
		return aws.ToString(apis[i].ApiId), nil
	}
	return "", err
}

func updateAPI(ctx context.Context, op *kit.Op[api]) error {
	in := kit.As[apigatewayv2.UpdateApiInput](op.P)
	if reflect.ValueOf(*in).IsZero() {
		return nil
	}
	in.ApiId = op.ID()
	return kit.Err(client(op.Call).UpdateApi(ctx, in))
}

// define imports the definition, and then puts back the properties and tags that it overwrote.
func define(ctx context.Context, op *kit.Op[api]) error {
	if !op.P.defined() {
		return nil
	}
	in := kit.As[apigatewayv2.ReimportApiInput](op.P)
	in.ApiId = op.ID()
	if in.Body == nil {
		body, err := op.Fetch(ctx, op.P.BodyS3Location)
		if err != nil {
			return err
		}
		in.Body = new(string(body))
	}
	out, err := client(op.Call).ReimportApi(ctx, in)
	if err != nil {
		return err
	}
	for _, warning := range out.Warnings {
		op.Warn(warning)
	}
	if err := updateAPI(ctx, op); err != nil {
		return err
	}
	if lost, _ := kit.DiffTags(out.Tags, kit.MergeTags(op.Tags, op.Props["Tags"])); len(lost) > 0 {
		return apiTags().Add(ctx, op.Call, lost)
	}
	return nil
}
