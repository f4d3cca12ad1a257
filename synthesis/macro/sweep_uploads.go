package macro

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/unfold/unfold/internal/awsx"
	"github.com/unfold/unfold/internal/lazyregexp"
	"github.com/unfold/unfold/state"
)

// SweptUpload is a large template that was uploaded for a throwaway stack.
type SweptUpload struct {
	// SweptStack names that stack, which may never have been made. Its ID is empty.
	SweptStack
	// Bucket is the state bucket, or a temporary one that goes with the upload.
	Bucket string `json:"bucket"`
}

// nameWithin finds a throwaway stack's name in a key or in a bucket's name.
var nameWithin = lazyregexp.New(StackPrefix + `[0-9a-f]{8}`)

// findUploads lists a region's uploads. It passes over a bucket that is missing or closed to the caller.
func findUploads(ctx context.Context, session *awsx.Session, account string, opts SweepOptions) (found []SweptUpload, err error) {
	add := func(bucket, name string, made *time.Time, now time.Time) {
		u := SweptUpload{SweptStack{Region: session.Region(), Name: name, Created: aws.ToTime(made), Outcome: WouldDelete}, bucket}
		if made == nil || now.Sub(*made) < opts.OlderThan {
			u.Outcome = Kept
			u.Reason = "it is younger than " + opts.OlderThan.String()
		}
		// A key's versions come newest first, and the newest gives its age.
		if !slices.ContainsFunc(found, func(other SweptUpload) bool { return other.Bucket == bucket && other.Name == name }) {
			found = append(found, u)
		}
	}
	client := awsx.S3(session)
	stateBucket := cmp.Or(opts.StateBucket, state.DefaultBucket(account, session.Region()))
	versions := s3.NewListObjectVersionsPaginator(client, &s3.ListObjectVersionsInput{Bucket: &stateBucket, Prefix: aws.String(uploadFolder), ExpectedBucketOwner: &account})
	err = awsx.EachPage(ctx, versions, func(page *s3.ListObjectVersionsOutput) {
		for _, v := range page.Versions {
			if r := (record{Name: nameWithin().FindString(aws.ToString(v.Key))}); r.Name != "" && r.uploadKey() == *v.Key {
				add(stateBucket, r.Name, v.LastModified, serverTime(page.ResultMetadata))
			}
		}
	})
	if err != nil && !outOfReach(err) {
		return found, err
	}
	buckets := s3.NewListBucketsPaginator(client, &s3.ListBucketsInput{Prefix: aws.String(StackPrefix), BucketRegion: aws.String(session.Region())})
	err = awsx.EachPage(ctx, buckets, func(page *s3.ListBucketsOutput) {
		for _, b := range page.Buckets {
			r := record{Name: nameWithin().FindString(aws.ToString(b.Name)), Account: account}
			if r.Name != "" && r.ownBucket() == *b.Name && cmp.Or(aws.ToString(b.BucketRegion), session.Region()) == session.Region() {
				add(*b.Name, r.Name, b.CreationDate, serverTime(page.ResultMetadata))
			}
		}
	})
	if awsx.Denied(err) {
		return found, nil
	}
	return found, err
}

func (u *SweptUpload) delete(ctx context.Context, session *awsx.Session, account string) {
	err := record{Name: u.Name, Account: account}.deleteUpload(ctx, session.InRegion(u.Region), u.Bucket)
	u.Outcome = Deleted
	if err != nil && !awsx.Is(err, "NoSuchBucket") {
		u.Outcome = Failed
		u.Reason = awsx.Explain(err)
	}
}
