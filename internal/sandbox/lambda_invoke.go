package sandbox

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/google/uuid"
)

// Invocation is a call of a Lambda function.
type Invocation struct {
	Name, ARN, Version string
	Account, Region    string
	Runtime, Handler   string
	MemoryMB           int
	Timeout            time.Duration
	Environment        map[string]string
	Code               []byte   // the zip; nil for an image, or if its S3 object has since been deleted
	Layers             [][]byte // the zips of those that the sandbox holds, in order
	Payload            []byte
	Async              bool // the caller is not waiting, and the result is dropped
	// Endpoint is the URL by which the caller reached the sandbox.
	Endpoint string
	// Log takes what the function prints, for its log group.
	Log io.Writer

	logGroup string
}

// invocation gathers what the hook needs to run a function or version.
func (c *call) invocation(f *record, payload []byte, async bool) (Invocation, error) {
	if c.box.opts.Invoke == nil {
		return Invocation{}, c.unsupported("a call of the Lambda function %s, as it runs no code", f.Name)
	}
	name := f.Attrs.str("FunctionName")
	inv := Invocation{
		Name: name, ARN: f.ARN, Version: f.Attrs.str("Version"), Account: f.Account, Region: f.Region,
		Runtime: f.Attrs.str("Runtime"), Handler: f.Attrs.str("Handler"),
		MemoryMB: f.Attrs.num("MemorySize"), Timeout: time.Duration(f.Attrs.num("Timeout")) * time.Second,
		Environment: f.Attrs.doc("Environment").tags("Variables"), Payload: payload, Async: async, Endpoint: "http://" + c.http.Host,
		logGroup: cmp.Or(f.Attrs.doc("LoggingConfig").str("LogGroup"), "/aws/lambda/"+name),
	}
	for _, layer := range f.Attrs.docs("Layers") {
		stored := c.table(codeKind).get("layer/" + c.local("lambda", "layer:", layer.str("Arn")))
		if stored == nil {
			continue
		}
		content, err := c.readCode(stored.Attrs)
		if err != nil {
			return inv, err
		}
		if content != nil {
			inv.Layers = append(inv.Layers, content)
		}
	}
	var err error
	inv.Code, err = c.readCode(c.codeOf(f))
	return inv, err
}

func (c *call) readCode(code doc) ([]byte, error) {
	if code.has("ZipFile") {
		return base64.StdEncoding.DecodeString(code.str("ZipFile"))
	}
	if o := c.object(code.str("S3Bucket"), code.str("S3Key"), code.str("S3ObjectVersion")); o != nil {
		return c.readObject(o)
	}
	return nil, nil
}

// run calls the hook, outside any transaction, and stores what the function printed.
func (s *Sandbox) run(ctx context.Context, inv Invocation) (result []byte, log string, err error) {
	var printed bytes.Buffer
	inv.Log = &printed
	id := uuid.NewString()
	start := s.opts.Now()
	result, err = s.opts.Invoke(ctx, inv)
	if s.runner == nil { // A test's hook prints nothing, and may outlive the sandbox's folder.
		return result, "", err
	}
	if printed.Len() > 0 && !bytes.HasSuffix(printed.Bytes(), []byte("\n")) {
		printed.WriteByte('\n')
	}
	log = fmt.Sprintf("START RequestId: %s Version: %s\n%sEND RequestId: %[1]s\nREPORT RequestId: %[1]s\tDuration: %[4]d ms\n",
		id, inv.Version, &printed, s.opts.Now().Sub(start).Milliseconds())
	stream := "[" + inv.Version + "]sandbox"
	if inv.logGroup != "/aws/lambda/"+inv.Name {
		stream = inv.Name + stream
	}
	c := s.as(inv.Account, inv.Region)
	return result, log, cmp.Or(err, c.update(func() error {
		for line := range strings.Lines(log) {
			c.addLogEvent(inv.logGroup, start.UTC().Format("2006/01/02/")+stream, start.UnixMilli(), line)
		}
		return nil
	}))
}

func (c *call) startInvocation(inv Invocation) {
	ctx := context.WithoutCancel(c.http.Context())
	run := func() { _, _, _ = c.box.run(ctx, inv) }
	if c.box.runner != nil {
		c.box.runner.finished.Go(run)
	} else {
		go run()
	}
}

// logTailBytes is how much of its log Lambda returns with a function's result.
const logTailBytes = 4096

func invoke(c *call, f *record) (doc, error) {
	if f.Attrs.str("Version") == latest && !c.settled(f.Created) {
		return nil, c.functionBusy(f)
	}
	payload, err := io.ReadAll(c.http.Body)
	if err != nil {
		return nil, err
	}
	inv, err := c.invocation(f, payload, c.http.Header.Get("X-Amz-Invocation-Type") == "Event")
	c.then = func() (doc, error) {
		if inv.Async {
			c.startInvocation(inv)
			c.status = http.StatusAccepted
			c.send(nil)
			return nil, nil
		}
		result, log, err := c.box.run(c.http.Context(), inv)
		if err != nil {
			c.header.Set("X-Amz-Function-Error", "Unhandled")
			if _, described := errors.AsType[functionError](err); !described {
				result = encode(doc{"errorType": "Error", "errorMessage": err.Error()})
			}
		}
		if c.http.Header.Get("X-Amz-Log-Type") == "Tail" {
			c.header.Set("X-Amz-Log-Result", base64.StdEncoding.EncodeToString([]byte(log[max(0, len(log)-logTailBytes):])))
		}
		c.header.Set("X-Amz-Executed-Version", f.Attrs.str("Version"))
		c.send(result)
		return nil, nil
	}
	return nil, err
}

// publish delivers an SNS message to the topic's Lambda subscribers, and to no others.
func publish(c *call, topic *record) (doc, error) {
	// Its sender would wait an hour for a response that nothing here can give.
	if c.box.opts.Invoke == nil && strings.Contains(c.in.str("Message"), `"ResponseURL"`) {
		return nil, c.unsupported("a custom resource's request to the topic %s, as it runs no code", topic.Name)
	}
	id := uuid.NewString()
	var deliveries []Invocation
	for s := range c.table(subscriptionKind).all(topic.Name + ":") {
		f, err := c.resolveFunction(c.splitFunction(s.Attrs.str("Endpoint")))
		if s.Attrs.str("Protocol") != "lambda" || err != nil {
			continue
		}
		message := c.in.pick("Message", "Subject", "TopicArn").with(doc{"Type": "Notification", "MessageId": id, "Timestamp": c.now})
		event := doc{"Records": []doc{{"EventSource": "aws:sns", "EventVersion": "1.0", "EventSubscriptionArn": s.ARN, "Sns": message}}}
		inv, err := c.invocation(f, encode(event), true)
		if err != nil {
			return nil, err
		}
		deliveries = append(deliveries, inv)
	}
	if c.box.runner != nil && len(deliveries) == 0 && strings.Contains(c.in.str("Message"), `"ResponseURL"`) {
		return nil, c.unsupported("a custom resource's request to the topic %s, as no function subscribes to it", topic.Name)
	}
	c.then = func() (doc, error) {
		for _, inv := range deliveries {
			c.startInvocation(inv)
		}
		return doc{"MessageId": id}, nil
	}
	return nil, nil
}
