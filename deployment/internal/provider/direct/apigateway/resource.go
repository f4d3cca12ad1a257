package apigateway

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/apigateway"
	"github.com/aws/aws-sdk-go-v2/service/apigateway/types"

	"github.com/unfold/unfold/deployment/internal/provider"
	"github.com/unfold/unfold/deployment/internal/provider/kit"
)

type resource struct{ apigateway.CreateResourceInput }

// Resource serves AWS::ApiGateway::Resource.
func Resource() provider.Provider {
	result := func(api, id *string) provider.Result {
		return kit.Made(text(api)+"|"+text(id), text(id), "ResourceId", text(id))
	}
	return kit.New(kit.Spec[resource]{
		Type:    "AWS::ApiGateway::Resource",
		Parent:  "RestApiId",
		Gone:    []string{notFound},
		Taken:   []string{conflict},
		NotYet:  notYet(),
		Parents: onAPI,
		Claims:  func(props provider.Props) []string { return kit.Key("", props, "RestApiId", "ParentId", "PathPart") },
		Search: func(ctx context.Context, op *kit.Op[resource]) (string, error) {
			all, err := kit.All(ctx, apigateway.NewGetResourcesPaginator(client(op.Call), &apigateway.GetResourcesInput{RestApiId: op.P.RestApiId, Limit: new(pageSize)}),
				func(page *apigateway.GetResourcesOutput) []types.Resource { return page.Items })
			for _, r := range all {
				if text(r.ParentId) == text(op.P.ParentId) && text(r.PathPart) == text(op.P.PathPart) {
					return result(op.P.RestApiId, r.Id).ID, nil
				}
			}
			return "", err
		},
		Create: func(ctx context.Context, op *kit.Op[resource]) (provider.Result, error) {
			out, err := client(op.Call).CreateResource(ctx, &op.P.CreateResourceInput)
			if err != nil {
				return kit.Fail(err)
			}
			return result(op.P.RestApiId, out.Id), nil
		},
		Read: func(ctx context.Context, op *kit.Op[resource]) (provider.Result, error) {
			if _, err := client(op.Call).GetResource(ctx, &apigateway.GetResourceInput{RestApiId: op.Part(0), ResourceId: op.Part(1)}); err != nil {
				return kit.Fail(err)
			}
			return result(op.Part(0), op.Part(1)), nil
		},
		Delete: func(ctx context.Context, op *kit.Op[resource]) error {
			return kit.Err(client(op.Call).DeleteResource(ctx, &apigateway.DeleteResourceInput{RestApiId: op.Part(0), ResourceId: op.Part(1)}))
		},
		Needs: kit.Needs{
			On:     partOfAPI(),
			Always: httpMethods,
		},
	})
}
