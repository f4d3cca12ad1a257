package awsx

import (
	"context"
	"errors"

	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

// GetObject reads an object from whichever region holds its bucket. The caller closes the body.
func GetObject(ctx context.Context, s *Session, in *s3.GetObjectInput) (*s3.GetObjectOutput, error) {
	out, err := S3(s).GetObject(ctx, in)
	reply, ok := errors.AsType[*awshttp.ResponseError](err)
	if !ok || reply.Response == nil || reply.Response.Response == nil {
		return out, err
	}
	if home := reply.Response.Header.Get("X-Amz-Bucket-Region"); home != "" && home != s.Region() {
		return S3(s.InRegion(home)).GetObject(ctx, in)
	}
	return out, err
}
