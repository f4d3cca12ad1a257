package sandbox

import (
	"context"
	"encoding/base64"
	"io"
	"net/http"
	"strings"

	"github.com/google/uuid"
)

// Invocation is a call of a Lambda function.
type Invocation struct {
	Name, ARN        string
	Account, Region  string
	Runtime, Handler string
	Environment      map[string]string
	Code             []byte // the zip; nil for an image, or if its S3 object has since been deleted
	Payload          []byte
	Async            bool // the caller is not waiting, and the result is dropped
}

// invocation gathers what the hook needs to run a function or version.
func (c *call) invocation(f *record, payload []byte, async bool) (Invocation, error) {
	if c.box.opts.Invoke == nil {
		return Invocation{}, c.unsupported("a call of the Lambda function %s, as it runs no code", f.Name)
	}
	inv := Invocation{
		Name: f.Attrs.str("FunctionName"), ARN: f.ARN, Account: f.Account, Region: f.Region, Runtime: f.Attrs.str("Runtime"),
		Handler: f.Attrs.str("Handler"), Environment: f.Attrs.doc("Environment").tags("Variables"), Payload: payload, Async: async,
	}
	var err error
	if code := c.codeOf(f); code.has("ZipFile") {
		inv.Code, err = base64.StdEncoding.DecodeString(code.str("ZipFile"))
	} else if o := c.object(code.str("S3Bucket"), code.str("S3Key"), code.str("S3ObjectVersion")); o != nil {
		inv.Code, err = c.readObject(o)
	}
	return inv, err
}

func (c *call) startInvocation(inv Invocation) {
	ctx := context.WithoutCancel(c.http.Context())
	go func() { _, _ = c.box.opts.Invoke(ctx, inv) }()
}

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
		result, err := c.box.opts.Invoke(c.http.Context(), inv)
		if err != nil {
			c.header.Set("X-Amz-Function-Error", "Unhandled")
			result = encode(doc{"errorType": "Error", "errorMessage": err.Error()})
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
	c.then = func() (doc, error) {
		for _, inv := range deliveries {
			c.startInvocation(inv)
		}
		return doc{"MessageId": id}, nil
	}
	return nil, nil
}
