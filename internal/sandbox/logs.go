package sandbox

import (
	"cmp"
	"slices"
	"strings"
)

const logGroupKind = "AWS::Logs::LogGroup"

// A group's Attrs hold what DescribeLogGroups shows, and its policies under capitalised keys.
func logsOperations() operations {
	group := find(logGroupKind, func(c *call) string {
		name := cmp.Or(c.in.str("logGroupName"), c.in.str("logGroupIdentifier"), c.in.str("resourceArn"), strings.Join(c.in.strs("logGroupIdentifiers"), ""))
		return c.local("logs", "log-group:", name) // An ARN that ends in :* names nothing here.
	}, func(*call, string) error {
		return fail(400, "ResourceNotFoundException", "The specified log group does not exist.")
	})
	policy := func(key string, put bool) operation {
		return group.edit(func(c *call, g *record) (doc, error) {
			if !put && !g.Attrs.has(key) {
				return nil, fail(400, "ResourceNotFoundException", "The specified policy does not exist.")
			}
			g.Attrs[key] = c.in["policyDocument"]
			return nil, nil
		})
	}
	policies := func(field, key string) operation {
		return group.show(func(_ *call, g *record) doc {
			if !g.Attrs.has(key) {
				return doc{field: []doc{}}
			}
			return doc{field: []doc{{"policyDocument": g.Attrs[key], "logGroupIdentifier": g.ARN, "resourceArn": g.ARN}}}
		})
	}
	return operations{
		"CreateLogGroup":    createLogGroup,
		"DescribeLogGroups": describeLogGroups,
		"PutLogEvents":      group.with(putLogEvents),
		"FilterLogEvents":   filterLogEvents,
		"DeleteLogGroup": group.with(func(c *call, g *record) (doc, error) {
			if g.Attrs.is("deletionProtectionEnabled") {
				return nil, fail(400, "ValidationException", "Cannot delete log group with deletion protection enabled. Disable deletion protection first.")
			}
			c.table(logGroupKind).delete(g.Name)
			c.table(logEventKind).deleteAll(g.Name + " ")
			return nil, nil
		}),
		"PutRetentionPolicy": func(c *call) (doc, error) {
			days := []int{1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180, 365, 400, 545, 731, 1096, 1827, 2192, 2557, 2922, 3288, 3653}
			if !slices.Contains(days, c.in.num("retentionInDays")) {
				return nil, fail(400, "InvalidParameterException", "Invalid retention value. Valid values are: %v", days)
			}
			return group.set("retentionInDays")(c)
		},
		"DeleteRetentionPolicy":         group.set("retentionInDays"),
		"AssociateKmsKey":               group.set("kmsKeyId"),
		"DisassociateKmsKey":            group.set("kmsKeyId"),
		"PutLogGroupDeletionProtection": group.set("deletionProtectionEnabled"),
		"PutBearerTokenAuthentication":  group.set("bearerTokenAuthenticationEnabled"),
		"PutDataProtectionPolicy":       policy("Protection", true),
		"DeleteDataProtectionPolicy":    policy("Protection", false),
		"GetDataProtectionPolicy":       group.show(func(_ *call, g *record) doc { return doc{"policyDocument": g.Attrs["Protection"]} }),
		"PutIndexPolicy":                policy("Index", true),
		"DeleteIndexPolicy":             policy("Index", false),
		"DescribeIndexPolicies":         policies("indexPolicies", "Index"),
		"PutResourcePolicy":             policy("Policy", true),
		"DeleteResourcePolicy":          policy("Policy", false),
		"DescribeResourcePolicies":      policies("resourcePolicies", "Policy"),
		"TagResource":                   group.tag("tags"),
		"UntagResource":                 group.untag("tagKeys"),
		"ListTagsForResource":           group.mapTags("tags"),
	}
}

func createLogGroup(c *call) (doc, error) {
	name, groups := c.in.str("logGroupName"), c.table(logGroupKind)
	if !validName(name, 512, "._-/#") {
		return nil, fail(400, "InvalidParameterException", "Value at 'logGroupName' failed to satisfy constraint: Member must satisfy regular expression pattern: [\\.\\-_/#A-Za-z0-9]+")
	}
	if groups.has(name) {
		return nil, fail(400, "ResourceAlreadyExistsException", "The specified log group already exists")
	}
	groups.add(name, c.arn("logs", "log-group:"+name), doc{"logGroupClass": "STANDARD"}.with(c.in.without("tags")), c.in.tags("tags"))
	return nil, nil
}

func describeLogGroups(c *call) (doc, error) {
	show := func(g *record) doc {
		if !strings.Contains(g.Name, c.in.str("logGroupNamePattern")) {
			return nil
		}
		return g.Attrs.without("Protection", "Index", "Policy").with(doc{
			"arn": g.ARN + ":*", "logGroupArn": g.ARN, "creationTime": g.Created.UnixMilli(), "storedBytes": 0,
		})
	}
	if c.in.has("logGroupIdentifiers") {
		list := []doc{}
		for _, id := range c.in.strs("logGroupIdentifiers") {
			if g := c.table(logGroupKind).get(c.local("logs", "log-group:", id)); g != nil {
				list = append(list, show(g))
			}
		}
		return doc{"logGroups": list}, nil
	}
	list, next := c.table(logGroupKind).page(c.in.str("logGroupNamePrefix"), c.in.str("nextToken"), cmp.Or(c.in.num("limit"), 50), show)
	return doc{"logGroups": list, "nextToken": next}, nil
}
