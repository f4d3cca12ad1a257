//go:build conformance

package conformance

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	tabletypes "github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/unfold/unfold/internal/sandbox/fault"
)

// edited names the resources to change by hand, by their physical IDs.
type edited struct{ queue, function, role, table string }

// driftAndRevert wants drift to compare every resource, and to name just what was changed by hand. It then wants a
// deploy to undo that. unreadable lists the resources that declare nothing but write-only properties.
func (s *survivors) driftAndRevert(e edited, unreadable ...string) {
	p := s.project
	t := p.t
	t.Helper()
	p.account.trap.Store(new(p.standInForDrift))
	defer p.account.trap.Store(nil)
	equal(t, "the drift at first", s.drift(0, unreadable), nil)

	a := p.account
	ctx := t.Context()
	must(a.sqs.SetQueueAttributes(ctx, &sqs.SetQueueAttributesInput{QueueUrl: &e.queue, Attributes: map[string]string{"VisibilityTimeout": "5"}}))
	must(a.lambda.UpdateFunctionConfiguration(ctx, &lambda.UpdateFunctionConfigurationInput{FunctionName: &e.function, Handler: new("by.hand")}))
	must(a.iam.AttachRolePolicy(ctx, &iam.AttachRolePolicyInput{RoleName: &e.role, PolicyArn: new("arn:aws:iam::aws:policy/ReadOnlyAccess")}))
	must(a.tables.UpdateTable(ctx, &dynamodb.UpdateTableInput{TableName: &e.table, BillingMode: tabletypes.BillingModeProvisioned,
		ProvisionedThroughput: &tabletypes.ProvisionedThroughput{ReadCapacityUnits: new(int64(1)), WriteCapacityUnits: new(int64(1))}}))
	want := []string{e.queue + " VisibilityTimeout", e.function + " Handler", e.role + " ManagedPolicyArns", e.table + " BillingMode"}
	slices.Sort(want)
	equal(t, "the drift", s.drift(5, unreadable), want)

	p.deploy("--revert-drift")
	equal(t, "the drift after the revert", s.drift(0, unreadable), nil)
}

// drift returns each drifted path after its resource's physical ID.
func (s *survivors) drift(exitCode int, unreadable []string) (paths []string) {
	t := s.project.t
	t.Helper()
	var unchecked []string
	for _, r := range s.project.exits(exitCode, "drift", s.stack, "--fail").Stacks[0].Resources {
		if r.Status != "in-sync" && r.Status != "modified" {
			unchecked = append(unchecked, r.Address)
		}
		for _, difference := range r.Differences {
			paths = append(paths, fmt.Sprint(s.ids[r.Address], " ", difference.Path))
		}
	}
	equal(t, "what was not compared", unchecked, unreadable)
	slices.Sort(paths)
	return paths
}

// standInForDrift supplies what moto lacks.
func (p *project) standInForDrift(c fault.Call) fault.Fault {
	switch c.Service + ":" + c.Operation {
	case "cloudcontrolapi:GetResource":
		return p.account.getResource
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
