package sandbox

import (
	"cmp"
	"net/http"
	"strings"
	"time"
)

// Each of these has at most one record for a function and qualifier, except for permissions.
const (
	permissionKind  = "AWS::Lambda::Permission"
	urlKind         = "AWS::Lambda::Url"
	eventInvokeKind = "AWS::Lambda::EventInvokeConfig"
	concurrencyKind = "Lambda::Concurrency"
	provisionedKind = "Lambda::ProvisionedConcurrency"
	codeSigningKind = "Lambda::CodeSigning"
	recursionKind   = "Lambda::Recursion"
	runtimeKind     = "Lambda::RuntimeManagement"
	scalingKind     = "Lambda::Scaling"
)

func functionPartKinds() []string {
	return []string{urlKind, eventInvokeKind, concurrencyKind, provisionedKind, codeSigningKind, recursionKind, runtimeKind, scalingKind, codeKind}
}

func partName(c *call) string {
	name, qualifier := c.function()
	return name + ":" + strings.TrimPrefix(qualifier, latest)
}

func functionPartOperations() operations {
	function := finder(findQualified)
	part := func(kind string) finder {
		return find(kind, partName, func(*call, string) error { return lambdaMissing("The resource you requested does not exist.") })
	}
	show := func(_ *call, r *record) doc { return r.Attrs }
	merge := func(c *call, r *record) (doc, error) {
		r.Attrs = r.Attrs.with(c.in)
		return r.Attrs, nil
	}
	put := func(kind string, extra func(*call) doc) operation {
		return function.show(func(c *call, _ *record) doc {
			return c.table(kind).add(partName(c), "", c.in.with(extra(c)), nil).Attrs
		})
	}
	ops := operations{
		"AddPermission": function.with(addPermission),
		"GetPolicy":     function.with(getFunctionPolicy),
		"RemovePermission": find(permissionKind, func(c *call) string { return partName(c) + "/" + c.Labels[1] }, func(c *call, _ string) error {
			return lambdaMissing("Statement %s is not found in resource policy.", c.Labels[1])
		}).remove(),
		"CreateFunctionUrlConfig": func(c *call) (doc, error) {
			if c.table(urlKind).has(partName(c)) {
				return nil, lambdaConflict("Failed to create function url config for [functionArn = %s]. Error message: FunctionUrlConfig exists for this Lambda function", c.functionARN(c.function()))
			}
			return put(urlKind, func(c *call) doc {
				return doc{
					"FunctionUrl": "https://" + strings.ToLower(randomID(26)) + ".lambda-url." + c.Region + ".on.aws/",
					"FunctionArn": c.functionARN(c.function()), "InvokeMode": cmp.Or(c.in.str("InvokeMode"), "BUFFERED"),
					"CreationTime": c.now.Format(time.RFC3339), "LastModifiedTime": c.now.Format(time.RFC3339),
				}
			})(c)
		},
		"GetFunctionUrlConfig":    part(urlKind).show(show),
		"UpdateFunctionUrlConfig": part(urlKind).edit(merge),
		"DeleteFunctionUrlConfig": part(urlKind).remove(),
		"ListFunctionUrlConfigs": function.show(func(c *call, f *record) doc {
			return c.lambdaPage("FunctionUrlConfigs", urlKind, f.Name+":", func(r *record) doc { return r.Attrs })
		}),
		"PutFunctionEventInvokeConfig": put(eventInvokeKind, func(c *call) doc {
			name, qualifier := c.function()
			return doc{"FunctionArn": c.functionARN(name, cmp.Or(qualifier, latest)), "LastModified": epoch(c.now)}
		}),
		"GetFunctionEventInvokeConfig":    part(eventInvokeKind).show(show),
		"UpdateFunctionEventInvokeConfig": part(eventInvokeKind).edit(merge),
		"DeleteFunctionEventInvokeConfig": part(eventInvokeKind).remove(),
	}
	// These settings have a default, or can be deleted whether or not they were set.
	for _, setting := range []struct {
		noun, kind string
		unset      doc
	}{
		{"FunctionConcurrency", concurrencyKind, nil},
		{"FunctionCodeSigningConfig", codeSigningKind, nil},
		{"FunctionRecursionConfig", recursionKind, doc{"RecursiveLoop": "Terminate"}},
		{"RuntimeManagementConfig", runtimeKind, doc{"UpdateRuntimeOn": "Auto"}},
		{"FunctionScalingConfig", scalingKind, nil},
		{"ProvisionedConcurrencyConfig", provisionedKind, nil},
	} {
		ops["Put"+setting.noun] = put(setting.kind, func(*call) doc { return nil })
		ops["Get"+setting.noun] = function.show(func(c *call, _ *record) doc {
			if r := c.table(setting.kind).get(partName(c)); r != nil {
				return r.Attrs
			}
			return setting.unset
		})
		ops["Delete"+setting.noun] = function.show(func(c *call, _ *record) doc {
			c.table(setting.kind).delete(partName(c))
			return nil
		})
	}
	ops["PutProvisionedConcurrencyConfig"] = put(provisionedKind, func(c *call) doc {
		n := c.in["ProvisionedConcurrentExecutions"]
		return doc{"Status": "READY", "RequestedProvisionedConcurrentExecutions": n, "AllocatedProvisionedConcurrentExecutions": n}
	})
	ops["GetProvisionedConcurrencyConfig"] = find(provisionedKind, partName, func(*call, string) error {
		return fail(404, "ProvisionedConcurrencyConfigNotFoundException", "No Provisioned Concurrency Config found for this function")
	}).show(show)
	return ops
}

func addPermission(c *call, _ *record) (doc, error) {
	id, principal := c.in.str("StatementId"), c.in.str("Principal")
	name := partName(c) + "/" + id
	if !validName(id, 100, "-_.") {
		return nil, fail(400, "ValidationException", "Value '%s' at 'statementId' failed to satisfy constraint: at most 100 of [a-zA-Z0-9-_.]", id)
	}
	if c.table(permissionKind).has(name) {
		return nil, lambdaConflict("The statement id (%s) provided already exists. Please provide a new statement id, or remove the existing statement.", id)
	}
	statement := doc{"Sid": id, "Effect": "Allow", "Action": c.in["Action"], "Resource": c.functionARN(c.function()), "Principal": principal}
	switch {
	case strings.HasPrefix(principal, "arn:"):
		statement["Principal"] = doc{"AWS": principal}
	case strings.Contains(principal, "."):
		statement["Principal"] = doc{"Service": principal}
	case principal != "*":
		statement["Principal"] = doc{"AWS": "arn:" + c.partition() + ":iam::" + principal + ":root"}
	}
	for field, test := range map[string][2]string{
		"SourceArn": {"ArnLike", "AWS:SourceArn"}, "SourceAccount": {"StringEquals", "AWS:SourceAccount"},
		"PrincipalOrgID": {"StringEquals", "aws:PrincipalOrgID"}, "EventSourceToken": {"StringEquals", "lambda:EventSourceToken"},
		"FunctionUrlAuthType": {"StringEquals", "lambda:FunctionUrlAuthType"}, "InvokedViaFunctionUrl": {"Bool", "lambda:InvokedViaFunctionUrl"},
	} {
		if conditions := statement.doc("Condition"); c.in.has(field) {
			statement["Condition"] = conditions.with(doc{test[0]: conditions.doc(test[0]).with(doc{test[1]: c.in.str(field)})})
		}
	}
	c.table(permissionKind).add(name, "", statement, nil)
	c.status = http.StatusCreated
	return doc{"Statement": string(encode(statement))}, nil
}

func getFunctionPolicy(c *call, _ *record) (doc, error) {
	statements, _ := c.table(permissionKind).page(partName(c)+"/", "", -1, func(p *record) doc { return p.Attrs })
	if len(statements) == 0 {
		return nil, lambdaMissing("The resource you requested does not exist.")
	}
	return doc{"Policy": string(encode(doc{"Version": "2012-10-17", "Id": "default", "Statement": statements}))}, nil
}
