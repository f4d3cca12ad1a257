package apigateway

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/apigateway"
	"github.com/aws/aws-sdk-go-v2/service/apigateway/types"

	"github.com/unfold/unfold/deployment/internal/provider"
	"github.com/unfold/unfold/deployment/internal/provider/kit"
	"github.com/unfold/unfold/internal/awsx"
)

// notePrevious names what a setting held before a resource took it over.
const notePrevious = "previous"

type deployment struct {
	RestApiId, Description   *string
	StageName                string
	DeploymentCanarySettings *types.DeploymentCanarySettings
	StageDescription         stageDescription
}

type stageDescription struct {
	stageSettings
	methodOptions // for every method
	Tags          []struct{ Key, Value string }
}

func (d stageDescription) settings() stageSettings {
	s := d.stageSettings
	if d.methodOptions != (methodOptions{}) {
		s.MethodSettings = append([]methodSetting{{methodOptions: d.methodOptions}}, s.MethodSettings...)
	}
	return s
}

func (d stageDescription) tags() map[string]string {
	return kit.TagMap(d.Tags, func(t struct{ Key, Value string }) (k, v *string) { return &t.Key, &t.Value })
}

// Deployment serves AWS::ApiGateway::Deployment.
func Deployment() provider.Provider {
	return kit.New(kit.Spec[deployment]{
		Type:    "AWS::ApiGateway::Deployment",
		Parent:  "RestApiId",
		Gone:    []string{notFound},
		NotYet:  notYet(),
		Parents: onAPI,
		List: func(ctx context.Context, op *kit.Op[deployment]) ([]string, error) {
			all, err := kit.All(ctx, apigateway.NewGetDeploymentsPaginator(client(op.Call), &apigateway.GetDeploymentsInput{RestApiId: op.P.RestApiId, Limit: new(pageSize)}),
				func(page *apigateway.GetDeploymentsOutput) []types.Deployment { return page.Items })
			all = slices.DeleteFunc(all, func(d types.Deployment) bool { return text(d.Description) != text(op.P.Description) })
			slices.SortStableFunc(all, func(a, b types.Deployment) int { return aws.ToTime(a.CreatedDate).Compare(aws.ToTime(b.CreatedDate)) })
			return kit.Map(all, func(d types.Deployment) string { return deploymentResult(d.Id, op.P.RestApiId).ID }), err
		},
		Create: createDeployment,
		Finish: func(ctx context.Context, op *kit.Op[deployment]) error {
			op.Keep(notePrevious)
			return describeStage(ctx, op, stageDescription{})
		},
		Read: func(ctx context.Context, op *kit.Op[deployment]) (provider.Result, error) {
			if _, err := client(op.Call).GetDeployment(ctx, &apigateway.GetDeploymentInput{DeploymentId: op.Part(0), RestApiId: op.Part(1)}); err != nil {
				return kit.Fail(err)
			}
			return deploymentResult(op.Part(0), op.Part(1)), nil
		},
		Update: updateDeployment,
		Delete: func(ctx context.Context, op *kit.Op[deployment]) error {
			if err := leaveStage(ctx, op.Call, op.P.StageName); err != nil {
				return err
			}
			return kit.Err(client(op.Call).DeleteDeployment(ctx, &apigateway.DeleteDeploymentInput{DeploymentId: op.Part(0), RestApiId: op.Part(1)}))
		},
		Needs: kit.Needs{
			On:     partOfAPI(),
			Always: httpMethods,
		},
	})
}

func deploymentResult(id, api *string) provider.Result {
	return kit.Made(text(id)+"|"+text(api), text(id), "DeploymentId", text(id))
}

func createDeployment(ctx context.Context, op *kit.Op[deployment]) (provider.Result, error) {
	in := &apigateway.CreateDeploymentInput{RestApiId: op.P.RestApiId, Description: op.P.Description, CanarySettings: op.P.DeploymentCanarySettings}
	if name := op.P.StageName; name != "" {
		in.StageName = &name
	}
	if name := op.P.StageName; name != "" && !op.Fresh(op.Props["RestApiId"]) { // A new API has no stage to hand back.
		live, err := getStage(awsx.Repeatable(ctx), op.Call, op.P.RestApiId, &name)
		if err == nil {
			err = op.Note(awsx.Repeatable(ctx), notePrevious, name+"|"+text(live.DeploymentId))
		}
		if err = kit.Ignore(err, notFound); err != nil {
			return kit.Fail(err)
		}
	}
	out, err := client(op.Call).CreateDeployment(ctx, in)
	if err != nil {
		return kit.Fail(err)
	}
	return deploymentResult(out.Id, op.P.RestApiId), nil
}

func describeStage(ctx context.Context, op *kit.Op[deployment], was stageDescription) error {
	if op.P.StageName == "" {
		if op.Props["StageDescription"] != nil {
			op.Warn("StageDescription has no effect without StageName")
		}
		return nil
	}
	now, api := op.P.StageDescription, op.Part(1)
	if err := patchStage(ctx, op.Call, api, &op.P.StageName, was.settings(), now.settings(), nil); err != nil {
		return err
	}
	return tagsAt(func(*kit.Call) string { return *api + "/stages/" + op.P.StageName }).Change(ctx, op.Call, was.tags(), now.tags())
}

func updateDeployment(ctx context.Context, op *kit.Op[deployment]) error {
	c, id, api, was := client(op.Call), op.Part(0), op.Part(1), op.Was.StageDescription
	var steps kit.Steps
	steps.If(op.Changed("Description"), func() error {
		var p patches
		p.replace("/description", text(op.P.Description))
		return kit.Err(c.UpdateDeployment(ctx, &apigateway.UpdateDeploymentInput{DeploymentId: id, RestApiId: api, PatchOperations: p}))
	})
	steps.If(op.Changed("StageName") && op.P.StageName != "", func() error {
		was = stageDescription{}
		_, err := c.CreateStage(ctx, &apigateway.CreateStageInput{DeploymentId: id, RestApiId: api, StageName: &op.P.StageName})
		if !awsx.Is(err, conflict) {
			return err
		}
		live, missing := getStage(ctx, op.Call, api, &op.P.StageName)
		switch {
		case missing != nil:
			return err
		case text(live.DeploymentId) == *id:
			return nil
		case op.Current.Private[notePrevious] == op.P.StageName+"|"+text(live.DeploymentId): // we had handed it back
			return pointStage(ctx, op.Call, op.P.StageName, *id)
		}
		return fmt.Errorf("stage %s: %w", op.P.StageName, provider.ErrExists)
	})
	steps.Add(func() error { return describeStage(ctx, op, was) })
	steps.If(op.Changed("StageName"), func() error { return leaveStage(ctx, op.Call, op.Was.StageName) })
	return steps.InOrder()
}

func pointStage(ctx context.Context, c *kit.Call, name, deploymentID string) error {
	var p patches
	p.replace("/deploymentId", deploymentID)
	return kit.Err(client(c).UpdateStage(ctx, &apigateway.UpdateStageInput{RestApiId: c.Part(1), StageName: &name, PatchOperations: p}))
}

// leaveStage frees the current deployment from a stage that still serves it.
// The stage goes back to the deployment that it was taken from, and is deleted only if there is none.
func leaveStage(ctx context.Context, c *kit.Call, name string) error {
	if name == "" {
		return nil
	}
	id, api := *c.Part(0), c.Part(1)
	live, err := getStage(ctx, c, api, &name)
	if err != nil {
		return kit.Ignore(err, notFound)
	}
	if text(live.DeploymentId) != id {
		if live.CanarySettings == nil || text(live.CanarySettings.DeploymentId) != id {
			return nil
		}
		return kit.Err(client(c).UpdateStage(ctx, &apigateway.UpdateStageInput{RestApiId: api, StageName: &name, PatchOperations: patches{{Op: types.OpRemove, Path: new("/canarySettings")}}}))
	}
	if previous, ok := strings.CutPrefix(cmp.Or(c.Current.Private[notePrevious], c.Notes[notePrevious]), name+"|"); ok && previous != "" {
		_, err := client(c).GetDeployment(ctx, &apigateway.GetDeploymentInput{RestApiId: api, DeploymentId: &previous})
		if err == nil {
			return pointStage(ctx, c, name, previous)
		}
		if !awsx.Is(err, notFound) {
			return err
		}
	}
	return kit.Ignore(kit.Err(client(c).DeleteStage(ctx, &apigateway.DeleteStageInput{RestApiId: api, StageName: &name})), notFound)
}
