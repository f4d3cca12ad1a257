package sandbox

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/unfold/unfold/template"
	"github.com/unfold/unfold/template/expand"
)

const (
	// changeSetKind holds change sets as "stack/uuid/name", and changeSetIDKind finds them by ARN.
	changeSetKind   = "CloudFormation::ChangeSet"
	changeSetIDKind = "CloudFormation::ChangeSetID"

	maxInlineTemplate = 51_200
	maxTemplate       = 1 << 20
)

func findChangeSet(c *call) (table, *record, error) {
	t := c.table(changeSetKind)
	name := c.in.str("ChangeSetName")
	var cs *record
	if link := c.table(changeSetIDKind).get(name); link != nil {
		cs = t.get(link.Attrs.str("Key"))
	} else if !strings.HasPrefix(name, "arn:") {
		_, s, err := findStack(c)
		if err != nil {
			return t, nil, validationError("Stack [%s] does not exist", c.in.str("StackName"))
		}
		cs = t.get(s.Name + "/" + name)
	}
	if cs == nil {
		return t, nil, fail(404, "ChangeSetNotFound", "ChangeSet [%s] does not exist", name)
	}
	return t, cs, nil
}

func createChangeSet(c *call) (doc, error) {
	stackName := c.in.str("StackName")
	name := c.in.str("ChangeSetName")
	if c.in.str("ChangeSetType") != "CREATE" {
		return createHeldChangeSet(c)
	}
	if !validName(stackName, 128, "-") || !validName(name, 128, "-") {
		return nil, validationError("1 validation error detected: stackName and changeSetName must satisfy the pattern [a-zA-Z][-a-zA-Z0-9]*")
	}
	_, stack, _ := findStack(c)
	if stack == nil {
		stack = c.addStack(stackName, doc{"StackStatus": inReview})
	} else if stack.Attrs.str("StackStatus") != inReview {
		return nil, validationError("Stack [%s] already exists and cannot be created again with the changeSet [%s].", stackName, name)
	}
	key := stack.Name + "/" + name
	if old := c.table(changeSetKind).get(key); old != nil {
		if token := c.in.str("ClientToken"); token == "" || token != old.Attrs.str("Token") {
			return nil, fail(400, "AlreadyExistsException", "ChangeSet [%s] already exists", name)
		}
		return doc{"Id": old.ARN, "StackId": stack.ARN}, nil
	}
	body, limit, err := c.templateBody()
	if err != nil {
		return nil, err
	}
	root, err := template.Parse("template", []byte(body))
	var macros []expand.Macro
	if err == nil {
		macros, err = expand.Macros(root)
	}
	if err != nil {
		return nil, validationError("Template format error: %v", err)
	}
	job := &expansion{c: c, root: root, limit: limit, opts: expand.Options{Env: template.NewEnv(c.account, c.Region, stackName)}}
	job.opts.Env.StackID = stack.ARN
	job.opts.Env.NotificationARNs = append([]string{}, c.in.strs("NotificationARNs")...)
	parameters, err := job.bind()
	if err != nil {
		return nil, err
	}
	arn := c.arn("cloudformation", "changeSet/"+name+"/"+uuid.NewString())
	c.table(changeSetIDKind).add(arn, "", doc{"Key": key}, nil)
	c.table(changeSetKind).add(key, arn, doc{
		"ChangeSetId": arn, "ChangeSetName": name, "StackId": stack.ARN, "StackName": stackName, "Parameters": parameters,
		"Status": "CREATE_IN_PROGRESS", "ExecutionStatus": "UNAVAILABLE", "Token": c.in["ClientToken"], "Original": body,
	}, nil)
	c.then = func() (doc, error) {
		ctx := context.WithoutCancel(c.http.Context())
		out := doc{"Id": arn, "StackId": stack.ARN}
		if c.box.opts.Macro != nil && slices.ContainsFunc(macros, needsHook) {
			go func() { _ = job.finish(ctx, key) }() // The hook may be slow, or never return.
			return out, nil
		}
		return out, job.finish(ctx, key)
	}
	return nil, nil
}

func needsHook(m expand.Macro) bool {
	return m.Name != expand.Include && m.Name != expand.LanguageExtensions
}

// templateBody returns the template, and the size that it may have once processed.
func (c *call) templateBody() (body string, limit int, err error) {
	if c.in.has("TemplateBody") == c.in.has("TemplateURL") {
		return "", 0, validationError("Exactly one of TemplateBody or TemplateUrl must be specified.")
	}
	body = c.in.str("TemplateBody")
	if len(body) > maxInlineTemplate {
		return "", 0, validationError("1 validation error detected: Value at 'templateBody' failed to satisfy constraint: Member must have length less than or equal to %d", maxInlineTemplate)
	} else if body != "" {
		return body, maxInlineTemplate, nil
	}
	if !strings.HasPrefix(c.in.str("TemplateURL"), "http") {
		return "", 0, validationError("TemplateURL must be a supported URL.")
	}
	data, err := c.readURL(c.in.str("TemplateURL"))
	if len(data) > maxTemplate {
		err = validationError("Template may not exceed 1000000 bytes in size.")
	}
	return string(data), maxTemplate, err
}

// readURL reads an object by an s3:// URL, or an HTTP one in either of S3's styles.
func (c *call) readURL(location string) ([]byte, error) {
	u, err := url.Parse(location)
	if err != nil {
		return nil, validationError("%s is not a valid URL", location)
	}
	bucket := u.Host
	key := strings.TrimPrefix(u.Path, "/")
	if i := strings.LastIndex(u.Host, ".s3"); u.Scheme != "s3" && i > 0 {
		bucket = u.Host[:i]
	} else if u.Scheme != "s3" {
		bucket, key, _ = strings.Cut(key, "/")
	}
	if read := c.box.opts.ReadObject; read != nil {
		data, err := read(bucket, key, u.Query().Get("versionId"))
		if err != nil {
			return nil, validationError("S3 error: %v", err)
		}
		return data, nil
	}
	o := c.object(bucket, key, u.Query().Get("versionId"))
	if o == nil {
		return nil, validationError("S3 error: The specified key does not exist: %s", location)
	}
	return c.readObject(o)
}

func (c *call) describeChangeSet(cs *record) doc {
	out := cs.Attrs.without("Token", "Original", "Processed", "Work").with(doc{"CreationTime": cs.Created})
	if !c.settled(cs.Created) {
		return out.without("StatusReason").with(doc{"Status": "CREATE_IN_PROGRESS", "ExecutionStatus": "UNAVAILABLE"})
	}
	return out
}

func getTemplate(c *call) (doc, error) {
	if !c.in.has("ChangeSetName") {
		return finder(findStack).with(func(c *call, s *record) (doc, error) {
			if !s.Attrs.has("Work") {
				return nil, c.unsupported("GetTemplate of a stack that CreateStack did not make")
			}
			return doc{"TemplateBody": mangle(s.Attrs.doc("Work").str("Template"))}, nil
		})(c)
	}
	_, cs, err := findChangeSet(c)
	if err != nil {
		return nil, err
	}
	stage := cmp.Or(c.in.str("TemplateStage"), "Processed")
	if stage == "Processed" && c.describeChangeSet(cs).str("Status") != "CREATE_COMPLETE" {
		return nil, validationError("The processed template of ChangeSet [%s] is not available", cs.ARN)
	}
	return doc{
		"TemplateBody":    mangle(cmp.Or(cs.Attrs.str(stage), cs.Attrs.str("Original"))),
		"StagesAvailable": []string{"Original", "Processed"},
	}, nil
}
