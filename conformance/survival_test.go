//go:build conformance

package conformance

import (
	"maps"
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
