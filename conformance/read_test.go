//go:build conformance

package conformance

import (
	"net/url"
	"path"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/apigateway"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	tabletypes "github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	lambdatypes "github.com/aws/aws-sdk-go-v2/service/lambda/types"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	sqstypes "github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
)

func (a *account) function(t *testing.T, name string) *lambdatypes.FunctionConfiguration {
	return must(a.lambda.GetFunction(t.Context(), &lambda.GetFunctionInput{FunctionName: &name})).Configuration
}

func (a *account) mapping(t *testing.T) lambdatypes.EventSourceMappingConfiguration {
	t.Helper()
	return only(t, "event source mapping", must(a.lambda.ListEventSourceMappings(t.Context(), nil)).EventSourceMappings)
}

func (a *account) queue(t *testing.T, url string) map[string]string {
	return must(a.sqs.GetQueueAttributes(t.Context(), &sqs.GetQueueAttributesInput{QueueUrl: &url, AttributeNames: []sqstypes.QueueAttributeName{"All"}})).Attributes
}

func (a *account) table(t *testing.T, name string) *tabletypes.TableDescription {
	return must(a.tables.DescribeTable(t.Context(), &dynamodb.DescribeTableInput{TableName: &name})).Table
}

func (a *account) parameter(t *testing.T, name string) string {
	return *must(a.ssm.GetParameter(t.Context(), &ssm.GetParameterInput{Name: &name})).Parameter.Value
}

// grants returns the text of a role's inline policies.
func (a *account) grants(t *testing.T, roleARN *string) (text string) {
	role := new(path.Base(*roleARN))
	for _, name := range must(a.iam.ListRolePolicies(t.Context(), &iam.ListRolePoliciesInput{RoleName: role})).PolicyNames {
		text += must(url.PathUnescape(*must(a.iam.GetRolePolicy(t.Context(), &iam.GetRolePolicyInput{RoleName: role, PolicyName: &name})).PolicyDocument))
	}
	return text
}

func (a *account) integration(t *testing.T, api, method, route string) *string {
	t.Helper()
	for _, r := range must(a.rest.GetResources(t.Context(), &apigateway.GetResourcesInput{RestApiId: &api})).Items {
		if *r.Path == route {
			return must(a.rest.GetIntegration(t.Context(), &apigateway.GetIntegrationInput{RestApiId: &api, ResourceId: r.Id, HttpMethod: &method})).Uri
		}
	}
	t.Fatalf("the API has no path %s", route)
	return nil
}

func (a *account) stage(t *testing.T, api, name string) *apigateway.GetStageOutput {
	return must(a.rest.GetStage(t.Context(), &apigateway.GetStageInput{RestApiId: &api, StageName: &name}))
}
