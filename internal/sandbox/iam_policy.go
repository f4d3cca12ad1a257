package sandbox

import (
	"cmp"
	"slices"
	"strconv"
)

const (
	managedPolicyKind = "AWS::IAM::ManagedPolicy"
	policyVersionKind = "IAM::PolicyVersion"
	// policyUserKind has an "arn Noun/name" record for each attachment.
	policyUserKind = "IAM::PolicyUser"
)

func findManagedPolicy(c *call) (table, *record, error) {
	t, arn := c.table(managedPolicyKind), c.in.str("PolicyArn")
	if p := t.get(after(arn, "/")); p != nil && p.ARN == arn {
		return t, p, nil
	}
	return t, nil, fail(404, "NoSuchEntity", "Policy %s was not found.", arn)
}

func managedPolicyOperations() operations {
	policy := finder(findManagedPolicy)
	withVersion := func(fn func(c *call, p, v *record) (doc, error)) operation {
		return policy.edit(func(c *call, p *record) (doc, error) {
			v := c.table(policyVersionKind).get(p.Name + "/" + c.in.str("VersionId"))
			if v == nil {
				return nil, fail(404, "NoSuchEntity", "Policy %s version %s does not exist.", p.ARN, c.in.str("VersionId"))
			}
			return fn(c, p, v)
		})
	}
	return operations{
		"CreatePolicy": createPolicy,
		"GetPolicy":    policy.show(func(c *call, p *record) doc { return doc{"Policy": c.describePolicy(p)} }),
		"ListPolicies": func(c *call) (doc, error) { return c.iamPage("Policies", managedPolicyKind, "", c.describePolicy), nil },
		"DeletePolicy": policy.with(func(c *call, p *record) (doc, error) {
			if c.table(policyUserKind).first(p.ARN+" ") != nil {
				return nil, fail(409, "DeleteConflict", "Cannot delete a policy attached to entities.")
			}
			if c.table(policyVersionKind).delete(p.Name + "/" + p.Attrs.str("DefaultVersionId")); c.table(policyVersionKind).first(p.Name+"/") != nil {
				return nil, fail(409, "DeleteConflict", "This policy has more than one version. Before you delete a policy, you must delete the policy's versions.")
			}
			c.table(managedPolicyKind).delete(p.Name)
			return nil, nil
		}),
		"CreatePolicyVersion": policy.edit(func(c *call, p *record) (doc, error) { return c.addPolicyVersion(p, c.in.is("SetAsDefault")) }),
		"GetPolicyVersion": withVersion(func(_ *call, p, v *record) (doc, error) {
			return doc{"PolicyVersion": describePolicyVersion(p, v).with(doc{"Document": escapePolicy(v.Attrs.str("PolicyDocument"))})}, nil
		}),
		"SetDefaultPolicyVersion": withVersion(func(c *call, p, _ *record) (doc, error) {
			p.Attrs["DefaultVersionId"] = c.in.str("VersionId")
			return nil, nil
		}),
		"DeletePolicyVersion": withVersion(func(c *call, p, v *record) (doc, error) {
			if c.in.str("VersionId") == p.Attrs.str("DefaultVersionId") {
				return nil, fail(409, "DeleteConflict", "Cannot delete the default version of a policy.")
			}
			c.table(policyVersionKind).delete(v.Name)
			return nil, nil
		}),
		"ListPolicyVersions": policy.show(func(c *call, p *record) doc {
			return c.iamPage("Versions", policyVersionKind, p.Name+"/", func(v *record) doc { return describePolicyVersion(p, v) })
		}),
		"ListEntitiesForPolicy": policy.show(func(c *call, p *record) doc {
			out := doc{"IsTruncated": false}
			for _, noun := range []string{"Role", "User", "Group"} {
				if filter := c.in.str("EntityFilter"); filter == "" || filter == noun {
					out["Policy"+noun+"s"], _ = c.table(policyUserKind).page(p.ARN+" "+noun+"/", "", -1, func(r *record) doc { return r.Attrs })
				}
			}
			return out
		}),
		"TagPolicy":      policy.tag("Tags"),
		"UntagPolicy":    policy.untag("TagKeys"),
		"ListPolicyTags": policy.listTags("Tags"),
	}
}

func createPolicy(c *call) (doc, error) {
	t, name, path := c.table(managedPolicyKind), c.in.str("PolicyName"), cmp.Or(c.in.str("Path"), "/")
	if !validName(name, 128, "+=,.@_-") {
		return nil, fail(400, "ValidationError", "The specified value for policyName is invalid.")
	}
	if t.has(name) {
		return nil, fail(409, "EntityAlreadyExists", "A policy called %s already exists. Duplicate names are not allowed.", name)
	}
	attrs := c.in.pick("PolicyName", "Description").with(doc{"Path": path, "PolicyId": "ANPA" + randomID(17), "IsAttachable": true})
	p := t.add(name, c.arn("iam", "policy"+path+name), attrs, c.in.tags("Tags"))
	_, err := c.addPolicyVersion(p, true)
	t.put(p)
	return doc{"Policy": c.describePolicy(p)}, err
}

func (c *call) addPolicyVersion(p *record, asDefault bool) (doc, error) {
	versions := c.table(policyVersionKind)
	if len(slices.Collect(versions.all(p.Name+"/"))) == 5 {
		return nil, fail(409, "LimitExceeded", "A managed policy can have up to 5 versions. Before you create a new version, you must delete an existing version.")
	}
	id := "v" + strconv.Itoa(c.next(p.Attrs.str("PolicyId")))
	if asDefault {
		p.Attrs["DefaultVersionId"], p.Changed = id, c.now
	}
	v := versions.add(p.Name+"/"+id, "", c.in.pick("PolicyDocument"), nil)
	return doc{"PolicyVersion": describePolicyVersion(p, v)}, checkPolicy(c.in.str("PolicyDocument"))
}

func (c *call) describePolicy(p *record) doc {
	return p.Attrs.with(doc{
		"Arn": p.ARN, "CreateDate": p.Created, "UpdateDate": p.Changed, "Tags": tagList(p.Tags),
		"AttachmentCount": len(slices.Collect(c.table(policyUserKind).all(p.ARN + " "))), "PermissionsBoundaryUsageCount": 0,
	})
}

func describePolicyVersion(p, v *record) doc {
	id := after(v.Name, "/")
	return doc{"VersionId": id, "IsDefaultVersion": id == p.Attrs.str("DefaultVersionId"), "CreateDate": v.Created}
}
