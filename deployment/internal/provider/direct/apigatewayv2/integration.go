package apigatewayv2

import (
	"context"
	"maps"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/apigatewayv2"
	"github.com/aws/aws-sdk-go-v2/service/apigatewayv2/types"

	"github.com/unfold/unfold/deployment/internal/provider"
	"github.com/unfold/unfold/deployment/internal/provider/kit"
)

type integration struct {
	apigatewayv2.CreateIntegrationInput
	ResponseParameters map[string]struct {
		ResponseParameters []struct{ Destination, Source string }
	}
}

func (p integration) responseParameters() map[string]map[string]string {
	if p.ResponseParameters == nil {
		return nil
	}
	byStatus := map[string]map[string]string{}
	for status, list := range p.ResponseParameters {
		byStatus[status] = map[string]string{}
		for _, parameter := range list.ResponseParameters {
			byStatus[status][parameter.Destination] = parameter.Source
		}
	}
	return byStatus
}

// Integration serves AWS::ApiGatewayV2::Integration.
func Integration() provider.Provider {
	result := func(apiID, id *string) provider.Result { return kit.Made(*apiID+"|"+*id, *id, "IntegrationId", *id) }
	return kit.New(kit.Spec[integration]{
		Type:   "AWS::ApiGatewayV2::Integration",
		Parent: "ApiId",
		Defaults: `{"ConnectionId": "", "ConnectionType": "INTERNET", "CredentialsArn": "", "Description": "", "IntegrationSubtype": "",
			"PassthroughBehavior": "WHEN_NO_MATCH", "TemplateSelectionExpression": "", "TlsConfig": {}}`,
		Gone:    []string{notFound},
		NotYet:  notYet(),
		Parents: onAPI,
		List: func(ctx context.Context, op *kit.Op[integration]) (ids []string, err error) {
			all, err := pages(func(token *string) ([]types.Integration, *string, error) {
				out, err := client(op.Call).GetIntegrations(ctx, &apigatewayv2.GetIntegrationsInput{ApiId: op.P.ApiId, NextToken: token})
				if err != nil {
					return nil, nil, err
				}
				return out.Items, out.NextToken, nil
			})
			for _, i := range all {
				if i.IntegrationType == op.P.IntegrationType && aws.ToString(i.IntegrationUri) == aws.ToString(op.P.IntegrationUri) &&
					aws.ToString(i.Description) == aws.ToString(op.P.Description) && maps.Equal(i.RequestParameters, op.P.RequestParameters) {
					ids = append(ids, result(op.P.ApiId, i.IntegrationId).ID)
				}
			}
			return ids, err
		},
		Create: func(ctx context.Context, op *kit.Op[integration]) (provider.Result, error) {
			in := op.P.CreateIntegrationInput
			in.ResponseParameters = op.P.responseParameters()
			out, err := client(op.Call).CreateIntegration(ctx, &in)
			if err != nil {
				return kit.Fail(err)
			}
			return result(in.ApiId, out.IntegrationId), nil
		},
		Read: func(ctx context.Context, op *kit.Op[integration]) (provider.Result, error) {
			if _, err := client(op.Call).GetIntegration(ctx, &apigatewayv2.GetIntegrationInput{ApiId: op.Part(0), IntegrationId: op.Part(1)}); err != nil {
				return kit.Fail(err)
			}
			return result(op.Part(0), op.Part(1)), nil
		},
		Update: updateIntegration,
		Delete: func(ctx context.Context, op *kit.Op[integration]) error {
			return kit.Err(client(op.Call).DeleteIntegration(ctx, &apigatewayv2.DeleteIntegrationInput{ApiId: op.Part(0), IntegrationId: op.Part(1)}))
		},
		Needs: kit.Needs{
			On:          partOfAPI(),
			Always:      httpMethods,
			PassesRoles: true,
		},
	})
}

func updateIntegration(ctx context.Context, op *kit.Op[integration]) error {
	in := kit.As[apigatewayv2.UpdateIntegrationInput](op.P)
	in.IntegrationId = op.Part(1)
	in.RequestParameters = cleared(op.Was.RequestParameters, in.RequestParameters, "")
	in.RequestTemplates = cleared(op.Was.RequestTemplates, in.RequestTemplates, "")
	was, now := op.Was.responseParameters(), op.P.responseParameters()
	for status := range now {
		now[status] = cleared(was[status], now[status], "")
	}
	in.ResponseParameters = cleared(was, now, map[string]string{})
	if op.Removed("TimeoutInMillis") {
		owner, err := client(op.Call).GetApi(ctx, &apigatewayv2.GetApiInput{ApiId: in.ApiId})
		if err != nil {
			return err
		}
		if in.TimeoutInMillis = new(int32(30000)); owner.ProtocolType == types.ProtocolTypeWebsocket {
			*in.TimeoutInMillis = 29000
		}
	}
	return kit.Err(client(op.Call).UpdateIntegration(ctx, in))
}
