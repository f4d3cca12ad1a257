package kit

import (
	"strings"

	"github.com/unfold/unfold/deployment/internal/provider"
)

// Needs is what a provider calls, in IAM's names. Actions are parted by spaces, and one with no service takes that of the last.
type Needs struct {
	// ARN holds the forms of the resource's ARN, each as "service:resource" with % for its name.
	ARN string
	// IDAttribute is set if % stands for an ID that AWS gives. It names the attribute that holds that ID, or the whole ARN.
	IDAttribute string
	// On gives the type of what each property names, for a resource that is set on others. If there is
	// one such property and it is left out, the resource may be on any of that type.
	On map[string]string

	// Always serves any work, Life a create or a delete, and Update an update.
	Always, Life, Update string
	// With holds what each property adds, when it is given or taken away.
	With map[string]string
	// Unscoped and UnscopedWith hold the actions that take no resource, or another than this one.
	Unscoped     string
	UnscopedWith map[string]string
	// Making holds those of a create alone.
	Making string

	PassesRoles bool
	// LeavesUpdates says that some updates go through Cloud Control.
	LeavesUpdates bool
}

// Work is what may be done to a resource.
type Work struct{ Makes, Deletes, Updates bool }

// For returns the actions that some work needs on the resource itself, and those that it needs on any, given each set of properties that it has or had.
func (n Needs) For(w Work, properties ...map[string]any) (scoped, unscoped []string) {
	scoped = Actions(n.Always)
	unscoped = Actions(n.Unscoped)
	if w.Makes {
		unscoped = append(unscoped, Actions(n.Making)...)
	}
	if w.Makes || w.Deletes {
		scoped = append(scoped, Actions(n.Life)...)
	}
	if w.Updates {
		scoped = append(scoped, Actions(n.Update)...)
	}
	for _, given := range properties {
		for property := range given {
			scoped = append(scoped, Actions(n.With[property])...)
			unscoped = append(unscoped, Actions(n.UnscopedWith[property])...)
		}
	}
	return scoped, unscoped
}

// Actions spells out the short form "s3:GetObject PutObject kms:Decrypt".
func Actions(short string) (full []string) {
	service := ""
	for action := range strings.FieldsSeq(short) {
		if prefix, name, found := strings.Cut(action, ":"); found {
			service = prefix
			action = name
		}
		full = append(full, service+":"+action)
	}
	return full
}

// NeedsOf returns those of a provider that [New] or [NewPolicy] made, and nothing for any other.
func NeedsOf(p provider.Provider) Needs {
	if needy, ok := p.(interface{ needs() Needs }); ok {
		return needy.needs()
	}
	return Needs{}
}

func (p *resource[P]) needs() Needs { return p.spec.Needs }
func (p *policy[P]) needs() Needs   { return p.spec.Needs }
