package ecs

import (
	"context"
	"errors"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/unfold/unfold/deployment/internal/provider"
	"github.com/unfold/unfold/deployment/internal/provider/kit"
	"github.com/unfold/unfold/internal/awsx"
)

type task struct {
	ecs.RegisterTaskDefinitionInput
	TrustedExecutionConfiguration kit.Elsewhere
}

// TaskDefinition serves AWS::ECS::TaskDefinition. Each resource is one revision of its family.
func TaskDefinition() provider.Provider {
	return kit.New(kit.Spec[task]{
		Type:    "AWS::ECS::TaskDefinition",
		Name:    kit.Naming{Property: "Family", Max: 255},
		Renames: map[string]string{"ProxyConfigurationProperties": "Properties"},
		// The catalogue lacks the mark on their newest members.
		Replaces:  []string{"ContainerDefinitions", "ProxyConfiguration", "RuntimePlatform", "Volumes"},
		Anonymous: true,
		Claims:    func(provider.Props) []string { return nil },
		Search:    searchFamily,
		Tags: tagging("TaskDefinitionArn", func(ctx context.Context, c *kit.Call) ([]types.Tag, error) {
			return revisionTags(ctx, c, c.Current.ID)
		}),
		Create: func(ctx context.Context, op *kit.Op[task]) (provider.Result, error) {
			in := op.P.RegisterTaskDefinitionInput
			in.Family = &op.Name
			in.Tags = tagList(op.NewTags())
			out, err := client(op.Call).RegisterTaskDefinition(ctx, &in)
			if err != nil {
				return kit.Fail(err)
			}
			return taskResult(out.TaskDefinition), nil
		},
		Read: func(ctx context.Context, op *kit.Op[task]) (provider.Result, error) {
			live, err := describeRevision(ctx, op.Call, op.Current.ID)
			if err != nil {
				return kit.Fail(err)
			}
			return taskResult(live.TaskDefinition), nil
		},
		Delete: deregister,
		Needs: kit.Needs{
			ARN:         "ecs:task-definition/%:*",
			Always:      tagActions,
			Life:        "ecs:RegisterTaskDefinition",
			Unscoped:    "ecs:DescribeTaskDefinition ListTaskDefinitions DeregisterTaskDefinition",
			PassesRoles: true,
		},
	})
}

func taskResult(live *types.TaskDefinition) provider.Result {
	arn := aws.ToString(live.TaskDefinitionArn)
	return kit.Made(arn, arn, "TaskDefinitionArn", arn)
}

// describeRevision takes a revision that has been deregistered for gone.
func describeRevision(ctx context.Context, c *kit.Call, arn string) (*ecs.DescribeTaskDefinitionOutput, error) {
	out, err := client(c).DescribeTaskDefinition(ctx, &ecs.DescribeTaskDefinitionInput{TaskDefinition: &arn, Include: []types.TaskDefinitionField{types.TaskDefinitionFieldTags}})
	// ECS has no code of its own for a missing revision.
	missing := awsx.Is(err, "ClientException") && strings.Contains(err.Error(), "Unable to describe task definition")
	if missing || (err == nil && out.TaskDefinition.Status != types.TaskDefinitionStatusActive) {
		return nil, provider.ErrNotFound
	}
	return out, err
}

func revisionTags(ctx context.Context, c *kit.Call, arn string) ([]types.Tag, error) {
	live, err := describeRevision(ctx, c, arn)
	if err != nil {
		return nil, err
	}
	return live.Tags, nil
}

// searchFamily looks among the family's newest revisions, of which there may be thousands that others registered.
func searchFamily(ctx context.Context, op *kit.Op[task]) (string, error) {
	const newest = 100
	out, err := client(op.Call).ListTaskDefinitions(ctx, &ecs.ListTaskDefinitionsInput{
		FamilyPrefix: &op.Name, Status: types.TaskDefinitionStatusActive, Sort: types.SortOrderDesc, MaxResults: new(int32(newest))})
	if err != nil {
		return "", err
	}
	for _, arn := range out.TaskDefinitionArns {
		if aws.ToString(op.P.Family) == "" { // Only this resource has the generated family.
			return arn, nil
		}
		tags, err := revisionTags(ctx, op.Call, arn)
		if err != nil && !errors.Is(err, provider.ErrNotFound) {
			return "", err
		}
		if op.Owns(tagMap(tags)) {
			return arn, nil
		}
	}
	return "", nil
}

func deregister(ctx context.Context, op *kit.Op[task]) error {
	err := kit.Err(client(op.Call).DeregisterTaskDefinition(ctx, &ecs.DeregisterTaskDefinitionInput{TaskDefinition: op.ID()}))
	if !awsx.Refusal(err) {
		return err
	}
	if _, gone := describeRevision(ctx, op.Call, op.Current.ID); errors.Is(gone, provider.ErrNotFound) {
		return gone
	}
	return err
}
