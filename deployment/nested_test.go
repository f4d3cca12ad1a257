package deployment_test

import (
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/unfold/unfold/deployment"
	"github.com/unfold/unfold/internal/awsx"
	"github.com/unfold/unfold/internal/sandbox/fault"
	"github.com/unfold/unfold/state"
)

func nested(id, props string, attributes ...string) string {
	return id + ": {Type: AWS::CloudFormation::Stack, Properties: {" + props + "}, " + strings.Join(attributes, ", ") + "}"
}

// tree writes a child and a grandchild, and returns their parent. The grandchild's macro needs a value from the top.
func (w *world) tree(leaf string, more ...string) string {
	w.write("grandchild.yaml", "Transform: AWS::LanguageExtensions\nParameters: {Names: {Type: CommaDelimitedList}}\n"+
		resources("Fn::ForEach::Each: [N, !Ref Names, {'P${N}': {Type: AWS::SSM::Parameter, Properties: {Name: !Sub 'leaf-${N}', Type: String, Value: "+leaf+"}}}]")+
		"Outputs: {Id: {Value: !Ref 'AWS::StackId'}}")
	w.write("child.yaml", "Parameters: {Names: {Type: String}}\n"+
		resources(nested("Grandchild", "TemplateURL: grandchild.yaml, Parameters: {Names: !Ref Names}"), parameter("InChild", "!Ref 'AWS::StackName'"))+
		"Outputs: {Id: {Value: !GetAtt Grandchild.Outputs.Id}}")
	return resources(append(more, parameter("Names", "'a,b'"), parameter("Last", "!GetAtt Child.Outputs.Id"),
		nested("Child", "TemplateURL: child.yaml, Parameters: {Names: !GetAtt Names.Value}, Tags: [{Key: team, Value: x}]"))...)
}

func TestNestedStacks(t *testing.T) {
	w := newWorld(t)
	child := w.diff(w.plain(w.tree("one")))[0].Plan.Steps[1].Nested
	w.equal("a diff cannot expand the grandchild", strings.Contains(child.Steps[0].Nested.Deferred, "Names"), true)

	w.deploy(w.tree("one"))
	frames := w.record().Frames
	w.equal("the leaf", w.ssm("leaf-b"), "one")
	w.equal("the grandchild's ID", w.ssm("Last"), frames["Child/Grandchild"].ID)
	w.equal("Ref of the child", w.live("Child").Ref, frames["Child"].ID)
	w.equal("the child's name", strings.HasPrefix(w.ssm("InChild"), "App-Child-"), true)
	w.equal("tags reach the leaves", w.live("Child/Grandchild/Pa").Tags, map[string]string{"team": "x"})
	w.equal("a redeploy", w.deploy(w.tree("one")).Outcome, deployment.Unchanged)

	w.deploy(w.tree("two"))
	w.equal("only what changed", slices.Sorted(slices.Values(w.did())),
		[]string{"update Child", "update Child/Grandchild", "update Child/Grandchild/Pa", "update Child/Grandchild/Pb"})

	w.deploy(w.tree("two", queue("Beside", "")))
	w.equal("an untouched child stays", len(w.record().Frames), 3)

	w.refuse("CreateTopic")
	_, err := w.try(w.tree("three", queue("Beside", ""), failing))
	wantError[*deployment.RolledBackError](t, err, "Bad")
	w.equal("the child rolls back with its parent", w.ssm("leaf-a"), "two")
	w.inject(nil)
	w.equal("and is as it was", w.deploy(w.tree("two", queue("Beside", ""))).Outcome, deployment.Unchanged)

	w.deploy(resources(parameter("Last", "x")))
	w.equal("the account", w.account(), []string{"AWS::SSM::Parameter Last"})
	w.equal("stacks on record", len(w.record().Frames), 1)
}

func TestAFailureInAChildNamesItsResource(t *testing.T) {
	w := newWorld(t)
	w.write("child.yaml", resources(parameter("Last", "x"), failing))
	w.refuse("CreateTopic")
	_, err := w.try(resources(queue("Q", ""), nested("Child", "TemplateURL: child.yaml", "DependsOn: Q")))
	wantError[*deployment.RolledBackError](t, err, "App: cannot create Child/Bad")
	w.equal("the child's resources go first", w.did()[2:], []string{"delete Child/Last", "delete Q", "delete Child"})
}

func TestARetainedNestedStackKeepsItsResources(t *testing.T) {
	w := newWorld(t)
	w.write("child.yaml", resources(parameter("P", "x")))
	w.deploy(resources(nested("Child", "TemplateURL: child.yaml", "DeletionPolicy: Retain")))
	w.must(w.destroy())
	w.equal("the account", w.account(), []string{"AWS::SSM::Parameter P"})
	w.equal("on record", len(w.record().Sorted(state.Retained)), 1)
}

func TestANestedTemplateInS3(t *testing.T) {
	w := newWorld(t)
	client := awsx.S3(w.session())
	_, err := client.CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: aws.String("templates")})
	w.must(err)
	_, err = client.PutObject(t.Context(), &s3.PutObjectInput{Bucket: aws.String("templates"), Key: aws.String("child.yaml"), Body: strings.NewReader(resources(parameter("P", "x")))})
	w.must(err)
	w.deploy(resources(nested("Child", "TemplateURL: 'https://templates.s3.amazonaws.com/child.yaml'")))
	w.equal("its resource", w.ssm("P"), "x")
}

func TestANestedStackTimesOut(t *testing.T) {
	w := newWorld(t)
	w.write("child.yaml", resources(queue("Q", "", "CreationPolicy: {ResourceSignal: {Timeout: PT12H}}")))
	_, err := w.try(resources(nested("Child", "TemplateURL: child.yaml, TimeoutInMinutes: 1")))
	wantError[*deployment.RolledBackError](t, err, "TimeoutInMinutes of 1")
	w.equal("the account", w.account(), []string{})
}

func TestNotificationTopicsGetStackEvents(t *testing.T) {
	w := newWorld(t)
	var mu sync.Mutex
	var statuses []string
	w.inject(func(call fault.Call) fault.Fault {
		if call.Operation != "Publish" {
			return nil
		}
		return func(out http.ResponseWriter, r *http.Request, _ http.Handler) {
			_, rest, _ := strings.Cut(r.FormValue("Message"), "ResourceStatus='")
			mu.Lock()
			defer mu.Unlock()
			statuses = append(statuses, strings.Split(rest, "'")[0])
			_, _ = out.Write([]byte("<PublishResponse><PublishResult/></PublishResponse>"))
		}
	})
	w.write("child.yaml", resources(parameter("P", "x")))
	w.deploy(resources("Topic: {Type: AWS::SNS::Topic}", nested("Child", "TemplateURL: child.yaml, NotificationARNs: [!Ref Topic]")))
	w.equal("events of the stack and its resource", slices.Sorted(slices.Values(statuses)),
		[]string{"CREATE_COMPLETE", "CREATE_COMPLETE", "CREATE_IN_PROGRESS", "CREATE_IN_PROGRESS"})
}

func TestANestedStackGoesAfterWhatItHolds(t *testing.T) {
	w := newWorld(t)
	w.write("child.yaml", "Parameters: {Url: {Type: String}}\n"+resources(parameter("Inner", "!Ref Url")))
	w.deploy(resources(queue("Q", ""), nested("Child", "TemplateURL: child.yaml, Parameters: {Url: !Ref Q}")))
	w.refuse("DeleteParameter")
	for range 2 {
		wantError[*deployment.PartialError](t, w.destroy(), "refused by the test")
		w.equal("deletes of the queue that it uses", w.Calls.Count("sqs", "DeleteQueue"), 0)
	}
	w.killOn("DeleteParameter")
	w.equal("the killed destroy fails", w.destroy() != nil, true)
	w.inject(nil)
	w.must(w.destroy())
	w.equal("the account", w.account(), []string{})

	w.deploy(resources(nested("Child", "TemplateURL: child.yaml, Parameters: {Url: x}")))
	w.must(w.destroy())
	w.equal("the order", w.did(), []string{"delete Child/Inner", "delete Child"})
}
