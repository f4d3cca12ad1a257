package deployment_test

import (
	"testing"
	"testing/synctest"

	"github.com/unfold/unfold/deployment"
	"github.com/unfold/unfold/internal/sandbox"
	"github.com/unfold/unfold/internal/sandbox/fault"
)

func serviceRunning(image, more string) string {
	return resources(declare("Cluster", "AWS::ECS::Cluster", ""),
		declare("Task", "AWS::ECS::TaskDefinition", "ContainerDefinitions: [{Name: web, Image: "+image+"}]"),
		declare("Service", "AWS::ECS::Service", "Cluster: !Ref Cluster, TaskDefinition: !Ref Task"+more))
}

func TestAFailedRolloutFailsTheDeploy(t *testing.T) {
	for _, staleReads := range []int{0, 3} {
		synctest.Test(t, func(t *testing.T) {
			w := modelWorld(t, modelled)
			w.ecs.staleReads = staleReads
			w.deploy(serviceRunning("good", ""))
			_, err := w.try(serviceRunning("crashes", ""))
			wantError[*deployment.RolledBackError](t, err, "circuit breaker: tasks failed to start; its last event was: the last thing")
			w.equal("the images", w.ecs.running(), []string{"good"})
			w.must(w.destroy())
			w.equal("what is left", w.ecs.holds(), 0)
		})
	}
}

func TestAServiceThatNeverStartsCanBeMendedAfterAKill(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var w stubbedWorld
		killing := true
		w = modelWorld(t, modelled, fault.Inject(func(call fault.Call) fault.Fault {
			if killing && call.Operation == "DescribeServices" {
				w.dead.Store(true)
			}
			return nil
		}))
		_, err := w.try(serviceRunning("hangs", ""))
		w.equal("the first deploy ends", err != nil, true)
		killing = false
		took := w.timed(func() { w.deploy(serviceRunning("good", "")) })
		w.equal("the images", w.ecs.running(), []string{"good"})
		w.equal("the next waits only for its own rollout", took < 2*modelled("UPDATE", "AWS::ECS::Service"), true)
	})
}

func TestAServicesCountIsSentOnlyWhenItChanges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := modelWorld(t, atOnce)
		w.deploy(serviceRunning("one", ""))
		service := w.ecs.services[w.live("Service").Attributes["Name"].(string)]
		w.equal("the default", service.count, 1)
		w.deploy(serviceRunning("one", ", DesiredCount: 2"))
		w.equal("the template's", service.count, 2)
		service.count = 9
		w.deploy(serviceRunning("two", ", DesiredCount: 2"))
		w.equal("what auto scaling set", service.count, 9)
	})
}

func TestAServiceThatAnotherControllerReleasesGoesToCloudControl(t *testing.T) {
	w := newRegistryWorld(t, sandbox.Options{})
	w.deploy(resources(declare("Service", "AWS::ECS::Service", "Cluster: c, DeploymentController: {Type: CODE_DEPLOY}")))
	w.equal("the tier", w.live("Service").Tier, "cloudcontrol")
}

func TestNamingTheUsualControllerReplacesNoService(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := modelWorld(t, atOnce)
		w.deploy(serviceRunning("one", ""))
		steps := w.diff(w.plain(serviceRunning("one", ", DeploymentController: {Type: ECS}")))[0].Plan.Steps
		w.equal("the step", []any{steps[2].Address, steps[2].Action, steps[2].Causes}, "[Service update []]")
	})
}

func TestCloudControlMakesTheUpdatesThatADirectProviderDeclines(t *testing.T) {
	group := func(path string) string {
		return resources(declare("Group", "AWS::ElasticLoadBalancingV2::TargetGroup", "Port: 80, HealthCheckPath: "+path))
	}
	w := newRegistryWorld(t, sandbox.Options{})
	w.deploy(group("/a"), viaCloudControl("AWS::*"))
	made := w.live("Group")
	for _, path := range []string{"/b", "/c"} {
		w.deploy(group(path))
		w.equal("the model", w.held("Group", "HealthCheckPath"), `{"HealthCheckPath":"`+path+`"}`)
		now := w.live("Group")
		w.equal("the tier, the ID and Ref", []string{now.Tier, now.ID, now.Ref}, []string{"sdk", made.ID, made.Ref})
	}
}
