package deployment_test

import (
	"slices"
	"sync"
	"testing"

	"github.com/unfold/unfold/deployment"
	"github.com/unfold/unfold/internal/sandbox/fault"
	"github.com/unfold/unfold/state"
)

// These tests are of the rule that a resource has one owner.

func (w *world) deployAs(name, text string, options ...option) error {
	_, err := w.tryIn(w.Context(), w.assembly(artifact{name: name, template: text}), options...)
	return err
}

func TestANameThatPassedToAnotherStackIsLeftAlone(t *testing.T) {
	named := resources(keyedTable("id", "TableName: orders"))
	for name, end := range map[string]func(*world) error{
		"destroy":        func(w *world) error { return w.destroy() },
		"dropped":        func(w *world) error { return w.deployAs(stackName, resources(parameter("P", "x"))) },
		"replaced":       func(w *world) error { return w.deployAs(stackName, resources(keyedTable("id", "TableName: other"))) },
		"with a refresh": func(w *world) error { return w.deployAs(stackName, resources(parameter("P", "x")), refresh) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.deploy(named)
			table := dataStore{"table", "orders"}
			table.remove(w)
			w.must(w.deployAs("B", named))
			table.write(w, "theirs")

			w.must(end(w))
			w.equal("their data", table.read(w), "theirs")
			w.must(w.destroy("B"))
			w.equal("their own destroy", table.read(w), "")
		})
	}
}

func TestAnUpdateDoesNotReachAnotherStacksData(t *testing.T) {
	w := newWorld(t)
	w.deploy(resources(queue("Q", "QueueName: q")))
	dataStore{"queue", w.live("Q").ID}.remove(w)
	w.must(w.deployAs("B", resources(queue("Q", "QueueName: q"))))
	w.Calls.Reset()
	_, err := w.try(resources(queue("Q", "QueueName: q, MessageRetentionPeriod: 60")))
	wantError[*deployment.RolledBackError](t, err, "someone else's")
	w.equal("writes", w.Calls.Count("sqs", "SetQueueAttributes"), 0)
}

func TestWhatWritesIntoAnotherStacksResourceIsLeftAlone(t *testing.T) {
	w := newWorld(t)
	text := resources(queue("Q", "QueueName: q"), "Policy: {Type: AWS::SQS::QueuePolicy, Properties: {Queues: [!Ref Q], "+
		"PolicyDocument: {Statement: [{Effect: Allow, Principal: '*', Action: 'sqs:SendMessage'}]}}}")
	w.deploy(text)
	dataStore{"queue", w.live("Q").ID}.remove(w)
	w.must(w.deployAs("B", text))
	theirs := w.account()
	w.must(w.destroy())
	w.equal("the account", w.account(), theirs)
}

func TestWhatAnotherStackImportedIsNotTakenBack(t *testing.T) {
	for _, marking := range []string{"allowed", "denied"} {
		t.Run("marking is "+marking, func(t *testing.T) {
			w := newWorld(t)
			w.deploy(resources(keyedTable("id", "TableName: orders", "DeletionPolicy: Retain")))
			table := w.plantIn("table", "Table")
			w.must(w.destroy())
			w.inject(func(call fault.Call) fault.Fault {
				if call.Operation == "TagResource" && marking == "denied" {
					return fault.Error(400, "AccessDeniedException", "denied by the test")
				}
				return nil
			})
			w.must(w.run(nil, func(d *deployment.Deployer) error {
				_, err := d.Import(t.Context(), deployment.Target{Name: "B"}, state.Address{LogicalID: "Table"}, "AWS::DynamoDB::Table", "orders")
				return err
			}))
			w.inject(nil)

			_, err := w.try(resources(keyedTable("id", "TableName: orders")))
			wantError[*deployment.RolledBackError](t, err, "the name is taken")
			w.must(w.destroy())
			w.equal("the data", table.read(w), "data")
		})
	}
}

func TestOfTwoStacksThatCreateOneNameAtOnceOnlyOneOwnsIt(t *testing.T) {
	// Each of these creates succeeds on a name that exists.
	for operation, declaration := range map[string]string{
		"CreateQueue":  queue("R", "QueueName: same"),
		"CreateTopic":  "R: {Type: AWS::SNS::Topic, Properties: {TopicName: same}}",
		"CreateBucket": "R: {Type: AWS::S3::Bucket, Properties: {BucketName: same}}",
	} {
		t.Run(operation, func(t *testing.T) {
			w := newWorld(t)
			w.deploy(resources(parameter("P", "x")))
			w.must(w.destroy())
			stacks := w.assembly(artifact{name: "A", template: resources(declaration)}, artifact{name: "B", template: resources(declaration)})
			var both sync.WaitGroup
			both.Add(2)
			arrivals := make(chan struct{}, 2)
			w.inject(func(call fault.Call) fault.Fault {
				if call.Operation == operation && call.Target == "same" {
					select { // Each first create waits for the other, so both have found the name free.
					case arrivals <- struct{}{}:
						both.Done()
						both.Wait()
					default:
					}
				}
				return nil
			})
			reports, _ := w.tryIn(t.Context(), stacks)
			owners := slices.DeleteFunc(reports, func(r *deployment.Report) bool { return r.Outcome != deployment.Deployed })
			w.equal("owners", len(owners), 1)
			w.equal("resources", len(w.account()), 1)
		})
	}
}

func TestANewPolicyIsNotWrittenIntoAnotherStacksResource(t *testing.T) {
	w := newWorld(t)
	named := queue("Q", "QueueName: q")
	w.deploy(resources(named))
	dataStore{"queue", w.live("Q").ID}.remove(w)
	w.must(w.deployAs("B", resources(named)))
	w.Calls.Reset()
	_, err := w.try(resources(named, declare("Policy", "AWS::SQS::QueuePolicy", "Queues: [!Ref Q], PolicyDocument: {Statement: []}")))
	wantError[*deployment.RolledBackError](t, err, "someone else's")
	w.equal("writes", w.Calls.Count("sqs", "SetQueueAttributes"), 0)
}
