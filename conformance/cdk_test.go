//go:build conformance

package conformance

import (
	"encoding/json"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/sns"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
)

func TestCDKStacksThatAreLinkedAndNested(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	ctx := t.Context()
	p := a.checkout(t, "testdata/linked")
	verify := func(out map[string]string, parameters, memory int, team, versioning string) {
		t.Helper()
		equal(t, "the account", a.everything(t).counts(),
			counts{"table": 1, "bucket": 1, "topic": 1, "queue": 1, "subscription": 1, "parameter": parameters, "role": 1, "function": 1, "log group": 1, "mapping": 1})
		f := a.function(t, out["Function"])
		queue := a.queue(t, out["Queue"])
		equal(t, "the function", list{f.MemorySize, f.Environment.Variables}, list{memory, map[string]string{"TABLE": out["Table"], "BUCKET": out["Bucket"]}})
		contains(t, "the function's policy", a.grants(t, f.Role), *a.table(t, out["Table"]).TableArn, out["Bucket"]+"/*", queue["QueueArn"])
		equal(t, "the function's source", a.mapping(t).EventSourceArn, queue["QueueArn"])
		subscription := only(t, "subscription", must(a.sns.ListSubscriptionsByTopic(ctx, &sns.ListSubscriptionsByTopicInput{TopicArn: new(out["Topic"])})).Subscriptions)
		equal(t, "the topic's subscriber", subscription.Endpoint, queue["QueueArn"])
		contains(t, "the queue's policy", queue["Policy"], out["Topic"], queue["QueueArn"])
		equal(t, "the queue's tag", must(a.sqs.ListQueueTags(ctx, &sqs.ListQueueTagsInput{QueueUrl: new(out["Queue"])})).Tags["team"], team)
		equal(t, "the bucket's versioning", must(a.s3.GetBucketVersioning(ctx, &s3.GetBucketVersioningInput{Bucket: new(out["Bucket"])})).Status, versioning)
		equal(t, "the settings", json.RawMessage(a.parameter(t, "/shop/settings")), map[string]string{"table": out["Table"]})
	}

	before := p.deploy("Service") // which brings Data with it
	equal(t, "change sets", a.Calls.Count("cloudformation", "CreateChangeSet"), 1)
	verify(before, 2, 128, "orders", "")
	code := *a.function(t, before["Function"]).CodeSha256
	p.wantSettled("--all")

	p.edit("cdk.json", `"revision": 1`, `"revision": 2`)
	p.edit("handler/index.js", "first", "second")
	after := p.deploy("--all")
	verify(after, 1, 512, "payments", "Enabled")
	for name := range before {
		equal(t, "whether the output "+name+" changed", before[name] != after[name], name == "Queue")
	}
	equal(t, "whether the code changed", *a.function(t, after["Function"]).CodeSha256 != code, true)
	p.wantNoChange("--all", "--app", "cdk.out")

	contains(t, "the refusal to destroy a stack whose exports are in use", p.exits(3, "destroy", "Data", "--exclusively", "--yes").Error.Message, "Service")
	p.run("destroy", "--all", "--yes")
	equal(t, "the account after destroy", a.everything(t), inventory{"table": {after["Table"]}})
}

func TestCDKExample(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	p := a.checkout(t, "../examples/cdk-app")
	carriers := func() (names []string) {
		for _, url := range p.refs("Shop", "AWS::SQS::Queue") {
			names = append(names, must(a.sqs.ListQueueTags(t.Context(), &sqs.ListQueueTagsInput{QueueUrl: &url})).Tags["carrier"])
		}
		return names
	}
	out := p.deploy()
	equal(t, "the function's table", a.function(t, out["FunctionName"]).Environment.Variables["TABLE"], a.table(t, out["TableName"]).TableName)
	equal(t, "the queues' carriers", carriers(), list{"Courier", "", "Post"})

	p.deploy("--app", "cdk.out", "--parameters", "Carriers=Post,Rail")
	equal(t, "the queues' carriers", carriers(), list{"", "Post", "Rail"})
	equal(t, "the number of queues", len(a.serverless(t)["queue"]), 3)

	p.run("destroy", "Shop", "--yes")
	equal(t, "the account after destroy", a.everything(t), inventory{})
}
