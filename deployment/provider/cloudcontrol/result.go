package cloudcontrol

import (
	"maps"
	"slices"
	"strings"

	"github.com/unfold/unfold/deployment/provider"
	"github.com/unfold/unfold/deployment/provider/internal/kit"
	"github.com/unfold/unfold/deployment/provider/internal/registry"
	"github.com/unfold/unfold/template"
	"github.com/unfold/unfold/template/catalogue"
)

func dotted(path registry.Path) string { return strings.Join(path, ".") }

// attributeNames lists what Fn::GetAtt may read.
func (o *op) attributeNames() []string {
	names := kit.Map(o.schema.ReadOnly, dotted)
	if facts, ok := catalogue.Lookup(o.Type); ok {
		names = slices.AppendSeq(names, maps.Keys(facts.Attributes))
	}
	return slices.DeleteFunc(names, func(name string) bool { return strings.Contains(name, "*") })
}

// refNames lists the parts of what Ref returns. No schema says, and the catalogue misses a few.
func (o *op) refNames() []string {
	switch o.Type {
	case "AWS::ApplicationAutoScaling::ScalingPolicy":
		return []string{"Arn"}
	case "AWS::AutoScaling::LifecycleHook":
		return []string{"LifecycleHookName"}
	case "AWS::Lambda::Permission":
		return []string{"Id"}
	case "AWS::Logs::MetricFilter":
		return []string{"FilterName"}
	}
	if facts, ok := catalogue.Lookup(o.Type); ok {
		return kit.Map(facts.RefIdentifier, func(name string) string { return strings.ReplaceAll(name, "/", ".") })
	}
	return nil
}

func (o *op) identifierSuffices() bool {
	return len(kit.Missing(append(o.attributeNames(), o.refNames()...), kit.Map(o.schema.Primary, dotted))) == 0
}

// complete reports whether a result has every attribute.
func (o *op) complete(result provider.Result) bool {
	return !slices.ContainsFunc(o.attributeNames(), func(name string) bool { return result.Attrs[name] == nil })
}

// result lays what was read over what was known: some values are given only once, or only by another tier.
func (o *op) result(known provider.Result, live model) provider.Result {
	parts := map[string]string{}
	if split := strings.SplitN(known.ID, "|", len(o.schema.Primary)); len(split) == len(o.schema.Primary) {
		for i, path := range o.schema.Primary {
			parts[dotted(path)] = split[i]
		}
	}
	value := func(name string) any {
		if part, ok := parts[name]; ok {
			return part
		}
		path := strings.Split(name, ".")
		for _, found := range []any{registry.At(live, path), live[name], live[strings.Join(path, "")]} {
			if found != nil {
				return found
			}
		}
		return registry.At(o.Props, path)
	}

	attrs := map[string]any{}
	maps.Copy(attrs, known.Attrs)
	for _, name := range slices.AppendSeq(o.attributeNames(), maps.Keys(parts)) {
		if setAttribute(attrs, name, value(name)); attrs[name] == nil && live != nil && o.schema.Root.Member(name).Is("array") {
			attrs[name] = []any{} // handlers leave an empty list out
		}
	}
	known.Attrs = attrs
	// Create may have had only the identifier to go by. A Ref that dependents hold must not change.
	if ref := o.ref(known.ID, value); ref != "" && (known.Ref == "" || known.Ref == known.ID) {
		known.Ref = ref
	} else if known.Ref == "" {
		known.Ref = known.ID
	}
	return known
}

func (o *op) ref(id string, value func(name string) any) string {
	if _, rule, ok := strings.Cut(id, ":rule/"); ok && o.Type == "AWS::Events::Rule" {
		if i := strings.LastIndex(rule, "/"); i >= 0 { // only a custom bus is named
			return rule[:i] + "|" + rule[i+1:]
		}
		return rule
	}
	parts := kit.Map(o.refNames(), func(name string) string {
		text, _ := template.Text(value(name))
		return text
	})
	if slices.Contains(parts, "") {
		return ""
	}
	return strings.Join(parts, "|")
}

func setAttribute(attrs map[string]any, name string, value any) {
	switch value := value.(type) {
	case nil:
	case []any:
		attrs[name] = append([]any{}, kit.Map(value, attributeText)...)
	case map[string]any:
		attrs[name] = attributeText(value)
		for member, inner := range value {
			setAttribute(attrs, name+"."+member, inner)
		}
	default:
		attrs[name] = attributeText(value)
	}
}

func attributeText(value any) any {
	text, ok := template.Text(value)
	if !ok {
		text, _ = kit.Document(value) // it came from JSON
	}
	return text
}
