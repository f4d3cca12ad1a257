package analyzer

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/unfold/unfold/template"
	"github.com/unfold/unfold/template/catalogue"
)

// The catalogue is stricter than the registry's schemas in a few places. A
// conformance test finds them, and these lists keep such templates from being refused.
var (
	overRequired = []string{
		"AWS::ARCZonalShift::ZonalAutoshiftConfiguration", "AWS::CloudFormation::HookTypeConfig", "AWS::CloudWatch::MetricStream",
		"AWS::Connect::DataTable", "AWS::Connect::DataTableAttribute", "AWS::Connect::DataTableRecord", "AWS::DataZone::PolicyGrant",
		"AWS::EC2::LocalGatewayRoute", "AWS::Glue::DataQualityRuleset", "AWS::ImageBuilder::ContainerRecipe",
		"AWS::ImageBuilder::ImagePipeline", "AWS::ObservabilityAdmin::TelemetryEnrichment", "AWS::PCAConnectorAD::ServicePrincipalName",
		"AWS::PCAConnectorAD::TemplateGroupAccessControlEntry", "AWS::QuickSight::ActionConnector",
		"AWS::Route53RecoveryControl::SafetyRule", "AWS::SSMContacts::ContactChannel", "AWS::SSMContacts::Plan", "AWS::SageMaker::Workteam",
	}
	unlisted = []string{"AWS::Route53::RecordSet/GeoProximityLocation"}
)

// shapeWalk checks one resource's properties. It follows nodes, not resolved
// values, so that each fault has a position.
type shapeWalk struct {
	*checker
	resource *template.Resource
	typ      *catalogue.Type
	// note says where the value being checked came from, if that may surprise.
	note string
}

func (w shapeWalk) check(n *template.Node, shape *catalogue.Shape, path []string, reach template.Reach) {
	if name, arg := n.Call(); name == "Fn::If" && len(arg.Items) == 3 {
		then := w.scope.Reach(arg.Items[0].Text)
		w.check(arg.Items[1], shape, path, max(reach, then))
		w.check(arg.Items[2], shape, path, max(reach, template.Dead-then))
		return
	} else if name != "" {
		// A function that joins or looks up text can still be of the wrong kind.
		v, _ := w.scope.Resolve(n, template.Offline)
		if _, unknown := v.(template.Unknown); v == nil || unknown || template.HasUnknown(v) || reach == template.Dead {
			return
		}
		w.note = w.scope.KeptNote(n)
		n = template.FromValue(v).At(n.Pos)
	}
	if n.Is(template.Null) || isOpaque(n) {
		return
	}
	if shape.Kind == catalogue.Union {
		options := slices.DeleteFunc(slices.Clone(shape.Options), func(s *catalogue.Shape) bool { return !fits(n, s) })
		if len(options) == 1 {
			w.check(n, options[0], path, reach)
		}
		return
	}
	if !fits(n, shape) {
		w.mismatch(n, shape, path, reach)
		return
	}
	switch shape.Kind {
	case catalogue.List:
		for _, item := range n.Items {
			w.check(item, shape.Element, append(path, "*"), reach)
		}
	case catalogue.Map:
		for _, f := range n.Fields {
			w.check(f.Value, shape.Element, append(path, "*"), reach)
		}
	case catalogue.Object, catalogue.Tag:
		w.object(n, shape, path, reach)
	}
}

// fits reports whether CloudFormation could coerce n to the outermost level of a shape.
func fits(n *template.Node, shape *catalogue.Shape) bool {
	text, scalar := n.Scalar()
	switch shape.Kind {
	case catalogue.String:
		return scalar
	case catalogue.Integer, catalogue.Number:
		_, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
		return err == nil || strings.Contains(text, "{{resolve:")
	case catalogue.Boolean:
		return strings.EqualFold(text, "true") || strings.EqualFold(text, "false") || strings.Contains(text, "{{resolve:")
	case catalogue.List:
		return n.Is(template.List)
	case catalogue.Map, catalogue.Object, catalogue.Tag:
		return n.Is(template.Map)
	}
	return true
}

// mismatch mostly warns: older types take forms that their schemas do not admit,
// such as one string for a list, a map for JSON text, or "" for a number.
func (w shapeWalk) mismatch(n *template.Node, shape *catalogue.Shape, path []string, reach template.Reach) {
	if len(path) == 0 || reach == template.Dead {
		return // the resolver reports Properties that are no map
	}
	want := map[catalogue.Kind]string{
		catalogue.String: "a string", catalogue.Integer: "an integer", catalogue.Number: "a number",
		catalogue.Boolean: "true or false", catalogue.List: "a list",
	}[shape.Kind]
	if want == "" {
		want = "a map"
	}
	numeric := shape.Kind == catalogue.Integer || shape.Kind == catalogue.Number
	_, scalar := n.Scalar()
	sure := numeric && n.Text != "" || !scalar && (numeric || shape.Kind == catalogue.Boolean)
	w.report(sure && reach == template.Live, n.Pos, "%s of %s (%s) should be %s, not this %s%s", strings.Join(path, "."), w.resource.ID, w.typ.Name, want, n.Kind, w.note)
}

func (w shapeWalk) object(n *template.Node, shape *catalogue.Shape, path []string, reach template.Reach) {
	if len(shape.Properties) == 0 && len(path) > 0 {
		return // the catalogue does not describe it
	}
	var meant []string // so that a misspelt property is not also a missing one
	for _, f := range n.Fields {
		here := append(path, f.Key)
		if p := shape.Properties[f.Key]; p != nil {
			w.check(f.Value, p.Shape, here, reach)
		} else {
			meant = append(meant, w.unknownProperty(f, shape, here, reach))
		}
	}
	var missing []string
	for name, p := range shape.Properties {
		if p.Required && n.Get(name) == nil && !slices.ContainsFunc(meant, func(hint string) bool { return strings.Contains(hint, `"`+name+`"`) }) {
			missing = append(missing, strings.Join(append(path, name), "."))
		}
	}
	// Services enforce what nested objects require less evenly than their schemas say.
	sure := len(path) == 0 && reach != template.Dead && !slices.Contains(overRequired, w.typ.Name)
	pos := n.Pos
	if len(path) == 0 {
		pos = w.resource.Pos
	}
	for _, name := range missing {
		w.report(sure, pos, "%s (%s) lacks the required property %s", w.resource.ID, w.typ.Name, name)
	}
}

// unknownProperty reports a key that the shape lacks, and returns the hint that it gave.
func (w shapeWalk) unknownProperty(f template.Field, shape *catalogue.Shape, path []string, reach template.Reach) string {
	if slices.Contains(unlisted, w.typ.Name+"/"+strings.Join(path, "/")) {
		return ""
	}
	v, err := w.scope.Resolve(f.Value, template.Offline)
	sure := reach != template.Dead && (v != nil || err != nil) && !w.isAttribute(path) // AWS::NoValue removes it first
	if sure && w.registered(RegistryQuery{Type: w.typ.Name, Property: slices.Clone(path)}) {
		return ""
	}
	hint := w.hint(f.Key, maps.Keys(shape.Properties))
	w.report(sure, f.Pos, "%s (%s) has no property %s%s", w.resource.ID, w.typ.Name, strings.Join(path, "."), hint)
	return hint
}

// isAttribute reports whether a path names a read-only value. The catalogue
// drops those from the properties, but some schemas accept them there.
func (w shapeWalk) isAttribute(path []string) bool {
	name := strings.Join(path, ".")
	for attribute := range w.typ.Attributes {
		if attribute == name || strings.HasPrefix(attribute, name+".") {
			return true
		}
	}
	return false
}
