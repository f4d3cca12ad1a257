package deployment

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
	"github.com/unfold/unfold/state"
)

// notices sends stack events to the NotificationARNs, as CloudFormation does, off the critical path.
type notices struct {
	sending sync.WaitGroup
	failed  sync.Once
	topics  sync.Map // state.Path to []string
}

func (n *notices) wait() { n.sending.Wait() }

// subscribe notes the topics of recorded stacks. They outlast the frames, for the deletes that follow a commit.
func (n *notices) subscribe(frames map[state.Path]*state.Frame) {
	for path, frame := range frames {
		n.topics.Store(path, frame.NotificationARNs)
	}
}

func (r *run) notify(address state.Address, e event.Event) {
	verb := map[string]string{"create": "CREATE", "delete": "DELETE"}[e.Action]
	if verb == "" {
		verb = "UPDATE"
	}
	status := map[event.Kind]string{event.ResourceStarted: "_IN_PROGRESS", event.ResourceDone: "_COMPLETE", event.ResourceFailed: "_FAILED"}[e.Kind]
	known, _ := r.notices.topics.Load(address.Stack)
	topics, _ := known.([]string)
	if len(topics) == 0 {
		return
	}
	physical := ""
	if res := r.live(address); res != nil {
		physical = res.Ref
	}
	r.publish(topics, address.Stack, address.LogicalID, physical, e.Type, verb+status, e.Message)
}

// notifyStack reports a stack's own status, given in its form for an update.
func (j *job) notifyStack(u *unit, status string) {
	r := j.run
	r.notices.topics.Store(u.Path, u.Topics)
	if j.seen.Frames[u.Path] == nil {
		status = strings.Replace(strings.Replace(status, "UPDATE_ROLLBACK", "ROLLBACK", 1), "UPDATE", "CREATE", 1)
	}
	r.publish(u.Topics, u.Path, u.env.StackName, u.env.StackID, analyzer.NestedStack, status, "")
}

func (r *run) publish(topics []string, path state.Path, logical, physical, typeName, status, reason string) {
	env := r.stackEnv(r.name, path)
	message := fmt.Sprintf("StackId='%s'\nTimestamp='%s'\nEventId='%s'\nLogicalResourceId='%s'\nNamespace='%s'\nPhysicalResourceId='%s'\n"+
		"ResourceStatus='%s'\nResourceStatusReason='%s'\nResourceType='%s'\nStackName='%s'\n",
		env.StackID, time.Now().UTC().Format("2006-01-02T15:04:05.000Z"), state.NewToken(), logical, r.account, physical,
		status, r.opts.Secrets.Text(reason), typeName, env.StackName)
	for _, topic := range topics {
		r.notices.sending.Go(func() {
			_, err := awsx.Client(r.env.AWS, sns.NewFromConfig).Publish(context.WithoutCancel(r.interrupt), &sns.PublishInput{
				TopicArn: &topic, Subject: aws.String("AWS CloudFormation Notification"), Message: &message})
			if err != nil {
				r.notices.failed.Do(func() { r.opts.Events.Warnf(r.name, "cannot notify %s: %s", topic, awsx.Explain(err)) })
			}
		})
	}
}
