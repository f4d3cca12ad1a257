package direct_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/aws/smithy-go"

	"github.com/unfold/unfold/deployment/internal/provider"
	"github.com/unfold/unfold/deployment/internal/provider/direct"
	"github.com/unfold/unfold/deployment/internal/provider/kit"
	"github.com/unfold/unfold/internal/awsx"
	"github.com/unfold/unfold/internal/testkit"
	"github.com/unfold/unfold/template"
	"github.com/unfold/unfold/template/catalogue"
)

// TestNoPropertyIsDropped gives every property in the catalogue two values in
// turn, and looks for the difference in the requests that the SDK sends.
func TestNoPropertyIsDropped(t *testing.T) {
	for typeName, r := range rows(t) {
		facts, ok := catalogue.Lookup(typeName)
		if !ok {
			continue
		}
		t.Run(typeName, func(t *testing.T) {
			t.Parallel()
			w := &wireTest{t: t, wireRow: r.Wire, leaves: r.leaves, facts: facts, provider: lookup(t, typeName), stub: &stub{partial: r.Wire.Partial}, used: map[string]bool{}}
			w.session = w.stub.session()
			unserved, removed := unservedPaths(w.provider, facts), map[string]bool{}
			for _, l := range leaves(shapeOf(facts)) {
				if l.under(unserved...) {
					continue
				}
				if w.setAndChange(l) && !removed[l.path[0]] && !facts.Properties[l.path[0]].Required {
					removed[l.path[0]] = true
					w.remove(l)
				}
			}
			for kind, paths := range map[string][]string{"refused": w.Refused, "inert": w.Inert, "stays": w.Stays} {
				for _, path := range paths {
					if !w.used[kind+path] {
						t.Errorf("%s is listed under %s, and need not be", path, kind)
					}
				}
			}
		})
	}
}

// Cloud Control cannot provision these, so there is no tier to leave a property to.
func TestTypesWithNoOtherTierServeEverything(t *testing.T) {
	for _, typeName := range []string{"AWS::IAM::Policy", "AWS::Route53::RecordSet", "AWS::Route53::RecordSetGroup", "AWS::SNS::TopicPolicy", "AWS::SQS::QueuePolicy"} {
		facts, _ := catalogue.Lookup(typeName)
		if paths := unservedPaths(lookup(t, typeName), facts); paths != nil {
			t.Errorf("%s leaves %v", typeName, paths)
		}
	}
}

func TestUnknownPropertiesAreUnserved(t *testing.T) {
	for _, typeName := range direct.Types() {
		// The last two are fields of some SDK inputs, and properties of no type.
		props := provider.Props{"Novel": template.Unknown{}, "Overwrite": true, "Publish": true}
		if got := lookup(t, typeName).Unserved(props); len(got) != len(props) {
			t.Errorf("%s leaves only %v", typeName, got)
		}
	}
}

type wireTest struct {
	wireRow
	leaves   func(property string) bool
	t        *testing.T
	facts    *catalogue.Type
	provider provider.Provider
	stub     *stub
	session  *awsx.Session
	used     map[string]bool
}

// excused reports whether the row lists the leaf as an exception.
func (w *wireTest) excused(kind string, paths []string, l leaf) bool {
	i := slices.IndexFunc(paths, func(path string) bool { return l.under(path) })
	if i >= 0 {
		w.used[kind+paths[i]] = true
	}
	return i >= 0
}

func (w *wireTest) props(l leaf, value any) provider.Props {
	start := over(w.With)
	for _, path := range slices.Sorted(maps.Keys(w.Under)) {
		if l.under(path) {
			start = over(start, w.Under[path])
		}
	}
	return build(shapeOf(w.facts), start, l.path, value).(provider.Props)
}

func (w *wireTest) valuesOf(l leaf) (pair [2]any, visible [2]string) {
	if given, ok := w.Values[l.String()]; ok {
		return [2]any(given), visible
	}
	return l.values()
}

// run makes a resource, updates it if there is a second state, and deletes it.
// It returns the calls of the last two steps, or of all if there is no update.
func (w *wireTest) run(states ...provider.Props) (string, error) {
	allowed := func(work kit.Work, properties ...provider.Props) context.Context {
		return allowing(context.Background(), w.t, w.provider, work, properties...)
	}
	ctx := allowed(making, states[0])
	r := provider.Request{
		Env:  provider.Env{AWS: w.session, Account: testkit.Account, Region: testkit.Region, Partition: "aws"},
		Type: w.facts.Name, LogicalID: "Thing", StackName: "stack", Token: strings.Repeat("0", 32), Props: states[0],
	}.Alone()
	w.stub.exists, w.stub.sent = false, nil
	made, err := w.provider.Create(ctx, r)
	if w.stub.exists, r.Current = true, made; err == nil {
		r.Current, err = w.provider.Finish(ctx, r)
	}
	if err != nil {
		return "", fmt.Errorf("creating: %s", err.Error())
	}
	if len(states) > 1 {
		w.stub.take()
		r.Old, r.Props = states[0], states[1]
		if r.Current, err = w.provider.Update(allowed(updating, states...), r); err != nil {
			return w.stub.take(), refusal{err}
		}
	}
	r.NoWait = true
	err = w.provider.Delete(allowed(deleting, r.Props), r)
	return w.stub.take(), err
}

type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

// refused is an update that the provider turned down before it wrote anything.
func refused(calls string, err error) bool {
	cause, ok := errors.AsType[refusal](err)
	_, bySDK := errors.AsType[*smithy.OperationError](cause.error)
	return ok && !bySDK && !slices.ContainsFunc(strings.Split(calls, "\n"), func(call string) bool { return call != "" && !isRead(call) })
}

// setAndChange reports whether the property can change in place.
func (w *wireTest) setAndChange(l leaf) bool {
	pair, visible := w.valuesOf(l)
	props := [2]provider.Props{w.props(l, pair[0]), w.props(l, pair[1])}
	var calls [2]string
	var err error
	reaches := func() bool {
		return calls[0] != calls[1] && strings.Contains(calls[0], visible[0]) && strings.Contains(calls[1], visible[1])
	}

	for i := range 2 {
		if calls[i], err = w.run(props[i]); err != nil {
			w.t.Errorf("%s: %v", l, err)
			return false
		}
	}
	if !reaches() {
		w.t.Errorf("%s is dropped on create:\n%s", l, calls[1])
	}

	always, _ := w.provider.Replacement(props[0], props[1])
	createOnly, _ := w.facts.ReplacementPaths()
	isCreateOnly := slices.ContainsFunc(createOnly, func(path []string) bool { return l.under(strings.Join(path, ".")) }) && !l.under(w.InPlace...)
	if (always == nil && isCreateOnly) || (always != nil && l.under(w.InPlace...)) {
		w.t.Errorf("%s is create-only: %v; a change to it replaces by %v", l, isCreateOnly, always)
	}
	if always != nil {
		return false
	}
	for i := range 2 {
		calls[i], err = w.run(props[1-i], props[i])
		if w.leaves(l.path[0]) {
			if calls[i] != "" || !errors.Is(err, kit.ErrLeftToCloudControl) {
				w.t.Errorf("a change to %s should be left to Cloud Control, and gave %v after:\n%s", l, err, calls[i])
			}
			return false
		}
		if refused(calls[i], err) && (errors.Is(err, provider.ErrNeedsReplacement) || w.excused("refused", w.Refused, l)) {
			return false
		} else if err != nil {
			w.t.Errorf("%s: updating: %v", l, err)
			return false
		}
	}
	if !reaches() && !w.excused("inert", w.Inert, l) {
		w.t.Errorf("%s is dropped on update:\n%s", l, calls[1])
	}
	return true
}

// remove checks that an update which drops a property sends something that one which never had it does not.
func (w *wireTest) remove(l leaf) {
	name, bystander := l.path[0], cmp.Or(w.Bystander, "Description")
	pair, _ := w.valuesOf(l)
	with := w.props(l, pair[0])
	without := over(with, provider.Props{name: absent})
	after := without
	if name != bystander && w.facts.Properties[bystander] != nil {
		after = over(without, provider.Props{bystander: "7"})
	}
	whole := slices.Contains(w.Whole, name) || slices.Contains(w.Whole, "*") && name != "Tags"
	if _, err := w.run(after); err != nil || whole { // it is needed, or need not be mentioned
		return
	}
	removal, err := w.run(with, after)
	if err != nil {
		w.t.Errorf("removing %s: %v", name, err)
		return
	}
	neutral, _ := w.run(without, after)
	writes := func(calls string) []string { return slices.DeleteFunc(strings.Split(calls, "\n"), isRead) }
	if kit.Missing(writes(removal), writes(neutral)) == nil && !w.excused("stays", w.Stays, l) {
		w.t.Errorf("removing %s resets nothing:\n%s", name, removal)
	}
}
