//go:build conformance

package conformance

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/apigatewayv2"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
)

// notes is a checkout of the SAM example.
type notes struct {
	*project
	stack  string
	edited bool
}

func (a *account) notes(t *testing.T, stack string) *notes {
	return &notes{project: a.checkout(t, "../examples/sam-app", "UNFOLD_TEMPLATE=template.yaml", "UNFOLD_STACK_NAME="+stack), stack: stack}
}

// revise calls for a new layer version, function version and API deployment, and for updates in place.
func (n *notes) revise() {
	n.edited = true
	n.edit("src/app.py", "no such note", "no note has that ID")
	n.edit("layer/python/notes.py", "import os", "import os  # revised")
	n.edit("template.yaml", "VisibilityTimeout: 60", "VisibilityTimeout: 90", "rate(1 hour)", "rate(2 hours)", "        Http:\n", `        Probe:
          Type: Api
          Properties: {Path: /health, Method: get}
        HttpProbe:
          Type: HttpApi
          Properties: {Path: /health, Method: get}
        Http:
`)
}

// verify wants the account to hold the application and nothing else, with its parts wired together.
func (n *notes) verify(outputs map[string]string) inventory {
	t := n.t
	a := n.account
	ctx := t.Context()
	t.Helper()
	want := counts{"role": 2, "table": 1, "queue": 1, "rule": 1, "target": 1, "function": 2, "version": 1, "alias": 1, "permission": 3, "mapping": 1,
		"layer version": 1, "REST API": 1, "deployment": 1, "REST stage": 2, "method": 1, "HTTP API": 1, "HTTP stage": 1, "route": 1}
	routes := []string{"GET /notes/{id}"}
	version := "1"
	timeout := "60"
	schedule := "rate(1 hour)"
	if n.edited {
		maps.Copy(want, counts{"version": 2, "permission": 5, "method": 2, "route": 2}) // SAM retains old versions
		routes = []string{"GET /health", "GET /notes/{id}"}
		version = "2"
		timeout = "90"
		schedule = "rate(2 hours)"
	}
	inv := a.serverless(t)
	if !maps.Equal(inv.counts(), want) {
		t.Fatalf("the account holds\n%v\nwant\n%v", inv, want)
	}
	functions := n.refs(n.stack, "AWS::Lambda::Function")
	reader := a.function(t, functions[0])
	writer := a.function(t, functions[1])
	alias := inv["alias"][0]
	table := a.table(t, outputs["TableName"])
	queue := a.queue(t, outputs["QueueUrl"])
	rest := inv["REST API"][0]
	http := inv["HTTP API"][0]

	equal(t, "the table's key", table.KeySchema[0].AttributeName, "id")
	equal(t, "the reader", list{reader.Handler, reader.Runtime, reader.Timeout, reader.Environment.Variables["TABLE"]}, list{"app.read", "python3.13", 10, table.TableName})
	equal(t, "the layers", list{only(t, "layer", reader.Layers).Arn, only(t, "layer", writer.Layers).Arn}, list{inv["layer version"][0], inv["layer version"][0]})
	contains(t, "the reader's policy", a.grants(t, reader.Role), "dynamodb:GetItem", *table.TableArn)
	contains(t, "the writer's policy", a.grants(t, writer.Role), "dynamodb:PutItem", *table.TableArn)

	live := must(a.lambda.GetAlias(ctx, &lambda.GetAliasInput{FunctionName: reader.FunctionName, Name: new("live")})).FunctionVersion
	published := must(a.lambda.GetFunction(ctx, &lambda.GetFunctionInput{FunctionName: reader.FunctionName, Qualifier: live})).Configuration
	equal(t, "the alias's version and code", list{live, published.CodeSha256}, list{version, reader.CodeSha256})

	equal(t, "the REST API's methods", inv["method"], routes)
	equal(t, "the deployed stage", a.stage(t, rest, "Prod").DeploymentId, inv["deployment"][0])
	contains(t, "the REST API's integration", a.integration(t, rest, "GET", "/notes/{id}"), alias+"/invocations")
	equal(t, "the HTTP API's routes", inv["route"], routes)
	for _, integration := range must(a.http.GetIntegrations(ctx, &apigatewayv2.GetIntegrationsInput{ApiId: &http})).Items {
		contains(t, "the HTTP API's integration", integration.IntegrationUri, alias)
	}
	contains(t, "the alias's permissions", a.permissions(t, alias), rest+"/*/GET/notes/*", http+"/*/GET/notes/*")
	equal(t, "the URLs", list{outputs["RestUrl"], outputs["HttpUrl"]}, list{
		fmt.Sprintf("https://%s.execute-api.us-east-1.amazonaws.com/Prod/notes", rest), fmt.Sprintf("https://%s.execute-api.us-east-1.amazonaws.com/notes", http)})

	mapping := a.mapping(t)
	rule := must(a.events.DescribeRule(ctx, &eventbridge.DescribeRuleInput{Name: &inv["rule"][0]}))
	equal(t, "the queue's event", list{mapping.EventSourceArn, mapping.FunctionArn, queue["VisibilityTimeout"]}, list{queue["QueueArn"], writer.FunctionArn, timeout})
	equal(t, "the schedule", list{rule.ScheduleExpression, inv["target"][0]}, list{schedule, writer.FunctionArn})
	contains(t, "the writer's permissions", a.permissions(t, *writer.FunctionName), "events.amazonaws.com", *rule.Arn)
	return inv
}

func TestSAMApplication(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	n := a.notes(t, "Notes")
	outputs := n.deploy()
	equal(t, "change sets made and executed", list{a.Calls.Count("cloudformation", "CreateChangeSet"), a.Calls.Count("cloudformation", "ExecuteChangeSet")}, list{1, 0})
	before := n.verify(outputs)
	code := a.function(t, before["function"][0]).CodeSha256
	n.wantSettled()

	n.revise()
	approved := a.checkout(t, n.dir, n.env...).run("diff").Digest // as on another machine of a release job
	equal(t, "whether the plan has a digest", approved != "", true)
	after := n.verify(n.deploy("--plan-digest", approved))
	for kind, replaced := range map[string]bool{"layer version": true, "deployment": true, "table": false, "queue": false, "REST API": false, "HTTP API": false, "mapping": false} {
		equal(t, "whether the "+kind+" was replaced", before[kind][0] != after[kind][0], replaced)
	}
	equal(t, "whether the code changed", *a.function(t, before["function"][0]).CodeSha256 != *code, true)
	n.wantSettled()

	n.edit("template.yaml", "Handler: app.write", "Colour: red")
	contains(t, "the translator's reason", n.exits(2, "deploy", "--yes").Error.Message, "Resource with id [Writer] is invalid. property Colour not defined")
	equal(t, "the account after a failed macro", a.serverless(t), after)

	n.run("destroy", n.stack, "--yes")
	equal(t, "the account after destroy", a.everything(t), inventory{})
}

// CloudFormation reads a large template and a snippet from S3, and returns no character beyond ASCII.
func TestSAMTemplateThatIsLargeAndIncludesASnippet(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	p := a.checkout(t, "testdata/included", "UNFOLD_TEMPLATE=template.yaml")
	p.edit("template.yaml", "PADDING", strings.Repeat("x", 60_000))
	f := a.function(t, p.deploy()["Function"])
	equal(t, "the function", list{f.Description, f.Environment.Variables["GREETING"], f.Timeout}, list{"Café", "Grüß dich 👋", 7})
	p.wantSettled()

	p.edit("settings.yaml", "Timeout: 7", "Timeout: 8")
	equal(t, "the timeout after the snippet's edit", a.function(t, p.deploy()["Function"]).Timeout, 8)
	p.run("destroy", "--yes")
	equal(t, "the account after destroy", a.everything(t), inventory{})
}
