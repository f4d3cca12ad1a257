package reuse

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/unfold/unfold/template"
)

const (
	samPrefix = "AWS::Serverless::"
	// idDigits is how much of a digest SAM puts in a logical ID.
	idDigits = 10
)

// samPlaces lists, for SAM's types, the properties in which a hash may change. SAM either
// copies them, or digests them into one of the IDs that hashedIDs computes.
var samPlaces = map[string][]string{
	"Function":     {"CodeUri", "ImageUri", "Environment", "Description", "VersionDescription", "AutoPublishCodeSha256"},
	"LayerVersion": {"ContentUri", "Description"},
	"Api":          {"DefinitionUri"},
	"HttpApi":      {"DefinitionUri"},
	"StateMachine": {"DefinitionUri", "DefinitionSubstitutions"},
	"Application":  {"Location", "Parameters"},
	"GraphQLApi":   {"SchemaUri", "Functions", "Resolvers"},
}

// checkSAMPlaces refuses a hash that changes in any other part of what SAM reads.
func checkSAMPlaces(input *template.Node, edit *edit) error {
	check := func(owner, kind string, properties *template.Node) error {
		for _, p := range properties.Members() {
			if !slices.Contains(samPlaces[kind], p.Key) && edit.touches(p.Value) {
				return fmt.Errorf("SAM may make something else of the hash in %s of %s", p.Key, owner)
			}
		}
		return nil
	}
	for _, section := range input.Get("Globals").Members() {
		if section.Key == "Api" && edit.touches(section.Value) { // It may reach an API that is not declared.
			return errors.New("SAM may make something else of the hash in Api of Globals")
		}
		if err := check("Globals", section.Key, section.Value); err != nil {
			return err
		}
	}
	for _, r := range input.Get("Resources").Members() {
		if edit.touches(r.Value.Get("Connectors")) {
			return fmt.Errorf("SAM may make something else of the hash in the connectors of %s", r.Key)
		}
		if kind, isSAM := strings.CutPrefix(typeOf(r.Value), samPrefix); isSAM {
			if err := check(r.Key, kind, r.Value.Get("Properties")); err != nil {
				return err
			}
		}
	}
	return nil
}

// samView is SAM's input beside its output, from which the formulas read what SAM digested.
type samView struct {
	input *template.Node
	// declared and made hold the resources of the input and of the output.
	declared, made map[string]*template.Node
	parameter      func(name string) (string, bool)
	encode         func(string) string
}

func newSAMView(input, output *template.Node, req Request) *samView {
	return &samView{input: input, declared: resourcesOf(input), made: resourcesOf(output), parameter: req.Parameter, encode: req.Encode}
}

func resourcesOf(root *template.Node) map[string]*template.Node {
	resources := map[string]*template.Node{}
	for _, r := range root.Get("Resources").Members() {
		resources[r.Key] = r.Value
	}
	return resources
}

// sourceOf returns the declared ID of a layer, which SAM renames, and any other ID as it is.
func (v *samView) sourceOf(id string) string {
	if v.declared[id] != nil || len(id) <= idDigits || typeOf(v.made[id]) != "AWS::Lambda::LayerVersion" {
		return id
	}
	return id[:len(id)-idDigits]
}

// property returns a property of a declared resource, or else that of Globals.
func (v *samView) property(id, name string) *template.Node {
	if own := v.declared[id].Get("Properties", name); own != nil {
		return own
	}
	return v.input.Get("Globals", strings.TrimPrefix(typeOf(v.declared[id]), samPrefix), name)
}

// text returns a string, or the value of the parameter that n refers to.
func (v *samView) text(n *template.Node) (string, bool) {
	if function, arg := n.Call(); function == "Ref" {
		return v.parameter(arg.Text)
	}
	return n.Scalar()
}

// formula gives the ID of a resource that SAM makes.
type formula struct {
	// suffix comes between the declared ID and the digest.
	suffix   string
	madeType string
	// digests returns, in a fixed order, each digest that SAM may have made.
	digests func(v *samView, id string) []string
}

// formulaFor returns the formula of the ID that the edit changes for a declared resource, if there is one.
func (v *samView) formulaFor(id string, edit *edit) (formula, bool) {
	switch typeOf(v.declared[id]) {
	case samPrefix + "LayerVersion":
		return formula{"", "AWS::Lambda::LayerVersion", layerDigests}, edit.touches(v.layerProperties(id))
	case samPrefix + "Api":
		return formula{"Deployment", "AWS::ApiGateway::Deployment", deploymentDigests}, edit.touches(v.property(id, "DefinitionUri"))
	case samPrefix + "Function":
		digested := template.NewList(v.made[id].Get("Properties"), v.property(id, "AutoPublishCodeSha256"), v.publishingLayers(id))
		return formula{"Version", "AWS::Lambda::Version", versionDigests}, v.property(id, "AutoPublishAlias") != nil && edit.touches(digested)
	}
	return formula{}, false
}

// hashedIDs returns the IDs and digests that change with the hashes, as old and new in turn.
func hashedIDs(before, after *samView, edit *edit) ([]string, error) {
	var renames []string
	for _, r := range before.input.Get("Resources").Members() {
		f, changes := before.formulaFor(r.Key, edit)
		if !changes {
			continue
		}
		idOf := func(digest string) string { return r.Key + f.suffix + digest[:min(len(digest), idDigits)] }
		earlier := f.digests(before, r.Key)
		right := slices.IndexFunc(earlier, func(digest string) bool { return typeOf(before.made[idOf(digest)]) == f.madeType })
		if right < 0 {
			return nil, fmt.Errorf("the ID that SAM gave the %s of %s could not be reproduced", f.madeType, r.Key)
		}
		current := f.digests(after, r.Key)[right]
		renames = append(renames, idOf(earlier[right]), idOf(current))
		if f.suffix == "Deployment" { // Its description holds the whole digest.
			renames = append(renames, earlier[right], current)
		}
	}
	return renames, nil
}
