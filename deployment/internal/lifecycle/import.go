package lifecycle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/unfold/unfold/analyzer"
	"github.com/unfold/unfold/deployment/internal/calls"
	"github.com/unfold/unfold/deployment/internal/facts"
	"github.com/unfold/unfold/deployment/internal/failure"
	"github.com/unfold/unfold/deployment/internal/provider"
	"github.com/unfold/unfold/deployment/internal/provider/frozen"
	"github.com/unfold/unfold/internal/awsx"
	"github.com/unfold/unfold/internal/cfn"
	"github.com/unfold/unfold/internal/risk"
	"github.com/unfold/unfold/state"
	"github.com/unfold/unfold/template"
)

// Import adopts an existing resource. The next deploy applies the template's properties to it.
// otherIDs returns the identifiers to try if id is not one, but CloudFormation's physical ID.
func (s *LockedStack) Import(ctx context.Context, address state.Address, typeName, id string, otherIDs func() []string) (*state.Resource, error) {
	o := s.operator
	if s.Live(address) != nil {
		return nil, failure.Refuse("%s already has a resource at %s", s.name, address)
	}
	var props map[string]any
	if analyzer.IsCustom(typeName) { // Only the template can say who its handler is.
		props = map[string]any{"ServiceToken": template.UnknownRef("ServiceToken")}
	}
	server, err := o.providers.Servers(ctx).For(typeName, props, nil)
	if failure.Inconclusive(err) {
		return nil, err
	} else if err != nil {
		return nil, &failure.RefusedError{Err: err}
	}
	// Until a template says otherwise, a destroy leaves what we did not make.
	res := adopt(&state.Resource{Token: state.NewToken(), Address: address, Type: typeName, Tier: server.Tier, ID: id,
		Imported: true, DeletionPolicy: template.PolicyRetain, UpdateReplacePolicy: template.PolicyRetain}).Put[0]
	if res.Tier == string(provider.Bridge) {
		res = frozen.Freeze(res)
	}
	c, result, err := s.readImported(ctx, res, otherIDs)
	if err != nil {
		return nil, err
	}
	res = c.WithResult(res, result)
	retained, err := s.checkUnowned(ctx, res)
	if err != nil {
		return nil, err
	}
	if err := s.checkNotCloudFormations(ctx, res); err != nil {
		return nil, err
	}

	s.SayTarget()
	if res, err = s.mark(ctx, c, res, result); err != nil {
		return nil, err
	}
	return res, s.ledger.close(outcomeImported, func(record *state.Record) {
		record.Apply(forget(retained...))
		record.Apply(adopt(res))
	})
}

// readImported finds a resource by its Cloud Control identifier, or by CloudFormation's physical ID.
func (s *LockedStack) readImported(ctx context.Context, res *state.Resource, otherIDs func() []string) (*calls.Call, provider.Result, error) {
	o := s.operator
	c, err := o.request(ctx, res, calls.SecretsIfReadable, stepOptions{})
	if err != nil {
		return nil, provider.Result{}, err
	}
	if isUnreadable(res) {
		s.Reporter.Warnf("%s", unreadableWarning(res))
		return c, provider.Result{ID: res.ID, Ref: res.ID}, nil
	}
	if facts.Of(res.Type).KnownByTargets {
		if facts.Of(res.Type).ImportAs != "" && !strings.Contains(res.ID, "|") {
			return nil, provider.Result{}, failure.Refuse("give a group of records as NAME|HostedZoneId")
		}
		s.Reporter.Warnf("AWS keeps no ID for an %s, so it was not looked for: the next deploy takes it over if it is as the template says", res.Type)
		name, _, _ := strings.Cut(res.ID, "|")
		return c, provider.Result{ID: res.ID, Ref: name, Attrs: map[string]any{"Id": name}}, nil
	}
	result, err := c.Provider.Read(s.Calls(ctx), c.Request)
	if err != nil && !failure.Inconclusive(err) && !awsx.Denied(err) {
		for _, id := range slices.DeleteFunc(otherIDs(), func(id string) bool { return id == res.ID || strings.HasPrefix(res.ID, "arn:") }) {
			c.Request.Current.ID = id
			if found, failed := c.Provider.Read(s.Calls(ctx), c.Request); failed == nil {
				return c, found, nil
			}
		}
	}
	if errors.Is(err, provider.ErrNotFound) {
		err = failure.Refuse("there is no %s with the identifier %q in account %s, region %s", res.Type, res.ID, o.identity.Account, o.identity.Region)
	}
	return c, result, err
}

// isUnreadable reports whether nothing can say what a resource is like. Once imported, it is taken to be as its template says.
func isUnreadable(res *state.Resource) bool { return analyzer.IsCustom(res.Type) || frozen.Is(res) }

func unreadableWarning(res *state.Resource) string {
	if frozen.Is(res) {
		return fmt.Sprintf("only CloudFormation can manage an %s, so it was not looked for, and unfold can neither update nor delete it", res.Type)
	}
	return "a custom resource cannot be looked for: to learn its attributes, the next deploy sends its handler an Update that changes no property"
}

// checkUnowned refuses a resource that some stack has. It returns the tokens under which this stack has it as retained.
func (s *LockedStack) checkUnowned(ctx context.Context, res *state.Resource) (retained []string, err error) {
	records, accepted, err := s.env.recordsBesides(ctx, s.name)
	if err != nil {
		return nil, err
	}
	s.Accept(accepted)
	if other, stack := calls.Holder(append(records, s.Record()), "", res); other != nil {
		return nil, failure.Refuse("%s already belongs to %s as %s", res.ID, stack, other.Address)
	}
	isSame := func(own *state.Resource) bool {
		return own.Phase == state.Retained && own.IsSameThing(res)
	}
	return tokensOf(where(s.Record(), isSame)), nil
}

// checkNotCloudFormations refuses a resource that one of CloudFormation's stacks may have, unless that risk is accepted.
func (s *LockedStack) checkNotCloudFormations(ctx context.Context, res *state.Resource) error {
	if isUnreadable(res) || facts.Of(res.Type).KnownByTargets { // Their IDs are whatever the user says.
		return nil
	}
	physicalID := cmp.Or(res.Ref, res.ID)
	isHeld, err := cfn.New(s.env.Providers.Env.AWS).Holds(s.Calls(ctx), physicalID)
	var doubt risk.Risk
	switch {
	case awsx.Denied(err):
		doubt = risk.New(risk.SecondOwner, res.Address.String(), "CloudFormation cannot be asked: %s", awsx.Explain(err))
	case isHeld:
		doubt = risk.New(risk.SecondOwner, res.Address.String(), "a CloudFormation stack has a resource with the physical ID %s", physicalID)
	default:
		return err
	}
	if err := s.env.checkRisk(doubt); err != nil {
		return err
	}
	s.Accept([]risk.Risk{doubt})
	return nil
}

// mark puts this stack's mark on a resource that Read has just returned, so that a stack that once retained it cannot take it back.
func (s *LockedStack) mark(ctx context.Context, c *calls.Call, res *state.Resource, read provider.Result) (*state.Resource, error) {
	if facts.Of(res.Type).KnownByTargets {
		return res, nil
	}
	c.Request.Current = read
	marked, err := c.Provider.Mark(s.Calls(ctx), c.Request)
	if awsx.Denied(err) {
		s.Reporter.Warnf("%s could not be marked as this stack's: %s", res.Address, awsx.Explain(err))
		return res, nil
	}
	if err != nil {
		return nil, err
	}
	return c.WithResult(res, marked), nil
}
