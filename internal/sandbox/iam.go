package sandbox

import (
	"cmp"
	"maps"
	"net/url"
	"strings"
)

const (
	roleKind    = "AWS::IAM::Role"
	profileKind = "AWS::IAM::InstanceProfile"
	// roleProfileKind has a "role/profile" record for each profile that holds a role.
	roleProfileKind = "IAM::RoleProfile"
)

func iamOperations() operations {
	ops := operations{}
	for _, noun := range []string{"Role", "User", "Group"} {
		maps.Copy(ops, principalOperations(noun))
	}
	role, profile := findEntity("Role"), findEntity("InstanceProfile")
	maps.Copy(ops, managedPolicyOperations())
	maps.Copy(ops, entityOperations("InstanceProfile"))
	maps.Copy(ops, operations{
		"UpdateRole": role.edit(func(c *call, r *record) (doc, error) {
			r.Attrs = r.Attrs.with(c.in.pick("Description", "MaxSessionDuration"))
			return nil, nil
		}),
		"UpdateRoleDescription": role.set("Description"),
		"UpdateAssumeRolePolicy": role.edit(func(c *call, r *record) (doc, error) {
			r.Attrs["AssumeRolePolicyDocument"] = c.in.str("PolicyDocument")
			return nil, checkPolicy(c.in.str("PolicyDocument"))
		}),
		"PutRolePermissionsBoundary":    role.set("PermissionsBoundary"),
		"DeleteRolePermissionsBoundary": role.set("PermissionsBoundary"),
		"AddRoleToInstanceProfile": profile.edit(func(c *call, p *record) (doc, error) {
			_, r, err := role(c)
			if err != nil {
				return nil, err
			}
			if p.Attrs.has("Role") {
				return nil, fail(409, "LimitExceeded", "Cannot exceed quota for InstanceSessionsPerInstanceProfile: 1")
			}
			p.Attrs["Role"] = r.Name
			c.table(roleProfileKind).add(r.Name+"/"+p.Name, "", nil, nil)
			return nil, nil
		}),
		"RemoveRoleFromInstanceProfile": profile.edit(func(c *call, p *record) (doc, error) {
			if !c.table(roleProfileKind).delete(c.in.str("RoleName") + "/" + p.Name) {
				return nil, noSuchEntity("role", c.in.str("RoleName"))
			}
			delete(p.Attrs, "Role")
			return nil, nil
		}),
		"ListInstanceProfilesForRole": role.show(func(c *call, r *record) doc {
			return c.iamPage("InstanceProfiles", roleProfileKind, r.Name+"/", func(link *record) doc {
				return c.describeEntity("InstanceProfile", c.table(profileKind).get(after(link.Name, "/")))
			})
		}),
	})
	return ops
}

func noSuchEntity(noun, name string) error {
	return fail(404, "NoSuchEntity", "The %s with name %s cannot be found.", strings.ToLower(noun), name)
}

func findEntity(noun string) finder {
	return find("AWS::IAM::"+noun, input(noun+"Name"), func(_ *call, name string) error { return noSuchEntity(noun, name) })
}

func checkPolicy(text string) error {
	if !parse(text).has("Statement") {
		return fail(400, "MalformedPolicyDocument", "Syntax errors in policy.")
	}
	return nil
}

// escapePolicy encodes a document as IAM returns it.
func escapePolicy(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

func (c *call) iamPage(field, kind, prefix string, show func(*record) doc) doc {
	items, next := c.table(kind).page(prefix, c.in.str("Marker"), cmp.Or(c.in.num("MaxItems"), 100), show)
	return doc{field: items, "Marker": next, "IsTruncated": next != nil}
}

func (c *call) describeEntity(noun string, r *record) doc {
	out := r.Attrs.without("Role").with(doc{noun + "Name": r.Name, "Arn": r.ARN, "CreateDate": r.Created, "Tags": tagList(r.Tags)})
	if noun == "Role" {
		out["AssumeRolePolicyDocument"] = escapePolicy(out.str("AssumeRolePolicyDocument"))
	}
	if boundary := out.str("PermissionsBoundary"); boundary != "" {
		out["PermissionsBoundary"] = doc{"PermissionsBoundaryType": "Policy", "PermissionsBoundaryArn": boundary}
	}
	if noun == "InstanceProfile" {
		out["Roles"] = []doc{}
		if role := c.table(roleKind).get(r.Attrs.str("Role")); role != nil {
			out["Roles"] = []doc{c.describeEntity("Role", role)}
		}
	}
	return out
}

// entityOperations are those that roles, users, groups and instance profiles share.
func entityOperations(noun string) operations {
	kind, entity := "AWS::IAM::"+noun, findEntity(noun)
	return operations{
		"Create" + noun: func(c *call) (doc, error) { return c.createEntity(noun) },
		"Get" + noun:    entity.show(func(c *call, r *record) doc { return doc{noun: c.describeEntity(noun, r)} }),
		"List" + noun + "s": func(c *call) (doc, error) {
			return c.iamPage(noun+"s", kind, "", func(r *record) doc { return c.describeEntity(noun, r).without("Tags") }), nil
		},
		"Delete" + noun: entity.with(func(c *call, r *record) (doc, error) {
			switch holds := func(kind string) bool { return c.table(kind).first(r.Name+"/") != nil }; {
			case holds("IAM::Attached" + noun):
				return nil, fail(409, "DeleteConflict", "Cannot delete entity, must detach all policies first.")
			case holds(kind + "Policy"):
				return nil, fail(409, "DeleteConflict", "Cannot delete entity, must delete policies first.")
			case r.Attrs.has("Role"), noun == "Role" && holds(roleProfileKind):
				return nil, fail(409, "DeleteConflict", "Cannot delete entity, must remove roles from instance profile first.")
			}
			c.table(kind).delete(r.Name)
			return nil, nil
		}),
		"Tag" + noun:           entity.tag("Tags"),
		"Untag" + noun:         entity.untag("TagKeys"),
		"List" + noun + "Tags": entity.listTags("Tags"),
	}
}

func (c *call) createEntity(noun string) (doc, error) {
	t, name, path := c.table("AWS::IAM::"+noun), c.in.str(noun+"Name"), cmp.Or(c.in.str("Path"), "/")
	attrs := c.in.pick("Description", "PermissionsBoundary", "AssumeRolePolicyDocument").with(doc{"Path": path, noun + "Id": "AID" + randomID(18)})
	limit, resource := 64, strings.ToLower(noun)
	switch noun {
	case "Role":
		attrs["MaxSessionDuration"] = cmp.Or(c.in.num("MaxSessionDuration"), 3600)
		if err := checkPolicy(attrs.str("AssumeRolePolicyDocument")); err != nil {
			return nil, err
		}
	case "Group":
		limit = 128
	case "InstanceProfile":
		limit, resource = 128, "instance-profile"
	}
	if !validName(name, limit, "+=,.@_-") {
		return nil, fail(400, "ValidationError", "The specified value for %sName is invalid. It must have at most %d alphanumeric characters and/or the following: +=,.@_-", noun, limit)
	}
	if t.has(name) {
		return nil, fail(409, "EntityAlreadyExists", "%s with name %s already exists.", noun, name)
	}
	return doc{noun: c.describeEntity(noun, t.add(name, c.arn("iam", resource+path+name), attrs, c.in.tags("Tags")))}, nil
}

// principalOperations add inline and attached policies to an entity.
func principalOperations(noun string) operations {
	entity, inlineKind, attachedKind := findEntity(noun), "AWS::IAM::"+noun+"Policy", "IAM::Attached"+noun
	inlineName := func(c *call) string { return c.in.str(noun+"Name") + "/" + c.in.str("PolicyName") }
	inline := find(inlineKind, inlineName, func(c *call, _ string) error { return noSuchEntity(noun+" policy", c.in.str("PolicyName")) })
	ops := entityOperations(noun)
	maps.Copy(ops, operations{
		"Put" + noun + "Policy": entity.with(func(c *call, _ *record) (doc, error) {
			if !validName(c.in.str("PolicyName"), 128, "+=,.@_-") {
				return nil, fail(400, "ValidationError", "The specified value for policyName is invalid.")
			}
			c.table(inlineKind).add(inlineName(c), "", c.in.pick(noun+"Name", "PolicyName", "PolicyDocument"), nil)
			return nil, checkPolicy(c.in.str("PolicyDocument"))
		}),
		"Get" + noun + "Policy": inline.show(func(_ *call, p *record) doc {
			return p.Attrs.with(doc{"PolicyDocument": escapePolicy(p.Attrs.str("PolicyDocument"))})
		}),
		"Delete" + noun + "Policy": inline.remove(),
		"List" + noun + "Policies": entity.show(func(c *call, r *record) doc {
			out, names := c.iamPage("PolicyNames", inlineKind, r.Name+"/", func(p *record) doc { return p.Attrs }), []string{}
			for _, p := range out.docs("PolicyNames") {
				names = append(names, p.str("PolicyName"))
			}
			return out.with(doc{"PolicyNames": names})
		}),
		"Attach" + noun + "Policy": entity.with(func(c *call, r *record) (doc, error) {
			arn := c.in.str("PolicyArn")
			// We hold no list of AWS's own policies, and take each to exist.
			if _, _, err := findManagedPolicy(c); err != nil && !strings.HasPrefix(arn, "arn:"+c.partition()+":iam::aws:policy/") {
				return nil, fail(404, "NoSuchEntity", "Policy %s does not exist or is not attachable.", arn)
			}
			c.table(attachedKind).add(r.Name+"/"+arn, "", doc{"PolicyArn": arn, "PolicyName": after(arn, "/")}, nil)
			c.table(policyUserKind).add(arn+" "+noun+"/"+r.Name, "", doc{noun + "Name": r.Name, noun + "Id": r.Attrs[noun+"Id"]}, nil)
			return nil, nil
		}),
		"Detach" + noun + "Policy": entity.with(func(c *call, r *record) (doc, error) {
			arn := c.in.str("PolicyArn")
			if c.table(policyUserKind).delete(arn + " " + noun + "/" + r.Name); !c.table(attachedKind).delete(r.Name + "/" + arn) {
				return nil, fail(404, "NoSuchEntity", "Policy %s was not found.", arn)
			}
			return nil, nil
		}),
		"ListAttached" + noun + "Policies": entity.show(func(c *call, r *record) doc {
			return c.iamPage("AttachedPolicies", attachedKind, r.Name+"/", func(link *record) doc { return link.Attrs })
		}),
	})
	return ops
}
