// Package stepfunctions serves Step Functions' resource types.
package stepfunctions

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sfn"
	"github.com/aws/aws-sdk-go-v2/service/sfn/types"

	"github.com/unfold/unfold/deployment/provider"
	"github.com/unfold/unfold/deployment/provider/internal/kit"
	"github.com/unfold/unfold/internal/awsx"
	"github.com/unfold/unfold/template"
)

func client(c *kit.Call) *sfn.Client { return awsx.Client(c.AWS, sfn.NewFromConfig) }

type machine struct {
	sfn.CreateStateMachineInput
	Definition              *string `cfn:"json"`
	DefinitionString        *string
	DefinitionS3Location    *kit.Object
	DefinitionSubstitutions map[string]string
}

// StateMachine serves AWS::StepFunctions::StateMachine.
func StateMachine() provider.Provider {
	return kit.New(kit.Spec[machine]{
		Type:    "AWS::StepFunctions::StateMachine",
		Name:    kit.Naming{Property: "StateMachineName", Max: 80, NoStack: true},
		Renames: map[string]string{"StateMachineName": "Name", "StateMachineType": "Type"},
		Defaults: `{"EncryptionConfiguration": {"Type": "AWS_OWNED_KEY"}, "TracingConfiguration": {"Enabled": false},
			"LoggingConfiguration": {"Level": "OFF", "IncludeExecutionData": false}}`,
		Gone:  []string{"StateMachineDoesNotExist", "ResourceNotFound"},
		Taken: []string{"StateMachineAlreadyExists"},
		NotYet: map[string]time.Duration{
			"authorized to assume the provided role":       kit.Propagation,
			"not authorized to access the Log Destination": kit.Propagation,
			"not authorized to create managed-rule":        kit.Propagation,
			"StateMachineDeleting":                         5 * time.Minute,
		},
		Tags:       machineTags(),
		Overwrites: true,
		ID:         func(op *kit.Op[machine]) string { return op.ARN("states", "stateMachine:"+op.Name) },
		Create: func(ctx context.Context, op *kit.Op[machine]) (_ provider.Result, err error) {
			in := op.P.CreateStateMachineInput
			in.Name, in.Tags = &op.Name, tagList(op.NewTags())
			if in.Definition, err = definition(ctx, op); err != nil {
				return kit.Fail(err)
			}
			out, err := client(op.Call).CreateStateMachine(ctx, &in)
			if err != nil {
				return kit.Fail(err)
			}
			return machineResult(aws.ToString(out.StateMachineArn), nil), nil
		},
		Read: readMachine,
		Update: func(ctx context.Context, op *kit.Op[machine]) (err error) {
			in := kit.As[sfn.UpdateStateMachineInput](op.P)
			in.StateMachineArn = op.ID()
			if in.Definition, err = definition(ctx, op); err != nil {
				return err
			}
			out, err := client(op.Call).UpdateStateMachine(ctx, in)
			if err == nil {
				op.Current = machineResult(op.Current.ID, out.RevisionId)
			}
			return err
		},
		Delete: func(ctx context.Context, op *kit.Op[machine]) error {
			return kit.Err(client(op.Call).DeleteStateMachine(ctx, &sfn.DeleteStateMachineInput{StateMachineArn: op.ID()}))
		},
	})
}

func machineResult(id string, revision *string) provider.Result {
	return kit.Made(id, id, "Arn", id, "Name", kit.After(id, ":"), "StateMachineRevisionId", cmp.Or(aws.ToString(revision), "INITIAL"))
}

func readMachine(ctx context.Context, op *kit.Op[machine]) (provider.Result, error) {
	in := &sfn.DescribeStateMachineInput{StateMachineArn: op.ID()}
	if op.P.EncryptionConfiguration != nil { // the definition would need the key
		in.IncludedData = types.IncludedDataMetadataOnly
	}
	out, err := client(op.Call).DescribeStateMachine(ctx, in)
	if err == nil && out.Status == types.StateMachineStatusDeleting {
		err = provider.ErrNotFound
	}
	if err != nil {
		return kit.Fail(err)
	}
	return machineResult(op.Current.ID, out.RevisionId), nil
}

// definition is the machine's JSON, with each ${name} of the substitutions replaced.
func definition(ctx context.Context, op *kit.Op[machine]) (*string, error) {
	p := op.P
	if given := slices.DeleteFunc([]bool{p.Definition != nil, p.DefinitionString != nil, p.DefinitionS3Location != nil}, func(set bool) bool { return !set }); len(given) != 1 {
		return nil, errors.New("give exactly one of Definition, DefinitionString and DefinitionS3Location")
	}
	text := aws.ToString(cmp.Or(p.Definition, p.DefinitionString))
	if p.DefinitionS3Location != nil {
		body, err := op.Fetch(ctx, p.DefinitionS3Location)
		if err != nil {
			return nil, err
		}
		if text, err = asJSON(aws.ToString(p.DefinitionS3Location.Key), body, p.DefinitionSubstitutions); err != nil {
			return nil, err
		}
	}
	return new(substitute(text, p.DefinitionSubstitutions)), nil
}

func substitute(text string, substitutions map[string]string) string {
	var pairs []string
	for name, value := range substitutions {
		pairs = append(pairs, "${"+name+"}", value)
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

// asJSON converts a file in YAML. One in JSON may be valid only after its substitutions.
func asJSON(name string, body []byte, substitutions map[string]string) (string, error) {
	if json.Valid([]byte(substitute(string(body), substitutions))) {
		return string(body), nil
	}
	node, err := template.Parse(name, body)
	if err != nil {
		return "", fmt.Errorf("reading the definition: %w", err)
	}
	return string(node.CompactJSON()), nil
}

func tagList(tags map[string]string) []types.Tag {
	return kit.TagList(tags, func(k, v *string) types.Tag { return types.Tag{Key: k, Value: v} })
}

func machineTags() *kit.Tagging {
	return &kit.Tagging{
		List: func(ctx context.Context, c *kit.Call) (map[string]string, error) {
			out, err := client(c).ListTagsForResource(ctx, &sfn.ListTagsForResourceInput{ResourceArn: c.ID()})
			if err != nil {
				return nil, err
			}
			return kit.TagMap(out.Tags, func(t types.Tag) (k, v *string) { return t.Key, t.Value }), nil
		},
		Add: func(ctx context.Context, c *kit.Call, tags map[string]string) error {
			return kit.Err(client(c).TagResource(ctx, &sfn.TagResourceInput{ResourceArn: c.ID(), Tags: tagList(tags)}))
		},
		Remove: func(ctx context.Context, c *kit.Call, keys []string) error {
			return kit.Err(client(c).UntagResource(ctx, &sfn.UntagResourceInput{ResourceArn: c.ID(), TagKeys: keys}))
		},
	}
}
