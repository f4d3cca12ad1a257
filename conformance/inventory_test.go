//go:build conformance

package conformance

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/apigateway"
	"github.com/aws/aws-sdk-go-v2/service/apigatewayv2"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/kms"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/route53"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	"github.com/aws/aws-sdk-go-v2/service/sfn"
	"github.com/aws/aws-sdk-go-v2/service/sns"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/ssm"

	"github.com/unfold/unfold/internal/awsx"
)

type clients struct {
	rest    *apigateway.Client
	http    *apigatewayv2.Client
	stacks  *cloudformation.Client
	alarms  *cloudwatch.Client
	logs    *cloudwatchlogs.Client
	tables  *dynamodb.Client
	events  *eventbridge.Client
	iam     *iam.Client
	kms     *kms.Client
	lambda  *lambda.Client
	dns     *route53.Client
	s3      *s3.Client
	secrets *secretsmanager.Client
	sfn     *sfn.Client
	sns     *sns.Client
	sqs     *sqs.Client
	ssm     *ssm.Client
}

func newClients(cfg aws.Config) clients {
	return clients{
		apigateway.NewFromConfig(cfg), apigatewayv2.NewFromConfig(cfg), cloudformation.NewFromConfig(cfg), cloudwatch.NewFromConfig(cfg),
		cloudwatchlogs.NewFromConfig(cfg), dynamodb.NewFromConfig(cfg), eventbridge.NewFromConfig(cfg), iam.NewFromConfig(cfg),
		kms.NewFromConfig(cfg), lambda.NewFromConfig(cfg), route53.NewFromConfig(cfg), s3.NewFromConfig(cfg), secretsmanager.NewFromConfig(cfg),
		sfn.NewFromConfig(cfg), sns.NewFromConfig(cfg), sqs.NewFromConfig(cfg), ssm.NewFromConfig(cfg),
	}
}

// inventory is what an account holds, as names by kind. It asks the services, and nothing of unfold.
type inventory map[string][]string

func (inv inventory) add(kind string, name *string) { inv[kind] = append(inv[kind], *name) }

type counts = map[string]int

func (inv inventory) counts() counts {
	out := counts{}
	for kind, names := range inv {
		out[kind] = len(names)
	}
	return out
}

// serverless lists the services that the SAM applications use.
func (a *account) serverless(t *testing.T) inventory {
	ctx := t.Context()
	inv := inventory{}
	for _, stack := range must(a.stacks.DescribeStacks(ctx, nil)).Stacks {
		inv.add("stack", stack.StackName)
	}
	for _, role := range must(a.iam.ListRoles(ctx, nil)).Roles {
		inv.add("role", role.RoleName)
	}
	for _, name := range must(a.tables.ListTables(ctx, nil)).TableNames {
		inv.add("table", &name)
	}
	for _, url := range must(a.sqs.ListQueues(ctx, nil)).QueueUrls {
		inv.add("queue", &url)
	}
	for _, rule := range must(a.events.ListRules(ctx, nil)).Rules {
		inv.add("rule", rule.Name)
		for _, target := range must(a.events.ListTargetsByRule(ctx, &eventbridge.ListTargetsByRuleInput{Rule: rule.Name})).Targets {
			inv.add("target", target.Arn)
		}
	}
	a.listLambda(t, inv)
	a.listAPIs(t, inv)
	return inv
}

func (a *account) listLambda(t *testing.T, inv inventory) {
	ctx := t.Context()
	for _, f := range must(a.lambda.ListFunctions(ctx, nil)).Functions {
		inv.add("function", f.FunctionName)
		for _, version := range must(a.lambda.ListVersionsByFunction(ctx, &lambda.ListVersionsByFunctionInput{FunctionName: f.FunctionName})).Versions {
			if *version.Version != "$LATEST" {
				inv.add("version", version.FunctionArn)
			}
		}
		targets := []*string{f.FunctionName}
		for _, alias := range must(a.lambda.ListAliases(ctx, &lambda.ListAliasesInput{FunctionName: f.FunctionName})).Aliases {
			inv.add("alias", alias.AliasArn)
			targets = append(targets, alias.AliasArn)
		}
		for _, target := range targets {
			for _, s := range a.permissions(t, *target) {
				if !slices.Contains(inv["permission"], s.Sid) { // moto may show one under several qualifiers
					inv.add("permission", &s.Sid)
				}
			}
		}
	}
	for _, mapping := range must(a.lambda.ListEventSourceMappings(ctx, nil)).EventSourceMappings {
		inv.add("mapping", mapping.UUID)
	}
	for _, layer := range must(a.lambda.ListLayers(ctx, nil)).Layers {
		for _, version := range must(a.lambda.ListLayerVersions(ctx, &lambda.ListLayerVersionsInput{LayerName: layer.LayerName})).LayerVersions {
			inv.add("layer version", version.LayerVersionArn)
		}
	}
}

type statement struct {
	Sid                  string
	Principal, Condition any
}

func (a *account) permissions(t *testing.T, function string) []statement {
	out, err := a.lambda.GetPolicy(t.Context(), &lambda.GetPolicyInput{FunctionName: &function})
	if awsx.Code(err) == "ResourceNotFoundException" {
		return nil
	}
	var policy struct{ Statement []statement }
	check(json.Unmarshal([]byte(*must(out, err).Policy), &policy))
	return policy.Statement
}

func (a *account) listAPIs(t *testing.T, inv inventory) {
	ctx := t.Context()
	for _, api := range must(a.rest.GetRestApis(ctx, nil)).Items {
		inv.add("REST API", api.Id)
		for _, deployment := range must(a.rest.GetDeployments(ctx, &apigateway.GetDeploymentsInput{RestApiId: api.Id})).Items {
			inv.add("deployment", deployment.Id)
		}
		for _, stage := range must(a.rest.GetStages(ctx, &apigateway.GetStagesInput{RestApiId: api.Id})).Item {
			inv.add("REST stage", stage.StageName)
		}
		for _, resource := range must(a.rest.GetResources(ctx, &apigateway.GetResourcesInput{RestApiId: api.Id})).Items {
			for method := range resource.ResourceMethods {
				inv.add("method", new(method+" "+*resource.Path))
			}
		}
	}
	for _, api := range must(a.http.GetApis(ctx, nil)).Items {
		inv.add("HTTP API", api.ApiId)
		for _, stage := range must(a.http.GetStages(ctx, &apigatewayv2.GetStagesInput{ApiId: api.ApiId})).Items {
			inv.add("HTTP stage", stage.StageName)
		}
		for _, route := range must(a.http.GetRoutes(ctx, &apigatewayv2.GetRoutesInput{ApiId: api.ApiId})).Items {
			inv.add("route", route.RouteKey)
		}
	}
	slices.Sort(inv["method"])
	slices.Sort(inv["route"])
}

// everything lists every service that these tests deploy to, less unfold's own buckets.
func (a *account) everything(t *testing.T) inventory {
	ctx := t.Context()
	inv := a.serverless(t)
	for _, bucket := range must(a.s3.ListBuckets(ctx, nil)).Buckets {
		if !strings.HasPrefix(*bucket.Name, "unfold-") {
			inv.add("bucket", bucket.Name)
		}
	}
	for _, topic := range must(a.sns.ListTopics(ctx, nil)).Topics {
		inv.add("topic", topic.TopicArn)
	}
	for _, subscription := range must(a.sns.ListSubscriptions(ctx, nil)).Subscriptions {
		inv.add("subscription", subscription.SubscriptionArn)
	}
	for _, parameter := range must(a.ssm.DescribeParameters(ctx, nil)).Parameters {
		inv.add("parameter", parameter.Name)
	}
	for _, group := range must(a.logs.DescribeLogGroups(ctx, nil)).LogGroups {
		inv.add("log group", group.LogGroupName)
	}
	for _, policy := range must(a.iam.ListPolicies(ctx, &iam.ListPoliciesInput{Scope: "Local"})).Policies {
		inv.add("managed policy", policy.Arn)
	}
	for _, machine := range must(a.sfn.ListStateMachines(ctx, nil)).StateMachines {
		inv.add("state machine", machine.StateMachineArn)
	}
	for _, bus := range must(a.events.ListEventBuses(ctx, nil)).EventBuses {
		if *bus.Name != "default" {
			inv.add("bus", bus.Name)
		}
	}
	for _, alarm := range must(a.alarms.DescribeAlarms(ctx, nil)).MetricAlarms {
		inv.add("alarm", alarm.AlarmName)
	}
	for _, secret := range must(a.secrets.ListSecrets(ctx, nil)).SecretList {
		inv.add("secret", secret.ARN)
	}
	for _, key := range must(a.kms.ListKeys(ctx, nil)).Keys {
		if k := must(a.kms.DescribeKey(ctx, &kms.DescribeKeyInput{KeyId: key.KeyId})).KeyMetadata; k.KeyManager != "AWS" && k.DeletionDate == nil {
			inv.add("key", key.KeyId)
		}
	}
	for _, zone := range must(a.dns.ListHostedZones(ctx, nil)).HostedZones {
		for _, record := range must(a.dns.ListResourceRecordSets(ctx, &route53.ListResourceRecordSetsInput{HostedZoneId: zone.Id})).ResourceRecordSets {
			if record.Type != "SOA" && record.Type != "NS" {
				inv.add("record", new(string(record.Type)+" "+*record.Name))
			}
		}
	}
	slices.Sort(inv["record"])
	return inv
}
