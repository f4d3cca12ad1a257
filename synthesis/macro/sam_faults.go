package macro

import (
	"errors"
	"strings"

	"github.com/unfold/unfold/internal/lazyregexp"
	"github.com/unfold/unfold/template"
	"github.com/unfold/unfold/template/expand"
)

// SAM gives all its faults in one text, locally and through CloudFormation alike.
var (
	samFaultStart = lazyregexp.New(`Resource with id \[([^\]]+)\] is invalid\.|'(Globals)' section is invalid\.|` +
		`Structure of the SAM template is invalid\.|Transforming resource with id \[([^\]]+)\]`)
	samFaultEvent    = lazyregexp.New(`Event with id \[([^\]]+)\]`)
	samFaultProperty = lazyregexp.New(`property (\w+) not defined|[Pp]roperty '([\w.]+)'|^\S.*?is invalid\. '(\w+)'`)
)

// placeSAMFaults splits SAM's refusal of a template into [template.Diagnostics], each at the
// part of the template that it names. It returns any other error as it is.
func placeSAMFaults(err error, root *template.Node) error {
	if _, skipped := errors.AsType[*expand.IncompleteError](err); skipped {
		return err
	}
	text := err.Error()
	starts := samFaultStart().FindAllStringIndex(text, -1)
	if len(starts) == 0 {
		return err
	}
	var faults template.Diagnostics
	for i, start := range starts {
		end := len(text)
		if i+1 < len(starts) {
			end = starts[i+1][0]
		}
		fault := strings.TrimSpace(text[start[0]:end])
		faults.Errorf(samFaultPosition(fault, root), "Transform %s failed with: %s", expand.Serverless, fault)
	}
	return faults.Sorted()
}

func samFaultPosition(fault string, root *template.Node) template.Pos {
	subject := samFaultStart().FindStringSubmatch(fault)
	if subject[2] != "" {
		return keyPosition(root, root.Pos, "Globals")
	}
	pos := keyPosition(root, root.Pos, "Transform")
	id := subject[1] + subject[3]
	if id == "" {
		return pos
	}
	resources := root.Get("Resources")
	if resources.Get(id) == nil { // A macro made the resource.
		origins := map[string]template.Field{}
		for _, f := range resources.Members() {
			origins[f.Key] = f
		}
		return makerOf(id, origins, resources.Members(), pos)
	}
	pos = keyPosition(resources, pos, id)
	properties := resources.Get(id, "Properties")
	if m := samFaultEvent().FindStringSubmatch(fault); m != nil {
		return keyPosition(properties.Get("Events"), pos, m[1])
	}
	if m := samFaultProperty().FindStringSubmatch(fault); m != nil {
		name, _, _ := strings.Cut(m[1]+m[2]+m[3], ".")
		return keyPosition(properties, pos, name)
	}
	return pos
}

// keyPosition returns the position of a map's key, or the fallback if it has no such key.
func keyPosition(n *template.Node, fallback template.Pos, key string) template.Pos {
	for _, f := range n.Members() {
		if f.Key == key {
			return f.Pos
		}
	}
	return fallback
}
