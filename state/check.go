package state

import (
	"errors"
	"fmt"
	"slices"
)

// check is the integrity test that every record passes before it is written and after it is read.
func (r *Record) check() error {
	if r.Name == "" {
		return errors.New("it names no stack")
	}
	if slices.Contains(r.AllFrames(), nil) {
		return errors.New("a stack in it is null")
	}
	held := make(map[Address]bool, len(r.Resources))
	for token, res := range r.Resources {
		if res == nil || res.Token != token {
			return fmt.Errorf("resource %s is filed under the wrong token", token)
		}
		if err := res.Check(); err != nil {
			return err
		}
		if res.Phase != Live {
			continue
		}
		if held[res.Address] {
			return fmt.Errorf("two live resources have the address %s", res.Address)
		}
		held[res.Address] = true
	}
	return nil
}

// Check rejects a resource whose phase and flags no run could have given it.
func (r *Resource) Check() error {
	if r.Address.LogicalID == "" || r.Type == "" || r.Tier == "" {
		return fmt.Errorf("resource %s lacks its address, type or tier", r.Token)
	}
	if fault := r.contradiction(); fault != "" {
		return fmt.Errorf("%s %s", r.Address, fault)
	}
	return nil
}

func (r *Resource) contradiction() string {
	showsExistence := r.Attempted != nil || r.Incomplete || r.Broken || r.Deleting || r.Adopted
	switch {
	case !slices.Contains([]Phase{Creating, Live, Displaced, Obsolete, Retained}, r.Phase):
		return fmt.Sprintf("has the unknown phase %q", r.Phase)
	case r.Phase == Creating && showsExistence:
		return "is still being created, but has the marks of a resource that exists"
	case r.Phase == Retained && r.Deleting:
		return "is both retained and being deleted"
	case r.Disposal != "" && !r.mayHaveDisposal():
		return fmt.Sprintf("is %s, but has a disposal", r.Phase)
	case r.Broken && r.Incomplete:
		return "is both broken and incomplete"
	case r.Imported && !r.Adopted:
		return "is imported but not adopted"
	}
	return ""
}

func (r *Resource) mayHaveDisposal() bool {
	return r.Phase == Displaced || r.Phase == Obsolete || r.Deleting
}
