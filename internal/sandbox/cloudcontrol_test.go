package sandbox_test

import (
	"fmt"
	"testing"
	"time"

	cc "github.com/aws/aws-sdk-go-v2/service/cloudcontrol"
	"github.com/aws/aws-sdk-go-v2/service/cloudcontrol/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/unfold/unfold/internal/sandbox"
	"github.com/unfold/unfold/internal/testkit"
)

// The providers' tests mean something only if the sandbox refuses what AWS does.
func TestCloudControl(t *testing.T) {
	now, advance := clock()
	thing := "Acme::Shop::Thing"
	ctx, s := t.Context(), testkit.StartWith(t, sandbox.Options{Now: now, Settle: time.Minute, Schema: func(name string) string {
		return map[string]string{thing: `{"additionalProperties": false, "required": ["Name"], "primaryIdentifier": ["/properties/Name"],
			"properties": {"Name": {"type": "string"}, "Size": {"type": "integer"}, "Key": {"type": "string"}, "Arn": {"type": "string"}},
			"createOnlyProperties": ["/properties/Name"], "readOnlyProperties": ["/properties/Arn"], "writeOnlyProperties": ["/properties/Key"]}`}[name]
	}})
	c := cc.NewFromConfig(s.Config)
	create := func(typeName, token, document string) (*cc.CreateResourceOutput, error) {
		return c.CreateResource(ctx, &cc.CreateResourceInput{TypeName: &typeName, ClientToken: &token, DesiredState: &document})
	}
	update := func(patch string) string {
		return code(c.UpdateResource(ctx, &cc.UpdateResourceInput{TypeName: &thing, Identifier: new("a"), PatchDocument: &patch}))
	}
	outcome := func(event *types.ProgressEvent) string {
		advance(time.Minute)
		event = must(c.GetResourceRequestStatus(ctx, &cc.GetResourceRequestStatusInput{RequestToken: event.RequestToken})).ProgressEvent
		return string(event.OperationStatus) + string(event.ErrorCode)
	}
	for _, document := range []string{`{"Name":"a","Size":"1"}`, `{"Size":1}`, `{"Name":"a","Other":1}`, `[]`} {
		equal(t, code(create(thing, "t", document)), "ValidationException")
	}
	equal(t, code(create("AWS::EC2::VPC", "t", `{"EnableDnsSupport":"true"}`)), "ValidationException")
	equal(t, code(create("AWS::CloudFormation::Macro", "t", `{}`)), "UnsupportedActionException")
	equal(t, code(create("Acme::No::Thing", "t", `{}`)), "TypeNotFoundException")

	const document = `{"Name":"a","Key":"k"}`
	first := must(create(thing, "t", document)).ProgressEvent
	equal(t, first.RetryAfter.Sub(now()).Round(time.Second), time.Minute)
	equal(t, must(create(thing, "t", document)).ProgressEvent.RequestToken, first.RequestToken)
	equal(t, code(create(thing, "t", `{"Name":"b"}`)), "ClientTokenConflictException")
	equal(t, update(`[]`), "ConcurrentOperationException")
	equal(t, outcome(first), "SUCCESS")
	advance(36 * time.Hour)
	equal(t, outcome(must(create(thing, "t", document)).ProgressEvent), "FAILEDAlreadyExists")

	listed := must(c.ListResources(ctx, &cc.ListResourcesInput{TypeName: &thing})).ResourceDescriptions
	equal(t, *listed[0].Properties, `{"Arn":"arn:aws:shop:us-east-1:123456789012:thing/a","Name":"a"}`)
	equal(t, update(`[{"op":"add","path":"/Name","value":"a"}]`), "NotUpdatableException")
	for _, patch := range []string{`[{"op":"remove","path":"/Key"}]`, `[{"op":"add","path":"/Arn","value":"x"}]`, `[{"op":"add","path":"/Size","value":"1"}]`} {
		equal(t, update(patch), "ValidationException")
	}
	equal(t, update(`[{"op":"add","path":"/Size","value":1}]`), "")
	equal(t, fmt.Sprint(s.Model(thing, "a")["Size"], " ", s.Model(thing, "a")["Key"]), "1 <nil>")
	advance(time.Minute)
	for _, want := range []string{"SUCCESS", "FAILEDNotFound"} {
		equal(t, outcome(must(c.DeleteResource(ctx, &cc.DeleteResourceInput{TypeName: &thing, Identifier: new("a")})).ProgressEvent), want)
	}

	// The function's own service refuses it after storing it, and the request must keep none of that.
	function := `{"FunctionName":"f","Role":"%s","Runtime":"nodejs22.x","Handler":"h","Code":{"ZipFile":"x"},"VpcConfig":{"SubnetIds":["s1","s2"]}}`
	equal(t, outcome(must(create("AWS::Lambda::Function", "u", fmt.Sprintf(function, "nobody"))).ProgressEvent), "FAILEDInvalidRequest")
	equal(t, inventory(s), nil)
	equal(t, outcome(must(create("AWS::Lambda::Function", "v", fmt.Sprintf(function, ""))).ProgressEvent), "SUCCESS")
	interfaces := must(ec2.NewFromConfig(s.Config).DescribeNetworkInterfaces(ctx, &ec2.DescribeNetworkInterfacesInput{Filters: []ec2types.Filter{
		{Name: new("description"), Values: []string{"AWS Lambda VPC ENI-f*"}}, {Name: new("subnet-id"), Values: []string{"s2", "s3"}}}}))
	equal(t, len(interfaces.NetworkInterfaces), 1)
}
