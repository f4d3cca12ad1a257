package deployment_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/unfold/unfold/deployment"
	"github.com/unfold/unfold/internal/redact"
)

// parentOf returns a template that gives a child with a macro a value that only the deploy will know.
func (w *world) parentOf(child string) []deployment.Stack {
	w.write("child.yaml", "Transform: AWS::LanguageExtensions\nParameters: {Given: {Type: String, AllowedPattern: 'a|b'}}\n"+child)
	return w.plain(resources(parameter("Source", "a"), nested("Child", "TemplateURL: child.yaml, Parameters: {Given: !GetAtt Source.Value}")))
}

func (w *world) deployByDigest(stacks []deployment.Stack, options ...option) error {
	digest := deployment.Digest(w.diff(stacks), &redact.Secrets{})
	return w.run(options, func(d *deployment.Deployer) error {
		_, err := d.Deploy(w.Context(), stacks, digest)
		return err
	})
}

func TestANestedStackWithAMacroShowsInThePlanWithItsValueUnknown(t *testing.T) {
	w := newWorld(t)
	stacks := w.parentOf(resources(role("Description: !Ref Given"), parameter("Joined", "!Sub 'is ${Given}'"),
		parameter("Text", "{'Fn::ToJsonString': {value: !Ref Given}}")))
	child := w.diff(stacks)[0].Plan.Steps[1].Nested
	w.equal("it waits", child.Deferred, "")
	shown := map[string]string{}
	for _, s := range child.Steps {
		shown[s.Address.LogicalID] = fmt.Sprint(s.Properties["Description"], " ", s.Properties["Value"])
	}
	w.equal("its steps", shown, map[string]string{"Role": "${Given} <nil>", "Joined": "<nil> is ${Given}", "Text": `<nil> {"value":"${Given}"}`})

	asked := 0
	w.must(w.deployByDigest(stacks, func(o *deployment.Options) {
		o.Confirm = func(context.Context, []*deployment.Report) error {
			asked++
			return nil
		}
	}))
	w.equal("questions", asked, 1)
	w.equal("the real values", []string{w.ssm("Joined"), w.ssm("Text")}, []string{"is a", `{"value":"a"}`})
}

func TestAStackThatCannotBePlannedYetCanStillBeApproved(t *testing.T) {
	const steered = "Conditions: {IsA: !Equals [!Ref Given, a]}\n"
	w := newWorld(t)
	stacks := w.parentOf(steered + resources(role(""), queue("Q", "", "Condition: IsA")))
	w.equal("why it waits", w.diff(stacks)[0].Plan.Steps[1].Nested.Deferred, "its macros need the value of Given")

	no := errors.New("no")
	err := w.deployByDigest(stacks, func(o *deployment.Options) {
		o.Confirm = func(context.Context, []*deployment.Report) error { return no }
	})
	wantError[*deployment.RolledBackError](t, err, "give consent when asked or with --yes")
	w.must(w.deployByDigest(stacks))

	// The new value would drop the queue, and no plan has shown that.
	changed := w.plain(resources(parameter("Source", "b"), nested("Child", "TemplateURL: child.yaml, Parameters: {Given: !GetAtt Source.Value}")))
	wantError[*deployment.RolledBackError](t, w.deployByDigest(changed), "deploy without --plan-digest")
	w.live("Child/Q")
}
