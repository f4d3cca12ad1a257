package sandbox

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/google/uuid"
)

const (
	// requestKind holds each request's last event. The other two find one by its client token, and by its resource.
	requestKind     = "CloudControl::Request"
	clientTokenKind = "CloudControl::ClientToken"
	lastRequestKind = "CloudControl::LastRequest"

	clientTokenLife = 36 * time.Hour
	requestLife     = 7 * 24 * time.Hour
	maxDocument     = 262_144
)

// A request takes effect at once, but is reported as in progress in its own reply, and until it has settled.
func cloudControlOperations() operations {
	return operations{
		"CreateResource": resourceRequest("CREATE", createResource),
		"UpdateResource": resourceRequest("UPDATE", updateResource),
		"DeleteResource": resourceRequest("DELETE", func(c *call, _ schema) (string, doc, error) { return c.in.str("Identifier"), nil, nil }),
		"GetResource": func(c *call) (doc, error) {
			s, err := c.controlledType("READ")
			if err != nil {
				return nil, err
			}
			_, err = c.existing(s)
			return doc{"TypeName": s.name, "ResourceDescription": c.describeResource(s, c.in.str("Identifier"))}, err
		},
		"ListResources": func(c *call) (doc, error) {
			s, err := c.controlledType("LIST")
			if err != nil {
				return nil, err
			}
			list, next := c.table(s.name).page("", c.in.str("NextToken"), cmp.Or(c.in.num("MaxResults"), 100), func(r *record) doc { return c.describeResource(s, r.Name) })
			return doc{"TypeName": s.name, "ResourceDescriptions": list, "NextToken": next}, nil
		},
		"GetResourceRequestStatus": func(c *call) (doc, error) {
			r := c.table(requestKind).get(c.in.str("RequestToken"))
			if r == nil || c.now.Sub(r.Created) > requestLife {
				return nil, fail(404, "RequestTokenNotFoundException", "Request with token %s was not found", c.in.str("RequestToken"))
			}
			return doc{"ProgressEvent": c.progress(r, c.requestEnded(r))}, nil
		},
		"ListResourceRequests": listResourceRequests,
	}
}

func (c *call) controlledType(action string) (schema, error) {
	s, err := c.registeredType(c.in.str("TypeName"))
	if err != nil {
		return s, err
	}
	if kind := s.provisioning(); kind == nonProvisionable || kind == "IMMUTABLE" && action == "UPDATE" {
		return s, fail(400, "UnsupportedActionException", "Resource type %s does not support %s action", s.name, action)
	}
	return s, c.provisionable(s)
}

func (c *call) existing(s schema) (doc, error) {
	model := c.model(s, c.in.str("Identifier"))
	if model == nil {
		return nil, fail(404, "ResourceNotFoundException", "%v", resourceMissing(s, c.in.str("Identifier")))
	}
	return model, nil
}

func (c *call) describeResource(s schema, id string) doc {
	return doc{"Identifier": id, "Properties": string(encode(s.visible(c.model(s, id))))}
}

// resourceRequest makes an operation that changes a resource. prepare makes the checks that AWS makes before it answers.
func resourceRequest(action string, prepare func(*call, schema) (id string, model doc, err error)) operation {
	return func(c *call) (doc, error) {
		s, err := c.controlledType(action)
		if err != nil {
			return nil, err
		}
		requests, token := c.table(requestKind), c.in.str("ClientToken")
		if token != "" && !validName(token, 128, "-+/=") || len(c.in.str("DesiredState")+c.in.str("PatchDocument")) > maxDocument {
			return nil, controlInvalid("the client token or the document failed to satisfy its constraint")
		}
		digest := fmt.Sprintf("%s %x", action, sha256.Sum256(encode(c.in)))
		if first := c.table(clientTokenKind).get(token); first != nil && c.now.Sub(first.Created) < clientTokenLife {
			if first.Attrs.str("Digest") != digest {
				return nil, fail(409, "ClientTokenConflictException", "The client token %s has been used in another resource request", token)
			}
			r := requests.get(first.Attrs.str("Request"))
			return doc{"ProgressEvent": c.progress(r, c.requestEnded(r))}, nil
		}
		if last := c.table(lastRequestKind).get(s.name + "|" + c.in.str("Identifier")); last != nil && !c.settled(last.Created) {
			return nil, fail(409, "ConcurrentOperationException", "Another resource operation is currently being performed on this resource")
		}
		id, model, err := prepare(c, s)
		if err != nil {
			return nil, err
		}
		event := doc{"TypeName": s.name, "Operation": action, "RequestToken": uuid.NewString(), "Identifier": id, "OperationStatus": "SUCCESS"}
		if f := c.handle(s, action, id, model); f != nil {
			event = event.with(doc{"OperationStatus": "FAILED", "ErrorCode": f.Code, "StatusMessage": f.Message})
		}
		r := requests.add(event.str("RequestToken"), "", event, nil)
		c.table(lastRequestKind).add(s.name+"|"+id, "", nil, nil)
		if token != "" {
			c.table(clientTokenKind).add(token, "", doc{"Digest": digest, "Request": r.Name}, nil)
		}
		return doc{"ProgressEvent": c.progress(r, false)}, nil
	}
}

func (c *call) requestEnded(r *record) bool {
	return c.finished(r.Attrs.str("Operation"), r.Attrs.str("TypeName"), r.Created)
}

func (c *call) progress(request *record, ended bool) doc {
	event := request.Attrs.with(doc{"EventTime": epoch(request.Created)})
	if ended {
		return event
	}
	event = event.without("ErrorCode", "StatusMessage").with(doc{"OperationStatus": "IN_PROGRESS"})
	if settle := c.box.opts.Settle; settle > 0 {
		event["RetryAfter"] = epoch(request.Created.Add(settle + time.Millisecond))
	}
	return event
}

func listResourceRequests(c *call) (doc, error) {
	filter := c.in.doc("ResourceRequestStatusFilter")
	passes := func(list, value string) bool { return !filter.has(list) || slices.Contains(filter.strs(list), value) }
	list, next := c.table(requestKind).page("", c.in.str("NextToken"), cmp.Or(c.in.num("MaxResults"), 20), func(r *record) doc {
		event := c.progress(r, c.requestEnded(r))
		if c.now.Sub(r.Created) > requestLife || !passes("Operations", event.str("Operation")) || !passes("OperationStatuses", event.str("OperationStatus")) {
			return nil
		}
		return event
	})
	return doc{"ResourceRequestStatusSummaries": list, "NextToken": next}, nil
}

func controlInvalid(format string, args ...any) error {
	return fail(400, "ValidationException", format, args...)
}

func (s schema) validate(model doc) error {
	if model == nil {
		return controlInvalid("Model validation failed (#: expected type: object)")
	}
	if err := s.check(s.doc, model, "#", true); err != nil {
		return controlInvalid("Model validation failed (%v)", err)
	}
	return nil
}

func createResource(c *call, s schema) (string, doc, error) {
	given := parse(c.in.str("DesiredState"))
	if err := s.validate(given); err != nil {
		return "", nil, err
	}
	model, id := c.complete(s, given)
	return id, model, nil
}

// updateResource patches a fresh read, so a write-only property that the patch does not add again is lost.
func updateResource(c *call, s schema) (string, doc, error) {
	old, err := c.existing(s)
	if err != nil {
		return "", nil, err
	}
	patch, err := jsonpatch.DecodePatch([]byte(c.in.str("PatchDocument")))
	if err != nil {
		return "", nil, controlInvalid("Invalid patch document: %v", err)
	}
	fixed := func(path []string) error {
		return fail(400, "NotUpdatableException", "Invalid patch update: createOnlyProperties [/properties/%s] cannot be updated", strings.Join(path, "/"))
	}
	for _, op := range patch {
		pointer, _ := op.Path()
		switch path := strings.Split(pointer, "/")[1:]; {
		case op.Kind() == "test":
		case s.covers("createOnlyProperties", path):
			return "", nil, fixed(path)
		case s.covers("readOnlyProperties", path):
			return "", nil, controlInvalid("Invalid patch update: readOnlyProperties [/properties%s] cannot be updated", pointer)
		}
	}
	seen := s.visible(old)
	patched, err := patch.Apply(encode(seen))
	if err != nil {
		return "", nil, controlInvalid("Invalid patch update: %v", err)
	}
	model := parse(string(patched))
	if path := s.changedIn("createOnlyProperties", seen, s.visible(model)); path != nil {
		return "", nil, fixed(path)
	}
	model = s.kept(old, model)
	written := model.clone()
	for _, path := range s.paths("readOnlyProperties") {
		if !slices.Contains(s.strs("required"), path[0]) || len(path) > 1 {
			removeAt(written, path)
		}
	}
	if _, isNative := natives()[s.name]; isNative { // Its own service may have made it, and then the model is partial.
		s.doc = s.without("required")
	}
	return c.in.str("Identifier"), model, s.validate(written)
}
