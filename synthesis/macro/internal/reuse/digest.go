package reuse

import (
	"crypto/sha1"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/unfold/unfold/internal/nodes"
	"github.com/unfold/unfold/template"
)

// layerDigests digests a layer's declaration, with the parameters in its texts resolved.
func layerDigests(v *samView, id string) []string {
	properties := v.layerProperties(id)
	for _, name := range []string{"LayerName", "LicenseInfo", "Description", "RetentionPolicy"} {
		if n := properties.Get(name); n != nil {
			properties.Set(name, v.withParameters(n))
		}
	}
	declaration := pick(v.declared[id], "Type", "Condition", "DependsOn")
	declaration.Set("Properties", properties)
	return []string{v.digest(template.NewMap(template.Field{Key: id, Value: declaration}))}
}

func (v *samView) layerProperties(id string) *template.Node {
	properties := template.NewMap()
	for _, from := range []*template.Node{v.input.Get("Globals", "LayerVersion"), v.declared[id].Get("Properties")} {
		for _, f := range from.Members() {
			properties.Set(f.Key, f.Value.Clone())
		}
	}
	return properties
}

// withParameters resolves a Ref or the variables of an Fn::Sub as SAM does, which leaves the Fn::Sub in place.
func (v *samView) withParameters(n *template.Node) *template.Node {
	n = n.Clone()
	n.Walk(func(n *template.Node) bool {
		switch function, arg := n.Call(); function {
		case "Ref":
			if value, ok := v.parameter(arg.Text); ok {
				*n = *template.NewString(value)
			}
		case "Fn::Sub":
			if len(arg.Items) > 0 {
				arg = arg.Items[0]
			}
			for _, part := range template.ParseSub(arg.Text) {
				if value, ok := v.parameter(part.Text); ok && part.Variable {
					arg.Text = strings.ReplaceAll(arg.Text, "${"+part.Text+"}", value)
				}
			}
		}
		return true
	})
	return n
}

// publishingLayers returns, by ID, the properties of those of a function's layers whose change publishes a version of it.
func (v *samView) publishingLayers(id string) *template.Node {
	layers := template.NewMap()
	if all, _ := v.property(id, "AutoPublishAliasAllProperties").Scalar(); all == "" {
		return layers
	}
	v.made[id].Get("Properties", "Layers").Walk(func(n *template.Node) bool {
		layer := v.sourceOf(n.Text)
		if publishes, _ := v.property(layer, "PublishLambdaVersion").Scalar(); v.declared[layer] != nil && publishes != "" && publishes != "false" {
			layers.Set(layer, v.layerProperties(layer))
		}
		return true
	})
	return layers
}

// versionDigests digests a function's code with a few of its settings, or else all of its properties.
func versionDigests(v *samView, id string) []string {
	if given, _ := v.text(v.property(id, "AutoPublishCodeSha256")); given != "" {
		return []string{given}
	}
	properties := v.made[id].Get("Properties")

	settings := template.NewMap()
	settings.Fields = slices.Concat(v.withParameters(properties.Get("Code")).Members(), properties.Get("Environment").Members(),
		pick(properties, "MemorySize").Fields)
	withSnapStart := template.NewMap(slices.Concat(settings.Fields, pick(properties, "SnapStart").Fields)...)

	all := template.NewMap(slices.Concat(properties.Members(), v.publishingLayers(id).Fields)...)
	withoutRole := all.Clone() // SAM adds the role that it makes only afterwards.
	withoutRole.Delete("Role")

	var digests []string
	for _, candidate := range []*template.Node{withSnapStart, settings, withoutRole, all} {
		for _, names := range v.writtenNames(candidate) {
			written := candidate.Clone()
			nodes.MapStrings(written, strings.NewReplacer(names...).Replace)
			digests = append(digests, v.digest(written))
		}
	}
	return digests
}

// writtenNames returns two ways to undo SAM's renaming in n, which comes after it digests: of
// layers alone, and also of references such as Function.Alias. Each is old and new names in turn.
func (v *samView) writtenNames(n *template.Node) [2][]string {
	text := string(n.CompactJSON())
	var layers, parts []string
	for _, id := range slices.Sorted(maps.Keys(v.made)) {
		if v.declared[id] != nil || !strings.Contains(text, id) {
			continue
		}
		_, function := v.made[id].Get("Properties", "FunctionName").Call()
		_, api := v.made[id].Get("Properties", "RestApiId").Call()
		switch kind := typeOf(v.made[id]); {
		case kind == "AWS::Lambda::LayerVersion":
			layers = append(layers, id, v.sourceOf(id))
		case function != nil && (kind == "AWS::Lambda::Version" || kind == "AWS::Lambda::Alias"):
			parts = append(parts, id, function.Text+"."+strings.TrimPrefix(kind, "AWS::Lambda::"))
		case api != nil && kind == "AWS::ApiGateway::Stage":
			parts = append(parts, id, api.Text+".Stage")
		}
	}
	return [2][]string{layers, slices.Concat(layers, parts)}
}

// maxNamedFunctions bounds the orders of functions that deploymentDigests tries.
const maxNamedFunctions = 5

// deploymentDigests digests the location of an API's definition, as Python 2 printed it, with
// the OpenAPI version and the names of the API's functions in an order of SAM's own.
func deploymentDigests(v *samView, id string) []string {
	location := v.made[id].Get("Properties", "BodyS3Location")
	bucket, _ := location.Get("Bucket").Scalar()
	key, _ := location.Get("Key").Scalar()
	text := fmt.Sprintf("{'Bucket': u'%s', 'Key': u'%s'}", bucket, key)
	if version, _ := v.property(id, "OpenApiVersion").Scalar(); version != "" {
		text += "||" + version
	}
	digests := []string{v.digestText(text)}
	if names := v.functionNames(id); len(names) > 0 && len(names) <= maxNamedFunctions {
		for _, order := range concatenations(names) {
			digests = append(digests, v.digestText(text+"||"+order))
		}
	}
	return digests
}

// functionNames returns, for each named function, its name once for each of its events on an API.
func (v *samView) functionNames(api string) []string {
	var names []string
	for _, r := range v.input.Get("Resources").Members() {
		written := v.withParameters(r.Value.Get("Properties", "FunctionName"))
		name, _ := written.Scalar()
		if function, arg := written.Call(); function == "Fn::Sub" {
			name = fmt.Sprintf("{u'Fn::Sub': u'%s'}", arg.Text)
		}
		repeated := ""
		for _, event := range r.Value.Get("Properties", "Events").Members() {
			target := event.Value.Get("Properties", "RestApiId")
			if _, arg := target.Call(); arg != nil {
				target = arg
			}
			if id, _ := target.Scalar(); id == api {
				repeated += name
			}
		}
		if repeated != "" {
			names = append(names, repeated)
		}
	}
	return names
}

// concatenations joins the texts in every order.
func concatenations(texts []string) []string {
	if len(texts) == 1 {
		return texts
	}
	var all []string
	for i, first := range texts {
		for _, rest := range concatenations(slices.Delete(slices.Clone(texts), i, i+1)) {
			all = append(all, first+rest)
		}
	}
	return all
}

// pick returns a map of those of the keys that n has.
func pick(n *template.Node, keys ...string) *template.Node {
	return template.NewMap(slices.DeleteFunc(slices.Clone(n.Members()), func(f template.Field) bool { return !slices.Contains(keys, f.Key) })...)
}

// digest is SAM's: the SHA-1 of compact JSON with sorted keys and only ASCII, as Python writes it.
func (v *samView) digest(n *template.Node) string {
	n = n.Clone()
	nodes.MapStrings(n, v.encode)
	var ascii strings.Builder
	for _, r := range string(template.FromValue(n.Value()).CompactJSON()) {
		if r < 0x7f {
			ascii.WriteRune(r)
			continue
		}
		for _, unit := range utf16.Encode([]rune{r}) {
			fmt.Fprintf(&ascii, `\u%04x`, unit)
		}
	}
	return v.digestText(ascii.String())
}

func (v *samView) digestText(text string) string {
	return fmt.Sprintf("%x", sha1.Sum([]byte(v.encode(text))))
}
