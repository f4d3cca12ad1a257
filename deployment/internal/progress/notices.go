package progress

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sns"

	"github.com/unfold/unfold/analyzer"
	"github.com/unfold/unfold/internal/awsx"
	"github.com/unfold/unfold/internal/event"
	"github.com/unfold/unfold/internal/loader"
	"github.com/unfold/unfold/internal/redact"
	"github.com/unfold/unfold/state"
)

// Notices sends stack events to the NotificationARNs, as CloudFormation does, off the critical path.
type Notices struct {
	session  *awsx.Session
	identity loader.Identity
	secrets  *redact.Secrets
	events   event.Sink
	// refOf returns the Ref of the resource at an address, or "".
	refOf func(state.Address) string

	sending sync.WaitGroup
	warned  sync.Once

	mu     sync.Mutex
	topics map[state.Path][]string
	// existed holds the stacks that were on record when the run began.
	existed map[state.Path]bool
}

// NewNotices knows the topics of the recorded stacks. Those outlast the frames, for the deletes that follow a commit.
func NewNotices(session *awsx.Session, record *state.Record, secrets *redact.Secrets, events event.Sink, refOf func(state.Address) string) *Notices {
	n := &Notices{session: session, identity: loader.IdentityOf(record), secrets: secrets, events: events, refOf: refOf,
		topics: map[state.Path][]string{}, existed: map[state.Path]bool{}}
	for path, frame := range record.Frames {
		n.topics[path] = frame.NotificationARNs
		n.existed[path] = true
	}
	return n
}

// Wait returns once every notice has been sent.
func (n *Notices) Wait() { n.sending.Wait() }

// Stack reports the status of a stack that is being deployed, given in its form for an update.
func (n *Notices) Stack(ctx context.Context, stack *loader.Stack, status string) {
	path := stack.Inputs.Path
	n.mu.Lock()
	n.topics[path] = stack.Inputs.Topics
	existed := n.existed[path]
	n.mu.Unlock()
	if !existed {
		status = strings.Replace(strings.Replace(status, "UPDATE_ROLLBACK", "ROLLBACK", 1), "UPDATE", "CREATE", 1)
	}
	n.publish(ctx, path, notice{logicalID: stack.Env.StackName, physicalID: stack.Env.StackID, typeName: analyzer.NestedStack, status: status})
}

var (
	verbs   = map[string]string{"create": "CREATE", "delete": "DELETE"}
	endings = map[event.Kind]string{event.ResourceStarted: "_IN_PROGRESS", event.ResourceDone: "_COMPLETE", event.ResourceFailed: "_FAILED"}
)

func (n *Notices) resource(ctx context.Context, address state.Address, e event.Event) {
	verb, ok := verbs[e.Action]
	if !ok {
		verb = "UPDATE"
	}
	n.publish(ctx, address.Stack, notice{logicalID: address.LogicalID, physicalID: n.refOf(address), typeName: e.Type, status: verb + endings[e.Kind], reason: e.Message})
}

type notice struct{ logicalID, physicalID, typeName, status, reason string }

func (n *Notices) publish(ctx context.Context, path state.Path, about notice) {
	n.mu.Lock()
	topics := n.topics[path]
	n.mu.Unlock()
	if len(topics) == 0 {
		return
	}
	env := n.identity.Env(path)
	message := fmt.Sprintf("StackId='%s'\nTimestamp='%s'\nEventId='%s'\nLogicalResourceId='%s'\nNamespace='%s'\nPhysicalResourceId='%s'\n"+
		"ResourceStatus='%s'\nResourceStatusReason='%s'\nResourceType='%s'\nStackName='%s'\n",
		env.StackID, time.Now().UTC().Format("2006-01-02T15:04:05.000Z"), state.NewToken(), about.logicalID, env.Account, about.physicalID,
		about.status, n.secrets.Text(about.reason), about.typeName, env.StackName)
	for _, topic := range topics {
		n.sending.Go(func() {
			_, err := awsx.Client(n.session, sns.NewFromConfig).Publish(context.WithoutCancel(ctx), &sns.PublishInput{
				TopicArn: &topic, Subject: aws.String("AWS CloudFormation Notification"), Message: &message})
			if err != nil {
				n.warned.Do(func() { n.events.Warnf(n.identity.Name, "cannot notify %s: %s", topic, awsx.Explain(err)) })
			}
		})
	}
}
