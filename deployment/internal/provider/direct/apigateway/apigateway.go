// Package apigateway serves the resource types of API Gateway's REST APIs.
package apigateway

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/apigateway"
	"github.com/aws/aws-sdk-go-v2/service/apigateway/types"

	"github.com/unfold/unfold/deployment/internal/provider"
	"github.com/unfold/unfold/deployment/internal/provider/kit"
	"github.com/unfold/unfold/internal/awsx"
)

// API Gateway's actions are the methods of HTTP.
const httpMethods = "apigateway:GET POST PUT PATCH DELETE"

const (
	notFound = "NotFoundException"
	conflict = "ConflictException"
	// pageSize is the most that a list call gives.
	pageSize = int32(500)
)

// partOfAPI says that a resource is called through the API that it names.
func partOfAPI() map[string]string { return map[string]string{"RestApiId": "AWS::ApiGateway::RestApi"} }

func client(c *kit.Call) *apigateway.Client { return awsx.Client(c.AWS, apigateway.NewFromConfig) }

func notYet() map[string]time.Duration {
	return map[string]time.Duration{
		"concurrent modification":              10 * time.Minute,
		"already an update in progress":        10 * time.Minute,
		"CloudWatch Logs role ARN must be set": 30 * time.Second,
	}
}

func onAPI(props provider.Props) []string { return kit.Key("REST API ", props, "RestApiId") }

type patches []types.PatchOperation

func (p *patches) do(op types.Op, path string, value *string) {
	*p = append(*p, types.PatchOperation{Op: op, Path: &path, Value: value})
}

func (p *patches) replace(path, value string) { p.do(types.OpReplace, path, &value) }

// escape makes one segment of a patch's path.
func escape(segment string) string { return strings.ReplaceAll(segment, "/", "~1") }

func text[T any](value *T) string {
	if value == nil {
		return ""
	}
	if f, ok := any(*value).(float64); ok {
		return strconv.FormatFloat(f, 'f', -1, 64)
	}
	return fmt.Sprint(*value)
}

// tagsAt tags the resource at a path below /restapis/.
func tagsAt(path func(c *kit.Call) string) *kit.Tagging {
	resource := func(c *kit.Call) *string {
		return new("arn:" + c.Partition + ":apigateway:" + c.Region + "::/restapis/" + path(c))
	}
	return &kit.Tagging{
		Add: func(ctx context.Context, c *kit.Call, tags map[string]string) error {
			return kit.Err(client(c).TagResource(ctx, &apigateway.TagResourceInput{ResourceArn: resource(c), Tags: tags}))
		},
		Remove: func(ctx context.Context, c *kit.Call, keys []string) error {
			return kit.Err(client(c).UntagResource(ctx, &apigateway.UntagResourceInput{ResourceArn: resource(c), TagKeys: keys}))
		},
	}
}
