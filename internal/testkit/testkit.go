// Package testkit gives tests an AWS stand-in on loopback, and the files that live outside the project.
package testkit

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/credentials"

	"github.com/unfold/unfold/internal/sandbox"
	"github.com/unfold/unfold/internal/sandbox/fault"
)

// The account and region that a Server's Config and Env select.
const (
	Account = sandbox.DefaultAccount
	Region  = "us-east-1"
)

// Server is a stand-in for AWS that stops when its test ends.
type Server struct {
	*sandbox.Sandbox // nil if the server is from Serve
	URL              string
	// Config reaches the server. Its clients retry as the SDK does, but with almost no pause.
	Config aws.Config
	// Calls records every request, before any middleware.
	Calls *fault.Recorder
}

// Start serves a new sandbox in memory, behind the middleware in the order given.
func Start(t testing.TB, middleware ...fault.Middleware) *Server {
	t.Helper()
	return StartWith(t, sandbox.Options{}, middleware...)
}

// StartWith is Start with options for the sandbox.
func StartWith(t testing.TB, opts sandbox.Options, middleware ...fault.Middleware) *Server {
	t.Helper()
	box, err := sandbox.New(opts)
	if err != nil {
		t.Fatal(err)
	}
	s := Serve(t, box, middleware...)
	s.Sandbox = box
	return s
}

// Serve puts any handler on loopback, such as a fake of one service or a second door to a sandbox.
func Serve(t testing.TB, h http.Handler, middleware ...fault.Middleware) *Server {
	t.Helper()
	calls := &fault.Recorder{}
	server := httptest.NewServer(calls.Wrap(fault.Chain(h, middleware...)))
	transport := &http.Transport{MaxIdleConnsPerHost: 256}
	t.Cleanup(func() {
		transport.CloseIdleConnections()
		server.CloseClientConnections() // Ends the calls that hang.
		server.Close()
	})
	return &Server{URL: server.URL, Calls: calls, Config: aws.Config{
		Region:       Region,
		BaseEndpoint: aws.String(server.URL),
		Credentials:  credentials.NewStaticCredentialsProvider(sandbox.AccessKey(Account), "sandbox", ""),
		HTTPClient: &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error {
			return http.ErrUseLastResponse
		}},
		Retryer: func() aws.Retryer {
			return retry.NewStandard(func(o *retry.StandardOptions) {
				o.RateLimiter = ratelimit.None
				o.Backoff = retry.BackoffDelayerFunc(func(int, error) (time.Duration, error) { return time.Millisecond, nil })
			})
		},
	}}
}

// ConfigFor is Config in another account or region.
func (s *Server) ConfigFor(account, region string) aws.Config {
	cfg := s.Config.Copy()
	cfg.Region = region
	cfg.Credentials = credentials.NewStaticCredentialsProvider(sandbox.AccessKey(account), "sandbox", "")
	return cfg
}

// Env returns NAME=value pairs that point a child process at the server, and away from the user's own
// AWS settings. Append them to the rest of its environment.
func (s *Server) Env() []string {
	return []string{
		"AWS_ENDPOINT_URL=" + s.URL,
		"AWS_REGION=" + Region,
		"AWS_ACCESS_KEY_ID=" + sandbox.AccessKey(Account),
		"AWS_SECRET_ACCESS_KEY=sandbox",
		"AWS_SESSION_TOKEN=",
		"AWS_PROFILE=",
		"AWS_IGNORE_CONFIGURED_ENDPOINT_URLS=false",
		"AWS_CONFIG_FILE=" + os.DevNull,
		"AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
		"AWS_EC2_METADATA_DISABLED=true",
		"CDK_DISABLE_CLI_TELEMETRY=true",
		"CDK_DISABLE_VERSION_CHECK=1",
	}
}

// Setenv applies Env to this process until the test ends.
func (s *Server) Setenv(t testing.TB) {
	for _, pair := range s.Env() {
		name, value, _ := strings.Cut(pair, "=")
		t.Setenv(name, value)
	}
}

// Root returns the module's folder.
func Root(t testing.TB) string {
	t.Helper()
	dir, err := os.Getwd()
	for ; err == nil && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	t.Fatalf("no go.mod above the working folder (%v)", err)
	return ""
}

// Shared returns the path of rel in the folder "shared" beside the module, which holds test files that
// are not ours to publish. If it is absent the test is skipped, or fails when CI is set.
func Shared(t testing.TB, rel string) string {
	t.Helper()
	path := filepath.Join(Root(t), "..", "shared", filepath.FromSlash(rel))
	if _, err := os.Stat(path); err != nil {
		if os.Getenv("CI") != "" {
			t.Fatalf("../shared/%s is needed in CI: %v", rel, err)
		}
		t.Skipf("../shared/%s is absent", rel)
	}
	return path
}
