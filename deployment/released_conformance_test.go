//go:build conformance

package deployment_test

import (
	"bytes"
	"os"
	"os/exec"
	"sync"
	"testing"

	"github.com/unfold/unfold/deployment"
	"github.com/unfold/unfold/internal/sandbox/fault"
	"github.com/unfold/unfold/internal/testkit"
	"github.com/unfold/unfold/state"
)

// runReleased runs a released binary on the world's account. If killAfter names an operation, the process is killed once that has taken effect.
func (w *world) runReleased(binary, killAfter string, args ...string) (output string, exitCode int) {
	cmd := exec.Command(binary, args...)
	cmd.Dir = w.dir
	cmd.Env = append(os.Environ(), w.Env()...)
	var out bytes.Buffer
	cmd.Stdout = &out
	cmd.Stderr = &out
	var starting sync.Mutex
	if killAfter != "" {
		defer w.inject(nil)
		w.inject(func(call fault.Call) fault.Fault {
			if call.Operation != killAfter {
				return nil
			}
			starting.Lock()
			defer starting.Unlock()
			_ = cmd.Process.Kill()
			return fault.LoseReply()
		})
	}
	starting.Lock()
	w.must(cmd.Start())
	starting.Unlock()
	_ = cmd.Wait()
	return out.String(), cmd.ProcessState.ExitCode()
}

func TestWhatAReleaseStoredOpensAndCarriesOn(t *testing.T) {
	stack := func(key string) string {
		return "Outputs: {Name: {Value: !Ref Named, Export: {Name: shared}}}\n" + resources(keyedTable(key, ""), queue("Named", "QueueName: named"),
			"Child: {Type: AWS::CloudFormation::Stack, Properties: {TemplateURL: child.yaml, Parameters: {Given: !Ref Table}}}",
			parameter("Last", "!Ref Table", "DependsOn: Child"))
	}
	first := stack("id")
	second := stack("other") + "  " + failing
	goOn := map[string]func(*world){
		"deploy the first again": func(w *world) { w.deploy(first) },
		"roll back":              func(w *world) { w.must(w.rollback()) },
	}
	for _, commit := range testkit.Releases(t) {
		binary := testkit.BuildRelease(t, commit)
		deploy := func(w *world, text, killAfter string, more ...string) (string, int) {
			return w.runReleased(binary, killAfter, append([]string{"deploy", "--yes", "--stack-name", stackName, "-t", w.write("app.yaml", text)}, more...)...)
		}
		for status, leave := range map[state.Status]func(*world){
			state.StatusComplete: func(*world) {},
			state.StatusPartial: func(w *world) {
				w.refuse("CreateTopic")
				deploy(w, second, "", "--no-rollback")
				w.inject(nil)
			},
			state.StatusInProgress: func(w *world) { deploy(w, second, "CreateTopic") },
		} {
			for how, next := range goOn {
				t.Run(commit+"/"+string(status)+"/"+how, func(t *testing.T) {
					w := newWorld(t)
					w.write("child.yaml", "Parameters: {Given: {Type: String}}\n"+resources(parameter("Inner", "!Ref Given")))
					if out, code := deploy(w, first, ""); code != 0 {
						t.Fatal(out)
					}
					account := w.account()
					table := w.plantIn("table", "Table")
					leave(w)
					w.equal("status", w.record().Status(), status)

					next(w)
					w.equal("the account", w.account(), account)
					w.equal("the data", table.read(w), "data")
					w.equal("the nested stack's value", w.ssm("Inner"), table.id)
					w.equal("a diff", w.diff(w.plain(first))[0].Outcome, deployment.Unchanged)

					w.deployAll(w.assembly(loneConsumer))
					wantError[*deployment.RefusedError](t, w.destroy(), "in use by Consumer")
					w.must(w.destroy(stackName, "Consumer"))
					w.equal("what is left", w.account(), []string{})
				})
			}
		}
		t.Run(commit+"/its imports protect an export", func(t *testing.T) {
			w := newWorld(t)
			if out, code := w.runReleased(binary, "", "deploy", "--yes", "--stack-name", "Producer", "-t", w.write("producer.yaml", producer("q").template)); code != 0 {
				t.Fatal(out)
			}
			if out, code := deploy(w, consumer.template, ""); code != 0 {
				t.Fatal(out)
			}
			wantError[*deployment.RefusedError](t, w.destroy("Producer"), "in use by App")
		})
	}
}
