package awsx_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"golang.org/x/sync/errgroup"

	"github.com/unfold/unfold/internal/awsx"
	"github.com/unfold/unfold/internal/sandbox/fault"
	"github.com/unfold/unfold/internal/sandbox/wire"
	"github.com/unfold/unfold/internal/testkit"
)

const stallLimit = 200 * time.Millisecond

func TestAStalledTransferEndsAndASlowOneDoesNot(t *testing.T) {
	const pieces, piece = 32, 1 << 20 // far more than a connection's buffers hold
	for name, c := range map[string]struct {
		serve func(w http.ResponseWriter, r *http.Request, stall func())
		fails bool
	}{
		"a reply that stalls": {func(w http.ResponseWriter, r *http.Request, stall func()) {
			_, _ = io.Copy(io.Discard, r.Body)
			_, _ = fmt.Fprint(w, " ")
			w.(http.Flusher).Flush()
			stall()
		}, true},
		"a request that is not taken": {func(_ http.ResponseWriter, r *http.Request, stall func()) {
			_, _ = io.CopyN(io.Discard, r.Body, 1)
			stall()
		}, true},
		"slow both ways": {func(w http.ResponseWriter, r *http.Request, _ func()) {
			for range pieces {
				_, _ = io.CopyN(io.Discard, r.Body, piece)
				time.Sleep(stallLimit / 16)
			}
			for range pieces {
				_, _ = fmt.Fprint(w, " ")
				w.(http.Flusher).Flush()
				time.Sleep(stallLimit / 16)
			}
		}, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := testkit.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { c.serve(w, r, func() { <-t.Context().Done() }) }))
			limit := stallLimit
			if !c.fails {
				limit *= 2 // A busy machine must not fail it.
			}
			client := awsx.S3(awsx.FromConfig(server.Config).Hurried(1000).WithStallLimit(limit))
			_, err := client.PutObject(t.Context(), &s3.PutObjectInput{Bucket: new("b"), Key: new("k"), Body: bytes.NewReader(make([]byte, pieces*piece))})
			if (err != nil) != c.fails || awsx.Ambiguous(err) != c.fails || (c.fails && !strings.Contains(err.Error(), "moved no data")) {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestASlowFixedPaceDoesNotUseUpTheRetries(t *testing.T) {
	// One call in so many gets through, whoever makes it.
	const callers, pace = 12, 25
	var calls atomic.Int64
	server := testkit.Start(t, fault.Inject(func(fault.Call) fault.Fault {
		if calls.Add(1)%pace != 0 {
			return fault.Throttle()
		}
		return nil
	}))
	var reports atomic.Int64
	ctx := awsx.Reporting(t.Context(), func(string) { reports.Add(1) })
	var most sync.Map
	session := awsx.FromConfig(server.Config).Hurried(10_000).Traced(func(a awsx.Attempt) { most.Store(a.Number, true) })
	var group errgroup.Group
	for range callers {
		group.Go(func() error {
			_, err := awsx.Client(session, sqs.NewFromConfig).CreateQueue(ctx, queue)
			return err
		})
	}
	err := group.Wait()
	// Without the queue, the last caller makes about 75 attempts. With it, none makes more than its own turn needs.
	if _, overlong := most.Load(8 + pace + 1); err != nil || overlong || reports.Load() == 0 {
		t.Errorf("got %v; a call went on for long: %v; %d said that they were waiting", err, overlong, reports.Load())
	}
}

func TestEachAttemptIsTraced(t *testing.T) {
	var lines []string
	session := awsx.FromConfig(failing(t, 1, fault.Throttle()).Config).Traced(func(a awsx.Attempt) { lines = append(lines, a.String()) }).Hurried(1000)
	in := &sqs.CreateQueueInput{QueueName: new("q"), Attributes: map[string]string{"KmsMasterKeyId": "payload"}}
	if _, err := awsx.Client(session.InRegion("eu-west-1"), sqs.NewFromConfig).CreateQueue(t.Context(), in); err != nil {
		t.Fatal(err)
	}
	want := `^SQS CreateQueue q: 400 RequestThrottled, \d+ ms, attempt 1.*\nSQS CreateQueue q: 200, \d+ ms, attempt 2, request [\w-]+$`
	if got := strings.Join(lines, "\n"); !regexp.MustCompile(want).MatchString(got) {
		t.Errorf("got\n%s", got)
	}
}

func TestAProfileWithMFAGetsAnHour(t *testing.T) {
	var sent map[string]any
	server := testkit.Start(t, func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if request, _ := wire.Read(r); request.Operation == "AssumeRole" {
				sent = request.Input
			}
			next.ServeHTTP(w, r)
		})
	})
	server.Setenv(t)
	file := filepath.Join(t.TempDir(), "config")
	text := "[profile me]\naws_access_key_id = a\naws_secret_access_key = b\n" +
		"[profile admin]\nsource_profile = me\nrole_arn = arn:aws:iam::222222222222:role/r\nmfa_serial = device\n"
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("AWS_CONFIG_FILE", file)
	session, err := awsx.LoadWith(t.Context(), awsx.LoadOptions{Profile: "admin", MFAToken: func(serial string) (string, error) { return serial + "-code", nil }})
	if err == nil {
		_, err = session.Identity(t.Context())
	}
	if err != nil || sent["TokenCode"] != "device-code" || sent["DurationSeconds"] != "3600" {
		t.Errorf("got %v, after %v", err, sent)
	}
}
