//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	sqstypes "github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/aws/aws-sdk-go-v2/service/ssm"

	"github.com/unfold/unfold/internal/sandbox"
	"github.com/unfold/unfold/internal/sandbox/fault"
)

const driftTemplate = `Resources:
  Queue: {Type: AWS::SQS::Queue, Properties: {QueueName: jobs, VisibilityTimeout: "60", Tags: [{Key: team, Value: a}]}}
  Gone: {Type: AWS::SSM::Parameter, Properties: {Name: gone, Type: String, Value: v}}
  Copy: {Type: AWS::SSM::Parameter, Properties: {Name: copy, Type: String, Value: "{{resolve:ssm-secure:password}}"}}
  Role:
    Type: AWS::IAM::Role
    Properties:
      RoleName: worker
      AssumeRolePolicyDocument: {Statement: [{Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}]}
      Policies: [{PolicyName: own, PolicyDocument: &read {Statement: [{Effect: Allow, Action: [s3:GetObject], Resource: "*"}]}}]
  Sibling: {Type: AWS::IAM::Policy, Properties: {PolicyName: sibling, Roles: [!Ref Role], PolicyDocument: *read}}
  Access: {Type: AWS::SQS::QueuePolicy, Properties: {Queues: [!Ref Queue], PolicyDocument: *read}}
  Stream: {Type: AWS::Kinesis::Stream, Properties: {ShardCount: 1}}
  Handle: {Type: AWS::CloudFormation::WaitConditionHandle}
`

func TestDrift(t *testing.T) {
	var denied atomic.Bool
	c := newCheckout(t, sandbox.Options{}, fault.Inject(func(call fault.Call) fault.Fault {
		if denied.Load() && call.Operation == "GetResource" {
			return fault.Error(400, "AccessDeniedException", "not allowed")
		}
		return nil
	}))
	ctx := t.Context()
	parameters := ssm.NewFromConfig(c.server.Config)
	identities := iam.NewFromConfig(c.server.Config)
	c.check(parameters.PutParameter(ctx, &ssm.PutParameterInput{Name: aws.String("password"), Type: "SecureString", Value: aws.String("hunter2-old")}))
	c.save("app/template.yaml", driftTemplate)
	c.save("app/other.yaml", `Resources: {P: {Type: AWS::IAM::Policy, Properties: {PolicyName: other, Roles: [worker], PolicyDocument: {Statement: [{Effect: Deny, Action: "*", Resource: "*"}]}}}}`)
	c.run(exitOK, append([]string{"deploy", "--tags", "stage=dev"}, inApp...)...)
	c.run(exitOK, "deploy", "-t", "app/other.yaml", "--stack-name", "Other", "--yes")
	printed, _ := c.run(exitOK, "drift", "--fail")
	c.wantIn(printed, "7 in sync, 1 not compared", "Other (", "1 in sync")

	const admin = `{"Statement": [{"Effect": "Allow", "Action": "*", "Resource": "*"}]}`
	queue := aws.String("https://sqs.us-east-1.amazonaws.com/123456789012/jobs")
	c.check(sqs.NewFromConfig(c.server.Config).SetQueueAttributes(ctx, &sqs.SetQueueAttributesInput{QueueUrl: queue,
		Attributes: map[string]string{"VisibilityTimeout": "5", "DelaySeconds": "9", "Policy": admin}}))
	c.check(parameters.DeleteParameter(ctx, &ssm.DeleteParameterInput{Name: aws.String("gone")}))
	c.check(parameters.PutParameter(ctx, &ssm.PutParameterInput{Name: aws.String("copy"), Value: aws.String("hunter2-new"), Overwrite: aws.Bool(true)}))
	c.check(identities.PutRolePolicy(ctx, &iam.PutRolePolicyInput{RoleName: aws.String("worker"), PolicyName: aws.String("stray"), PolicyDocument: aws.String(admin)}))

	c.server.Calls.Reset()
	printed, log := c.run(exitChanges, "drift", "App", "--fail")
	c.wantIn(printed, "VisibilityTimeout\n        expected: \"60\"\n        actual:   5", `"stray"`, "2 in sync, 4 modified, 1 deleted, 1 not compared")
	asJSON, _ := c.run(exitOK, "drift", "App", "--json")
	failedAsJSON, _ := c.run(exitChanges, "drift", "App", "--json", "--fail")
	c.wantIn(failedAsJSON, "some resources have drifted")
	for _, hidden := range []string{"hunter2", "DelaySeconds", `"sibling"`, `"other"`} {
		if strings.Contains(printed+log+asJSON, hidden) {
			t.Errorf("%s is shown:\n%s", hidden, printed)
		}
	}
	var document struct {
		Stacks []struct {
			Resources []struct{ Address, Status string }
		}
	}
	c.check(nil, json.Unmarshal([]byte(asJSON), &document))
	const want = "[{Access modified} {Copy modified} {Gone deleted} {Handle not-compared} {Queue modified} {Role modified} {Sibling in-sync} {Stream in-sync}]"
	if got := fmt.Sprint(document.Stacks[0].Resources); got != want {
		t.Errorf(" got %s\nwant %s", got, want)
	}
	for _, call := range c.server.Calls.Calls() {
		if !strings.HasPrefix(call.Operation, "Get") && !strings.HasPrefix(call.Operation, "List") && !strings.HasPrefix(call.Operation, "Describe") {
			t.Errorf("drift called %s", call.Operation)
		}
	}

	denied.Store(true)
	_, log = c.run(exitFailed, "drift", "App")
	c.wantIn(log, "5 of 8 resources could not be checked")
	denied.Store(false)

	printed, log = c.run(exitOK, append([]string{"deploy", "--tags", "stage=dev", "--revert-drift"}, inApp...)...)
	if strings.Contains(printed+log, "hunter2") {
		t.Errorf("a secret is shown:\n%s%s", printed, log)
	}
	c.run(exitOK, "drift", "--fail")
	policies, err := identities.ListRolePolicies(ctx, &iam.ListRolePoliciesInput{RoleName: aws.String("worker")})
	if c.check(nil, err); fmt.Sprint(policies.PolicyNames) != "[other own sibling]" {
		t.Errorf("after the revert the role has %v", policies.PolicyNames)
	}
	attributes, err := sqs.NewFromConfig(c.server.Config).GetQueueAttributes(ctx, &sqs.GetQueueAttributesInput{QueueUrl: queue, AttributeNames: []sqstypes.QueueAttributeName{"All"}})
	if c.check(nil, err); attributes.Attributes["DelaySeconds"] != "9" {
		t.Error("the revert reset what was not declared")
	}
}
