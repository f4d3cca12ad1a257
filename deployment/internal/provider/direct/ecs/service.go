package ecs

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/unfold/unfold/deployment/internal/provider"
	"github.com/unfold/unfold/deployment/internal/provider/kit"
	"github.com/unfold/unfold/template"
)

const defaultCluster = "default"

// service is one that ECS itself releases by a rolling update. Any other kind of release has its own signs of success.
type service struct {
	ecs.CreateServiceInput
	DeploymentConfiguration                           *rollingUpdate
	ForceNewDeployment, GatewayConnectors, Monitoring kit.Elsewhere
}

type rollingUpdate struct {
	MaximumPercent, MinimumHealthyPercent *int32
	Alarms                                *types.DeploymentAlarms
	DeploymentCircuitBreaker              *types.DeploymentCircuitBreaker
}

func (s service) cluster() string { return cmp.Or(aws.ToString(s.Cluster), defaultCluster) }

// Service serves AWS::ECS::Service.
func Service() provider.Provider {
	return kit.New(kit.Spec[service]{
		Type:       "AWS::ECS::Service",
		Name:       kit.Naming{Property: "ServiceName", Max: 255},
		Renames:    map[string]string{"PlacementStrategies": "PlacementStrategy"},
		MayReplace: []string{"DeploymentController", "LaunchType"},
		Implied:    `{"DeploymentController": {"Type": "ECS"}, "SchedulingStrategy": "REPLICA"}`,
		Declines:   otherController,
		Gone:       []string{"ServiceNotFoundException", "ServiceNotActiveException", clusterGone},
		NotYet:     map[string]time.Duration{linkedRoleNotReady: time.Minute, "does not have an associated load balancer": lag},
		// A taken name has no error code of its own, so it is probed.
		Overwrites: true,
		Parent:     "Cluster",
		Claims:     serviceClaims,
		ID:         func(op *kit.Op[service]) string { return op.Name + "|" + op.P.cluster() },
		Tags: tagging("ServiceArn", func(ctx context.Context, c *kit.Call) ([]types.Tag, error) {
			live, err := describeService(ctx, c)
			return live.Tags, err
		}),
		Create: createService,
		Finish: finishService,
		Read: func(ctx context.Context, op *kit.Op[service]) (provider.Result, error) {
			live, err := describeService(ctx, op.Call)
			if err != nil {
				return kit.Fail(err)
			}
			done, failure := rolledOut(live, aws.ToString(primary(live).Id))
			result := serviceResult(live, *clusterOf(op.Call))
			result.Unready = !done
			if !errors.Is(failure, errUnseen) {
				result.Failure = cmp.Or(failure, rolledBack(live, op.P.TaskDefinition))
			}
			return result, nil
		},
		Update: updateService,
		Delete: deleteService,
		Needs: kit.Needs{
			// An old account's ARNs leave the cluster out.
			ARN:    "ecs:service/*/% ecs:service/%",
			Always: tagActions + " DescribeServices UpdateService",
			Life:   "ecs:CreateService DeleteService",
			// ECS passes the roles of the task definition, which these properties do not name.
			Unscoped:      "iam:PassRole",
			PassesRoles:   true,
			LeavesUpdates: true,
		},
	})
}

func otherController(props provider.Props) []string {
	controller, _ := props["DeploymentController"].(map[string]any)
	if kind, _ := template.Text(controller["Type"]); kind == "CODE_DEPLOY" || kind == "EXTERNAL" {
		return []string{"DeploymentController"}
	}
	return nil
}

func serviceClaims(props provider.Props) []string {
	if props["Cluster"] == nil {
		return kit.Key(defaultCluster+"|", props, "ServiceName")
	}
	return kit.Key("", props, "Cluster", "ServiceName")
}

// clusterOf is the second part of the service's ID.
func clusterOf(c *kit.Call) *string { return new(cmp.Or(*c.Part(1), defaultCluster)) }

func serviceResult(live types.Service, cluster string) provider.Result {
	arn := aws.ToString(live.ServiceArn)
	return kit.Made(arn+"|"+cluster, arn, "ServiceArn", arn, "Name", aws.ToString(live.ServiceName))
}

func describeService(ctx context.Context, c *kit.Call) (types.Service, error) {
	out, err := client(c).DescribeServices(ctx, &ecs.DescribeServicesInput{
		Cluster: clusterOf(c), Services: []string{*c.Part(0)}, Include: []types.ServiceField{types.ServiceFieldTags}})
	if err != nil {
		return types.Service{}, err
	}
	if len(out.Services) == 0 || aws.ToString(out.Services[0].Status) == inactive {
		return types.Service{}, provider.ErrNotFound
	}
	return out.Services[0], nil
}

func createService(ctx context.Context, op *kit.Op[service]) (provider.Result, error) {
	in := op.P.CreateServiceInput
	in.ServiceName = &op.Name
	in.ClientToken = &op.Token
	in.Tags = tagList(op.NewTags())
	if op.P.DeploymentConfiguration != nil {
		in.DeploymentConfiguration = kit.As[types.DeploymentConfiguration](op.P.DeploymentConfiguration)
	}
	if in.DesiredCount == nil && in.SchedulingStrategy != types.SchedulingStrategyDaemon {
		in.DesiredCount = new(int32(1)) // The API requires a count, and this is CloudFormation's default.
	}
	unseen := map[string]time.Duration{}
	if op.Fresh(op.Props["Cluster"]) {
		unseen[clusterGone] = lag
	}
	var out *ecs.CreateServiceOutput
	err := op.Retry(ctx, unseen, func() (err error) {
		out, err = client(op.Call).CreateService(ctx, &in)
		return err
	})
	if err != nil {
		return kit.Fail(err)
	}
	return serviceResult(*out.Service, op.P.cluster()), nil
}

// updateService releases new code, or scales. It sends only what has changed, since auto scaling may own the count.
func updateService(ctx context.Context, op *kit.Op[service]) error {
	if op.ChangedBesides("TaskDefinition", "DesiredCount") {
		return kit.ErrLeftToCloudControl
	}
	in := &ecs.UpdateServiceInput{Service: op.Part(0), Cluster: clusterOf(op.Call)}
	if op.Changed("TaskDefinition") {
		in.TaskDefinition = op.P.TaskDefinition
	}
	if op.Changed("DesiredCount") {
		in.DesiredCount = op.P.DesiredCount
	}
	if in.TaskDefinition == nil && in.DesiredCount == nil {
		return nil
	}
	out, err := client(op.Call).UpdateService(ctx, in)
	if err != nil {
		return err
	}
	return awaitRollout(ctx, op.Call, aws.ToString(primary(*out.Service).Id))
}

// deleteService waits until the tasks are stopping, since they hold the cluster, the target groups and the roles.
func deleteService(ctx context.Context, op *kit.Op[service]) error {
	_, err := client(op.Call).DeleteService(ctx, &ecs.DeleteServiceInput{Service: op.Part(0), Cluster: clusterOf(op.Call), Force: new(true)})
	// A service that a killed run deleted may still be draining.
	if err = kit.Ignore(err, "ServiceNotActiveException"); err != nil {
		return err
	}
	// A target group may let its connections drain for an hour. The wait ends with "not found".
	pace := kit.Pace{First: time.Second, Usual: time.Minute, Limit: 90 * time.Minute}
	return op.Wait(ctx, pace, "the service's tasks to stop", func() (bool, error) {
		return false, kit.Err(describeService(ctx, op.Call))
	})
}
