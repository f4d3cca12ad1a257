package deployment_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/unfold/unfold/deployment"
	"github.com/unfold/unfold/internal/risk"
	"github.com/unfold/unfold/internal/sandbox"
	"github.com/unfold/unfold/internal/sandbox/fault"
	"github.com/unfold/unfold/internal/testkit"
	"github.com/unfold/unfold/state"
)

const unmarkable = "Reader: it reads Producer (222222222222, eu-west-1)"

// denyMarks refuses every write of a mark.
func (w *world) denyMarks() {
	w.inject(func(call fault.Call) fault.Fault {
		if call.Operation == "PutObject" && strings.Contains(call.Target, "/readers/") {
			return fault.Error(403, "AccessDenied", "not authorized to perform: s3:PutObject")
		}
		return nil
	})
}

// farMarks names the readers that have a mark beside the state of the other account's stacks.
func (w *world) farMarks() (readers []string) {
	w.Helper()
	w.must(w.run(nil, func(d *deployment.Deployer) error {
		session, err := d.Session(w.Context(), deployment.Target{Account: farAccount, Region: "eu-west-1"})
		w.must(err)
		listed, err := state.NewS3(session, state.DefaultBucket(farAccount, "eu-west-1"), farAccount).List(w.Context(), "readers/")
		for _, mark := range listed {
			readers = append(readers, mark.Key[strings.LastIndex(mark.Key, "/")+1:])
		}
		return err
	}))
	return readers
}

// writesOutsideState lists the calls since the last reset that may change a resource.
func (w *world) writesOutsideState() []string {
	isOfState := func(call string) bool { return strings.HasPrefix(call, "s3:") || strings.HasPrefix(call, "sts:") }
	return slices.DeleteFunc(w.writes(), isOfState)
}

func TestAReaderThatCannotLeaveItsMarkIsRefusedBeforeAnyChange(t *testing.T) {
	reader, writer := acrossAccounts("one")
	bystander := artifact{name: "Bystander", template: resources(parameter("Other", "x"))}
	_, changedWriter := acrossAccounts("two")
	for name, run := range map[string][]artifact{"alone": {reader, bystander}, "with its producer": {reader, changedWriter}} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.deployAll(w.assembly(writer))
			w.denyMarks()
			w.Calls.Reset()
			_, err := w.tryIn(t.Context(), w.assembly(run...))
			wantError[*risk.Error](t, err, unmarkable)
			wantError[*deployment.RefusedError](t, err, "--accept unguarded-output")
			w.equal("changed", w.writesOutsideState(), "[]")
		})
	}
}

func TestAReaderOfANewStackIsRefusedBeforeThatIsDeployed(t *testing.T) {
	w := newWorld(t)
	w.denyMarks()
	_, err := w.tryIn(t.Context(), w.assembly(acrossAccounts("one")))
	wantError[*risk.Error](t, err, unmarkable)
	w.equal("changed", w.writesOutsideState(), "[]")
}

func TestAnAcceptedUnguardedOutputKeepsTheDigestAndIsOnRecord(t *testing.T) {
	w := newWorld(t)
	reader, writer := acrossAccounts("one")
	w.deployAll(w.assembly(writer))
	w.denyMarks()
	digest, _ := w.digestOf(w.assembly(reader))
	w.must(w.run([]option{accept("unguarded-output")}, func(d *deployment.Deployer) error {
		_, err := d.Deploy(t.Context(), w.assembly(reader), digest)
		return err
	}))
	snap, err := w.stacks().Read(t.Context(), "Reader")
	w.must(err)
	w.equal("the value and the accepted risks", fmt.Sprint(w.ssm("Uses"), snap.Accepted), "one[unguarded-output]")

	_, err = w.tryIn(t.Context(), w.assembly(reader))
	wantError[*risk.Error](t, err, unmarkable)
	w.inject(nil)
	w.equal("a deploy that may write", w.deployAll(w.assembly(reader))[0].Outcome, deployment.Unchanged)
	w.equal("its marks", w.farMarks(), "[Reader]")
	w.denyMarks()
	w.equal("once the mark is there", w.deployAll(w.assembly(reader))[0].Outcome, deployment.Unchanged)
}

func TestAReaderThatWasRolledBackLeavesNoMark(t *testing.T) {
	w := newWorld(t)
	reader, writer := acrossAccounts("one")
	w.deployAll(w.assembly(writer))
	w.refuse("PutParameter")
	_, err := w.tryIn(t.Context(), w.assembly(reader))
	wantError[*deployment.RolledBackError](t, err, "refused by the test")
	w.equal("marks", w.farMarks(), "[]")
}

func TestAReaderOfCloudFormationsStackNeedsNoMark(t *testing.T) {
	sts := &assumptions{denied: []string{"unfold-"}}
	w := newWorld(t, sts.watch)
	reader, _ := acrossAccounts("one")
	w.Plant(sandbox.Stack{Name: "Producer", Account: farAccount, Region: "eu-west-1", Outputs: map[string]string{"Name": "theirs"}})
	w.denyMarks()
	w.deployAll(w.assembly(reader))
	w.equal("the value", w.ssm("Uses"), "theirs")
	w.equal("it warned", strings.Contains(w.shown.String(), "cannot be told"), false)
}

func TestAnAdoptedReaderIsGuarded(t *testing.T) {
	w := newWorld(t)
	reader, writer := acrossAccounts("one")
	w.deployAll(w.assembly(writer))
	literal := artifact{name: "Reader", template: resources(parameter("Uses", "one"))}
	w.inCloudFormation(w.assembly(literal), func(stack *sandbox.Stack) { stack.Template = reader.template })
	w.denyMarks()
	wantError[*risk.Error](t, w.adopt(withoutProject("Reader")), unmarkable)
	w.equal("CloudFormation still has it", w.cloudFormationHas("Reader"), true)

	w.inject(nil)
	w.must(w.adopt(withoutProject("Reader")))
	_, writer = acrossAccounts("two")
	_, err := w.tryIn(t.Context(), w.assembly(writer))
	wantError[*risk.Error](t, err, "Reader ("+testkit.Account+", us-east-1) reads it through the output Name")
}
