package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/unfold/unfold/template/catalogue"
)

const macroKind = "AWS::CloudFormation::Macro"

// Change is what Cloud Control or a stack asks of a resource type's handler.
type Change struct {
	Operation        string // CREATE, UPDATE or DELETE
	Type, Identifier string
	Model            map[string]any // as it is to be; for a delete, as it is
}

// Failure is a handler's refusal.
type Failure struct {
	Code, Message string // Code is one of Cloud Control's handler error codes
	// Applied says that the change took effect all the same, as when a resource fails to stabilise.
	Applied bool
}

func (f *Failure) Error() string { return f.Message }

// Model returns a resource of the default account and region as its handler last had it, write-only
// properties included, or nil. It panics if the sandbox's folder cannot be read.
func (s *Sandbox) Model(typeName, identifier string) (model map[string]any) {
	c := s.as(DefaultAccount, "us-east-1")
	must(c.update(func() error {
		if found := c.model(s.schema(typeName), identifier); found != nil {
			model = found.clone()
		}
		return nil
	}))
	return model
}

func (c *call) model(s schema, id string) doc {
	r := c.table(s.name).get(id)
	if r == nil {
		return nil
	}
	if native, ok := natives()[s.name]; ok {
		return native.read(c, s, r)
	}
	if s.name == vpcKind {
		return c.withBlocks(r)
	}
	return r.Attrs
}

func resourceMissing(s schema, id string) *Failure {
	return &Failure{Code: "NotFound", Message: fmt.Sprintf("Resource of type '%s' with identifier '%s' was not found.", s.name, id)}
}

// handle stands for the handler of a type.
func (c *call) handle(s schema, operation, id string, model doc) *Failure {
	t := c.table(s.name)
	switch exists := t.has(id); {
	case operation == "CREATE" && exists:
		return &Failure{Code: "AlreadyExists", Message: fmt.Sprintf("Resource of type '%s' with identifier '%s' already exists.", s.name, id)}
	case operation != "CREATE" && !exists:
		return resourceMissing(s, id)
	case operation == "DELETE":
		model = c.model(s, id)
	}
	var failure *Failure
	if hook := c.box.opts.Handler; hook != nil {
		failure = hook(Change{operation, s.name, id, model.clone()})
		if failure != nil && !failure.Applied {
			return failure
		}
	}
	switch native, isNative := natives()[s.name]; {
	case isNative:
		if err := c.tx.Try(func() error { return native.write(c, s, operation, id, model) }); err != nil {
			return &Failure{Code: "InvalidRequest", Message: err.Error()}
		}
	case operation == "DELETE":
		t.delete(id)
	default:
		t.add(id, "", model, nil)
	}
	return failure
}

// kept returns the model for an update: what cannot be written stays as it was.
func (s schema) kept(old, model doc) doc {
	model = model.clone()
	for _, path := range slices.Concat(s.paths("readOnlyProperties"), s.paths("createOnlyProperties"), s.paths("primaryIdentifier")) {
		if value := valueAt(old, path); value != nil && !slices.Contains(path, "*") && (valueAt(model, path) == nil || s.covers("createOnlyProperties", path)) {
			setAt(model, path, value)
		}
	}
	return model
}

// complete returns a new resource's model with the values that AWS gives it, and its identifier.
func (c *call) complete(s schema, given doc) (model doc, id string) {
	model = given.clone()
	parts := strings.Split(s.name, "::")
	m := minting{call: c, service: strings.ToLower(parts[1]), noun: parts[2]}
	switch s.name { // These identifiers come from the properties, in ways that no schema tells.
	case "AWS::EC2::Route":
		model["CidrBlock"] = cmp.Or(model.str("DestinationCidrBlock"), model.str("DestinationIpv6CidrBlock"), model.str("DestinationPrefixListId"))
	case "AWS::EC2::VPCGatewayAttachment":
		model["AttachmentType"] = map[bool]string{true: "IGW", false: "VPN"}[model.has("InternetGatewayId")]
	case "AWS::EC2::SecurityGroup":
		model["GroupId"] = m.id("SecurityGroup")
		model["Id"] = model["GroupId"]
	case "AWS::EC2::Subnet":
		model["AvailabilityZone"] = cmp.Or(model.str("AvailabilityZone"), c.Region+"a")
	case vpcBlockKind:
		if !model.has("CidrBlock") && !model.has("Ipv6CidrBlock") {
			model["Ipv6CidrBlock"] = fmt.Sprintf("2001:db8:%x::/56", c.next("IPv6 block"))
		}
	case macroKind:
		model["Id"] = model["Name"]
	case "AWS::DocDB::DBCluster":
		model["Id"] = strings.ToLower(cmp.Or(model.str("DBClusterIdentifier"), "docdb-"+randomID(12)))
	case dbInstanceKind, dbClusterKind:
		if key := m.noun + "Identifier"; model.has(key) {
			model[key] = strings.ToLower(model.str(key))
		}
	}
	m.name = cmp.Or(model.str(m.noun+"Name"), model.str("Name"), model.str(m.noun+"Identifier"), strings.ToLower(m.noun+"-"+randomID(12)))
	for _, path := range slices.Concat(s.paths("primaryIdentifier"), s.paths("readOnlyProperties")) {
		if !slices.Contains(path, "*") && valueAt(model, path) == nil && s.hasRoomFor(model, path) {
			setAt(model, path, m.value(s, path, 0))
		}
	}
	if facts, ok := catalogue.Lookup(s.name); ok { // A name that may be left out is an attribute too.
		for _, key := range slices.AppendSeq(slices.Clone(facts.RefIdentifier), maps.Keys(facts.Attributes)) {
			if (key == "Name" || key == m.noun+"Name") && !model.has(key) && s.node(key) != nil {
				model[key] = m.name
			}
		}
	}
	return model, s.identifier(model)
}

// hasRoomFor reports whether a value can be set without making up an object that needs more members.
func (s schema) hasRoomFor(model doc, path []string) bool {
	for i := 1; i < len(path); i++ {
		if valueAt(model, path[:i]) == nil && len(s.node(path[:i]...).strs("required")) > 0 && !s.covers("readOnlyProperties", path[:i]) {
			return false
		}
	}
	return true
}

// minting draws one resource's read-only values. They have the right type and look, and no meaning.
type minting struct {
	*call
	service, noun, name string
}

func (m minting) id(noun string) string {
	prefix := map[string]string{"vpc": "vpc", "securitygroup": "sg", "routetable": "rtb", "internetgateway": "igw", "natgateway": "nat",
		"instance": "i", "volume": "vol", "launchtemplate": "lt", "allocation": "eipalloc"}[strings.ToLower(noun)]
	return cmp.Or(prefix, strings.ToLower(noun)) + "-" + strings.ReplaceAll(uuid.NewString(), "-", "")[:17]
}

func (m minting) value(s schema, path []string, depth int) any {
	node := s.node(path...)
	key := path[len(path)-1]
	ends := func(endings ...string) bool {
		return slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(strings.ToLower(key), ending) })
	}
	switch kind := node.str("type"); {
	case kind == "object" || node.has("properties"):
		object := doc{}
		for name := range node.doc("properties") {
			if depth < 3 {
				object[name] = m.value(s, append(slices.Clip(path), name), depth+1)
			}
		}
		return object
	case kind == "array":
		return []any{}
	case kind == "boolean":
		return false
	case kind == "integer" || kind == "number":
		return m.next(s.name + key)
	case ends("arn"):
		return m.arn(m.service, strings.ToLower(m.noun)+"/"+m.name)
	case ends("domainname", "dnsname", "address", "endpoint"):
		return m.name + "." + m.Region + "." + m.service + ".invalid"
	case ends("ip"):
		n := m.next("address")
		return fmt.Sprintf("198.18.%d.%d", n/256%256, n%256)
	case ends("port", "version", "versionnumber"):
		return fmt.Sprint(m.next(s.name + key))
	case key == "Name" || key == m.noun+"Name" || key == m.noun+"Identifier":
		return m.name
	}
	return m.id(cmp.Or(strings.TrimSuffix(strings.TrimPrefix(key, "Default"), "Id"), m.noun))
}

// ref is what Ref gives in a stack.
func (s schema) ref(id string, model doc) string {
	if facts, ok := catalogue.Lookup(s.name); ok && len(facts.RefIdentifier) > 0 {
		return schema{doc: doc{"primaryIdentifier": facts.RefIdentifier}}.identifier(model)
	}
	return id
}

// attribute is what Fn::GetAtt gives in a stack.
func (s schema) attribute(model doc, name string) (any, error) {
	switch value := valueAt(model, strings.Split(name, ".")).(type) {
	case nil:
		return nil, errors.New("Attribute '" + name + "' does not exist")
	case []any:
		return value, nil
	default:
		return fmt.Sprint(value), nil
	}
}
