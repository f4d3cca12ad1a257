package apigateway

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/apigateway"
	"github.com/aws/aws-sdk-go-v2/service/apigateway/types"

	"github.com/unfold/unfold/deployment/internal/provider"
	"github.com/unfold/unfold/deployment/internal/provider/kit"
	"github.com/unfold/unfold/internal/awsx"
)

type stage struct {
	RestApiId, StageName, DeploymentId *string
	stageSettings
}

// stageSettings are common to a Stage and a Deployment's StageDescription.
type stageSettings struct {
	AccessLogSetting                                       *types.AccessLogSettings
	CacheClusterEnabled, TracingEnabled                    bool
	CacheClusterSize                                       types.CacheClusterSize
	CanarySetting                                          *types.CanarySettings
	ClientCertificateId, Description, DocumentationVersion *string
	MethodSettings                                         []methodSetting
	Variables                                              map[string]string
}

type methodSetting struct {
	ResourcePath, HttpMethod string
	methodOptions
}

type methodOptions struct {
	CacheDataEncrypted, CachingEnabled, DataTraceEnabled, MetricsEnabled *bool
	CacheTtlInSeconds, ThrottlingBurstLimit                              *int32
	LoggingLevel                                                         *string
	ThrottlingRateLimit                                                  *float64
}

// Stage serves AWS::ApiGateway::Stage.
func Stage() provider.Provider {
	id := func(op *kit.Op[stage]) string { return text(op.P.RestApiId) + "|" + text(op.P.StageName) }
	return kit.New(kit.Spec[stage]{
		Type:    "AWS::ApiGateway::Stage",
		Gone:    []string{notFound},
		Taken:   []string{conflict},
		NotYet:  notYet(),
		Parents: onAPI,
		Claims:  func(props provider.Props) []string { return kit.Key("", props, "RestApiId", "StageName") },
		Tags:    stageTags(),
		ID:      id,
		Create: func(ctx context.Context, op *kit.Op[stage]) (provider.Result, error) {
			in := kit.As[apigateway.CreateStageInput](op.P)
			in.CanarySettings, in.Tags = op.P.CanarySetting, op.NewTags()
			if _, err := client(op.Call).CreateStage(ctx, in); err != nil {
				return kit.Fail(err)
			}
			return kit.Made(id(op), text(op.P.StageName)), nil
		},
		Finish: func(ctx context.Context, op *kit.Op[stage]) error {
			made := op.P.stageSettings
			made.AccessLogSetting, made.ClientCertificateId, made.MethodSettings = nil, nil, nil
			return patchStage(ctx, op.Call, op.Part(0), op.Part(1), made, op.P.stageSettings, nil)
		},
		Read: func(ctx context.Context, op *kit.Op[stage]) (provider.Result, error) {
			if _, err := getStage(ctx, op.Call, op.Part(0), op.Part(1)); err != nil {
				return kit.Fail(err)
			}
			return kit.Made(op.Current.ID, *op.Part(1)), nil
		},
		Update: func(ctx context.Context, op *kit.Op[stage]) error {
			var move patches
			if op.Changed("DeploymentId") && op.P.DeploymentId != nil {
				move.replace("/deploymentId", *op.P.DeploymentId)
			}
			return patchStage(ctx, op.Call, op.Part(0), op.Part(1), op.Was.stageSettings, op.P.stageSettings, move)
		},
		Delete: func(ctx context.Context, op *kit.Op[stage]) error {
			return kit.Err(client(op.Call).DeleteStage(ctx, &apigateway.DeleteStageInput{RestApiId: op.Part(0), StageName: op.Part(1)}))
		},
		Needs: kit.Needs{
			On:     partOfAPI(),
			Always: httpMethods,
		},
	})
}

func getStage(ctx context.Context, c *kit.Call, api, name *string) (*apigateway.GetStageOutput, error) {
	return client(c).GetStage(ctx, &apigateway.GetStageInput{RestApiId: api, StageName: name})
}

func stageTags() *kit.Tagging {
	tagging := tagsAt(func(c *kit.Call) string { return *c.Part(0) + "/stages/" + *c.Part(1) })
	tagging.List = func(ctx context.Context, c *kit.Call) (map[string]string, error) {
		out, err := getStage(ctx, c, c.Part(0), c.Part(1))
		if err != nil {
			return nil, err
		}
		return out.Tags, nil
	}
	return tagging
}

// groups flattens the settings into patch paths. The key "" holds those that
// are reset one by one; each other key is a path that is removed as a whole.
func (s stageSettings) groups() map[string]map[string]string {
	groups := map[string]map[string]string{"": {
		"/cacheClusterEnabled": text(&s.CacheClusterEnabled), "/cacheClusterSize": string(cmp.Or(s.CacheClusterSize, "0.5")),
		"/tracingEnabled": text(&s.TracingEnabled), "/clientCertificateId": text(s.ClientCertificateId),
		"/description": text(s.Description), "/documentationVersion": text(s.DocumentationVersion),
	}}
	group := func(path string, members map[string]string) {
		maps.DeleteFunc(members, func(_, value string) bool { return value == "" })
		if len(members) > 0 {
			groups[path] = members
		}
	}
	for name, value := range s.Variables {
		group("/variables/"+name, map[string]string{"": value})
	}
	if log := s.AccessLogSetting; log != nil {
		// A log group's Arn ends so. The API refuses that, and CloudFormation cuts it off.
		destination := strings.TrimSuffix(text(log.DestinationArn), ":*")
		group("/accessLogSettings", map[string]string{"/destinationArn": destination, "/format": text(log.Format)})
	}
	if canary := s.CanarySetting; canary != nil {
		members := map[string]string{"/deploymentId": text(canary.DeploymentId), "/percentTraffic": text(&canary.PercentTraffic), "/useStageCache": text(&canary.UseStageCache)}
		for name, value := range canary.StageVariableOverrides {
			members["/stageVariableOverrides/"+name] = value
		}
		group("/canarySettings", members)
	}
	for _, m := range s.MethodSettings {
		path := strings.TrimPrefix(cmp.Or(m.ResourcePath, "*"), "/")
		if path != "*" && !strings.HasPrefix(path, "~1") {
			path = escape("/" + path)
		}
		group("/"+path+"/"+cmp.Or(m.HttpMethod, "*"), map[string]string{
			"/caching/dataEncrypted": text(m.CacheDataEncrypted), "/caching/enabled": text(m.CachingEnabled), "/caching/ttlInSeconds": text(m.CacheTtlInSeconds),
			"/logging/dataTrace": text(m.DataTraceEnabled), "/logging/loglevel": text(m.LoggingLevel), "/metrics/enabled": text(m.MetricsEnabled),
			"/throttling/burstLimit": text(m.ThrottlingBurstLimit), "/throttling/rateLimit": text(m.ThrottlingRateLimit),
		})
	}
	return groups
}

// patchStage clears each group that lost a member, then writes what differs along with the given patches.
func patchStage(ctx context.Context, c *kit.Call, api, name *string, was, now stageSettings, all patches) error {
	send := func(p patches) error {
		return kit.Err(client(c).UpdateStage(ctx, &apigateway.UpdateStageInput{RestApiId: api, StageName: name, PatchOperations: p}))
	}
	old, want := was.groups(), now.groups()
	for _, path := range slices.Sorted(maps.Keys(old)) {
		if _, lost := kit.DiffTags(old[path], want[path]); len(lost) > 0 {
			// Each goes alone, because removing what an earlier try removed is refused.
			err := send(patches{{Op: types.OpRemove, Path: &path}})
			if err != nil && (!awsx.Is(err, "BadRequestException") || !strings.Contains(err.Error(), "Cannot remove")) {
				return err
			}
			delete(old, path)
		}
	}
	for _, path := range slices.Sorted(maps.Keys(want)) {
		// A group is written whole, since the try that this undoes may have cleared it.
		changed, _ := kit.DiffTags(old[path], want[path])
		if path != "" && len(changed) > 0 {
			changed = want[path]
		} else if _, gained := kit.DiffTags(want[path], old[path]); len(gained) > 0 {
			changed = want[path]
		}
		for _, member := range slices.Sorted(maps.Keys(changed)) {
			all.replace(path+member, changed[member])
		}
	}
	if len(all) == 0 {
		return nil
	}
	return send(all)
}
