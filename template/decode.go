package template

import (
	"slices"
	"strings"

	"github.com/unfold/unfold/internal/suggest"
)

const formatError = "Template format error: "

// Decode reads a macro-free template, and checks all that needs no parameter
// value: its structure, and the form of every function. It always returns a
// template, without the parts that it could not read.
func Decode(root *Node) (*Template, Diagnostics) { return decode(root, false) }

// DecodeUnexpanded reads a template whose macros have not run. It skips what a
// macro would replace, and a name that a macro could define resolves to an
// unknown. The result can be bound and checked, but must not be deployed.
func DecodeUnexpanded(root *Node) (*Template, Diagnostics) { return decode(root, true) }

type decoder struct {
	t     *Template
	diags Diagnostics
}

func decode(root *Node, unexpanded bool) (*Template, Diagnostics) {
	t := &Template{
		Root: root, Unexpanded: unexpanded,
		parameters: map[string]*Parameter{}, conditions: map[string]*Node{},
		resources: map[string]*Resource{}, mappings: map[string]map[string]map[string]*Node{},
	}
	d := &decoder{t: t, diags: root.Warnings()}
	if !root.Is(Map) {
		var pos Pos
		if root != nil {
			pos = root.Pos
		}
		d.diags.Errorf(pos, formatError+"unsupported structure. A template is a map with a Resources section")
		return t, d.diags
	}
	if resources := root.Get("Resources"); len(resources.Members()) > MaxResources {
		d.diags.Errorf(resources.Pos, "%v", tooManyResources(Pos{}))
		return t, d.diags
	}
	d.header(root)
	for _, f := range d.section("Parameters") {
		d.parameter(f)
	}
	for _, f := range d.section("Mappings") {
		d.mapping(f)
	}
	t.Conditions = d.section("Conditions")
	for _, f := range t.Conditions {
		t.conditions[f.Key] = f.Value
	}
	for _, f := range t.Conditions {
		d.expression(f.Value, inCondition, "Conditions", f.Key)
	}
	for _, f := range d.section("Rules") {
		d.rule(f)
	}
	for _, f := range d.section("Resources") {
		d.resource(f)
	}
	for _, f := range d.section("Outputs") {
		d.output(f)
	}
	return t, d.diags.Sorted()
}

func (d *decoder) header(root *Node) {
	if !d.t.Unexpanded {
		d.keys(root, "Invalid template property or properties [%s]", "AWSTemplateFormatVersion", "Description", "Metadata",
			"Parameters", "Rules", "Mappings", "Conditions", "Transform", "Resources", "Outputs", "Hooks")
		if n := root.Get("Transform"); n != nil && (n.Text != "" || len(n.Items)+len(n.Fields) > 0) {
			d.diags.Errorf(n.Pos, "the template's Transform has not been expanded")
		}
		if n := root.Get("Hooks"); len(n.Members()) > 0 {
			d.diags.Errorf(n.Pos, "the Hooks section is not supported: only CloudFormation can run its hooks")
		}
		if n := root.Get("Resources"); n == nil || n.Is(Null) || (n.Is(Map) && len(n.Fields) == 0) {
			d.diags.Errorf(root.Pos, formatError+"At least one Resources member must be defined.")
		}
	}
	if n := root.Get("AWSTemplateFormatVersion"); n != nil && n.Text != "2010-09-09" {
		d.diags.Errorf(n.Pos, formatError+"%s is not a supported value for AWSTemplateFormatVersion; use 2010-09-09", n.CompactJSON())
	}
	if n := root.Get("Description"); n != nil && !n.Is(Null) {
		d.t.Description, _ = d.text(n, "Description")
	}
}

// section returns the members of a top-level section, less any macro's.
func (d *decoder) section(name string) []Field {
	n := d.t.Root.Get(name)
	if n != nil && !n.Is(Map) && !n.Is(Null) {
		d.diags.Errorf(n.Pos, formatError+"Any %s member must be an object.%s", name, noBreakSpaceHint(n))
	}
	return slices.DeleteFunc(slices.Clone(n.Members()), d.macro)
}

// noBreakSpaceHint explains a text that looks like a map.
func noBreakSpaceHint(n *Node) string {
	if key, _, found := strings.Cut(n.Text, ":\u00A0"); found {
		return " A no-break space follows \"" + key + ":\"; replace it with an ordinary one."
	}
	return ""
}

// macro reports whether f is for a macro to replace, which is a fault in a macro-free template.
func (d *decoder) macro(f Field) bool {
	loop := strings.HasPrefix(f.Key, "Fn::ForEach")
	if !loop && f.Key != "Fn::Transform" {
		return false
	}
	if loop && !d.t.Unexpanded {
		d.diags.Errorf(f.Pos, needsExtensions, f.Key)
	} else if !d.t.Unexpanded {
		d.diags.Errorf(f.Pos, "Fn::Transform has not been expanded")
	}
	return true
}

// member reports whether a section's member is a map that no macro will change.
func (d *decoder) member(f Field, section string) bool {
	if !f.Value.Is(Map) {
		d.diags.Errorf(f.Pos, formatError+"[/%s/%s] Any %[1]s member must be an object.%[3]s", section, f.Key, noBreakSpaceHint(f.Value))
		return false
	}
	return !slices.ContainsFunc(f.Value.Fields, d.macro)
}

// keys reports each key of n that is not allowed.
func (d *decoder) keys(n *Node, format string, allowed ...string) {
	for _, f := range n.Members() {
		if !slices.Contains(allowed, f.Key) {
			d.diags.Errorf(f.Pos, format+"%s", f.Key, suggest.Hint(f.Key, slices.Values(allowed)))
		}
	}
}

// ignoredKeys warns of each key of n that is not known, where CloudFormation passes over such keys.
func (d *decoder) ignoredKeys(n *Node, owner string, known ...string) {
	for _, f := range n.Members() {
		if !slices.Contains(known, f.Key) {
			d.diags.Warnf(f.Pos, "%s has no property %s, so it is ignored%s", owner, f.Key, suggest.Hint(f.Key, slices.Values(known)))
		}
	}
}

// text returns a literal that may be absent.
func (d *decoder) text(n *Node, what string) (string, bool) {
	text, ok := n.Scalar()
	if n != nil && !ok {
		d.diags.Errorf(n.Pos, formatError+"Every %s member must be a string.", what)
	}
	return text, ok
}

func (d *decoder) name(f Field, what string) {
	other := func(r rune) bool { return (r < '0' || r > '9') && (r < 'A' || r > 'Z') && (r < 'a' || r > 'z') }
	if f.Key == "" || strings.ContainsFunc(f.Key, other) {
		d.diags.Errorf(f.Pos, formatError+"%s name %s is non alphanumeric.", what, f.Key)
	} else if len(f.Key) > 255 {
		d.diags.Errorf(f.Pos, formatError+"%s name %s is longer than 255 characters.", what, f.Key)
	}
}

func (d *decoder) mapping(f Field) {
	d.t.mappings[f.Key] = nil // declared, but with unknown content until it proves sound
	if !d.member(f, "Mappings") {
		return
	}
	rows := map[string]map[string]*Node{}
	sound := true
	for _, row := range f.Value.Fields {
		if !row.Value.Is(Map) {
			d.diags.Errorf(row.Pos, formatError+"Every Mappings member %s must be a map.", row.Key)
			sound = false
		}
		rows[row.Key] = make(map[string]*Node, len(row.Value.Fields))
		for _, cell := range row.Value.Fields {
			rows[row.Key][cell.Key] = cell.Value
			if d.macro(cell) || slices.ContainsFunc(cell.Value.Fields, d.macro) {
				sound = false
			} else if cell.Value.Is(Map) || cell.Value.Is(Null) {
				d.diags.Errorf(cell.Value.Pos, formatError+"Every Mappings attribute must be a String or a List.")
				sound = false
			}
		}
	}
	if sound {
		d.t.mappings[f.Key] = rows
	}
}

func (d *decoder) rule(f Field) {
	if !d.member(f, "Rules") {
		return
	}
	d.ignoredKeys(f.Value, "a rule", "RuleCondition", "Assertions")
	rule := &Rule{Name: f.Key, Condition: f.Value.Get("RuleCondition")}
	d.expression(rule.Condition, inRule, "Rules", f.Key, "RuleCondition")
	assertions := f.Value.Get("Assertions")
	if !assertions.Is(List) {
		d.diags.Errorf(f.Pos, formatError+"Rule %s must contain a list of Assertions.", f.Key)
		return
	}
	for _, item := range assertions.Items {
		d.ignoredKeys(item, "an assertion", "Assert", "AssertDescription")
		a := Assertion{Assert: item.Get("Assert")}
		a.Description, _ = item.Get("AssertDescription").Scalar()
		if a.Assert == nil {
			d.diags.Errorf(item.Pos, formatError+"Every assertion of rule %s must contain an Assert.", f.Key)
			continue
		}
		d.expression(a.Assert, inRule, "Rules", f.Key, "Assertions")
		rule.Assertions = append(rule.Assertions, a)
	}
	d.t.Rules = append(d.t.Rules, rule)
}

func (d *decoder) resource(f Field) {
	d.name(f, "Resource")
	if p := d.t.parameters[f.Key]; p != nil {
		d.diags.Errorf(f.Pos, "Template error: %s names both this resource and the parameter on line %d", f.Key, p.Pos.Line)
	}
	// Even a broken resource is declared, so that references to it add no further faults.
	n := f.Value
	r := &Resource{ID: f.Key, Pos: f.Pos, Node: f.Value}
	d.t.resources[r.ID] = r
	d.t.Resources = append(d.t.Resources, r)
	if !d.member(f, "Resources") {
		return
	}
	if n.Get("Type") == nil {
		d.diags.Errorf(f.Pos, formatError+"[/Resources/%s] Every Resources object must contain a Type member.", f.Key)
	} else if text, ok := d.text(n.Get("Type"), "Type"); ok && text == "" {
		d.diags.Errorf(f.Pos, formatError+"[/Resources/%s] The Type member is empty.", f.Key)
	} else {
		r.Type = text
	}
	if !d.t.Unexpanded || !strings.HasPrefix(r.Type, "AWS::Serverless::") {
		d.keys(n, "Invalid template resource property '%s'", "Type", "Properties", "Metadata", "DependsOn", "Condition",
			"DeletionPolicy", "UpdateReplacePolicy", "CreationPolicy", "UpdatePolicy", "Version", "Description")
	}
	r.Condition = d.conditionName(n.Get("Condition"), "Resources")
	d.dependsOn(r, n.Get("DependsOn"))
	part := func(key string, where context) *Node {
		value := n.Get(key)
		if value.Is(Null) {
			return nil
		}
		d.expression(value, where, "Resources", f.Key, key)
		return value
	}
	r.Properties = part("Properties", inValue)
	r.Metadata = part("Metadata", inMetadata)
	r.CreationPolicy = part("CreationPolicy", inValue)
	r.UpdatePolicy = part("UpdatePolicy", inValue)
	r.DeletionPolicy = part("DeletionPolicy", inValue)
	r.UpdateReplacePolicy = part("UpdateReplacePolicy", inValue)
}

func (d *decoder) dependsOn(r *Resource, n *Node) {
	if n == nil {
		return
	}
	items := n.Items
	if !n.Is(List) {
		items = []*Node{n}
	}
	for _, item := range items {
		if id, ok := item.Scalar(); ok {
			r.DependsOn = append(r.DependsOn, id)
			r.dependsOn = append(r.dependsOn, item)
		} else if !d.t.Unexpanded {
			d.diags.Errorf(item.Pos, formatError+"DependsOn must be a string or list of strings.")
		}
	}
}

func (d *decoder) conditionName(n *Node, section string) string {
	if name, _ := n.Call(); name != "" && d.t.Unexpanded {
		return name // no such condition, so it is unknown
	}
	name, ok := d.text(n, "Condition")
	if ok {
		d.conditionExists(n, formatError+"Unresolved dependencies [%s]. Cannot reference an undefined condition in the "+section+" block of the template")
	}
	return name
}

func (d *decoder) output(f Field) {
	d.name(f, "Outputs")
	if !d.member(f, "Outputs") {
		return
	}
	n := f.Value
	d.keys(n, "Invalid outputs property : [%s]", "Value", "Description", "Export", "Condition")
	o := &OutputDecl{Name: f.Key, Pos: f.Pos, Value: n.Get("Value"), Description: n.Get("Description"), ExportName: n.Get("Export", "Name")}
	o.Condition = d.conditionName(n.Get("Condition"), "Outputs")
	if export := n.Get("Export"); export != nil && o.ExportName == nil && !d.t.Unexpanded {
		d.diags.Errorf(export.Pos, formatError+"The Export of output %s must be a map with a Name.", f.Key)
	} else if o.ExportName != nil {
		d.keys(export, "Invalid export property '%s'", "Name")
	}
	if o.Value == nil {
		d.diags.Errorf(f.Pos, formatError+"Every Outputs member must contain a Value object")
		return
	}
	d.expression(o.Value, inValue, "Outputs", f.Key, "Value")
	d.expression(o.Description, inMetadata, "Outputs", f.Key, "Description")
	d.expression(o.ExportName, inValue, "Outputs", f.Key, "Export", "Name")
	d.t.Outputs = append(d.t.Outputs, o)
}
