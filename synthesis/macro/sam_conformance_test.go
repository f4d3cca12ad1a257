//go:build conformance

package macro

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/unfold/unfold/analyzer"
	"github.com/unfold/unfold/internal/sandbox"
	"github.com/unfold/unfold/template"
)

// These tests need a python with aws-sam-translator on PATH.

func TestLocalSAM(t *testing.T) {
	r := newRig(t, sandbox.Options{})
	r.put("globals", "Function: {Runtime: python3.13, Handler: index.main, Description: café}")
	req := request(t, `Transform: [AWS::LanguageExtensions, AWS::Serverless-2016-10-31]
Parameters: {Names: {Type: CommaDelimitedList}, Alias: {Type: String}}
Globals: {`+include("globals")+`}
Resources:
  Fn::ForEach::Functions:
    - N
    - !Ref Names
    - Fn${N}:
        Type: AWS::Serverless::Function
        Properties:
          InlineCode: "def main(e, c): pass"
          AutoPublishAlias: !Ref Alias
          Policies: [AmazonS3ReadOnlyAccess, {SQSPollerPolicy: {QueueName: !Ref AWS::StackName}}]
          Events:
            Get: {Type: Api, Properties: {Path: !Sub "/${N}", Method: get}}
            Any: {Type: HttpApi, Properties: {Path: !Sub "/${N}", Method: any}}
            Tick: {Type: Schedule, Properties: {Schedule: "cron(0 12 * * ? *)"}}`, "Names=A,B", "Alias=live")
	local := func(o *Options) { o.LocalOnly = true }
	got := r.mustRun(req, local)
	stack, diags := analyzer.Validate(got, analyzer.ValidateOptions{Env: req.Env, Inputs: template.Inputs{Values: req.Parameters}})
	if len(diags) > 0 {
		t.Fatal(diags)
	}
	wantJSON(t, got.Get("Resources", "FnB", "Properties", "Description"), `"café"`)
	if !slices.Contains(stack.Graph.Dependencies("FnB"), "FnBRole") || stack.Scope.Resource("FnBAliaslive") == nil || got.Get("Resources", "FnBRole").Pos.Line != 8 {
		t.Errorf("%v", stack.Graph.Order())
	}
	if policies := string(got.Get("Resources", "FnBRole").CompactJSON()); !strings.Contains(policies, "arn:aws:iam::aws:policy/AmazonS3ReadOnlyAccess") {
		t.Errorf("a managed policy's name was not resolved: %s", policies)
	}
	if again := r.mustRun(req, local); !strings.Contains(r.logged(), "read from the cache") || !reflect.DeepEqual(again.Value(), got.Value()) {
		t.Error(r.logged())
	}
}

func TestLocalSAMGivesTheTranslatorsReason(t *testing.T) {
	req := request(t, "Transform: AWS::Serverless-2016-10-31\nResources: {F: {Type: AWS::Serverless::Function, Properties: {Colour: red}}}")
	_, err := newRig(t, sandbox.Options{}).run(req, func(o *Options) { o.LocalOnly = true })
	wantFailure(t, err, "t.yaml:2:63: Transform AWS::Serverless-2016-10-31 failed with: Resource with id [F] is invalid. property Colour not defined")
}
