package lifecycle

import (
	"context"
	"slices"

	cfntypes "github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"github.com/unfold/unfold/analyzer"
	"github.com/unfold/unfold/deployment/internal/calls"
	"github.com/unfold/unfold/deployment/internal/failure"
	"github.com/unfold/unfold/internal/awsx"
	"github.com/unfold/unfold/internal/cfn"
	"github.com/unfold/unfold/internal/risk"
	"github.com/unfold/unfold/state"
)

// Restore makes an earlier version of the record the current one, even over one that cannot be opened.
// It changes no resource. The version is first brought up to date with who owns what.
func (l *Lock) Restore(ctx context.Context, version string) error {
	return l.lease.Restore(ctx, version, func(restored, current *state.Record) error {
		if err := l.checkRestorable(ctx, restored, current); err != nil {
			return err
		}
		others, err := l.otherRecords(ctx, restored)
		if err != nil {
			return err
		}
		l.sayTarget()
		if current != nil {
			keepPresent(restored, current)
		}
		l.forgetWhatChangedHands(restored, others)
		return nil
	})
}

// checkRestorable refuses a stack that is between two owners, or is CloudFormation's by now.
func (l *Lock) checkRestorable(ctx context.Context, restored, current *state.Record) error {
	if current != nil && current.Handover != nil {
		return failure.Refuse("an earlier `unfold %s` of %s did not finish: run it again first", current.Handover.Kind, l.name)
	}
	if current != nil && restored.Handover != nil {
		return failure.Refuse("that version was written midway through `unfold %s`, when two owners had the resources: choose another", restored.Handover.Kind)
	}
	stack, err := cfn.New(l.env.Providers.Env.AWS).Describe(ctx, l.name)
	switch {
	case awsx.Denied(err):
		doubt := risk.New(risk.UncheckedName, "", "the stack may have been ejected: %s", awsx.Explain(err))
		if err := l.env.checkRisk(doubt); err != nil {
			return err
		}
	case err != nil:
		return err
	case stack != nil && stack.StackStatus != cfntypes.StackStatusReviewInProgress && restored.Handover == nil:
		return failure.Refuse("CloudFormation has the stack %[1]s now, and a restore would give its resources a second owner: take it over with `unfold adopt %[1]s`", l.name)
	}
	return nil
}

// otherRecords reads all but the stack's own, which may be the corrupt one.
func (l *Lock) otherRecords(ctx context.Context, restored *state.Record) ([]*state.Record, error) {
	records, accepted, err := l.env.recordsBesides(ctx, l.name)
	restored.Accepted = nil
	for _, r := range accepted {
		restored.Accepted = append(restored.Accepted, r.Key())
	}
	return records, err
}

// keepPresent keeps what a restore must not undo: the stack's protection, the marks that its resources
// bear now, and the knowledge of those that were made since. Those count as retained.
func keepPresent(restored, current *state.Record) {
	restored.Protection = current.Protection
	byID := map[[2]string]*state.Resource{}
	for _, res := range restored.Resources {
		byID[[2]string{res.Type, res.ID}] = res
	}
	for _, now := range current.Sorted(state.Live, state.Displaced, state.Obsolete, state.Retained) {
		old := byID[[2]string{now.Type, now.ID}]
		switch {
		case restored.Resources[now.Token] != nil, now.Type == analyzer.NestedStack:
		case old != nil && current.Resources[old.Token] == nil:
			restored.Apply(forget(old.Token))
			restored.Apply(withMarkOf(old, now))
		case analyzer.HoldsData(now):
			kept := retain(now)
			kept.Good = kept.Put[0]
			restored.Apply(kept)
		}
	}
}

func (l *Lock) forgetWhatChangedHands(restored *state.Record, others []*state.Record) {
	var lost []*state.Resource
	for _, res := range restored.Sorted() {
		other, stack := calls.Holder(others, l.name, res)
		if at := slices.IndexFunc(others, func(r *state.Record) bool { return r.Resources[res.Token] != nil }); at >= 0 {
			other = others[at].Resources[res.Token]
			stack = others[at].Name
		}
		if other != nil {
			l.env.Providers.Events.Warnf(l.name, "%s (%s) is left out, since it now belongs to %s as %s", res.Address, res.ID, stack, other.Address)
			lost = append(lost, res)
		}
	}
	restored.Apply(letGo(restored, lost, l.env.Providers.Companions()))
}
