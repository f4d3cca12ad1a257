package deployment_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/unfold/unfold/deployment"
	"github.com/unfold/unfold/internal/sandbox"
	"github.com/unfold/unfold/internal/sandbox/fault"
	"github.com/unfold/unfold/synthesis"
)

const looped = `
Transform: AWS::LanguageExtensions
Parameters:
  Names: {Type: CommaDelimitedList, Default: Default}
  Text: {Type: String, Default: plain}
Resources:
  Fn::ForEach::Users:
    - Name
    - !Ref Names
    - A${Name}: {Type: AWS::SSM::Parameter, Properties: {Name: !Sub "${Name}", Type: String, Value: {Ref: {Fn::Sub: "Z${Name}"}}}}
      Z${Name}: {Type: AWS::SQS::Queue, Properties: {QueueName: !Sub "${AWS::StackName}-${Name}"}}
  Fn::Transform: {Name: AWS::Include, Parameters: {Location: snippet.yaml}}
`

func TestAMacrosResultDeploysAsTheRealStacksWould(t *testing.T) {
	w := newWorld(t)
	snippet := func(text string) {
		w.write("snippet.yaml", `Included: {Type: AWS::SSM::Parameter, Properties: {Name: Included, Type: String, Value: {"Fn::Sub": "`+text+` ${Text} ${AWS::StackId}"}}}`)
	}
	snippet("café")
	w.deployAll(w.plain(looped, "Names=One,Two", "Text=東京 🎉"))
	w.equal("the given names, and the real stack's", strings.HasSuffix(w.ssm("Two"), "/App-Two"), true)
	w.equal("text and ID", w.ssm("Included"), "café 東京 🎉 "+w.record().Frames[""].ID)
	w.equal("an edge that only the expansion has", w.live("AOne").DependsOn, []string{"ZOne"})

	w.Calls.Reset()
	w.equal("a redeploy", w.deploy(looped).Outcome, deployment.Unchanged)
	w.diff(w.plain(looped))
	w.dir = t.TempDir()
	snippet("café")
	w.equal("a fresh runner", w.deploy(looped).Outcome, deployment.Unchanged)
	w.equal("change sets", w.Calls.Count("", "CreateChangeSet"), 0)

	// The queues' names are taken now, and this snippet must be published for CloudFormation to read.
	w.write("snippet.yaml", "Included: {Type: AWS::SSM::Parameter, Properties: {Name: Included, Type: String, Value: edited}}")
	w.deploy(looped)
	w.equal("an edited snippet", w.did(), []string{"update Included"})
	w.equal("stacks left", slices.ContainsFunc(w.account(), func(item string) bool { return strings.Contains(item, "CloudFormation") }), false)
}

func TestDestroyAndRollbackRemoveAStrandedExpansionStack(t *testing.T) {
	for name, next := range map[string]func(*world) error{"destroy": func(w *world) error { return w.destroy() }, "rollback": (*world).rollback} {
		w := newWorld(t)
		stranded := func() bool {
			return slices.ContainsFunc(w.account(), func(item string) bool { return strings.Contains(item, "CloudFormation") })
		}
		w.refuse("DeleteStack")
		w.deploy("Transform: AWS::LanguageExtensions\n" + resources(queue("Q", "")))
		w.equal("a stack is stranded", stranded(), true)
		w.refuse()
		w.must(next(w))
		w.equal("a stack is stranded after "+name, stranded(), false)
	}
}

func TestOnlySelectedStacksExpandAndTheyDoSoAtOnce(t *testing.T) {
	w := newWorld(t)
	text := "Transform: AWS::LanguageExtensions\n" + resources(queue("Q", ""))
	stacks := w.assembly(artifact{name: "A", template: text}, artifact{name: "B", template: text, after: []string{"A"}}, artifact{name: "C", template: "Transform: Broken\n" + resources(queue("Q", ""))})
	meet := make(chan struct{})
	w.inject(func(call fault.Call) fault.Fault {
		if call.Operation == "CreateChangeSet" {
			select {
			case meet <- struct{}{}:
			case <-meet:
			case <-time.After(time.Minute):
				return fault.Error(400, "Stuck", "the other expansion did not start")
			}
		}
		return nil
	})
	w.deployAll(slices.DeleteFunc(stacks, func(s deployment.Stack) bool { return s.Name == "C" }))
	w.equal("change sets", w.Calls.Count("", "CreateChangeSet"), 2)
}

func TestOnlyAnAssetsUsersWaitForIt(t *testing.T) {
	w := newWorld(t)
	w.write("layer.zip", "PK\x05\x06"+strings.Repeat("\x00", 18))
	queueMade := make(chan struct{})
	w.inject(func(call fault.Call) fault.Fault {
		if call.Operation == "PutParameter" {
			close(queueMade)
		} else if strings.HasPrefix(call.Target, synthesis.StoreName(sandbox.DefaultAccount, "us-east-1")) {
			select {
			case <-queueMade:
			case <-time.After(time.Minute):
				return fault.Error(400, "Stuck", "the other resources waited for the upload")
			}
		}
		return nil
	})
	w.deploy(resources("Layer: {Type: AWS::Lambda::LayerVersion, Properties: {Content: layer.zip}}", queue("Q", ""), parameter("P", "!Ref Q")))
	// The upload is held until P's call arrives. From then on, P and Layer may finish in either order.
	w.equal("steps", slices.Sorted(slices.Values(w.did())), []string{"create Layer", "create P", "create Q"})
}

func TestNoWaitSkipsOnlyTheWaitsThatNothingNeeds(t *testing.T) {
	w := newWorldWith(t, sandbox.Options{Settle: 200 * time.Millisecond})
	w.haste = 20
	table := func(name string) string {
		return name + ": {Type: AWS::DynamoDB::Table, Properties: {TableName: " + name + ", BillingMode: PAY_PER_REQUEST, " +
			"KeySchema: [{AttributeName: id, KeyType: HASH}], AttributeDefinitions: [{AttributeName: id, AttributeType: S}]}}"
	}
	w.deploy(resources(table("Alone"), table("Used"), parameter("P", "!Ref Used")), func(o *deployment.Options) { o.NoWait = true })
	calls := w.resourceCalls()
	w.equal("polled", []bool{slices.Contains(calls, "DescribeTable Alone"), slices.Contains(calls, "DescribeTable Used")}, []bool{false, true})
}
