package sandbox

import (
	"archive/zip"
	"bytes"
	"encoding/base64"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"

	"github.com/unfold/unfold/internal/sandbox/wire"
)

const (
	// modelKind holds, as "type|identifier", the last model of a resource that its own service keeps.
	modelKind = "CloudControl::Model"
	// viewKind holds, under the same name, what the service showed of it at that time.
	viewKind = "CloudControl::View"
)

// native is the handler of a type whose service the sandbox serves too, so that both see one resource.
type native struct {
	service, create, remove string
	// name is the property that identifies it, and input the API's word for that.
	name, input string
	// shared maps the properties that the service's own record holds to their keys there.
	shared map[string]string
	// view reads the other properties from that record, though a write does not reach them. It may be the zero value.
	view modelView
}

func natives() map[string]native {
	same := func(names ...string) map[string]string {
		keys := map[string]string{}
		for _, name := range names {
			keys[name] = name
		}
		return keys
	}
	return map[string]native{
		logGroupKind: {"logs", "CreateLogGroup", "DeleteLogGroup", "LogGroupName", "logGroupName",
			map[string]string{"RetentionInDays": "retentionInDays", "KmsKeyId": "kmsKeyId", "DeletionProtectionEnabled": "deletionProtectionEnabled"}, logGroupView()},
		functionKind: {"lambda", "CreateFunction", "DeleteFunction", "FunctionName", "FunctionName",
			same("Role", "Runtime", "Handler", "Environment", "VpcConfig"), functionView()},
		bucketKind:        {"s3", "CreateBucket", "DeleteBucket", "BucketName", "Bucket", nil, bucketView()},
		tableKind:         {"dynamodb", "CreateTable", "DeleteTable", "TableName", "TableName", nil, tableView()},
		"AWS::IAM::User":  {"iam", "CreateUser", "DeleteUser", "UserName", "UserName", nil, modelView{}},
		"AWS::IAM::Group": {"iam", "CreateGroup", "DeleteGroup", "GroupName", "GroupName", nil, modelView{}},
	}
}

// provisionable refuses a type whose records are its own service's, and that has no native handler.
func (c *call) provisionable(s schema) error {
	switch s.name {
	case stackKind, repositoryKind, roleKind, profileKind, managedPolicyKind, mappingKind, permissionKind, urlKind, eventInvokeKind, versionKind, aliasKind,
		layerKind, bucketPolicyKind, secretKind, topicKind, topicPolicyKind, subscriptionKind, queueKind, queuePolicyKind, parameterKind:
		return c.unsupported("%s except through its own API", s.name)
	}
	return nil
}

// latestModel returns the model that was last written, with each property that the service has changed since.
func (n native) latestModel(c *call, s schema, r *record) doc {
	shown := n.view.model(c, s, r)
	stored := c.table(modelKind).get(s.name + "|" + r.Name)
	if stored == nil || !stored.Created.Equal(r.Created) {
		return shown
	}
	model := stored.Attrs.with(changedValues(c.attrsOf(viewKind, stored.Name), shown))
	maps.DeleteFunc(model, func(_ string, value any) bool { return value == nil })
	return model
}

func (n native) read(c *call, s schema, r *record) doc {
	model := n.latestModel(c, s, r)
	for property, key := range n.shared {
		delete(model, property)
		if r.Attrs.has(key) {
			model[property] = r.Attrs[key]
		}
	}
	model[n.name] = r.Name
	model["Arn"] = r.ARN
	switch s.name {
	case logGroupKind:
		model["Arn"] = r.ARN + ":*"
	case tableKind:
		model = model.without("StreamArn")
		if arn := r.Attrs.doc("Table").str("LatestStreamArn"); arn != "" {
			model["StreamArn"] = arn
		}
	case bucketKind:
		host := r.Name + ".s3."
		return model.with(doc{"DomainName": host + c.urlSuffix(), "RegionalDomainName": host + r.Region + "." + c.urlSuffix(),
			"DualStackDomainName": host + "dualstack." + r.Region + "." + c.urlSuffix(), "WebsiteURL": "http://" + r.Name + ".s3-website-" + r.Region + "." + c.urlSuffix()})
	}
	delete(model, "Tags")
	if len(r.Tags) > 0 {
		model["Tags"] = tagList(r.Tags)
	}
	return model.clone()
}

func (n native) write(c *call, s schema, operation, id string, model doc) error {
	t := c.table(s.name)
	models := c.table(modelKind)
	switch operation {
	case "DELETE":
		models.delete(s.name + "|" + id)
		c.table(viewKind).delete(s.name + "|" + id)
		return n.send(c, n.remove, id, nil)
	case "CREATE":
		if err := n.send(c, n.create, id, n.creation(s, model)); err != nil {
			return err
		}
	}
	r := t.get(id)
	for property, key := range n.shared {
		delete(r.Attrs, key)
		if model.has(property) {
			r.Attrs[key] = model[property]
		}
	}
	r.Tags = model.tags("Tags")
	t.put(r)
	models.put(&record{Name: s.name + "|" + id, Created: r.Created, Attrs: model})
	c.table(viewKind).add(s.name+"|"+id, "", n.view.model(c, s, r), nil)
	return nil
}

// creation is the input of the service's create call.
func (n native) creation(s schema, model doc) doc {
	switch s.name {
	case functionKind:
		code := model.doc("Code")
		if code.has("ZipFile") {
			code = doc{"ZipFile": zipped(code.str("ZipFile"))}
		}
		return model.pick("Role", "Runtime", "Handler", "PackageType", "Timeout", "MemorySize", "Description", "Layers").with(doc{"Code": code})
	case tableKind:
		in := model.without("ResourcePolicy", "SSESpecification")
		if in.has("StreamSpecification") {
			in["StreamSpecification"] = in.doc("StreamSpecification").pick("StreamViewType").with(doc{"StreamEnabled": true})
		}
		return in
	}
	return model.pick("Path")
}

func zipped(source string) string {
	var b bytes.Buffer
	w := zip.NewWriter(&b)
	f, _ := w.Create("index") // A bytes.Buffer does not fail.
	_, _ = io.WriteString(f, source)
	_ = w.Close()
	return base64.StdEncoding.EncodeToString(b.Bytes())
}

// send runs one of the service's operations within the current transaction.
func (n native) send(c *call, operation, id string, in doc) error {
	inner := *c
	inner.Request = wire.Request{Service: n.service, Operation: operation, Region: c.Region, Labels: []string{id, ""}}
	inner.in = in.with(doc{n.input: id})
	inner.header = http.Header{}
	inner.http = &http.Request{URL: &url.URL{}, Header: http.Header{}}
	inner.upload = &upload{data: []byte("<CreateBucketConfiguration><LocationConstraint>" +
		strings.TrimPrefix(c.Region, "us-east-1") + "</LocationConstraint></CreateBucketConfiguration>")}
	_, err := c.box.services[n.service][operation](&inner)
	return err
}
