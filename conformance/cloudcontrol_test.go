//go:build conformance

package conformance

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"os/exec"
	"path"
	"strconv"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/service/apigateway"
	"github.com/aws/aws-sdk-go-v2/service/apigatewayv2"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/sns"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	sqstypes "github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
)

// moto has no Cloud Control. This file answers its GetResource from moto's own services, for the
// types of the example apps. It reads their declared properties, and makes no claim to read all.

type model = map[string]any

// reader is given the parts of an identifier.
type reader func(c clients, ctx context.Context, id []string) model

var readers = map[string]reader{
	"AWS::ApiGateway::Deployment":     clients.readDeployment,
	"AWS::ApiGateway::RestApi":        clients.readRestAPI,
	"AWS::ApiGateway::Stage":          clients.readRestStage,
	"AWS::ApiGatewayV2::Api":          clients.readHTTPAPI,
	"AWS::ApiGatewayV2::Stage":        clients.readHTTPStage,
	"AWS::DynamoDB::Table":            clients.readTable,
	"AWS::Events::Rule":               clients.readRule,
	"AWS::IAM::Role":                  clients.readRole,
	"AWS::Lambda::Alias":              clients.readAlias,
	"AWS::Lambda::EventSourceMapping": clients.readMapping,
	"AWS::Lambda::Function":           clients.readFunction,
	"AWS::Lambda::LayerVersion":       clients.readLayer,
	"AWS::Lambda::Permission":         clients.readPermission,
	"AWS::Lambda::Version":            clients.readFunction,
	"AWS::Logs::LogGroup":             clients.readLogGroup,
	"AWS::S3::Bucket":                 clients.readBucket,
	"AWS::SNS::Subscription":          clients.readSubscription,
	"AWS::SNS::Topic":                 clients.readTopic,
	"AWS::SQS::Queue":                 clients.readQueue,
	"AWS::SSM::Parameter":             clients.readParameter,
}

// realSchemas has those of the types whose write-only properties the apps declare, since the sandbox's own schemas mark none.
var realSchemas = sync.OnceValue(func() (schemas map[string]json.RawMessage) {
	check(json.Unmarshal(must(exec.Command("python", "-W", "ignore", "testdata/schemas.py").Output()), &schemas))
	return schemas
})

func realSchema(typeName string) string { return string(realSchemas()[typeName]) }

func (c clients) getResource(w http.ResponseWriter, r *http.Request, _ http.Handler) {
	var in struct{ TypeName, Identifier string }
	check(json.NewDecoder(r.Body).Decode(&in))
	properties := readers[in.TypeName](c, r.Context(), strings.Split(in.Identifier, "|"))
	w.Header().Set("Content-Type", "application/x-amz-json-1.0")
	check(json.NewEncoder(w).Encode(model{"ResourceDescription": model{"Properties": string(must(json.Marshal(properties)))}}))
}

// merged lays the members of the SDK's structures, and of maps, over one another. The SDK's names are mostly the schemas'.
func merged(layers ...any) model {
	all := model{}
	for _, layer := range layers {
		check(json.Unmarshal(must(json.Marshal(layer)), &all))
	}
	return all
}

func tagList(tags map[string]string) (pairs list) {
	for key, value := range tags {
		pairs = append(pairs, model{"Key": key, "Value": value})
	}
	return pairs
}

func (c clients) readDeployment(ctx context.Context, id []string) model {
	deployment := must(c.rest.GetDeployment(ctx, &apigateway.GetDeploymentInput{DeploymentId: &id[0], RestApiId: &id[1]}))
	return merged(deployment, model{"RestApiId": id[1]})
}

func (c clients) readRestAPI(ctx context.Context, id []string) model {
	return merged(must(c.rest.GetRestApi(ctx, &apigateway.GetRestApiInput{RestApiId: &id[0]})))
}

func (c clients) readRestStage(ctx context.Context, id []string) model {
	return merged(must(c.rest.GetStage(ctx, &apigateway.GetStageInput{RestApiId: &id[0], StageName: &id[1]})), model{"RestApiId": id[0]})
}

func (c clients) readHTTPAPI(ctx context.Context, id []string) model {
	return merged(must(c.http.GetApi(ctx, &apigatewayv2.GetApiInput{ApiId: &id[0]})))
}

func (c clients) readHTTPStage(ctx context.Context, id []string) model {
	return merged(must(c.http.GetStage(ctx, &apigatewayv2.GetStageInput{ApiId: &id[0], StageName: &id[1]})), model{"ApiId": id[0]})
}

func (c clients) readTable(ctx context.Context, id []string) model {
	table := must(c.tables.DescribeTable(ctx, &dynamodb.DescribeTableInput{TableName: &id[0]})).Table
	return merged(table, table.BillingModeSummary)
}

func (c clients) readRule(ctx context.Context, id []string) model {
	name := path.Base(id[0])
	return merged(must(c.events.DescribeRule(ctx, &eventbridge.DescribeRuleInput{Name: &name})),
		must(c.events.ListTargetsByRule(ctx, &eventbridge.ListTargetsByRuleInput{Rule: &name})))
}

func (c clients) readRole(ctx context.Context, id []string) model {
	role := must(c.iam.GetRole(ctx, &iam.GetRoleInput{RoleName: &id[0]})).Role
	var attached, inline list
	for _, policy := range must(c.iam.ListAttachedRolePolicies(ctx, &iam.ListAttachedRolePoliciesInput{RoleName: &id[0]})).AttachedPolicies {
		attached = append(attached, policy.PolicyArn)
	}
	for _, name := range must(c.iam.ListRolePolicies(ctx, &iam.ListRolePoliciesInput{RoleName: &id[0]})).PolicyNames {
		policy := must(c.iam.GetRolePolicy(ctx, &iam.GetRolePolicyInput{RoleName: &id[0], PolicyName: &name}))
		inline = append(inline, model{"PolicyName": name, "PolicyDocument": must(url.PathUnescape(*policy.PolicyDocument))})
	}
	return merged(role, model{"AssumeRolePolicyDocument": must(url.PathUnescape(*role.AssumeRolePolicyDocument)), "ManagedPolicyArns": attached, "Policies": inline})
}

func (c clients) readAlias(ctx context.Context, id []string) model {
	arn := strings.Split(id[0], ":")
	return merged(must(c.lambda.GetAlias(ctx, &lambda.GetAliasInput{FunctionName: &arn[6], Name: &arn[7]})), model{"FunctionName": arn[6]})
}

func (c clients) readMapping(ctx context.Context, id []string) model {
	mapping := must(c.lambda.GetEventSourceMapping(ctx, &lambda.GetEventSourceMappingInput{UUID: &id[0]}))
	return merged(mapping, model{"FunctionName": mapping.FunctionArn})
}

func (c clients) readFunction(ctx context.Context, id []string) model {
	function := must(c.lambda.GetFunction(ctx, &lambda.GetFunctionInput{FunctionName: &id[0]}))
	var layers list
	for _, layer := range function.Configuration.Layers {
		layers = append(layers, layer.Arn)
	}
	return merged(function.Configuration, model{"Layers": layers, "Tags": tagList(function.Tags)})
}

func (c clients) readLayer(ctx context.Context, id []string) model {
	arn := strings.Split(id[0], ":")
	layer := must(c.lambda.GetLayerVersion(ctx, &lambda.GetLayerVersionInput{LayerName: &arn[6], VersionNumber: new(must(strconv.ParseInt(arn[7], 10, 64)))}))
	return merged(layer, model{"LayerName": arn[6]})
}

func (c clients) readPermission(ctx context.Context, id []string) model {
	var policy struct {
		Statement []struct {
			Sid, Action string
			Principal   struct{ Service string }
			Condition   struct{ ArnLike map[string]string }
		}
	}
	check(json.Unmarshal([]byte(*must(c.lambda.GetPolicy(ctx, &lambda.GetPolicyInput{FunctionName: &id[0]})).Policy), &policy))
	for _, s := range policy.Statement {
		if s.Sid == id[1] {
			return model{"FunctionName": id[0], "Action": s.Action, "Principal": s.Principal.Service, "SourceArn": s.Condition.ArnLike["AWS:SourceArn"]}
		}
	}
	return model{}
}

func (c clients) readLogGroup(ctx context.Context, id []string) model {
	return merged(must(c.logs.DescribeLogGroups(ctx, &cloudwatchlogs.DescribeLogGroupsInput{LogGroupNamePrefix: &id[0]})).LogGroups[0])
}

func (c clients) readBucket(ctx context.Context, id []string) model {
	return model{"VersioningConfiguration": must(c.s3.GetBucketVersioning(ctx, &s3.GetBucketVersioningInput{Bucket: &id[0]}))}
}

func (c clients) readSubscription(ctx context.Context, id []string) model {
	return merged(must(c.sns.GetSubscriptionAttributes(ctx, &sns.GetSubscriptionAttributesInput{SubscriptionArn: &id[0]})).Attributes)
}

func (c clients) readTopic(ctx context.Context, id []string) model {
	return merged(must(c.sns.GetTopicAttributes(ctx, &sns.GetTopicAttributesInput{TopicArn: &id[0]})).Attributes)
}

func (c clients) readQueue(ctx context.Context, id []string) model {
	queue := must(c.sqs.GetQueueAttributes(ctx, &sqs.GetQueueAttributesInput{QueueUrl: &id[0], AttributeNames: []sqstypes.QueueAttributeName{"All"}}))
	tags := must(c.sqs.ListQueueTags(ctx, &sqs.ListQueueTagsInput{QueueUrl: &id[0]})).Tags
	return merged(queue.Attributes, model{"QueueName": path.Base(id[0]), "Tags": tagList(tags)})
}

func (c clients) readParameter(ctx context.Context, id []string) model {
	return merged(must(c.ssm.GetParameter(ctx, &ssm.GetParameterInput{Name: &id[0]})).Parameter)
}
