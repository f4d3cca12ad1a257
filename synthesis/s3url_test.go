package synthesis_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"

	"github.com/unfold/unfold/internal/awsx"
	"github.com/unfold/unfold/synthesis"
)

// echoClient opens no connection. It answers with the request's host, and with who signed it.
type echoClient struct{}

func (echoClient) Do(r *http.Request) (*http.Response, error) {
	status, signer := http.StatusOK, r.URL.Query().Get("X-Amz-Signature")
	if r.Header.Get("Authorization") != "" {
		signer += "caller"
	}
	if signer == "stale" {
		status = http.StatusForbidden
	}
	return &http.Response{StatusCode: status, Status: http.StatusText(status), Header: http.Header{}, Body: io.NopCloser(strings.NewReader(r.URL.Host + " " + signer))}, nil
}

func TestOnlyAPresignedURLOnAWSIsFollowed(t *testing.T) {
	const own, signed = "apps.s3.eu-west-1.amazonaws.com caller", "/t.yaml?X-Amz-Signature=theirs"
	for _, c := range []struct {
		url, endpoint, want string
	}{
		{url: "https://apps.s3.amazonaws.com" + signed, want: "apps.s3.amazonaws.com theirs"},
		{url: "https://s3.cn-north-1.amazonaws.com.cn/apps" + signed, want: "s3.cn-north-1.amazonaws.com.cn theirs"},
		{url: "https://apps.s3.amazonaws.com/t.yaml?X-Amz-Signature=stale", want: "S3 answered Forbidden to its pre-signed URL, which may have expired"},
		{url: "https://apps.s3.amazonaws.com/t.yaml", want: own},
		{url: "http://apps.s3.amazonaws.com" + signed, want: own},
		{url: "https://apps.s3.amazonaws.com.example" + signed, want: own},
		{url: "https://apps.s3.amazonaws.com" + signed, endpoint: "http://127.0.0.1:1", want: "127.0.0.1:1 caller"},
	} {
		cfg := aws.Config{Region: "eu-west-1", Credentials: credentials.NewStaticCredentialsProvider("test", "test", ""), HTTPClient: echoClient{}}
		if c.endpoint != "" {
			cfg.BaseEndpoint = &c.endpoint
		}
		got, err := synthesis.S3Fetch(awsx.FromConfig(cfg))(t.Context(), c.url)
		if err != nil {
			got = []byte(err.Error())
		}
		if string(got) != c.want {
			t.Errorf("%s gave %q, want %q", c.url, got, c.want)
		}
	}
}
