// Package quirks holds what is special to a resource type and that no schema says.
// The facts are data, in one table, each with its reason.
package quirks

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/unfold/unfold/template/catalogue"
)

// Quirk is what is special to one type. A path joins the names of nested properties with "/", and "*" is any member of a list.
type Quirk struct {
	// SkipCloudControl is why a new resource must go to the bridge, unless a direct provider serves it.
	SkipCloudControl string
	// Ref is what Ref returns, where the catalogue is wrong or silent. A name
	// in braces stands for that property, and [Identifier] for the whole identifier.
	Ref string
	// Late lists the attributes that a resource made later can change.
	Late []string
	// KnownEarly says that a direct create gives Ref and all the attributes, long before the resource is ready.
	KnownEarly bool

	// Managed lists the top-level properties that others change, or that must not be set twice. An update sends them only if they changed.
	Managed []string
	// Derived lists the paths that a read fills in and an update refuses. They are removed unless the template sets them.
	Derived []string
	// Resent lists write-only properties that go along with a change to any conditionally create-only one.
	Resent []string

	Naming Naming
}

// Naming is what a generated name must observe, beyond the schema's pattern and length.
type Naming struct {
	// Lower is for a service that keeps a name in lower case.
	Lower bool
	// NoHyphens is for a service that takes only letters and digits, or those and underscores.
	NoHyphens bool
	// Prefix takes the place of the stack's name, for a service that reserves some beginnings.
	Prefix string
	// Unless lists the properties beside which no name may be given.
	Unless []string
}

// Identifier is the [Quirk.Ref] of a type whose Ref is its whole identifier.
const Identifier = "{}"

// A row gives some types a quirk, for one reason.
type row struct {
	// types are separated by spaces, and lack the "AWS::".
	types string
	why   string
	Quirk
}

var byType = sync.OnceValue(func() map[string]Quirk {
	all := map[string]Quirk{}
	for _, r := range table() {
		for name := range strings.FieldsSeq(r.types) {
			all["AWS::"+name] = all["AWS::"+name].with(r)
		}
	}
	return all
})

func (q Quirk) with(r row) Quirk {
	if r.SkipCloudControl != "" {
		q.SkipCloudControl = r.SkipCloudControl
	}
	if r.Naming.Lower || r.Naming.NoHyphens || r.Naming.Prefix != "" || r.Naming.Unless != nil {
		q.Naming = r.Naming
	}
	q.Ref = cmp.Or(r.Ref, q.Ref)
	q.Late = slices.Concat(q.Late, r.Late)
	q.KnownEarly = q.KnownEarly || r.KnownEarly
	q.Managed = slices.Concat(q.Managed, r.Managed)
	q.Derived = slices.Concat(q.Derived, r.Derived)
	q.Resent = slices.Concat(q.Resent, r.Resent)
	return q
}

// Of returns a type's quirk, which is empty for most. It is shared: do not modify it.
func Of(typeName string) Quirk { return byType()[typeName] }

// LateAttributes returns the attributes of a type that must be read again when they are used.
func LateAttributes(typeName string) []string { return Of(typeName).Late }

// HoldsData reports whether replacing or deleting a resource of the type loses data.
func HoldsData(typeName string) bool {
	facts, known := catalogue.Lookup(typeName)
	return known && facts.Stateful
}

// RefWarning returns a warning for a plan that uses the Ref of a resource in the Cloud Control tier, or "" if its value is known.
// Only AWS's older types have a Ref of their own: for the rest, CloudFormation gives the identifier too.
func RefWarning(typeName string) string {
	facts, known := catalogue.Lookup(typeName)
	if !known || Of(typeName).Ref != "" || len(facts.PrimaryIdentifier) < 2 || !slices.Equal(facts.RefIdentifier, facts.PrimaryIdentifier) {
		return ""
	}
	return fmt.Sprintf("it is not known what Ref gives for %s, so unfold gives %s; use Fn::GetAtt, or pass --tier %s=bridge to have CloudFormation make it",
		typeName, strings.Join(facts.PrimaryIdentifier, "|"), typeName)
}
