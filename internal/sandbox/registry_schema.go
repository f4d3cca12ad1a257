package sandbox

import (
	"maps"
	"slices"
	"strings"

	"github.com/unfold/unfold/template/catalogue"
)

// schema is a resource type's schema, as the registry holds it.
type schema struct {
	doc
	name string
}

// schema returns the zero value for a type that the registry lacks.
func (s *Sandbox) schema(typeName string) schema {
	if s.opts.Schema != nil {
		if supplied := parse(s.opts.Schema(typeName)); supplied != nil {
			return schema{supplied, typeName}
		}
	}
	if facts, ok := catalogue.Lookup(typeName); ok {
		return schema{deriveSchema(facts), typeName}
	}
	return schema{}
}

func (c *call) registeredType(name string) (schema, error) {
	s := c.box.schema(name)
	if s.doc == nil {
		return s, fail(404, "TypeNotFoundException", "The type '%s' cannot be found.", name)
	}
	return s, nil
}

func describeType(c *call) (doc, error) {
	if c.in.str("Type") != "RESOURCE" {
		return nil, c.unsupported("DescribeType of anything but a resource type by name")
	}
	s, err := c.registeredType(c.in.str("TypeName"))
	if err != nil {
		return nil, err
	}
	return doc{"Type": "RESOURCE", "TypeName": s.name, "ProvisioningType": s.provisioning(), "Schema": string(encode(s.doc))}, nil
}

const nonProvisionable = "NON_PROVISIONABLE"

// provisioning goes by the schema's handlers. The catalogue and cfn-lint leave those out, so
// without them it knows only some of the types that Cloud Control cannot make.
func (s schema) provisioning() string {
	switch handlers := s.doc.doc("handlers"); {
	case handlers.has("create") && handlers.has("update"):
	case handlers.has("create"):
		return "IMMUTABLE"
	case handlers != nil, len(s.paths("primaryIdentifier")) == 0, slices.Contains([]string{
		"AWS::AppSync::ApiKey", macroKind, "AWS::CloudFormation::WaitCondition", "AWS::EC2::NetworkAclEntry", "AWS::Glue::Table",
		"AWS::IAM::AccessKey", "AWS::Route53::RecordSet", topicPolicyKind, queuePolicyKind,
	}, s.name):
		return nonProvisionable
	}
	return "FULLY_MUTABLE"
}

// paths reads one of the schema's lists of properties. In a path, "*" is any member.
func (s schema) paths(list string) (paths [][]string) {
	for _, pointer := range s.strs(list) {
		paths = append(paths, strings.Split(strings.TrimPrefix(pointer, "/properties/"), "/"))
	}
	return paths
}

// resolve follows a node's references.
func (s schema) resolve(node doc) doc {
	for range 32 { // A schema may be supplied with a cycle in it.
		if !node.has("$ref") {
			break
		}
		node = asDoc(valueAt(s.doc, strings.Split(node.str("$ref"), "/")[1:]))
	}
	return node
}

// node returns the part of the schema that describes a path of names, or nil.
func (s schema) node(path ...string) doc {
	node := s.doc
	for _, name := range path {
		node = s.resolve(node.doc("properties").doc(name))
	}
	return node
}

// deriveSchema writes what the catalogue knows in the registry's form. It knows of no write-only property.
func deriveSchema(facts *catalogue.Type) doc {
	definitions := schemaDefinitions{}
	out := definitions.object(facts.Properties)
	var readOnly [][]string
	for _, name := range slices.Sorted(maps.Keys(facts.Attributes)) {
		path := strings.Split(name, ".")
		if facts.Properties[path[0]] != nil {
			if len(path) == 2 && facts.Attributes[name].Kind == catalogue.String {
				readOnly = append(readOnly, path)
			}
			continue
		}
		readOnly = append(readOnly, path)
		node := out
		for i, part := range path {
			members := node.doc("properties")
			if i == len(path)-1 && members != nil {
				members[part] = definitions.shape(facts.Attributes[name])
			} else if !members.has(part) && members != nil {
				members[part] = doc{"type": "object", "properties": doc{}}
			}
			node = members.doc(part)
		}
	}
	var primary [][]string
	for _, name := range facts.PrimaryIdentifier {
		path := strings.Split(name, "/")
		primary = append(primary, path)
		if !out.doc("properties").has(path[0]) {
			out.doc("properties")[path[0]] = doc{"type": "string"}
			readOnly = append(readOnly, path[:1])
		}
	}
	always, maybe := facts.ReplacementPaths()
	out = out.with(doc{
		"typeName": facts.Name, "definitions": doc(definitions), "primaryIdentifier": pointers(primary), "readOnlyProperties": pointers(readOnly),
		"createOnlyProperties": pointers(always), "conditionalCreateOnlyProperties": pointers(maybe), "tagging": doc{"taggable": false},
	})
	if facts.TagProperty != "" {
		out["tagging"] = doc{"taggable": true, "tagProperty": "/properties/" + facts.TagProperty}
	}
	if facts.Name == permissionKind { // Lambda turns an account into the ARN of its root.
		out["propertyTransform"] = doc{"/properties/Principal": `"arn:[a-z-]+:iam::" & Principal & ":root"`}
	}
	switch facts.Name { // the commonest of the types whose real schemas say so
	case "AWS::EC2::EIPAssociation", "AWS::EC2::SubnetNetworkAclAssociation", "AWS::EC2::SubnetRouteTableAssociation",
		"AWS::EC2::VPCDHCPOptionsAssociation", "AWS::EC2::VPCGatewayAttachment", "AWS::Logs::MetricFilter", "AWS::Logs::SubscriptionFilter":
		out["replacementStrategy"] = "delete_then_create"
	}
	return out
}

func pointers(paths [][]string) []string {
	list := []string{}
	for _, path := range paths {
		list = append(list, "/properties/"+strings.Join(path, "/"))
	}
	return list
}

type schemaDefinitions doc

func (d schemaDefinitions) object(properties map[string]*catalogue.Property) doc {
	members := doc{}
	required := []string{}
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		members[name] = d.shape(properties[name].Shape)
		if properties[name].Required {
			required = append(required, name)
		}
	}
	return doc{"type": "object", "properties": members, "required": required, "additionalProperties": len(members) == 0}
}

func (d schemaDefinitions) shape(shape *catalogue.Shape) doc {
	switch shape.Kind {
	case catalogue.JSON:
		return doc{"type": []string{"object", "string", "array"}}
	case catalogue.List:
		return doc{"type": "array", "items": d.shape(shape.Element)}
	case catalogue.Map:
		return doc{"type": "object", "additionalProperties": d.shape(shape.Element)}
	case catalogue.Tag:
		return d.object(shape.Properties)
	case catalogue.Object:
		if d[shape.Name] == nil {
			d[shape.Name] = doc{} // It may contain itself.
			d[shape.Name] = d.object(shape.Properties)
		}
		return doc{"$ref": "#/definitions/" + shape.Name}
	case catalogue.Union:
		var options []doc
		for _, option := range shape.Options {
			options = append(options, d.shape(option))
		}
		return doc{"anyOf": options}
	}
	return doc{"type": map[catalogue.Kind]string{
		catalogue.String: "string", catalogue.Integer: "integer", catalogue.Number: "number", catalogue.Boolean: "boolean"}[shape.Kind]}
}
