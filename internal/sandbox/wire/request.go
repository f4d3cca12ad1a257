// Package wire reads AWS requests and writes AWS errors, in each service's own protocol.
package wire

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// Protocol is the form of a service's requests and replies.
type Protocol int

// The protocols that AWS's services speak.
const (
	JSON Protocol = iota
	Query
	EC2
	RESTJSON
	RESTXML
	S3
	CBOR
)

// Request is what an HTTP request asks of AWS.
type Request struct {
	Service   string // the SigV4 signing name, such as "s3" or "logs"
	Operation string // "METHOD /path" for a REST route that we cannot name
	Region    string
	AccessKey string // empty if the request is not signed
	Protocol  Protocol
	Labels    []string       // the variable parts of a REST path; for S3, the bucket and the key
	Input     map[string]any // the decoded JSON or form body; never nil
}

// Read identifies a request, and leaves its body readable. An S3 body is not touched.
// With an error, the result still says which protocol to answer in.
func Read(r *http.Request) (Request, error) {
	req := Request{Service: "s3", Input: map[string]any{}}
	if scope := strings.Split(credential(r), "/"); len(scope) >= 4 {
		req.AccessKey, req.Region, req.Service = scope[0], scope[2], scope[3]
	}
	switch {
	case req.Service == "s3":
		req.Protocol = S3
		req.Operation, req.Labels = routeS3(r)
		return req, nil
	case r.Header.Get("Smithy-Protocol") == "rpc-v2-cbor":
		req.Protocol = CBOR
		_, req.Operation, _ = strings.Cut(r.URL.Path, "/operation/")
		return req, nil
	case req.Service == "route53":
		req.Protocol = RESTXML
		req.Operation, req.Labels = route(route53Routes, r)
		return req, nil
	}
	body, err := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	if err != nil {
		return req, fmt.Errorf("reading the request: %w", err)
	}
	if target := r.Header.Get("X-Amz-Target"); target != "" {
		req.Operation = target[strings.LastIndexByte(target, '.')+1:]
		return req, decodeJSON(body, req.Input)
	}
	if r.URL.Path == "/" && strings.HasPrefix(r.Header.Get("Content-Type"), "application/x-www-form-urlencoded") {
		req.Protocol = Query
		if req.Service == "ec2" {
			req.Protocol = EC2
		}
		form, err := url.ParseQuery(string(body))
		req.Operation, req.Input = form.Get("Action"), decodeForm(form)
		return req, err
	}
	req.Protocol = RESTJSON
	routes := apiGatewayRoutes
	switch req.Service {
	case "lambda":
		routes = lambdaRoutes
	case "pipes", "scheduler":
		routes = eventRoutes
	}
	req.Operation, req.Labels = route(routes, r)
	switch req.Operation {
	case "Invoke", "ImportRestApi", "PutRestApi": // The body is the user's own payload.
		return req, nil
	}
	return req, decodeJSON(body, req.Input)
}

// Target names the thing that a request acts on, or is empty if we cannot tell.
func (r Request) Target() string {
	if len(r.Labels) > 0 {
		return strings.TrimSuffix(strings.Join(r.Labels, "/"), "/")
	}
	for _, field := range []string{
		"StackName", "ChangeSetName", "QueueName", "QueueUrl", "TableName", "FunctionName", "InstanceProfileName",
		"RoleName", "UserName", "GroupName", "PolicyArn", "PolicyName", "SubscriptionArn", "TopicArn", "logGroupName",
		"logGroupIdentifier", "logGroupNamePrefix", "SecretId", "Rule", "Name", "name", "Identifier", "TypeName",
		"repositoryName", "stateMachineArn", "AliasName", "KeyId", "RoleArn", "ResourceArn", "ResourceARN",
		"resourceArn", "ResourceId", "RequestToken",
	} {
		if s, ok := r.Input[field].(string); ok && s != "" {
			return s
		}
	}
	return ""
}

func credential(r *http.Request) string {
	if _, rest, ok := strings.Cut(r.Header.Get("Authorization"), "Credential="); ok {
		scope, _, _ := strings.Cut(rest, ",")
		return scope
	}
	return r.URL.Query().Get("X-Amz-Credential")
}

func decodeJSON(body []byte, into map[string]any) error {
	if len(body) == 0 {
		return nil
	}
	d := json.NewDecoder(bytes.NewReader(body))
	d.UseNumber()
	return d.Decode(&into)
}

// decodeForm rebuilds the lists and maps that the query protocol flattens into dotted names.
func decodeForm(form url.Values) map[string]any {
	root := map[string]any{}
	for name, values := range form {
		at, parts := root, strings.Split(name, ".")
		for _, part := range parts[:len(parts)-1] {
			next, ok := at[part].(map[string]any)
			if !ok {
				next = map[string]any{}
				at[part] = next
			}
			at = next
		}
		at[parts[len(parts)-1]] = values[0]
	}
	for name, value := range root {
		root[name] = unflatten(value)
	}
	return root
}

func unflatten(value any) any {
	m, ok := value.(map[string]any)
	if !ok {
		return value
	}
	if members, ok := m["member"].(map[string]any); ok {
		var list []any
		for i := 1; i <= len(members); i++ {
			list = append(list, unflatten(members[strconv.Itoa(i)]))
		}
		return slices.Clip(list)
	}
	if entries, ok := m["entry"].(map[string]any); ok {
		m = map[string]any{}
		for _, e := range entries {
			entry, _ := e.(map[string]any)
			if key, ok := entry["key"].(string); ok {
				m[key] = entry["value"]
			}
		}
		return m
	}
	for name, member := range m {
		m[name] = unflatten(member)
	}
	return m
}
