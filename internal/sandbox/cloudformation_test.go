package sandbox_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	cfn "github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"github.com/unfold/unfold/internal/sandbox"
	"github.com/unfold/unfold/internal/testkit"
	"github.com/unfold/unfold/template"
	"github.com/unfold/unfold/template/expand"
)

func changeSet(body string) *cfn.CreateChangeSetInput {
	return &cfn.CreateChangeSetInput{StackName: new("scratch"), ChangeSetName: new("c"), ChangeSetType: "CREATE", TemplateBody: &body}
}

// outcome returns the processed template, or why there is none, and deletes the stack.
func outcome(ctx context.Context, c *cfn.Client, in *cfn.CreateChangeSetInput) string {
	created, err := c.CreateChangeSet(ctx, in)
	if err != nil {
		return err.Error()
	}
	defer func() { must(c.DeleteStack(ctx, &cfn.DeleteStackInput{StackName: created.StackId})) }()
	for {
		switch got := must(c.DescribeChangeSet(ctx, &cfn.DescribeChangeSetInput{ChangeSetName: created.Id})); got.Status {
		case types.ChangeSetStatusFailed:
			return "FAILED " + *got.StatusReason
		case types.ChangeSetStatusCreateComplete:
			return *must(c.GetTemplate(ctx, &cfn.GetTemplateInput{ChangeSetName: created.Id, TemplateStage: "Processed"})).TemplateBody
		}
	}
}

func TestChangeSets(t *testing.T) {
	ctx := t.Context()
	s := testkit.StartWith(t, sandbox.Options{Macro: func(_ context.Context, _ template.Env, call expand.Call) (*template.Node, error) {
		if call.Macro.Name != "Echo" {
			return nil, errors.New("no luck")
		}
		return template.FromValue(call.TemplateParameters), nil
	}})
	c := cfn.NewFromConfig(s.Config)
	files := withBucket(t, s)
	const topic = "Resources: {T: {Type: AWS::SNS::Topic}}\n"
	big := topic + "#" + strings.Repeat("x", 52_000)
	must(files.PutObject(ctx, object("big.yaml", big)))
	must(files.PutObject(ctx, object("snippet.yaml", "DisplayName: included")))
	loop := `Transform: AWS::LanguageExtensions
Parameters: {L: {Type: CommaDelimitedList, Default: A}}
Resources:
  Fn::ForEach::Topics: [X, !Ref L, {"T${X}": {Type: AWS::SNS::Topic, Properties: {DisplayName: !Sub "é日😀 ${AWS::StackName}"}}}]`
	named := "Resources: {B: {Type: AWS::S3::Bucket, Properties: {BucketName: things}}}"
	given := func(in *cfn.CreateChangeSetInput) {
		in.Parameters = []types.Parameter{{ParameterKey: new("L"), ParameterValue: new("B,C")}}
	}
	for _, test := range []struct {
		body string
		edit func(*cfn.CreateChangeSetInput)
		want string
	}{
		{loop, given, `"TC":{"Type":"AWS::SNS::Topic","Properties":{"DisplayName":"??? scratch"}}`},
		{topic, given, "Parameters: [L] do not exist in the template"},
		{topic + "Parameters: {P: {Type: String}}", nil, "Parameters: [P] must have values"},
		{topic + "Parameters: {P: {Type: 'AWS::SSM::Parameter::Value<String>', Default: /v}}", nil, "Unable to fetch parameters [/v]"},
		{"Resources: {T: {Type: AWS::SNS::Topic, Properties: {Fn::Transform: {Name: AWS::Include, Parameters: {Location: 's3://things/snippet.yaml'}}}}}", nil, `"DisplayName":"included"`},
		{topic + "Parameters: {L: {Type: String}}\nMetadata: {Fn::Transform: Echo}", given, `"Metadata":{"L":"B,C"}`},
		{topic + "Transform: Other", nil, "FAILED Transform 123456789012::Other failed with: no luck"},
		{named, nil, "FAILED The following hook(s)/validation failed: [AWS::EarlyValidation::ResourceExistenceCheck]"},
		{named, func(in *cfn.CreateChangeSetInput) { in.DisableValidation = new(true) }, named},
		{big, nil, "less than or equal to 51200"},
		{"", func(in *cfn.CreateChangeSetInput) {
			in.TemplateBody = nil
			in.TemplateURL = new("https://things.s3.amazonaws.com/big.yaml")
		}, topic},
	} {
		in := changeSet(test.body)
		if test.edit != nil {
			test.edit(in)
		}
		if got := outcome(ctx, c, in); !strings.Contains(got, test.want) {
			t.Errorf("got %.400s\nwant %s", got, test.want)
		}
	}
	equal(t, inventory(s), []string{"AWS::S3::Bucket things"})
}

func TestStacks(t *testing.T) {
	t.Setenv("UNFOLD_PYTHON", "no-such-python")
	ctx := t.Context()
	s := testkit.Start(t)
	c := cfn.NewFromConfig(s.Config)
	for i := range 100 {
		s.Plant(sandbox.Stack{Name: fmt.Sprint("other", i)})
	}
	s.Plant(sandbox.Stack{Name: "live", Age: time.Hour, Outputs: map[string]string{"Out": "v"}, Exports: map[string]string{"Out": "shared"}, Resources: map[string]string{"T": "AWS::SNS::Topic"}})
	live := must(c.DescribeStacks(ctx, &cfn.DescribeStacksInput{StackName: new("live")})).Stacks[0]
	equal(t, time.Since(*live.CreationTime).Round(time.Minute), time.Hour)
	equal(t, aws.ToString(must(c.ListExports(ctx, nil)).Exports[0].Name)+*live.Outputs[0].OutputValue, "sharedv")
	equal(t, len(must(c.ListStackResources(ctx, &cfn.ListStackResourcesInput{StackName: live.StackId})).StackResourceSummaries), 1)

	in := changeSet("Transform: AWS::Serverless-2016-10-31\nResources: {T: {Type: AWS::Serverless::SimpleTable}}")
	in.ClientToken = new("token")
	id := must(c.CreateChangeSet(ctx, in)).Id
	equal(t, must(c.CreateChangeSet(ctx, in)).Id, id)
	equal(t, strings.Contains(*must(c.DescribeChangeSet(ctx, &cfn.DescribeChangeSetInput{ChangeSetName: id})).StatusReason, "(pip install aws-sam-translator)"), true)
	list := &cfn.ListStacksInput{StackStatusFilter: []types.StackStatus{"REVIEW_IN_PROGRESS"}}
	list.NextToken = must(c.ListStacks(ctx, list)).NextToken
	equal(t, *must(c.ListStacks(ctx, list)).StackSummaries[0].StackName, "scratch")
	for range 2 {
		must(c.DeleteStack(ctx, &cfn.DeleteStackInput{StackName: in.StackName}))
	}
	equal(t, code(c.DescribeChangeSet(ctx, &cfn.DescribeChangeSetInput{ChangeSetName: id})), "ChangeSetNotFound")
	equal(t, code(c.DescribeStacks(ctx, &cfn.DescribeStacksInput{StackName: in.StackName})), "ValidationError")
}
