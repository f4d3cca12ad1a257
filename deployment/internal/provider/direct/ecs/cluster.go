package ecs

import (
	"context"
	"errors"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/unfold/unfold/deployment/internal/provider"
	"github.com/unfold/unfold/deployment/internal/provider/kit"
)

type cluster struct{ ecs.CreateClusterInput }

// Cluster serves AWS::ECS::Cluster.
func Cluster() provider.Provider {
	return kit.New(kit.Spec[cluster]{
		Type:       "AWS::ECS::Cluster",
		Name:       kit.Naming{Property: "ClusterName", Max: 255},
		Renames:    map[string]string{"ClusterSettings": "Settings"},
		Gone:       []string{clusterGone},
		Overwrites: true,
		// The tasks and instances of a cluster go some minutes after what owned them.
		NotYet: map[string]time.Duration{linkedRoleNotReady: time.Minute, "ClusterContains": 10 * time.Minute, "UpdateInProgressException": 10 * time.Minute},
		Tags: tagging("Arn", func(ctx context.Context, c *kit.Call) ([]types.Tag, error) {
			live, err := describeCluster(ctx, c)
			return live.Tags, err
		}),
		Create: func(ctx context.Context, op *kit.Op[cluster]) (provider.Result, error) {
			in := op.P.CreateClusterInput
			in.ClusterName = &op.Name
			in.Tags = tagList(op.NewTags())
			out, err := client(op.Call).CreateCluster(ctx, &in)
			if err != nil {
				return kit.Fail(err)
			}
			return clusterResult(*out.Cluster), nil
		},
		Finish: awaitCluster,
		Read: func(ctx context.Context, op *kit.Op[cluster]) (provider.Result, error) {
			live, err := describeCluster(ctx, op.Call)
			if err != nil {
				return kit.Fail(err)
			}
			return clusterResult(live), nil
		},
		Update: kit.LeaveToCloudControl[cluster],
		Delete: deleteCluster,
		Needs: kit.Needs{
			ARN:           "ecs:cluster/%",
			Always:        tagActions + " DescribeClusters",
			Life:          "ecs:CreateCluster DeleteCluster",
			LeavesUpdates: true,
		},
	})
}

func describeCluster(ctx context.Context, c *kit.Call) (types.Cluster, error) {
	out, err := client(c).DescribeClusters(ctx, &ecs.DescribeClustersInput{Clusters: []string{c.Current.ID}, Include: []types.ClusterField{types.ClusterFieldTags}})
	if err != nil {
		return types.Cluster{}, err
	}
	if len(out.Clusters) == 0 || aws.ToString(out.Clusters[0].Status) == inactive {
		return types.Cluster{}, provider.ErrNotFound
	}
	return out.Clusters[0], nil
}

func clusterResult(live types.Cluster) provider.Result {
	name := aws.ToString(live.ClusterName)
	return kit.Pending(kit.Made(name, name, "Arn", aws.ToString(live.ClusterArn)), aws.ToString(live.Status) != "ACTIVE")
}

func clusterPace() kit.Pace {
	return kit.Pace{First: 500 * time.Millisecond, Usual: 5 * time.Second, Limit: 20 * time.Minute}
}

// awaitCluster waits only for a cluster that has capacity providers to attach. Any other is active at once.
func awaitCluster(ctx context.Context, op *kit.Op[cluster]) error {
	if !op.Pending() {
		return nil
	}
	return op.Wait(ctx, clusterPace(), "the cluster to be active", func() (bool, error) {
		live, err := kit.OnceSeen(ctx, op.Call, lag, describeCluster)
		if aws.ToString(live.Status) == "FAILED" {
			return false, errors.New("ECS could not set up the cluster's capacity providers")
		}
		return aws.ToString(live.Status) == "ACTIVE", err
	})
}

func deleteCluster(ctx context.Context, op *kit.Op[cluster]) error {
	out, err := client(op.Call).DeleteCluster(ctx, &ecs.DeleteClusterInput{Cluster: op.ID()})
	if err != nil || aws.ToString(out.Cluster.Status) != "DEPROVISIONING" {
		return err
	}
	// The wait ends with "not found". Until then the cluster holds its capacity providers.
	return op.Wait(ctx, clusterPace(), "the cluster to go", func() (bool, error) {
		return false, kit.Err(describeCluster(ctx, op.Call))
	})
}
