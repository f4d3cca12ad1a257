package s3

import (
	"context"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/unfold/unfold/deployment/provider"
	"github.com/unfold/unfold/deployment/provider/internal/kit"
	"github.com/unfold/unfold/internal/awsx"
)

type bucketPolicy struct {
	Bucket         string
	PolicyDocument string `cfn:"json"`
}

// BucketPolicy serves AWS::S3::BucketPolicy.
func BucketPolicy() provider.Provider {
	return kit.NewPolicy(kit.PolicySpec[bucketPolicy]{
		Type:     "AWS::S3::BucketPolicy",
		Slots:    func(props provider.Props) []string { return kit.Key("", props, "Bucket") },
		SlotIsID: true,
		Gone:     []string{noSuchBucket, "NoSuchBucketPolicy"},
		NotYet:   map[string]time.Duration{"Invalid principal in policy": kit.Propagation, "OperationAborted": time.Minute},
		Get: func(ctx context.Context, c *kit.Call, name string) (string, error) {
			out, err := awsx.S3(c.AWS).GetBucketPolicy(ctx, &s3.GetBucketPolicyInput{Bucket: &name})
			if err != nil {
				return "", err
			}
			return aws.ToString(out.Policy), nil
		},
		Put: func(ctx context.Context, c *kit.Call, name, document string) error {
			return kit.Err(awsx.S3(c.AWS).PutBucketPolicy(ctx, &s3.PutBucketPolicyInput{Bucket: &name, Policy: &document}))
		},
		Clear: func(ctx context.Context, c *kit.Call, name string) error {
			return kit.Err(awsx.S3(c.AWS).DeleteBucketPolicy(ctx, &s3.DeleteBucketPolicyInput{Bucket: &name}))
		},
	})
}
