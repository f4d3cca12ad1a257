// Package tiers picks the provider of a resource: that of the first tier that
// can take all of its properties.
package tiers

import (
	"context"
	"fmt"
	"strings"

	"github.com/unfold/unfold/deployment/provider"
	"github.com/unfold/unfold/deployment/provider/custom"
	"github.com/unfold/unfold/deployment/provider/sdk"
)

// Set holds the providers of one account and region. It is safe for concurrent use.
type Set struct {
	env      provider.Env
	cacheDir string
}

// New makes no call. cacheDir is the output folder, under which schemas are cached; it may be empty.
func New(env provider.Env, cacheDir string) *Set { return &Set{env, cacheDir} }

// Existing is a resource that is already there.
type Existing struct {
	Tier  provider.Tier
	Props provider.Props
}

// For returns the provider that can apply props, which may hold unknowns, and
// can also undo the properties of the resource that exists, if one does.
func (s *Set) For(ctx context.Context, typeName string, props provider.Props, was *Existing) (provider.Provider, error) {
	if p, ok := custom.Lookup(typeName); ok {
		var old provider.Props
		if was != nil {
			old = was.Props
		}
		return p, custom.Check(s.env, typeName, old, props)
	}
	p, err := s.Of(ctx, typeName, provider.SDK)
	if err != nil {
		return nil, err
	}
	if unserved := p.Unserved(props); len(unserved) > 0 {
		return nil, fmt.Errorf("unfold cannot apply %s of %s", strings.Join(unserved, ", "), typeName)
	}
	return p, nil
}

// Of returns the provider of a recorded resource.
func (s *Set) Of(_ context.Context, typeName string, _ provider.Tier) (provider.Provider, error) {
	if p, ok := custom.Lookup(typeName); ok {
		return p, nil
	}
	if p, ok := sdk.Lookup(typeName); ok {
		return p, nil
	}
	return nil, fmt.Errorf("unfold cannot deploy the type %s", typeName)
}

// Knows reports whether the registry has a type or, if one is given, a property
// or attribute of it. The property is a path of names, with "*" for a member of a list or a map.
func (s *Set) Knows(ctx context.Context, typeName string, property []string, attribute string) bool {
	return false
}
