package catalogue

import (
	"slices"
	"testing"
)

func TestEveryTypeIsFoundAndWhole(t *testing.T) {
	names := Names()
	if len(names) < 1500 || !slices.IsSorted(names) {
		t.Fatalf("%d names, sorted: %v", len(names), slices.IsSorted(names))
	}
	for _, name := range names {
		typ, ok := Lookup(name)
		if !ok {
			t.Fatalf("%s is not found", name)
		}
		for property, p := range typ.Properties {
			if p.Shape == nil {
				t.Errorf("%s.%s has no shape", name, property)
			}
		}
	}
	for _, name := range []string{"", "AWS::SQS", "AWS::SQS::Queues", "Zz", "AWS::Serverless::Function"} {
		if _, ok := Lookup(name); ok {
			t.Errorf("%q is found", name)
		}
	}
}

func TestFacts(t *testing.T) {
	get := func(name string) *Type { typ, _ := Lookup(name); return typ }
	queue, stage, role := get("AWS::SQS::Queue"), get("AWS::ApiGateway::Stage"), get("AWS::IAM::Role")
	group, instance := get("AWS::EC2::SecurityGroup"), get("AWS::EC2::Instance")
	always, _ := queue.ReplacementPaths()
	_, maybe := instance.ReplacementPaths()
	nested, _ := get("AWS::RedshiftServerless::Snapshot").ReplacementPaths()
	has := func(paths [][]string, path ...string) bool {
		return slices.ContainsFunc(paths, func(p []string) bool { return slices.Equal(p, path) })
	}
	for fact, holds := range map[string]bool{
		"a queue holds data":               queue.Stateful && !role.Stateful,
		"a queue has listed tags":          queue.TagProperty == "Tags" && queue.TagVariant == TagList,
		"a queue's delay is an integer":    queue.Properties["DelaySeconds"].Shape.Kind == Integer,
		"a queue's name replaces it":       has(always, "QueueName") && !has(always, "DelaySeconds"),
		"user data may replace":            has(maybe, "UserData"),
		"list members are stars":           has(nested, "Tags", "*", "Key") || has(nested, "Tags"),
		"Ref defaults to the identifier":   slices.Equal(queue.RefIdentifier, []string{"QueueUrl"}),
		"Ref of a stage is its name":       slices.Equal(stage.RefIdentifier, []string{"StageName"}) && len(stage.PrimaryIdentifier) == 2,
		"a stage needs its API":            stage.Properties["RestApiId"].Required,
		"a role's policies grant access":   role.Properties["Policies"].Scrutiny.GrantsAccess(),
		"a group's ingress is a rule":      group.Properties["SecurityGroupIngress"].Scrutiny.IsNetworkRule(),
		"a policy needs its document":      role.Properties["Policies"].Shape.Element.Properties["PolicyDocument"].Required,
		"a zone's name servers are a list": get("AWS::Route53::HostedZone").Attributes["NameServers"].IsList(),
	} {
		if !holds {
			t.Errorf("not so: %s", fact)
		}
	}
}

func BenchmarkFirstLookup(b *testing.B) {
	for b.Loop() {
		line, _ := find("AWS::S3::Bucket")
		decode("AWS::S3::Bucket", line)
	}
}
