package sandbox

import (
	"maps"
	"slices"

	"github.com/unfold/unfold/template"
)

// This file passes the changed properties of a held stack on to its resources.

// resolved returns, by logical ID, each resource's properties as they are now.
func (h *holding) resolved() (map[string]doc, error) {
	all := map[string]doc{}
	for _, r := range h.scope.Resources() {
		properties, err := h.scope.Properties(r, h)
		if err != nil {
			return nil, validationError("Template error: %s", reason(err))
		}
		all[r.ID] = properties
	}
	return all, nil
}

// updateFrom updates the resources whose properties differ from those that the stack last applied.
// An update can change an attribute that another resource uses, so it goes on until nothing differs.
func (h *holding) updateFrom(stack *record) error {
	old, err := h.c.deployed(stack)
	if err != nil {
		return err
	}
	applied, err := old.resolved()
	if err != nil {
		return err
	}
	for {
		wanted, err := h.resolved()
		if err != nil {
			return err
		}
		modified := false
		for _, r := range h.scope.Resources() {
			_, existed := applied[r.ID]
			changes := changedValues(applied[r.ID], wanted[r.ID])
			if !existed || len(changes) == 0 {
				continue
			}
			if err := h.c.modify(r.Type, h.physical(r.ID), changes); err != nil {
				return err
			}
			applied[r.ID] = applied[r.ID].with(changes)
			modified = true
		}
		if !modified {
			return nil
		}
	}
}

// changedValues returns the new value of each changed property, and nil for a removed one. It leaves out those that the sandbox cannot tell.
func changedValues(old, wanted doc) doc {
	changes := doc{}
	for name := range old.with(wanted) {
		isKnown := !template.HasUnknown(old[name]) && !template.HasUnknown(wanted[name])
		if isKnown && string(encode(old[name])) != string(encode(wanted[name])) {
			changes[name] = wanted[name]
		}
	}
	return changes
}

// modify applies changes to a resource, or says that the sandbox cannot. It passes over a resource that the sandbox does not keep.
func (c *call) modify(typeName, physicalID string, changes doc) error {
	r := c.locate(typeName, physicalID)
	s := c.box.schema(typeName)
	switch {
	case r == nil:
		return nil
	case typeName == parameterKind && len(changes.without("Value", "Description")) == 0:
		in := r.Attrs.pick("Value").with(changes).with(doc{"Overwrite": true})
		return native{service: "ssm", input: "Name"}.send(c, "PutParameter", r.Name, in)
	case c.provisionable(s) != nil:
		return c.unsupported("a stack's update of %v in %s", slices.Sorted(maps.Keys(changes)), typeName)
	}
	model := c.model(s, r.Name).with(changes)
	maps.DeleteFunc(model, func(_ string, value any) bool { return value == nil })
	if failure := c.handle(s, "UPDATE", r.Name, model); failure != nil {
		return validationError("%s", failure.Message)
	}
	return nil
}
