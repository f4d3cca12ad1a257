//go:build conformance

package conformance

import (
	"encoding/json"
	"maps"
	"path"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	"github.com/aws/aws-sdk-go-v2/service/kms"
	"github.com/aws/aws-sdk-go-v2/service/route53"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	"github.com/aws/aws-sdk-go-v2/service/sfn"
)

func TestCDKEverydayConstructs(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	ctx := t.Context()
	zone := must(a.dns.CreateHostedZone(ctx, &route53.CreateHostedZoneInput{Name: new("shop.test"), CallerReference: new("zone")})).HostedZone.Id
	p := a.checkout(t, "testdata/everyday")

	// verify returns the generated password. Each pair is the value in the first revision and in the second.
	verify := func(out map[string]string, revision int) string {
		t.Helper()
		pick := func(pair ...any) any { return pair[revision] }
		inv := a.everything(t)
		want := counts{"key": 1, "secret": 1, "bucket": 1, "table": 1, "queue": 1, "topic": 1, "function": 1, "version": 1, "alias": 1, "mapping": 1,
			"permission": 7, "role": 4, "managed policy": 1, "log group": 2, "REST API": 1, "deployment": 1, "REST stage": 1, "method": 4,
			"HTTP API": 1, "HTTP stage": 1, "route": 2, "state machine": 1, "bus": 1, "rule": 1, "target": 1, "alarm": 2, "record": 3}
		if revision > 0 {
			maps.Copy(want, counts{"method": 5})
		}
		equal(t, "the account", inv.counts(), want)

		equal(t, "the key's alias", must(a.kms.DescribeKey(ctx, &kms.DescribeKeyInput{KeyId: new("alias/everyday")})).KeyMetadata.Arn, out["Key"])
		equal(t, "the key's rotation", must(a.kms.GetKeyRotationStatus(ctx, &kms.GetKeyRotationStatusInput{KeyId: new(out["Key"])})).KeyRotationEnabled, pick(true, false))
		var login struct{ User, Password string }
		check(json.Unmarshal([]byte(*must(a.secrets.GetSecretValue(ctx, &secretsmanager.GetSecretValueInput{SecretId: new(out["Secret"])})).SecretString), &login))
		equal(t, "the secret", list{login.User, len(login.Password)}, list{"shop", 24})
		rules := must(a.s3.GetBucketLifecycleConfiguration(ctx, &s3.GetBucketLifecycleConfigurationInput{Bucket: new(out["Bucket"])})).Rules
		equal(t, "the bucket's expiry", only(t, "lifecycle rule", rules).Expiration.Days, pick(30, 60))

		table := a.table(t, out["Table"])
		f := a.function(t, out["Function"])
		mapping := a.mapping(t)
		equal(t, "the number of indexes", len(table.GlobalSecondaryIndexes), pick(2, 3))
		equal(t, "the stream's mapping", list{mapping.EventSourceArn, mapping.BatchSize}, list{table.LatestStreamArn, pick(10, 20)})
		equal(t, "the function's variables", f.Environment.Variables, map[string]string{"TABLE": out["Table"], "SECRET": out["Secret"], "USER_NAME": "shop"})

		contains(t, "the REST API's integration", a.integration(t, out["Rest"], "ANY", "/{proxy+}"), out["Alias"]+"/invocations")
		stage := a.stage(t, out["Rest"], "prod")
		equal(t, "the stage", list{stage.DeploymentId, stage.Description, stage.MethodSettings["*/*"].ThrottlingRateLimit}, list{inv["deployment"][0], pick("first", "second"), 50})
		equal(t, "the routes", inv["route"], pick(list{"GET /items", "POST /items"}, list{"GET /v2/items", "POST /v2/items"}))

		definition := must(a.sfn.DescribeStateMachine(ctx, &sfn.DescribeStateMachineInput{StateMachineArn: new(out["Machine"])})).Definition
		contains(t, "the state machine", definition, *f.FunctionArn, pick(`"Seconds":3`, `"Seconds":9`).(string))
		bus := new(out["Bus"])
		rule := new(path.Base(out["Rule"]))
		pattern := must(a.events.DescribeRule(ctx, &eventbridge.DescribeRuleInput{EventBusName: bus, Name: rule})).EventPattern
		equal(t, "the rule's pattern", json.RawMessage(*pattern), map[string]list{"source": {pick("shop", "shop.v2")}})
		targets := must(a.events.ListTargetsByRule(ctx, &eventbridge.ListTargetsByRuleInput{EventBusName: bus, Rule: rule})).Targets
		equal(t, "the rule's target", only(t, "target", targets).Arn, out["Machine"])
		alarm := only(t, "alarm", must(a.alarms.DescribeAlarms(ctx, &cloudwatch.DescribeAlarmsInput{AlarmNames: []string{out["Alarm"]}})).MetricAlarms)
		equal(t, "the alarm", list{alarm.Threshold, alarm.Dimensions[0].Value, alarm.AlarmActions}, list{pick(1, 5), out["Function"], list{out["Pager"]}})

		records := map[string]any{}
		for _, record := range must(a.dns.ListResourceRecordSets(ctx, &route53.ListResourceRecordSetsInput{HostedZoneId: zone})).ResourceRecordSets {
			records[string(record.Type)] = list{record.Name, record.ResourceRecords[0].Value}
		}
		equal(t, "the records", list{records["A"], records["CNAME"], records["TXT"]}, list{
			list{"shop.test.", pick("192.0.2.1", "192.0.2.2")},
			list{pick("api.shop.test.", "api2.shop.test."), out["Http"] + ".execute-api.us-east-1.amazonaws.com"},
			list{"shop.test.", `"v=spf1 -all"`}})
		return login.Password
	}

	before := p.deploy()
	password := verify(before, 0)
	p.wantNoChange("--app", "cdk.out")

	p.edit("handler/index.js", "first", "second")
	after := p.deploy("--context", "revision=2")
	equal(t, "the outputs after the update", after, before)
	equal(t, "the password after the update", verify(after, 1), password)
	p.wantNoChange("--app", "cdk.out", "--refresh")

	p.run("destroy", "Everyday", "--yes")
	equal(t, "the account after destroy", a.everything(t), inventory{})
}
