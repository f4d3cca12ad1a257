package deployment_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/unfold/unfold/internal/sandbox"
	"github.com/unfold/unfold/internal/sandbox/fault"
)

// Each schedule breaks one call: it kills the run before or after the call takes effect, or only loses the reply.
func TestBreakEveryCallOfTheRegistryTiers(t *testing.T) {
	bad := declare("Bad", "AWS::SNS::Topic", "TopicName: 'not a name'", "DependsOn: [P]")
	control := func(n string, more ...string) string {
		return attached("!Ref W", append(more, widget("WidgetName: w"+n+", Password: p"), hub("Description: v"+n))...)
	}
	bridge := func(n string, more ...string) string {
		return resources(append(more, macroResource("v"+n), declare("K", "AWS::IAM::AccessKey", "UserName: u, Serial: "+n, "DependsOn: M"), parameter("P", "!Ref K"))...)
	}
	for tier, c := range map[string]struct {
		stack func(string, ...string) string
		kinds []string
		check func(w *world, n string)
	}{
		"cloudcontrol": {control, []string{"Parameter", "SubnetNetworkAclAssociation", "TransitGateway", "Widget"}, func(w *world, n string) {
			w.equal("models", w.held("A", "NetworkAclId")+w.held("V", "Description")+w.ssm("P"),
				fmt.Sprintf(`{"NetworkAclId":"w%s"}{"Description":"v%s"}%s`, n, n, w.live("A").Ref))
		}},
		"bridge": {bridge, []string{"AccessKey", "Macro", "Parameter", "Stack", "Stack"}, func(w *world, n string) {
			w.equal("models", fmt.Sprint(w.Model("AWS::CloudFormation::Macro", "Stamp")["Description"], " ", w.Model("AWS::IAM::AccessKey", w.ssm("P"))["Serial"]), "v"+n+" "+n)
		}},
	} {
		for _, stage := range []string{"create", "update", "rollback", "destroy"} {
			t.Run(tier+"/"+stage, func(t *testing.T) {
				t.Parallel()
				w := newRegistryWorld(t, sandbox.Options{})
				w.deploy(c.stack("1")) // makes the bucket and reads the schemas, which are not under test
				for at, reached := 0, true; reached; at++ {
					if stage == "create" {
						w.must(w.destroy())
						w.equal("left by a destroy", w.kinds(), []string{})
					} else {
						w.deploy(c.stack("1"))
					}
					hit := w.breakCall(at)
					want := "1"
					switch stage {
					case "create":
						_, _ = w.try(c.stack("1"))
					case "update":
						_, _ = w.try(c.stack("2"))
						want = fmt.Sprint(1 + at%2) // on, or back
					case "rollback":
						_, _ = w.try(c.stack("2", bad))
					case "destroy":
						_ = w.destroy()
					}
					w.inject(nil)
					if _, err := w.try(c.stack(want)); err != nil {
						t.Fatalf("after schedule %d, at %v: %v", at, hit.Load(), err)
					}
					w.equal(fmt.Sprint("the account after schedule ", at, ", at ", hit.Load()), w.kinds(), c.kinds)
					c.check(w.world, want)
					reached = hit.Load() != nil
				}
			})
		}
	}
}

// breakCall runs one schedule, and notes which call it broke. A write has three schedules, and a read only the first.
func (w *world) breakCall(at int) (hit *atomic.Pointer[fault.Call]) {
	var taken atomic.Int64
	hit = new(atomic.Pointer[fault.Call])
	w.inject(func(call fault.Call) fault.Fault {
		ways := int64(3)
		if call.Service == "s3" || call.Service == "sts" {
			return nil
		} else if strings.HasPrefix(call.Operation, "Get") || strings.HasPrefix(call.Operation, "Describe") {
			ways = 1
		}
		way := int64(at) - (taken.Add(ways) - ways)
		if way < 0 || way >= ways {
			return nil
		}
		hit.Store(&call)
		if w.dead.Store(way < 2); way == 0 {
			return fault.Drop()
		}
		return fault.LoseReply()
	})
	return hit
}

// Cloud Control forgets a request after a week. Then only a name or a tag can show what it made.
func TestACreateIsFoundAfterItsRequestIsForgotten(t *testing.T) {
	var later atomic.Int64
	w := newRegistryWorld(t, sandbox.Options{Now: func() time.Time { return time.Now().Add(time.Duration(later.Load())) }})
	for _, declaration := range []string{widget(""), widget("WidgetName: w"), hub("")} {
		w.killOn("GetResourceRequestStatus")
		_, _ = w.try(resources(declaration))
		w.inject(nil)
		later.Add(int64(8 * 24 * time.Hour))
		w.Calls.Reset()
		w.deploy(resources(declaration))
		w.equal("creates, and what exists", []int{w.Calls.Count("", "CreateResource"), len(w.account())}, []int{0, 1})
		w.must(w.destroy())
	}
}

func TestARunWaitsForTheRequestThatAKilledOneLeft(t *testing.T) {
	w := newRegistryWorld(t, sandbox.Options{Settle: 150 * time.Millisecond})
	w.haste = 20
	for _, operation := range []string{"CreateResource", "UpdateResource"} {
		w.killOn(operation)
		_, _ = w.try(resources(widget("Size: 1, Label: " + operation)))
		w.inject(nil)
		w.deploy(resources(widget("Size: 2")))
		w.equal("the model", w.held("W", "Size", "Label"), `{"Size":2}`)
		w.equal("the account", w.kinds(), []string{"Widget"})
	}
}
