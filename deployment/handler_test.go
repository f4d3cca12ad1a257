package deployment_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/unfold/unfold/internal/awsx"
	"github.com/unfold/unfold/internal/sandbox"
	"github.com/unfold/unfold/internal/testkit"
	"github.com/unfold/unfold/state"
)

// customRequest is what a custom resource's handler receives.
type customRequest struct {
	RequestType, ServiceToken, ResponseURL, ResourceType string

	StackID    string `json:"StackId"`
	RequestID  string `json:"RequestId"`
	LogicalID  string `json:"LogicalResourceId"`
	PhysicalID string `json:"PhysicalResourceId"`

	ResourceProperties, OldResourceProperties map[string]any
}

func readCustomRequest(payload []byte) (req customRequest, err error) {
	var notification struct {
		Records []struct{ Sns struct{ Message string } }
	}
	if err = json.Unmarshal(payload, &notification); err == nil && len(notification.Records) > 0 {
		payload = []byte(notification.Records[0].Sns.Message)
	}
	return req, json.Unmarshal(payload, &req)
}

func (req customRequest) text(name string) string {
	text, _ := req.ResourceProperties[name].(string)
	return text
}

// response follows the properties: Name gives the ID, Value the data, and FailOn the request to fail.
func (req customRequest) response() map[string]any {
	response := map[string]any{
		"Status": "SUCCESS", "StackId": req.StackID, "RequestId": req.RequestID, "LogicalResourceId": req.LogicalID,
		"PhysicalResourceId": "thing-of-" + req.text("Name"), "Data": map[string]any{"Value": req.text("Value")}, "NoEcho": req.text("Hide") == "true",
	}
	if req.text("FailOn") == req.RequestType {
		response["Status"], response["Reason"] = "FAILED", "told to fail; "+req.ResponseURL
	}
	return response
}

// putTo sends a string as it is, and anything else as JSON.
func putTo(url string, body any) error {
	data, _ := json.Marshal(body)
	if text, ok := body.(string); ok {
		data = []byte(text)
	}
	put, err := http.NewRequestWithContext(context.Background(), http.MethodPut, url, bytes.NewReader(data))
	if err != nil {
		return err
	}
	put.Header.Set("Content-Type", "")
	put.Close = true
	reply, err := http.DefaultClient.Do(put)
	if err != nil {
		return err
	}
	defer func() { _ = reply.Body.Close() }()
	if reply.StatusCode != http.StatusOK {
		return fmt.Errorf("the PUT got %s", reply.Status)
	}
	return nil
}

// TestHandlerProcess is the body of a handler that runs as a process of its own.
func TestHandlerProcess(t *testing.T) {
	if os.Getenv("UNFOLD_TEST_HANDLER") == "" {
		t.Skip("it runs only as a child of another test")
	}
	payload, _ := io.ReadAll(os.Stdin)
	req, err := readCustomRequest(payload)
	if err == nil {
		err = putTo(req.ResponseURL, req.response())
	}
	if err != nil {
		t.Fatal(err)
	}
}

// handlerWorld is a world whose Lambda functions are custom resource handlers.
type handlerWorld struct {
	*world
	running sync.WaitGroup

	lock     sync.Mutex
	requests []customRequest
	handle   func(customRequest, sandbox.Invocation) error
}

func newHandlerWorld(t *testing.T) *handlerWorld {
	h := &handlerWorld{}
	h.respondWith(func(req customRequest) any { return req.response() })
	h.world = newWorldWith(t, sandbox.Options{Invoke: func(_ context.Context, inv sandbox.Invocation) ([]byte, error) {
		req, err := readCustomRequest(inv.Payload)
		h.lock.Lock()
		h.running.Add(1)
		h.requests = append(h.requests, req)
		handle := h.handle
		h.lock.Unlock()
		defer h.running.Done()
		if err = cmp.Or(err, handle(req, inv)); err != nil || !inv.Async {
			t.Errorf("the handler (async: %t): %v", inv.Async, err)
		}
		return nil, nil
	}})
	h.haste = 100
	t.Cleanup(h.running.Wait)
	return h
}

func (h *handlerWorld) handleWith(handle func(customRequest, sandbox.Invocation) error) {
	h.lock.Lock()
	defer h.lock.Unlock()
	h.handle = handle
}

// respondWith sets what the handler sends; nil is nothing.
func (h *handlerWorld) respondWith(response func(customRequest) any) {
	h.handleWith(func(req customRequest, _ sandbox.Invocation) error {
		if body := response(req); body != nil {
			return putTo(req.ResponseURL, body)
		}
		return nil
	})
}

// spawn makes each invocation a process.
func (h *handlerWorld) spawn() {
	h.haste = 10
	h.handleWith(func(_ customRequest, inv sandbox.Invocation) error {
		self, err := os.Executable()
		if err != nil {
			return err
		}
		cmd := exec.CommandContext(context.Background(), self, "-test.run=^TestHandlerProcess$")
		cmd.Env, cmd.Stdin = append(os.Environ(), "UNFOLD_TEST_HANDLER=1"), bytes.NewReader(inv.Payload)
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%w: %s", err, out)
		}
		return nil
	})
}

// take returns the requests since it was last called.
func (h *handlerWorld) take() []customRequest {
	h.lock.Lock()
	defer h.lock.Unlock()
	taken := h.requests
	h.requests = nil
	return taken
}

// got checks those requests, each as its type, its ID and its Value.
func (h *handlerWorld) got(want ...string) {
	h.Helper()
	var lines []string
	for _, req := range h.take() {
		lines = append(lines, strings.Join(strings.Fields(req.RequestType+" "+req.PhysicalID+" "+req.text("Value")), " "))
	}
	h.equal("the handler's requests", strings.Join(lines, "; "), strings.Join(want, "; "))
}

// exchanged lists every version and delete marker under exchange/.
func (w *world) exchanged(bucket string) (keys []string) {
	w.Helper()
	out, err := awsx.S3(w.session()).ListObjectVersions(w.Context(), &s3.ListObjectVersionsInput{
		Bucket: aws.String(cmp.Or(bucket, state.DefaultBucket(testkit.Account, testkit.Region))), Prefix: aws.String("exchange/")})
	w.must(err)
	for _, v := range out.Versions {
		keys = append(keys, *v.Key)
	}
	for _, v := range out.DeleteMarkers {
		keys = append(keys, *v.Key)
	}
	return keys
}

// neverShown fails if the last run's events, or its error, hold the text.
func (w *world) neverShown(text string, err error) {
	w.Helper()
	w.mu.Lock()
	defer w.mu.Unlock()
	if all := fmt.Sprintf("%+v %v", slices.Clone(w.events), err); strings.Contains(all, text) {
		w.Fatalf("%q is shown in %s", text, all)
	}
}

const handlerResources = `
Resources:
  Role:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument: {Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: "sts:AssumeRole"}]}
  Handler:
    Type: AWS::Lambda::Function
    Properties: {Role: !GetAtt Role.Arn, Runtime: nodejs22.x, Handler: index.handler, Code: {ZipFile: "// the test answers"}}
`

// thing is a template with one custom resource, a parameter that copies its values, and outputs.
func thing(properties string, more ...string) string {
	return handlerResources + `
  Thing:
    Type: Custom::Thing
    Properties: {ServiceToken: !GetAtt Handler.Arn, ` + properties + `}
  Copy:
    Type: AWS::SSM::Parameter
    Properties: {Type: String, Value: !Sub "${Thing}=${Thing.Value}"}
` + strings.Join(more, "") + `
Outputs:
  ID: {Value: !Ref Thing}
`
}

// failsLast is a resource that fails once the others are done.
const failsLast = `
  Last:
    Type: Custom::Thing
    DependsOn: [Thing, Copy]
    Properties: {ServiceToken: !GetAtt Handler.Arn, Name: last, FailOn: Create}
`
