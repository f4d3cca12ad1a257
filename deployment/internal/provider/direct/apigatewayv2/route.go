package apigatewayv2

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/apigatewayv2"
	"github.com/aws/aws-sdk-go-v2/service/apigatewayv2/types"

	"github.com/unfold/unfold/deployment/internal/provider"
	"github.com/unfold/unfold/deployment/internal/provider/kit"
)

type route struct{ apigatewayv2.CreateRouteInput }

// Route serves AWS::ApiGatewayV2::Route.
func Route() provider.Provider {
	result := func(apiID, id *string) provider.Result { return kit.Made(*apiID+"|"+*id, *id, "RouteId", *id) }
	return kit.New(kit.Spec[route]{
		Type:   "AWS::ApiGatewayV2::Route",
		Parent: "ApiId",
		Defaults: `{"ApiKeyRequired": false, "AuthorizationScopes": [], "AuthorizationType": "NONE", "AuthorizerId": "",
			"ModelSelectionExpression": "", "OperationName": "", "RouteResponseSelectionExpression": ""}`,
		Gone:    []string{notFound},
		Taken:   []string{conflict},
		NotYet:  notYet(),
		Parents: onAPI,
		Claims:  func(props provider.Props) []string { return kit.Key("", props, "ApiId", "RouteKey") },
		Search: func(ctx context.Context, op *kit.Op[route]) (string, error) {
			routes, err := pages(func(token *string) ([]types.Route, *string, error) {
				out, err := client(op.Call).GetRoutes(ctx, &apigatewayv2.GetRoutesInput{ApiId: op.P.ApiId, NextToken: token})
				if err != nil {
					return nil, nil, err
				}
				return out.Items, out.NextToken, nil
			})
			if i := slices.IndexFunc(routes, func(r types.Route) bool { return aws.ToString(r.RouteKey) == aws.ToString(op.P.RouteKey) }); i >= 0 {
				return result(op.P.ApiId, routes[i].RouteId).ID, nil
			}
			return "", err
		},
		Create: func(ctx context.Context, op *kit.Op[route]) (provider.Result, error) {
			out, err := client(op.Call).CreateRoute(ctx, &op.P.CreateRouteInput)
			if err != nil {
				return kit.Fail(err)
			}
			return result(op.P.ApiId, out.RouteId), nil
		},
		Read: func(ctx context.Context, op *kit.Op[route]) (provider.Result, error) {
			if _, err := client(op.Call).GetRoute(ctx, &apigatewayv2.GetRouteInput{ApiId: op.Part(0), RouteId: op.Part(1)}); err != nil {
				return kit.Fail(err)
			}
			return result(op.Part(0), op.Part(1)), nil
		},
		Update: func(ctx context.Context, op *kit.Op[route]) error {
			c, in := client(op.Call), kit.As[apigatewayv2.UpdateRouteInput](op.P)
			in.RouteId, in.RequestModels = op.Part(1), cleared(op.Was.RequestModels, in.RequestModels, "")
			var steps kit.Steps
			for key := range op.Was.RequestParameters {
				_, kept := in.RequestParameters[key]
				steps.If(!kept, func() error {
					return kit.Ignore(kit.Err(c.DeleteRouteRequestParameter(ctx, &apigatewayv2.DeleteRouteRequestParameterInput{ApiId: in.ApiId, RouteId: in.RouteId, RequestParameterKey: &key})), notFound)
				})
			}
			steps.Add(func() error { return kit.Err(c.UpdateRoute(ctx, in)) })
			return steps.InOrder()
		},
		Delete: func(ctx context.Context, op *kit.Op[route]) error {
			return kit.Err(client(op.Call).DeleteRoute(ctx, &apigatewayv2.DeleteRouteInput{ApiId: op.Part(0), RouteId: op.Part(1)}))
		},
		Needs: kit.Needs{
			On:     partOfAPI(),
			Always: httpMethods,
		},
	})
}
