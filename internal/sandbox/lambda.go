package sandbox

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"maps"
	"net/http"
	"strconv"
	"strings"

	"github.com/google/uuid"
)

const (
	functionKind = "AWS::Lambda::Function"
	codeKind     = "Lambda::Code" // where each function's and version's zip is
	latest       = "$LATEST"
	lambdaTime   = "2006-01-02T15:04:05.000-0700"
)

// A function's Attrs are its configuration. Its parts are in other tables, as "function:qualifier".
func lambdaOperations() operations {
	function, qualified := finder(findFunction), finder(findQualified)
	tagged := finder(func(c *call) (table, *record, error) {
		if id, ok := strings.CutPrefix(c.Labels[0], c.arn("lambda", "event-source-mapping:")); ok {
			c.Labels[0] = id
			return findMapping(c)
		}
		return findFunction(c)
	})
	ops := operations{
		"CreateFunction":           createFunction,
		"GetFunction":              qualified.show(getFunction),
		"GetFunctionConfiguration": qualified.show(func(c *call, f *record) doc { return c.describeFunction(f, false) }),
		"UpdateFunctionCode": function.edit(func(c *call, f *record) (doc, error) {
			return c.updateFunction(f, func() error {
				f.Attrs = f.Attrs.with(c.in.pick("Architectures"))
				return c.setCode(f, c.in)
			})
		}),
		"UpdateFunctionConfiguration": function.edit(func(c *call, f *record) (doc, error) {
			return c.updateFunction(f, func() error { return c.configureFunction(f) })
		}),
		"DeleteFunction": qualified.with(deleteFunction),
		"ListFunctions":  listFunctions,
		"Invoke":         qualified.with(invoke),
		"TagResource":    tagged.tag("Tags"),
		"UntagResource":  tagged.untag("tagKeys"),
		"ListTags":       tagged.mapTags("Tags"),
	}
	maps.Copy(ops, versionOperations())
	maps.Copy(ops, functionPartOperations())
	maps.Copy(ops, mappingOperations())
	return ops
}

func lambdaMissing(format string, args ...any) error {
	return fail(404, "ResourceNotFoundException", format, args...)
}

func lambdaInvalid(format string, args ...any) error {
	return fail(400, "InvalidParameterValueException", format, args...)
}

func lambdaConflict(format string, args ...any) error {
	return fail(409, "ResourceConflictException", format, args...)
}

func (c *call) lambdaPage(field, kind, prefix string, show func(*record) doc) doc {
	limit, _ := strconv.Atoi(c.query("MaxItems"))
	items, next := c.table(kind).page(prefix, c.query("Marker"), min(cmp.Or(limit, 50), 50), show)
	return doc{field: items, "NextMarker": next}
}

func listFunctions(c *call) (doc, error) {
	out := c.lambdaPage("Functions", functionKind, "", func(f *record) doc { return f.Attrs })
	if c.query("FunctionVersion") != "ALL" {
		return out, nil
	}
	for _, f := range out.docs("Functions") {
		for version := range c.table(versionKind).all(f.str("FunctionName") + ":") {
			out["Functions"] = append(out.docs("Functions"), version.Attrs)
		}
	}
	return out, nil
}

// splitFunction reads a name, a partial ARN or an ARN, with or without a qualifier.
func (c *call) splitFunction(id string) (name, qualifier string) {
	name, qualifier, _ = strings.Cut(strings.TrimPrefix(c.local("lambda", "function:", id), c.account+":function:"), ":")
	return name, qualifier
}

// function returns the name and qualifier that the request gives.
func (c *call) function() (name, qualifier string) {
	name, qualifier = c.splitFunction(c.Labels[0])
	return name, cmp.Or(qualifier, c.query("Qualifier"))
}

func findFunction(c *call) (table, *record, error) {
	name, _ := c.function()
	f, err := c.resolveFunction(name, "")
	return c.table(functionKind), f, err
}

func findQualified(c *call) (table, *record, error) {
	f, err := c.resolveFunction(c.function())
	return c.table(functionKind), f, err
}

// resolveFunction returns the function, or the version that the qualifier leads to.
func (c *call) resolveFunction(name, qualifier string) (*record, error) {
	version := qualifier
	if alias := c.table(aliasKind).get(name + ":" + qualifier); alias != nil {
		version = alias.Attrs.str("FunctionVersion")
	}
	f := c.table(versionKind).get(name + ":" + version)
	if version == "" || version == latest {
		f = c.table(functionKind).get(name)
	}
	if f == nil {
		return nil, lambdaMissing("Function not found: %s", c.functionARN(name, qualifier))
	}
	return f, nil
}

func (c *call) functionARN(name, qualifier string) string {
	return strings.TrimSuffix(c.arn("lambda", "function:"+name+":"+qualifier), ":")
}

func createFunction(c *call) (doc, error) {
	name, functions := c.local("lambda", "function:", c.in.str("FunctionName")), c.table(functionKind)
	switch {
	case !validName(name, 64, "-_"):
		return nil, fail(400, "ValidationException", "Value '%s' at 'functionName' failed to satisfy constraint: at most 64 of [a-zA-Z0-9-_]", name)
	case functions.has(name):
		return nil, lambdaConflict("Function already exist: %s", name)
	case c.in.str("PackageType") != "Image" && (!c.in.has("Runtime") || !c.in.has("Handler")):
		return nil, lambdaInvalid("Runtime and Handler are mandatory parameters for functions created with deployment packages.")
	}
	f := functions.add(name, c.functionARN(name, ""), doc{
		"FunctionArn": c.functionARN(name, ""), "Version": latest, "Description": "", "Timeout": 3, "MemorySize": 128,
		"PackageType": "Zip", "Architectures": []string{"x86_64"}, "TracingConfig": doc{"Mode": "PassThrough"},
		"EphemeralStorage": doc{"Size": 512}, "LoggingConfig": doc{"LogFormat": "Text", "LogGroup": "/aws/lambda/" + name},
		"SnapStart": doc{"ApplyOn": "None"}, "RevisionId": uuid.NewString(), "LastModified": c.now.Format(lambdaTime),
	}, c.in.tags("Tags"))
	if err := c.configureFunction(f); err != nil {
		return nil, err
	}
	if err := c.setCode(f, c.in.doc("Code")); err != nil {
		return nil, err
	}
	if c.in.has("CodeSigningConfigArn") {
		c.table(codeSigningKind).add(name+":", "", c.in.pick("CodeSigningConfigArn"), nil)
	}
	functions.put(f)
	c.status = http.StatusCreated
	return c.publishIfAsked(f, c.describeFunction(f, true)), nil
}

func (c *call) configureFunction(f *record) error {
	if arn := c.in.str("Role"); arn != "" {
		if role := c.table(roleKind).get(after(arn, "/")); role == nil || role.ARN != arn || !c.finished("CREATE", roleKind, role.Created) {
			return lambdaInvalid("The role defined for the function cannot be assumed by Lambda.")
		}
	}
	f.Attrs = f.Attrs.with(c.in.without("Code", "Tags", "Publish", "RevisionId", "Layers", "ImageConfig", "CodeSigningConfigArn"))
	f.Attrs["FunctionName"] = f.Name
	if timeout, memory := f.Attrs.num("Timeout"), f.Attrs.num("MemorySize"); timeout < 1 || timeout > 900 || memory < 128 || memory > 32768 {
		return fail(400, "ValidationException", "Timeout must be 1 to 900, and MemorySize 128 to 32768")
	}
	if c.in.has("ImageConfig") {
		f.Attrs["ImageConfigResponse"] = c.in.pick("ImageConfig")
	}
	if c.in.has("Layers") {
		var layers []doc
		for _, arn := range c.in.strs("Layers") {
			if name, ours := strings.CutPrefix(arn, c.arn("lambda", "layer:")); ours && !c.table(layerKind).has(name) {
				return lambdaInvalid("Layer version %s does not exist.", arn)
			}
			layers = append(layers, doc{"Arn": arn})
		}
		f.Attrs["Layers"] = layers
	}
	for field, content := range map[string]string{"Environment": "Variables", "DeadLetterConfig": "TargetArn"} {
		if d := f.Attrs.doc(field); len(d.doc(content)) == 0 && d.str(content) == "" {
			delete(f.Attrs, field)
		}
	}
	return nil
}

func (c *call) setCode(f *record, code doc) error {
	sum, size, err := c.measureCode(code)
	f.Attrs["CodeSha256"], f.Attrs["CodeSize"] = sum, size
	c.table(codeKind).add(f.Name+":"+latest, "", code, nil)
	return err
}

// measureCode checks that a function's or layer's code is there, and gives its digest and size.
func (c *call) measureCode(code doc) (sum string, size int, err error) {
	data := []byte(code.str("ImageUri"))
	switch {
	case code.has("ZipFile"):
		if data, _ = base64.StdEncoding.DecodeString(code.str("ZipFile")); !strings.HasPrefix(string(data), "PK") {
			return "", 0, lambdaInvalid("Could not unzip uploaded file. Please check your file, then try to upload again.")
		}
	case code.has("S3Bucket"):
		o := c.object(code.str("S3Bucket"), code.str("S3Key"), code.str("S3ObjectVersion"))
		if o == nil {
			return "", 0, lambdaInvalid("Error occurred while GetObject. S3 Error Code: NoSuchKey. S3 Error Message: The specified key does not exist.")
		}
		if o.Attrs.has("SHA256") {
			return o.Attrs.str("SHA256"), o.Attrs.num("Size"), nil
		}
		if data, err = c.readObject(o); err != nil {
			return "", 0, err
		}
	case len(data) == 0:
		return "", 0, lambdaInvalid("Please provide a source for function code.")
	}
	digest := sha256.Sum256(data)
	return base64.StdEncoding.EncodeToString(digest[:]), len(data), nil
}

func (c *call) functionBusy(f *record) error {
	switch {
	case !c.finished("CREATE", functionKind, f.Created):
		return lambdaConflict("The operation cannot be performed at this time. The function is currently in the following state: Pending")
	case f.Changed.After(f.Created) && !c.finished("UPDATE", functionKind, f.Changed):
		return lambdaConflict("The operation cannot be performed at this time. An update is in progress for resource: %s", f.ARN)
	}
	return nil
}

func (c *call) updateFunction(f *record, change func() error) (doc, error) {
	if err := c.functionBusy(f); err != nil {
		return nil, err
	}
	if err := change(); err != nil {
		return nil, err
	}
	f.Changed, f.Attrs["RevisionId"], f.Attrs["LastModified"] = c.now, uuid.NewString(), c.now.Format(lambdaTime)
	return c.publishIfAsked(f, c.describeFunction(f, false).with(doc{"LastUpdateStatus": "InProgress"})), nil
}

func (c *call) describeFunction(f *record, creating bool) doc {
	switch {
	case f.Attrs.str("Version") != latest:
	case creating || !c.finished("CREATE", functionKind, f.Created):
		return f.Attrs.with(doc{"State": "Pending", "StateReason": "The function is being created.", "StateReasonCode": "Creating"})
	case f.Changed.After(f.Created) && !c.finished("UPDATE", functionKind, f.Changed):
		return f.Attrs.with(doc{"State": "Active", "LastUpdateStatus": "InProgress"})
	}
	return f.Attrs.with(doc{"State": "Active", "LastUpdateStatus": "Successful"})
}

func (c *call) codeOf(f *record) doc {
	return c.table(codeKind).get(f.Attrs.str("FunctionName") + ":" + f.Attrs.str("Version")).Attrs
}

func getFunction(c *call, f *record) doc {
	out := doc{"Configuration": c.describeFunction(f, false), "Tags": f.Tags, "Code": doc{"RepositoryType": "S3"}}
	if code := c.codeOf(f); code.has("ImageUri") {
		out["Code"] = code.pick("ImageUri").with(doc{"RepositoryType": "ECR"})
	}
	if limit := c.table(concurrencyKind).get(f.Name + ":"); limit != nil {
		out["Concurrency"] = limit.Attrs
	}
	return out
}

func deleteFunction(c *call, f *record) (doc, error) {
	name, qualifier := c.function()
	c.status = http.StatusNoContent
	if qualifier == "" { // Its event source mappings outlive it.
		c.table(functionKind).delete(name)
		for _, kind := range append(functionPartKinds(), versionKind, aliasKind, permissionKind) {
			c.table(kind).deleteAll(name + ":")
		}
		return nil, nil
	}
	if f.Name != name+":"+qualifier {
		return nil, lambdaInvalid("Only a published version can be deleted by qualifier.")
	}
	for alias := range c.table(aliasKind).all(name + ":") {
		if alias.Attrs.str("FunctionVersion") == qualifier {
			return nil, lambdaConflict("Unable to delete version because the following aliases reference it: [%s]", alias.Attrs.str("Name"))
		}
	}
	c.deleteQualifier(versionKind, f.Name)
	return nil, nil
}
