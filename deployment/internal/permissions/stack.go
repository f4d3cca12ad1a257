package permissions

import (
	"context"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"github.com/unfold/unfold/analyzer"
	"github.com/unfold/unfold/deployment/internal/schema"
	"github.com/unfold/unfold/internal/loader"
	"github.com/unfold/unfold/internal/risk"
	"github.com/unfold/unfold/state"
	"github.com/unfold/unfold/synthesis"
)

// Stack is a planned stack, with what is known of its account.
type Stack struct {
	loader.Identity
	Partition string
	Plan      *analyzer.Plan
	Record    *state.Record
	// Templates holds the top-level stack and those nested in it, as they were loaded for the plan.
	Templates []*loader.Stack
	Schema    func(ctx context.Context, typeName string) (*schema.Schema, error)

	StateBucket, KMSKey string
	// StateBucketOf returns the one that holds the stacks of an account and region.
	StateBucketOf func(account, region string) string
	// Lacks says which of unfold's own stores the deploy may have to make.
	Lacks Stores
	// HoldsSecret reports whether a text has a secret in it.
	HoldsSecret func(string) bool
	// Lifetime adds what any later update, and the destroy, of these resources would need.
	Lifetime bool
}

// Stores are the things that unfold makes on first use.
type Stores struct{ StateBucket, AssetBucket, Repository, Key bool }

// survey adds one stack's needs to the grants.
type survey struct {
	Stack
	*Grants
	steps map[state.Address]*analyzer.Step
	// types holds those of the steps.
	types map[string]bool
	risks []risk.Risk
}

// Add allows what a stack's deploy and rollback need. It returns a risk for each part whose needs cannot be known.
func (g *Grants) Add(ctx context.Context, stack Stack) ([]risk.Risk, error) {
	s := &survey{Stack: stack, Grants: g, steps: map[state.Address]*analyzer.Step{}, types: map[string]bool{}}
	for step := range s.Plan.All() {
		if !step.Removes() {
			s.steps[step.Address] = step
			s.types[step.Type] = true
		}
	}
	s.allowState()
	s.allowSealing()
	for _, loaded := range s.Templates {
		s.allowMacros(loaded.Source)
		s.allowAssets(loaded.Source)
		s.allowLookups(loaded)
	}
	for _, plan := range s.Plan.Tree() {
		if plan.Deferred != "" {
			s.risks = append(s.risks, risk.New(risk.UnknownPermissions, "", "a stack cannot be planned yet: %s", plan.Deferred))
		}
	}
	for step := range s.Plan.All() {
		if err := s.allowStep(ctx, step); err != nil {
			return nil, err
		}
	}
	return s.risks, nil
}

// arn names something in the stack's account and region, given as "service:resource".
func (s *survey) arn(short string) string {
	service, resource, _ := strings.Cut(short, ":")
	name := arn.ARN{Partition: s.Partition, Service: service, Region: s.Region, AccountID: s.Account, Resource: resource}
	switch service {
	case "iam", "cloudfront":
		name.Region = ""
	case "apigateway":
		name.AccountID = ""
	case "s3", "route53":
		name.Region = ""
		name.AccountID = ""
	}
	return name.String()
}

func (s *survey) assetStore() string { return synthesis.StoreName(s.Account, s.Region) }
