package deployment_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/unfold/unfold/analyzer"
	"github.com/unfold/unfold/deployment"
)

// timing is one command's time beside its floor.
type timing struct {
	work        string
	took, floor time.Duration
	calls       string
}

// lifeOf deploys an app, edits its code, deploys it unchanged, and destroys it.
func lifeOf(t *testing.T, app func(*world) string, waits bool) (life []timing) {
	synctest.Test(t, func(t *testing.T) {
		w := modelWorld(t, func(operation, typeName string) time.Duration {
			if !waits {
				return 0
			}
			return costOf(operation, typeName).wait()
		})
		measure := func(work string, command func() *analyzer.Plan) {
			var plan *analyzer.Plan
			took := w.timed(func() { plan = command() })
			life = append(life, timing{work, took, floor(plan, waits), w.criticalCalls()})
			time.Sleep(time.Hour)
		}
		first := app(w)
		edited := strings.NewReplacer("revision-1", "revision-2", "async () => {}", "async () => 2", "Version33d0b65bfa", "Version2").Replace(first)
		measure("first deploy", func() *analyzer.Plan { return w.deploy(first).Plan })
		measure("code edit", func() *analyzer.Plan { return w.deploy(edited).Plan })
		measure("no change", func() *analyzer.Plan { return w.deploy(edited).Plan })
		measure("destroy", func() (plan *analyzer.Plan) {
			w.must(w.run(nil, func(d *deployment.Deployer) error {
				reports, err := d.Destroy(t.Context(), []deployment.Target{{Name: stackName}}, false)
				plan = reports[0].Plan
				return err
			}))
			return plan
		})
	})
	return life
}

var apps = []struct {
	name     string
	template func(*world) string
	// trips are the most round trips for each command of lifeOf, when nothing needs time to become ready.
	// Which of several ready resources goes first varies, and can move a count by one or two.
	trips []float64
}{
	{"REST API", func(w *world) string { return w.testdata("apps/api.json") }, []float64{19, 7, 3, 20}},
	{"SAM app", func(w *world) string { return w.testdata("sam.expanded.json") }, []float64{16, 13, 3, 15}},
	{"container service", func(w *world) string { return w.testdata("apps/service.json") }, []float64{51, 38, 4, 37}},
	{"48 independent", func(*world) string { return templateOf(mixed(48), nil) }, []float64{8, 3, 3, 7}},
}

func TestRoundTrips(t *testing.T) {
	for _, app := range apps {
		t.Run(app.name, func(t *testing.T) {
			for i, got := range lifeOf(t, app.template, false) {
				figures := fmt.Sprintf("%s: %.4g round trips, over a floor of %.4g", got.work, trips(got.took), trips(got.floor))
				if trips(got.took) > app.trips[i] {
					t.Errorf("%s; want at most %v:%s", figures, app.trips[i], got.calls)
				}
				t.Log(figures)
			}
		})
	}
}

func TestTheModel(t *testing.T) {
	for _, app := range apps[:3] {
		t.Run(app.name, func(t *testing.T) {
			for i, got := range lifeOf(t, app.template, true) {
				figures := fmt.Sprintf("%s: %.1f s, over a floor of %.1f s", got.work, got.took.Seconds(), got.floor.Seconds())
				if got.took > got.floor+(got.floor/10)+(time.Duration(app.trips[i])*roundTrip) {
					t.Errorf("%s; want at most a tenth more, beside its round trips", figures)
				}
				t.Log(figures)
			}
		})
	}
}

func TestAWaitOvershootsByATenthOrARoundTrip(t *testing.T) {
	network := []string{declare("V", "AWS::EC2::VPC", "CidrBlock: 10.0.0.0/16"), declare("S", "AWS::EC2::Subnet", "VpcId: !Ref V, CidrBlock: 10.0.0.0/24")}
	for _, c := range []struct {
		typeName, props, create, poll string
		beside                        []string
	}{
		{"AWS::DynamoDB::Table", "BillingMode: PAY_PER_REQUEST, KeySchema: [{AttributeName: k, KeyType: HASH}], AttributeDefinitions: [{AttributeName: k, AttributeType: S}]",
			"CreateTable", "DescribeTable", nil},
		{"AWS::Lambda::Function", "Role: !GetAtt Role.Arn, Runtime: nodejs22.x, Handler: index.handler, Code: {ZipFile: x}", "CreateFunction", "GetFunction", []string{role("")}},
		{"AWS::EC2::NatGateway", "SubnetId: !Ref S, ConnectivityType: private", "CreateNatGateway", "DescribeNatGateways", network},
		{"AWS::ECS::Cluster", "", "CreateResource", "GetResourceRequestStatus", nil},
	} {
		modelled := costOf("CREATE", c.typeName).wait()
		for takes := modelled / 2; takes < 2*modelled; takes += modelled / 7 {
			synctest.Test(t, func(t *testing.T) {
				w := modelWorld(t, func(_, typeName string) time.Duration { return map[string]time.Duration{c.typeName: takes}[typeName] })
				w.deploy(resources(append(c.beside, declare("R", c.typeName, c.props))...))
				ended := map[string]time.Time{}
				for _, call := range w.Calls.Calls() {
					ended[call.Operation] = call.End
				}
				if over := ended[c.poll].Sub(ended[c.create]) - takes; over < 0 || over > max(takes/10, roundTrip) {
					t.Errorf("%s took %s, and was seen to be ready %s later", c.typeName, takes, over)
				}
			})
		}
	}
}

func exporting(name string) artifact {
	return artifact{name: name, template: resources(parameter(name, "x")) + "Outputs: {Out: {Value: x, Export: {Name: " + name + "}}}"}
}

func exporters(prefix string, n int) (stacks []artifact) {
	for i := range n {
		stacks = append(stacks, exporting(fmt.Sprint(prefix, i)))
	}
	return stacks
}

func TestTenTimesTheStacksMakeTenTimesTheRequests(t *testing.T) {
	requests := func(stacks int) (n int) {
		synctest.Test(t, func(t *testing.T) {
			w := modelWorld(t, nil)
			w.timed(func() { w.deployAll(w.assembly(exporters("S", stacks)...)) })
			n = len(w.Calls.Calls())
		})
		return n
	}
	few, many := requests(20), requests(200)
	t.Logf("20 stacks make %d requests, and 200 make %d", few, many)
	if many > 12*few {
		t.Error("want at most 12 times as many")
	}
}

func TestOtherStacksDoNotSlowADeploy(t *testing.T) {
	beside := func(others int) (took time.Duration, calls string) {
		synctest.Test(t, func(t *testing.T) {
			w := modelWorld(t, nil)
			for batch := range others / 100 {
				w.deployAll(w.assembly(exporters(fmt.Sprint("Other", batch, "x"), 100)...))
			}
			took = w.timed(func() { w.deployAll(w.assembly(exporting("Mine"))) })
			calls = w.criticalCalls()
		})
		return took, calls
	}
	alone, _ := beside(0)
	crowded, calls := beside(1000)
	t.Logf("a new stack with an export takes %v round trips alone, and %v beside 1,000 others", trips(alone), trips(crowded))
	if crowded > alone+(2*roundTrip) {
		t.Errorf("want at most 2 more:%s", calls)
	}
}
