package macro

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/unfold/unfold/internal/awsx"
	"github.com/unfold/unfold/internal/sandbox"
	"github.com/unfold/unfold/internal/testkit"
)

func TestTheSweepRemovesStrandedUploads(t *testing.T) {
	r := newRig(t, sandbox.Options{})
	put := func(bucket, key string) {
		err := awsx.EnsureBucket(t.Context(), r.session, bucket, awsx.BucketOptions{})
		if err == nil {
			_, err = awsx.S3(r.session).PutObject(t.Context(), &s3.PutObjectInput{Bucket: &bucket, Key: &key, Body: strings.NewReader("{}")})
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	inState := record{Name: StackPrefix + "0000000a", Account: testkit.Account}
	alone := record{Name: StackPrefix + "0000000b", Account: testkit.Account}
	put(stateBucket(r.session), inState.uploadKey())
	put(stateBucket(r.session), "macro-uploads/mine.json")
	put(alone.ownBucket(), alone.uploadKey())
	put(StackPrefix+"mine", "file")

	for _, c := range []struct {
		opts SweepOptions
		want Outcome
	}{{SweepOptions{OlderThan: time.Hour}, Kept}, {SweepOptions{DryRun: true}, WouldDelete}, {SweepOptions{}, Deleted}} {
		report, err := Sweep(t.Context(), r.session, c.opts)
		if err != nil || len(report.Uploads) != 2 || slices.ContainsFunc(report.Uploads, func(u SweptUpload) bool { return u.Outcome != c.want }) {
			t.Fatalf("%+v, %v; want two that are %s", report, err, c.want)
		}
	}
	if left := fmt.Sprint(r.leftovers(false)); left != "[AWS::S3::Bucket cdkd-macro-expand-mine AWS::S3::BucketPolicy cdkd-macro-expand-mine macro-uploads/mine.json]" {
		t.Error(left)
	}
}
