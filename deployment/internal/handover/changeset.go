package handover

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
	"github.com/google/uuid"

	"github.com/unfold/unfold/internal/awsx"
	"github.com/unfold/unfold/state"
	"github.com/unfold/unfold/template"
)

const (
	maxInlineBytes = 51_200
	// longestWait bounds each wait for CloudFormation.
	longestWait = 3 * time.Hour
)

var errNoChanges = errors.New("the change set changes nothing")

// changeSet is one that is ready to be executed.
type changeSet struct {
	id, stackID string
	// changes holds those of the stack and of its nested ones.
	changes []change
}

type change struct {
	address state.Address
	types.ResourceChange
}

// wait polls, at first briefly, until done says so.
func (c CloudFormation) wait(ctx context.Context, what string, done func() (bool, error)) error {
	for waited := time.Duration(0); waited < longestWait; {
		if finished, err := done(); finished || err != nil {
			return err
		}
		pause := min(max(200*time.Millisecond, waited/8), 5*time.Second)
		if err := c.Session.Sleep(ctx, pause); err != nil {
			return err
		}
		waited += pause
	}
	return fmt.Errorf("%s did not end within %s", what, longestWait)
}

// settled waits until nothing is in progress on a stack. It returns nil for one that has gone.
func (c CloudFormation) settled(ctx context.Context, nameOrID string) (stack *types.Stack, err error) {
	err = c.wait(ctx, "the operation on "+nameOrID, func() (_ bool, err error) {
		stack, err = c.describe(ctx, nameOrID)
		return stack == nil || !inProgress(stack), err
	})
	return stack, err
}

// asciiJSON escapes all else, since CloudFormation gives back only ASCII as it was sent.
func asciiJSON(root *template.Node) []byte {
	var out []byte
	for _, r := range string(root.CompactJSON()) {
		if r < utf8.RuneSelf {
			out = append(out, byte(r))
			continue
		}
		for _, unit := range utf16.Encode([]rune{r}) {
			out = fmt.Appendf(out, `\u%04x`, unit)
		}
	}
	return out
}

func (c CloudFormation) uploadFolder(stack string) string {
	return "exchange/handover/" + c.Session.Region() + "/" + stack + "/"
}

// upload puts a template where CloudFormation can read it, and returns its URL.
func (c CloudFormation) upload(ctx context.Context, stack string, body []byte) (string, error) {
	key := fmt.Sprintf("%s%x.json", c.uploadFolder(stack), sha256.Sum256(body))
	if _, err := c.Store.Put(ctx, key, body, state.Whatever); err != nil {
		return "", fmt.Errorf("uploading a template: %w", err)
	}
	region := c.Store.Session().Region()
	return fmt.Sprintf("https://s3.%s.%s/%s/%s", region, template.NewEnv("", region, "").URLSuffix, c.Store.Bucket(), key), nil
}

// RemoveUploads deletes the templates that this run, or a killed one, uploaded for a stack.
func (c CloudFormation) RemoveUploads(ctx context.Context, stack string) error {
	uploads, err := c.Store.List(ctx, c.uploadFolder(stack))
	for _, upload := range uploads {
		err = cmp.Or(err, c.Store.Delete(ctx, upload.Key, state.Whatever))
	}
	return err
}

// propose makes a change set for a template, and reads what it would change. It returns
// errNoChanges for one that would do nothing, and leaves no change set beside an error.
func (c CloudFormation) propose(ctx context.Context, stack string, root *template.Node, in *cloudformation.CreateChangeSetInput) (*changeSet, error) {
	if body := asciiJSON(root); len(body) <= maxInlineBytes {
		in.TemplateBody = aws.String(string(body))
	} else {
		url, err := c.upload(ctx, stack, body)
		if err != nil {
			return nil, err
		}
		in.TemplateURL = &url
	}
	in.ChangeSetName = aws.String("unfold-" + uuid.NewString())
	in.ClientToken = in.ChangeSetName
	in.Capabilities = []types.Capability{types.CapabilityCapabilityIam, types.CapabilityCapabilityNamedIam, types.CapabilityCapabilityAutoExpand}
	created, err := c.client().CreateChangeSet(ctx, in)
	if err != nil {
		return nil, err
	}
	set := &changeSet{id: aws.ToString(created.Id), stackID: aws.ToString(created.StackId)}
	if set.changes, err = c.changes(ctx, set.id, state.Root); err != nil {
		c.discard(ctx, set)
		return nil, err
	}
	return set, nil
}

// changes waits for a change set to be made, and lists its changes with those of its nested stacks.
func (c CloudFormation) changes(ctx context.Context, id string, path state.Path) (all []change, err error) {
	var page *cloudformation.DescribeChangeSetOutput
	err = c.wait(ctx, "making the change set", func() (_ bool, err error) {
		page, err = c.client().DescribeChangeSet(ctx, &cloudformation.DescribeChangeSetInput{ChangeSetName: &id})
		return err == nil && page.Status != types.ChangeSetStatusCreatePending && page.Status != types.ChangeSetStatusCreateInProgress, err
	})
	if err != nil {
		return nil, err
	}
	if reason := aws.ToString(page.StatusReason); page.Status != types.ChangeSetStatusCreateComplete {
		if strings.Contains(reason, "didn't contain changes") || strings.Contains(reason, "No updates are to be performed") {
			return nil, errNoChanges
		}
		return nil, fmt.Errorf("CloudFormation refused the change set: %s", cmp.Or(reason, string(page.Status)))
	}
	for {
		for _, entry := range page.Changes {
			if entry.ResourceChange == nil {
				continue
			}
			found := change{state.Address{Stack: path, LogicalID: aws.ToString(entry.ResourceChange.LogicalResourceId)}, *entry.ResourceChange}
			all = append(all, found)
			if found.ChangeSetId != nil {
				inner, err := c.changes(ctx, *found.ChangeSetId, found.address.Child())
				if err != nil && !errors.Is(err, errNoChanges) {
					return nil, err
				}
				all = append(all, inner...)
			}
		}
		if aws.ToString(page.NextToken) == "" {
			return all, nil
		}
		if page, err = c.client().DescribeChangeSet(ctx, &cloudformation.DescribeChangeSetInput{ChangeSetName: &id, NextToken: page.NextToken}); err != nil {
			return nil, err
		}
	}
}

// discard deletes a change set, even after an interrupt. One that stays does no harm, and goes with the stack's next update.
func (c CloudFormation) discard(ctx context.Context, set *changeSet) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 15*time.Second)
	defer cancel()
	_, _ = c.client().DeleteChangeSet(ctx, &cloudformation.DeleteChangeSetInput{ChangeSetName: &set.id})
}

// undoneError is an operation that failed, and that CloudFormation has ended.
type undoneError struct{ error }

// execute carries a change set out, and waits for the stack to reach the wanted status.
func (c CloudFormation) execute(ctx context.Context, set *changeSet, wanted types.StackStatus) error {
	_, err := c.client().ExecuteChangeSet(ctx, &cloudformation.ExecuteChangeSetInput{ChangeSetName: &set.id, ClientRequestToken: aws.String(uuid.NewString())})
	if err != nil {
		return err
	}
	// For a moment the stack may still show its earlier status, so the change set is asked first.
	err = c.wait(ctx, "the change set", func() (bool, error) {
		out, err := c.client().DescribeChangeSet(ctx, &cloudformation.DescribeChangeSetInput{ChangeSetName: &set.id})
		if awsx.Is(err, "ChangeSetNotFound") {
			return true, nil
		}
		return err == nil && out.ExecutionStatus != types.ExecutionStatusAvailable, err
	})
	if err != nil {
		return err
	}
	stack, err := c.settled(ctx, set.stackID)
	switch {
	case err != nil:
		return err
	case stack == nil:
		return errors.New("the stack was deleted meanwhile")
	case stack.StackStatus != wanted:
		return undoneError{c.failure(ctx, stack)}
	}
	return nil
}

// failure says why a stack's last operation failed: by the first of its resources to fail, if that can be read.
func (c CloudFormation) failure(ctx context.Context, stack *types.Stack) error {
	reason := aws.ToString(stack.StackStatusReason)
	if out, err := c.client().DescribeStackEvents(ctx, &cloudformation.DescribeStackEventsInput{StackName: stack.StackId}); err == nil {
		for _, e := range out.StackEvents { // The newest comes first.
			why := aws.ToString(e.ResourceStatusReason)
			if why == "User Initiated" {
				break
			}
			if strings.HasSuffix(string(e.ResourceStatus), "_FAILED") && why != "" && !strings.Contains(why, "cancelled") {
				reason = aws.ToString(e.LogicalResourceId) + ": " + why
			}
		}
	}
	return fmt.Errorf("%s is %s: %s", aws.ToString(stack.StackName), stack.StackStatus, cmp.Or(reason, "CloudFormation gave no reason"))
}

// deleteStack deletes a stack, and waits until it has gone.
func (c CloudFormation) deleteStack(ctx context.Context, id string) error {
	if _, err := c.client().DeleteStack(ctx, &cloudformation.DeleteStackInput{StackName: &id}); err != nil {
		return err
	}
	// A stack that cannot go returns to its earlier status, which is also what it may show for a moment at first.
	const looks = 4
	for look := 1; ; look++ {
		stack, err := c.settled(ctx, id)
		if stack == nil || err != nil {
			return err
		}
		if look == looks || stack.StackStatus == types.StackStatusDeleteFailed {
			return c.failure(ctx, stack)
		}
		if err := c.Session.Sleep(ctx, time.Second); err != nil {
			return err
		}
	}
}
