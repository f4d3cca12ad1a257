// Package apigatewayv2 serves the resource types of API Gateway's HTTP and WebSocket APIs.
package apigatewayv2

import (
	"context"
	"maps"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/apigatewayv2"

	"github.com/unfold/unfold/deployment/internal/provider"
	"github.com/unfold/unfold/deployment/internal/provider/kit"
	"github.com/unfold/unfold/internal/awsx"
)

// API Gateway's actions are the methods of HTTP.
const httpMethods = "apigateway:GET POST PUT PATCH DELETE"

const (
	notFound = "NotFoundException"
	conflict = "ConflictException"
)

// partOfAPI says that a resource is called through the API that it names.
func partOfAPI() map[string]string { return map[string]string{"ApiId": "AWS::ApiGatewayV2::Api"} }

func client(c *kit.Call) *apigatewayv2.Client { return awsx.Client(c.AWS, apigatewayv2.NewFromConfig) }

func notYet() map[string]time.Duration {
	return map[string]time.Duration{"concurrent modification": 2 * time.Minute}
}

func onAPI(props provider.Props) []string { return kit.Key("API ", props, "ApiId") }

// pages gathers a list, for which this SDK has no paginators.
func pages[T any](page func(token *string) (items []T, next *string, err error)) (all []T, err error) {
	for token := (*string)(nil); ; {
		var items []T
		if items, token, err = page(token); err != nil {
			return nil, err
		}
		if all = append(all, items...); aws.ToString(token) == "" {
			return all, nil
		}
	}
}

// cleared is now, with an empty value for each key that only was has: an update merges maps, and that is how a key goes.
func cleared[V any](was, now map[string]V, empty V) map[string]V {
	if len(was) == 0 {
		return now
	}
	out := map[string]V{}
	for key := range was {
		out[key] = empty
	}
	maps.Copy(out, now)
	return out
}

// tagsAt tags the resource at a path below /apis/.
func tagsAt(path func(c *kit.Call) string) *kit.Tagging {
	resource := func(c *kit.Call) *string {
		return new("arn:" + c.Partition + ":apigateway:" + c.Region + "::/apis/" + path(c))
	}
	return &kit.Tagging{
		Add: func(ctx context.Context, c *kit.Call, tags map[string]string) error {
			return kit.Err(client(c).TagResource(ctx, &apigatewayv2.TagResourceInput{ResourceArn: resource(c), Tags: tags}))
		},
		Remove: func(ctx context.Context, c *kit.Call, keys []string) error {
			return kit.Err(client(c).UntagResource(ctx, &apigatewayv2.UntagResourceInput{ResourceArn: resource(c), TagKeys: keys}))
		},
	}
}
