// Package frozen stands for adopted resources of the types that only CloudFormation can manage.
// CloudFormation cannot import those into a stack of the bridge, so nothing can change or delete them.
package frozen

import (
	"context"
	"fmt"

	"github.com/unfold/unfold/deployment/provider"
)

// Tier is what state records for such a resource.
const Tier provider.Tier = "frozen"

// New returns a provider that makes no call. The planner is the bridge's, which makes any replacement.
func New(planner provider.Planner) provider.Provider { return resource{planner} }

type resource struct{ provider.Planner }

func (resource) Traits() provider.Traits { return provider.Traits{Tier: Tier} }

func (resource) Create(_ context.Context, r *provider.Request) (provider.Result, error) {
	return provider.Result{}, fmt.Errorf("an adopted %s cannot be made again; give it a new logical ID", r.Type)
}

func (resource) Find(context.Context, *provider.Request) (provider.Result, error) {
	return provider.Result{}, provider.ErrNotFound
}

func (resource) Finish(_ context.Context, r *provider.Request) (provider.Result, error) {
	return r.Current, nil
}

func (resource) Read(_ context.Context, r *provider.Request) (provider.Result, error) {
	return r.Current, nil
}

func (resource) Update(_ context.Context, r *provider.Request) (provider.Result, error) {
	return provider.Result{}, provider.Refused(fmt.Errorf("an adopted %s cannot be updated; give it a new logical ID", r.Type))
}

func (resource) Delete(_ context.Context, r *provider.Request) error {
	return fmt.Errorf("an adopted %s cannot be deleted by unfold: delete %s yourself, and then forget it with `unfold state orphan`", r.Type, r.Current.Ref)
}
