package macro

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"github.com/unfold/unfold/internal/awsx"
	"github.com/unfold/unfold/internal/lazyregexp"
)

// CloudFormation's limits on a template.
const (
	maxInlineBytes = 51_200
	maxURLBytes    = 1 << 20
)

const changeSetName = "expand"

var (
	errTimedOut = errors.New("timed out")
	// tooLarge matches a refusal that a template sent by URL might not meet.
	tooLarge = lazyregexp.New(`(?i)51,?200|(template|body).*(too (large|long|big)|exceed.* (size|bytes|length))|size.*exceed`)
)

// processed is what a round trip brings back.
type processed struct{ body, stackName, stackID string }

// survivesIn reports whether text holds the random part of the throwaway stack's name or ID.
func (p processed) survivesIn(text string) bool {
	text = strings.ToLower(text)
	suffix := strings.TrimPrefix(p.stackName, StackPrefix)
	id := p.stackID[strings.LastIndex(p.stackID, "/")+1:]
	holdsName := text == suffix || strings.Contains(text, "expand-"+suffix)
	holdsID := len(id) >= 32 && strings.Contains(text, id[len(id)-12:])
	return holdsName || holdsID
}

func cfn(s *awsx.Session) *cloudformation.Client { return awsx.Client(s, cloudformation.NewFromConfig) }

func (j *job) roundTrip(ctx context.Context, body []byte, values map[string]string) (processed, error) {
	if len(body) > maxURLBytes {
		return processed{}, fmt.Errorf("the template is %d bytes, and CloudFormation takes at most %d; split the stack, or use --local-expand-only", len(body), maxURLBytes)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, j.expander.opts.Timeout, errTimedOut)
	defer cancel()
	byURL := len(body) > j.expander.inlineLimit
	for try := 1; ; try++ {
		out, err := j.attempt(ctx, body, values, byURL)
		switch {
		case err == nil:
			return out, nil
		case errors.Is(context.Cause(ctx), errTimedOut):
			return out, fmt.Errorf("CloudFormation gave no result in %s: the macro's Lambda function is probably slow or stuck (see --macro-timeout)", j.expander.opts.Timeout)
		case !byURL && tooLarge().MatchString(err.Error()): // the inline limit may bind the expanded template too
			byURL = true
		case try < 3 && (awsx.Is(err, "ChangeSetNotFound") || errors.Is(err, errRemoved)): // a sweep took us for dead
		default:
			return out, err
		}
	}
}

// attempt uses one throwaway stack, and leaves it to be removed in the background.
func (j *job) attempt(ctx context.Context, body []byte, values map[string]string, byURL bool) (processed, error) {
	t := j.expander.newThrowaway(j.req.Env, byURL)
	defer j.expander.background.Go(t.release)
	out := processed{stackName: t.Name}
	if err := t.announce(ctx); err != nil {
		return out, err
	}
	in := &cloudformation.CreateChangeSetInput{
		StackName: &t.Name, ChangeSetName: aws.String(changeSetName), ChangeSetType: types.ChangeSetTypeCreate, ClientToken: &t.Name,
		Description:  aws.String("Made by unfold to expand macros. It is never executed, and is safe to delete."),
		Capabilities: []types.Capability{types.CapabilityCapabilityAutoExpand, types.CapabilityCapabilityNamedIam, types.CapabilityCapabilityIam},
		// On a redeploy the named resources exist, and early validation would refuse them.
		DisableValidation: aws.Bool(true),
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		in.Parameters = append(in.Parameters, types.Parameter{ParameterKey: &name, ParameterValue: aws.String(values[name])})
	}
	if byURL {
		url, err := t.upload(ctx, body, j.req.Env)
		if err != nil {
			return out, fmt.Errorf("uploading the template, which is too large to send inline: %w", err)
		}
		in.TemplateURL = &url
	} else {
		in.TemplateBody = aws.String(string(body))
	}
	id, err := t.create(ctx, in)
	if err != nil {
		return out, err
	}
	if out.stackID, err = t.await(ctx, id); err != nil {
		return out, err
	}
	got, err := cfn(j.expander.opts.Session).GetTemplate(ctx, &cloudformation.GetTemplateInput{
		StackName: &t.Name, ChangeSetName: &id, TemplateStage: types.TemplateStageProcessed})
	if err != nil {
		return out, err
	}
	out.body = aws.ToString(got.TemplateBody)
	return out, nil
}

// create returns the change set's ARN or name. It retries by itself, so as to know
// whether a lost request might still make the stack.
func (t *throwaway) create(ctx context.Context, in *cloudformation.CreateChangeSetInput) (string, error) {
	// A create in flight gets a moment to land, or it could arrive after our delete.
	calls, abandon := context.WithCancel(awsx.Once(context.WithoutCancel(ctx)))
	defer abandon()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(t.expander.timing.grace, abandon) })()
	for try := 1; ctx.Err() == nil; try++ {
		t.requested = true
		out, err := cfn(t.expander.opts.Session).CreateChangeSet(calls, in)
		switch {
		case err == nil:
			t.made = true
			return cmp.Or(aws.ToString(out.Id), changeSetName), nil
		case t.inDoubt && awsx.Is(err, "AlreadyExistsException"):
			t.made = true
			return changeSetName, nil
		case !awsx.Ambiguous(err) && calls.Err() == nil:
			return "", err
		}
		t.inDoubt = true
		if try == 5 {
			return "", err
		}
		_ = t.expander.opts.Session.Sleep(ctx, t.expander.timing.poll<<try)
	}
	return "", context.Cause(ctx)
}

var errRemoved = errors.New("the change set was deleted before it could be read")

// await polls until the change set is made, and returns its stack's ID.
func (t *throwaway) await(ctx context.Context, id string) (string, error) {
	for start := time.Now(); ; {
		out, err := cfn(t.expander.opts.Session).DescribeChangeSet(ctx, &cloudformation.DescribeChangeSetInput{StackName: &t.Name, ChangeSetName: &id})
		if awsx.NoSuchStack(err) {
			return "", errRemoved
		} else if err != nil {
			return "", err
		}
		switch reason := aws.ToString(out.StatusReason); out.Status {
		case types.ChangeSetStatusCreateComplete, types.ChangeSetStatusFailed:
			t.settled = true
			// With every resource switched off there is nothing to change, but the macros have run.
			if out.Status == types.ChangeSetStatusFailed && !strings.Contains(reason, "didn't contain changes") {
				return "", errors.New(cmp.Or(reason, "the change set failed, and CloudFormation gave no reason"))
			}
			return aws.ToString(out.StackId), nil
		case types.ChangeSetStatusCreatePending, types.ChangeSetStatusCreateInProgress:
		default:
			return "", errRemoved
		}
		// A tenth of the time so far bounds both the delay and the number of calls.
		if err := t.expander.opts.Session.Sleep(ctx, min(max(t.expander.timing.poll, time.Since(start)/10), 10*time.Second)); err != nil {
			return "", err
		}
	}
}
