package apigateway

import (
	"cmp"
	"context"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/apigateway"
	"github.com/aws/aws-sdk-go-v2/service/apigateway/types"

	"github.com/unfold/unfold/deployment/internal/provider"
	"github.com/unfold/unfold/deployment/internal/provider/kit"
	"github.com/unfold/unfold/internal/awsx"
)

type method struct {
	apigateway.PutMethodInput
	MethodResponses []types.MethodResponse
	Integration     *integration
}

type integration struct {
	apigateway.PutIntegrationInput
	IntegrationResponses []types.IntegrationResponse
}

// Method serves AWS::ApiGateway::Method.
func Method() provider.Provider {
	id := func(op *kit.Op[method]) string {
		return text(op.P.RestApiId) + "|" + text(op.P.ResourceId) + "|" + text(op.P.HttpMethod)
	}
	return kit.New(kit.Spec[method]{
		Type:   "AWS::ApiGateway::Method",
		Parent: "RestApiId",
		Gone:   []string{notFound},
		Taken:  []string{conflict},
		NotYet: notYet(),
		// Methods of one path take turns. Those of different paths go at once, and a write that meets another is sent again.
		Parents: func(props provider.Props) []string {
			return kit.Key("REST API path ", props, "RestApiId", "ResourceId")
		},
		Claims: func(props provider.Props) []string {
			return kit.Key("", props, "RestApiId", "ResourceId", "HttpMethod")
		},
		ID: id,
		Create: func(ctx context.Context, op *kit.Op[method]) (provider.Result, error) {
			if err := putMethod(ctx, op); err != nil {
				return kit.Fail(err)
			}
			return kit.Made(id(op), id(op)), nil
		},
		Finish: furnish,
		Read: func(ctx context.Context, op *kit.Op[method]) (provider.Result, error) {
			if _, err := client(op.Call).GetMethod(ctx, &apigateway.GetMethodInput{RestApiId: op.Part(0), ResourceId: op.Part(1), HttpMethod: op.Part(2)}); err != nil {
				return kit.Fail(err)
			}
			return kit.Made(op.Current.ID, op.Current.ID), nil
		},
		// Callers see only deployments, so the method can be made afresh, which leaves nothing stale.
		Update: func(ctx context.Context, op *kit.Op[method]) error {
			return kit.Steps{
				func() error { return kit.Ignore(deleteMethod(ctx, op), notFound) },
				func() error { return unlessThere(putMethod(ctx, op)) },
				func() error { return furnish(ctx, op) },
			}.InOrder()
		},
		Delete: deleteMethod,
		Needs: kit.Needs{
			On:          partOfAPI(),
			Always:      httpMethods,
			PassesRoles: true,
		},
	})
}

// unlessThere forgives a put that is the repeat of one that worked.
func unlessThere(err error) error {
	if awsx.Is(err, conflict) && strings.Contains(err.Error(), "already exists") {
		return nil
	}
	return err
}

func putMethod(ctx context.Context, op *kit.Op[method]) error {
	in := op.P.PutMethodInput
	in.AuthorizationType = cmp.Or(in.AuthorizationType, new("NONE"))
	return kit.Err(client(op.Call).PutMethod(ctx, &in))
}

func deleteMethod(ctx context.Context, op *kit.Op[method]) error {
	return kit.Err(client(op.Call).DeleteMethod(ctx, &apigateway.DeleteMethodInput{RestApiId: op.Part(0), ResourceId: op.Part(1), HttpMethod: op.Part(2)}))
}

// furnish adds the method's parts. An integration's responses need both of the others.
func furnish(ctx context.Context, op *kit.Op[method]) error {
	c, api, resourceID, verb := client(op.Call), op.Part(0), op.Part(1), op.Part(2)
	var steps kit.Steps
	for _, response := range op.P.MethodResponses {
		in := kit.As[apigateway.PutMethodResponseInput](response)
		in.RestApiId, in.ResourceId, in.HttpMethod = api, resourceID, verb
		steps.Add(func() error { return unlessThere(kit.Err(c.PutMethodResponse(ctx, in))) })
	}
	if target := op.P.Integration; target != nil {
		in := target.PutIntegrationInput
		in.RestApiId, in.ResourceId, in.HttpMethod = api, resourceID, verb
		steps.Add(func() error { return kit.Err(c.PutIntegration(ctx, &in)) })
		for _, response := range target.IntegrationResponses {
			in := kit.As[apigateway.PutIntegrationResponseInput](response)
			in.RestApiId, in.ResourceId, in.HttpMethod = api, resourceID, verb
			steps.Add(func() error { return unlessThere(kit.Err(c.PutIntegrationResponse(ctx, in))) })
		}
	}
	return steps.InOrder()
}
