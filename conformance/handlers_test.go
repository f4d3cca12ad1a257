//go:build conformance

package conformance

import (
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
)

func TestCustomResourcesWithRealHandlers(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	ctx := t.Context()
	p := a.checkout(t, "testdata/handlers")
	// use wants the bucket to be the only one, and leaves in it what only the CDK's handler will remove.
	use := func(out map[string]string) {
		t.Helper()
		bucket := new(out["Bucket"])
		equal(t, "the buckets", a.everything(t)["bucket"], list{bucket})
		notified := must(a.s3.GetBucketNotificationConfiguration(ctx, &s3.GetBucketNotificationConfigurationInput{Bucket: bucket})).QueueConfigurations
		equal(t, "the queue that the bucket notifies", only(t, "notification", notified).QueueArn, out["Queue"])
		for _, key := range []string{"kept", "kept", "deleted"} {
			must(a.s3.PutObject(ctx, &s3.PutObjectInput{Bucket: bucket, Key: &key, Body: strings.NewReader(key)}))
		}
		must(a.s3.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: bucket, Key: new("deleted")}))
	}

	out := p.deploy()
	equal(t, "the inline handlers' answers", list{out["Node"], out["Python"]}, list{`from-node Create café "2"`, "from-python Create café"})
	use(out)
	p.wantNoChange("--app", "cdk.out")

	contains(t, "the handler's reason", p.exits(1, "deploy", "--yes", "--app", "cdk.out", "--parameters", "Word=no").Error.Message, "it would not say no")

	out = p.deploy("--context", "revision=2", "--parameters", "Word=tea")
	equal(t, "the outputs", list{out["Node"], out["Python"], out["Bucket"]}, list{`from-node Update tea "2"`, "from-python Update tea", "named-uploads"})
	use(out)

	p.run("destroy", "Uploads", "--yes")
	equal(t, "the account after destroy", a.everything(t), inventory{})
}
