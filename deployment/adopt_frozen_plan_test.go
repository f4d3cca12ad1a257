package deployment_test

import (
	"fmt"
	"testing"

	"github.com/unfold/unfold/deployment"
	"github.com/unfold/unfold/state"
)

func TestAPlanThatNeedsACallToAFrozenResourceIsRefusedBeforeAnyChange(t *testing.T) {
	macro := func(id, name, more string) string {
		return fmt.Sprintf("%s: {Type: AWS::CloudFormation::Macro, Properties: {Name: %s, FunctionName: f}%s}", id, name, more)
	}
	w, _ := withFrozen(t, resources(macro("Macro", "one", ""), queue("Q", "")))
	before := w.account()
	force := func(o *deployment.Options) { o.ForceUpdate = []state.Address{{LogicalID: "Macro"}} }
	_, removed := w.try(resources(queue("New", "")))
	_, replaced := w.try(resources(macro("Macro", "two", ""), queue("New", "")))
	_, forced := w.try(resources(macro("Macro", "one", ""), queue("New", "")), force)
	wantError[*deployment.RefusedError](t, removed, "which unfold cannot delete")
	wantError[*deployment.RefusedError](t, replaced, "which unfold cannot delete")
	wantError[*deployment.RefusedError](t, forced, "which unfold cannot update")
	wantError[*deployment.RefusedError](t, w.destroy(), "which unfold cannot delete")
	w.equal("the account", w.account(), before)

	// These are the ways out that the refusal names.
	moves, err := w.refactor(w.plain(resources(macro("Moved", "one", ""), queue("Q", ""))))
	w.equal("the refactor", []any{moves, err}, "[[App:Macro=App:Moved] <nil>]")
	w.deploy(resources(macro("Moved", "two", ", UpdateReplacePolicy: Retain"), queue("Q", "")))
	w.equal("the replacement's tier", w.live("Moved").Tier, "bridge")
	w.must(w.destroy())
	w.equal("what is left", w.account(), "[AWS::CloudFormation::Macro one]")
}

func TestAFrozenResourceThatIsRetainedLetsADestroyFinish(t *testing.T) {
	w, _ := withFrozen(t, resources(macroResource("one"), queue("Q", "")))
	w.deploy(resources(macroResource("one", "DeletionPolicy: Retain"), queue("Q", "")))
	w.must(w.destroy())
	w.equal("what is left", w.account(), "[AWS::CloudFormation::Macro Stamp]")
}
