//go:build conformance

package conformance

import (
	"bytes"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"
	logtypes "github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs/types"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	tabletypes "github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/unfold/unfold/internal/sandbox/fault"
)

// keepsake is the data that tests plant.
const keepsake = "planted before the move"

// survivors is what a stack must keep as it changes hands.
type survivors struct {
	project *project
	stack   string
	// ids holds physical IDs, by logical ID.
	ids map[string]string
	// data holds, by where it was planted, a function that reads the keepsake back.
	data map[string]func() string
}

// survivorsOf notes the physical IDs of a stack that CloudFormation has.
func (p *project) survivorsOf(stack string) *survivors {
	s := &survivors{project: p, stack: stack, data: map[string]func() string{}}
	s.ids = s.inCloudFormation()
	return s
}

func (s *survivors) inCloudFormation() map[string]string {
	ids := map[string]string{}
	listed := must(s.project.account.stacks.ListStackResources(s.project.t.Context(), &cloudformation.ListStackResourcesInput{StackName: &s.stack}))
	for _, r := range listed.StackResourceSummaries {
		ids[*r.LogicalResourceId] = *r.PhysicalResourceId
	}
	return ids
}

func (s *survivors) inState() map[string]string {
	ids := map[string]string{}
	for _, r := range s.project.run("state", "show", s.stack).Resources {
		if r.Phase == "live" {
			ids[r.Address] = r.Ref
		}
	}
	return ids
}

// id returns the physical ID of the first resource whose logical ID has the prefix.
func (s *survivors) id(prefix string) string {
	for _, logicalID := range slices.Sorted(maps.Keys(s.ids)) {
		if strings.HasPrefix(logicalID, prefix) {
			return s.ids[logicalID]
		}
	}
	panic("no logical ID begins with " + prefix)
}

// verify wants all the data, and the same resources with the same physical IDs. Each prefix
// in changed names resources that the step must have added, removed or given another ID.
func (s *survivors) verify(step string, now map[string]string, changed ...string) {
	t := s.project.t
	t.Helper()
	before := maps.Clone(s.ids)
	after := maps.Clone(now)
	for _, prefix := range changed {
		if maps.Equal(takeOut(before, prefix), takeOut(after, prefix)) {
			t.Errorf("%s did not change %s", step, prefix)
		}
	}
	equal(t, "the physical IDs after "+step, after, before)
	s.ids = now
	for place, read := range s.data {
		equal(t, "the "+place+" after "+step, read(), keepsake)
	}
}

func takeOut(ids map[string]string, prefix string) map[string]string {
	taken := map[string]string{}
	for logicalID, physicalID := range ids {
		if strings.HasPrefix(logicalID, prefix) {
			taken[logicalID] = physicalID
			delete(ids, logicalID)
		}
	}
	return taken
}

func (s *survivors) plantItem(table string) {
	t := s.project.t
	tables := s.project.account.tables
	key := map[string]tabletypes.AttributeValue{"id": &tabletypes.AttributeValueMemberS{Value: keepsake}}
	must(tables.PutItem(t.Context(), &dynamodb.PutItemInput{TableName: &table, Item: key}))
	s.data["table's item"] = func() string {
		item := only(t, "item", must(tables.Scan(t.Context(), &dynamodb.ScanInput{TableName: &table})).Items)
		return item["id"].(*tabletypes.AttributeValueMemberS).Value
	}
}

// plantObject returns a function that removes the object, since only an empty bucket can be deleted.
func (s *survivors) plantObject(bucket string) (remove func()) {
	ctx := s.project.t.Context()
	a := s.project.account
	key := "keepsake"
	must(a.s3.PutObject(ctx, &s3.PutObjectInput{Bucket: &bucket, Key: &key, Body: strings.NewReader(keepsake)}))
	s.data["bucket's object"] = func() string { return string(must(a.readObject(bucket, key, ""))) }
	return func() { must(a.s3.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &bucket, Key: &key})) }
}

// plantMessage needs a queue that feeds no function, which would consume the message.
func (s *survivors) plantMessage(url string) {
	t := s.project.t
	queues := s.project.account.sqs
	must(queues.SendMessage(t.Context(), &sqs.SendMessageInput{QueueUrl: &url, MessageBody: new(keepsake)}))
	s.data["queue's message"] = func() string {
		message := only(t, "message", must(queues.ReceiveMessage(t.Context(), &sqs.ReceiveMessageInput{QueueUrl: &url})).Messages)
		must(queues.ChangeMessageVisibility(t.Context(), &sqs.ChangeMessageVisibilityInput{QueueUrl: &url, ReceiptHandle: message.ReceiptHandle}))
		return *message.Body
	}
}

func (s *survivors) plantLogEvent(group string) {
	t := s.project.t
	logs := s.project.account.logs
	stream := "keepsake"
	event := logtypes.InputLogEvent{Message: new(keepsake), Timestamp: new(time.Now().UnixMilli())}
	must(logs.CreateLogStream(t.Context(), &cloudwatchlogs.CreateLogStreamInput{LogGroupName: &group, LogStreamName: &stream}))
	must(logs.PutLogEvents(t.Context(), &cloudwatchlogs.PutLogEventsInput{LogGroupName: &group, LogStreamName: &stream, LogEvents: []logtypes.InputLogEvent{event}}))
	s.data["log event"] = func() string {
		events := must(logs.GetLogEvents(t.Context(), &cloudwatchlogs.GetLogEventsInput{LogGroupName: &group, LogStreamName: &stream})).Events
		return *only(t, "log event", events).Message
	}
}

// driftAndRevert changes a queue by hand, and wants drift to name just that, and a deploy to undo it.
func (s *survivors) driftAndRevert(url string) {
	p := s.project
	t := p.t
	t.Helper()
	p.account.trap.Store(new(p.mendQueues))
	defer p.account.trap.Store(nil)
	declared := p.account.queue(t, url)["VisibilityTimeout"]
	must(p.account.sqs.SetQueueAttributes(t.Context(), &sqs.SetQueueAttributesInput{QueueUrl: &url, Attributes: map[string]string{"VisibilityTimeout": "5"}}))

	var found []string
	for _, r := range p.exits(5, "drift", s.stack, "--fail").Stacks[0].Resources {
		for _, difference := range r.Differences {
			found = append(found, r.Status, s.ids[r.Address], difference.Path, string(difference.Expected), string(difference.Actual))
		}
		if r.Status == "deleted" {
			t.Errorf("drift takes %s for deleted", r.Address)
		}
	}
	equal(t, "the drift", found, list{"modified", url, "VisibilityTimeout", declared, `"5"`})

	p.deploy("--revert-drift")
	equal(t, "the timeout after the revert", p.account.queue(t, url)["VisibilityTimeout"], declared)
	p.run("drift", s.stack, "--fail")
}

// mendQueues supplies what moto lacks for a queue's drift.
func (p *project) mendQueues(c fault.Call) fault.Fault {
	switch c.Service + ":" + c.Operation {
	case "cloudcontrolapi:GetResource":
		return p.getQueueResource
	case "sqs:SetQueueAttributes":
		return p.keepQueuePolicy
	}
	return nil
}

// keepQueuePolicy adds the queue's policy to a call that leaves it out, since moto would drop it.
func (p *project) keepQueuePolicy(w http.ResponseWriter, r *http.Request, next http.Handler) {
	var in struct {
		URL        string `json:"QueueUrl"`
		Attributes map[string]string
	}
	check(json.NewDecoder(r.Body).Decode(&in))
	_, given := in.Attributes["Policy"]
	if policy := p.account.queue(p.t, in.URL)["Policy"]; !given && policy != "" {
		in.Attributes["Policy"] = policy
	}
	r.Body = io.NopCloser(bytes.NewReader(must(json.Marshal(in))))
	next.ServeHTTP(w, r)
}

// getQueueResource answers Cloud Control's GetResource from moto's own queues. It reads no other type.
func (p *project) getQueueResource(w http.ResponseWriter, r *http.Request, _ http.Handler) {
	var in struct{ TypeName, Identifier string }
	check(json.Unmarshal(must(io.ReadAll(r.Body)), &in))
	w.Header().Set("Content-Type", "application/x-amz-json-1.0")
	if in.TypeName != "AWS::SQS::Queue" {
		w.WriteHeader(http.StatusBadRequest)
		check(json.NewEncoder(w).Encode(map[string]string{"__type": "UnsupportedActionException"}))
		return
	}
	tags := list{}
	for key, value := range must(p.account.sqs.ListQueueTags(r.Context(), &sqs.ListQueueTagsInput{QueueUrl: &in.Identifier})).Tags {
		tags = append(tags, map[string]string{"Key": key, "Value": value})
	}
	model := map[string]any{"QueueName": path.Base(in.Identifier), "Tags": tags}
	for name, value := range p.account.queue(p.t, in.Identifier) {
		model[name] = value
	}
	description := map[string]string{"Identifier": in.Identifier, "Properties": string(must(json.Marshal(model)))}
	check(json.NewEncoder(w).Encode(map[string]any{"TypeName": in.TypeName, "ResourceDescription": description}))
}
