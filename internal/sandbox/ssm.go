package sandbox

import (
	"cmp"
	"encoding/base64"
	"slices"
	"strconv"
	"strings"
)

const (
	parameterKind        = "AWS::SSM::Parameter"
	parameterVersionKind = "SSM::Version"
)

func ssmOperations() operations {
	parameter := find(parameterKind, input("Name"), func(_ *call, name string) error {
		return fail(400, "ParameterNotFound", "Parameter %s not found.", name)
	})
	tagged := find(parameterKind, input("ResourceId"), func(*call, string) error { return fail(400, "InvalidResourceId", "The resource ID is not valid.") })
	return operations{
		"PutParameter": putParameter,
		"GetParameter": func(c *call) (doc, error) {
			p, err := c.parameter(c.in.str("Name"))
			return doc{"Parameter": p}, err
		},
		"GetParameters":      getParameters,
		"DescribeParameters": describeParameters,
		"DeleteParameter": parameter.with(func(c *call, p *record) (doc, error) {
			c.table(parameterKind).delete(p.Name)
			c.table(parameterVersionKind).deleteAll(p.Name + ":")
			return nil, nil
		}),
		"AddTagsToResource":      tagged.tag("Tags"),
		"RemoveTagsFromResource": tagged.untag("TagKeys"),
		"ListTagsForResource":    tagged.listTags("TagList"),
	}
}

func putParameter(c *call) (doc, error) {
	name, parameters := c.in.str("Name"), c.table(parameterKind)
	p := parameters.get(name)
	switch {
	case !validName(name, 1011, "_.-/") || strings.Contains(name, "/") && name[0] != '/':
		return nil, fail(400, "ValidationException", "Parameter name must be a fully qualified name, of letters, numbers and the symbols .-_/")
	case c.in.str("Value") == "":
		return nil, fail(400, "ValidationException", "1 validation error detected: Value at 'value' failed to satisfy constraint: Member must have length greater than or equal to 1")
	case c.in.is("Overwrite") && len(c.in.docs("Tags")) > 0:
		return nil, fail(400, "ValidationException", "Invalid request: tags and overwrite can't be used together.")
	case p != nil && !c.in.is("Overwrite"):
		return nil, fail(400, "ParameterAlreadyExists", "The parameter already exists. To overwrite this value, set the overwrite option in the request to true.")
	case p != nil && p.Attrs.str("Tier") == "Advanced" && c.in.str("Tier") == "Standard":
		return nil, fail(400, "ValidationException", "This parameter uses the advanced-parameter tier. You can't downgrade a parameter from the advanced-parameter tier to the standard-parameter tier.")
	case p == nil && !c.in.has("Type"):
		return nil, fail(400, "ValidationException", "A parameter type is required when you create a parameter.")
	case p == nil:
		p = parameters.add(name, c.arn("ssm", "parameter/"+strings.TrimPrefix(name, "/")), doc{"Tier": "Standard", "DataType": "text"}, c.in.tags("Tags"))
	}
	p.Attrs = p.Attrs.with(c.in.without("Tags", "Overwrite", "Policies")).with(doc{
		"Version": p.Attrs.num("Version") + 1, "ARN": p.ARN, "LastModifiedDate": epoch(c.now),
	})
	if p.Attrs.str("Tier") == "Standard" && len(p.Attrs.str("Value")) > 4096 {
		return nil, fail(400, "ValidationException", "Standard tier parameters support a maximum parameter value of 4096 characters.")
	}
	parameters.put(p)
	c.table(parameterVersionKind).add(name+":"+p.Attrs.str("Version"), "", p.Attrs, nil)
	return p.Attrs.pick("Version", "Tier"), nil
}

// parameter reads a name or ARN, with an optional :version.
func (c *call) parameter(selector string) (doc, error) {
	name, version, _ := strings.Cut(c.local("ssm", "parameter", selector), ":")
	if strings.HasPrefix(selector, "arn:") && !c.table(parameterKind).has(name) {
		name = strings.TrimPrefix(name, "/")
	}
	p := c.table(parameterKind).get(name)
	if public := c.publicParameter(name); public != nil {
		return public, nil
	}
	if p == nil {
		return nil, fail(400, "ParameterNotFound", "Parameter %s not found.", name)
	}
	if version != "" {
		if p = c.table(parameterVersionKind).get(name + ":" + version); p == nil {
			return nil, fail(400, "ParameterVersionNotFound", "Systems Manager could not find version %s of %s.", version, name)
		}
		p.Attrs["Selector"] = ":" + version
	}
	out := p.Attrs.pick("Name", "Type", "Value", "Version", "ARN", "DataType", "LastModifiedDate", "Selector")
	if out.str("Type") == "SecureString" && !c.in.is("WithDecryption") {
		out["Value"] = base64.StdEncoding.EncodeToString([]byte("encrypted:" + strconv.Itoa(len(out.str("Value")))))
	}
	return out, nil
}

func getParameters(c *call) (doc, error) {
	if len(c.in.strs("Names")) > 10 {
		return nil, fail(400, "ValidationException", "1 validation error detected: Value at 'names' failed to satisfy constraint: Member must have length less than or equal to 10")
	}
	found, invalid := []doc{}, []string{}
	for _, name := range c.in.strs("Names") {
		if p, err := c.parameter(name); err == nil {
			found = append(found, p)
		} else {
			invalid = append(invalid, name)
		}
	}
	return doc{"Parameters": found, "InvalidParameters": invalid}, nil
}

func describeParameters(c *call) (doc, error) {
	var (
		prefix string
		exact  []string
	)
	for _, filter := range append(c.in.docs("ParameterFilters"), c.in.docs("Filters")...) {
		values := filter.strs("Values")
		if filter.str("Key") != "Name" || len(values) != 1 {
			return nil, c.unsupported("DescribeParameters with a filter other than one name")
		}
		if prefix = values[0]; filter.str("Option") != "BeginsWith" {
			exact = values
		}
	}
	list, next := c.table(parameterKind).page(prefix, c.in.str("NextToken"), cmp.Or(c.in.num("MaxResults"), 10), func(p *record) doc {
		if exact != nil && !slices.Contains(exact, p.Name) {
			return nil
		}
		return p.Attrs.without("Value")
	})
	return doc{"Parameters": list, "NextToken": next}, nil
}
