package deployment

import (
	"context"
	"errors"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"github.com/unfold/unfold/deployment/internal/account"
	"github.com/unfold/unfold/deployment/internal/exports"
	"github.com/unfold/unfold/internal/awsx"
	"github.com/unfold/unfold/internal/loader"
	"github.com/unfold/unfold/state"
	"github.com/unfold/unfold/synthesis"
	"github.com/unfold/unfold/synthesis/macro"
	"github.com/unfold/unfold/template"
)

// answerer answers what one tree of stacks reads from outside it.
type answerer struct {
	env     *environment
	earlier earlierStacks
	// name is the stack's, and imported holds the exports that it imports already.
	name     string
	imported []string
	// stateOf opens the state of another account and region.
	stateOf func(context.Context, place, *awsx.Session) (state.Stacks, error)
}

// outside is the online form of what the loader asks.
func (a answerer) outside(identity loader.Identity) loader.Outside {
	expand := func(ctx context.Context, request macro.Request) (*template.Node, error) {
		if a.env.macros.Deploying {
			request.Publish = a.env.publisher.WaitObject
		}
		return a.env.expander().Expand(ctx, request)
	}
	return loader.Outside{Env: identity.Env, Expand: expand, Answer: a.answer, Fetch: synthesis.S3Fetch(a.env.session),
		Registry: a.env.providers.Tiers, EarlierWorkPending: a.earlier.pending}
}

func (a answerer) answer(ctx context.Context, q state.Question) (any, error) {
	value, err := a.earlier.answer(q, placeOf(q, a.env.place), a.name)
	if value != nil || err != nil {
		return value, err
	}
	value, err = a.read(ctx, q)
	if loader.IsMissing(err) && a.earlier.pending() {
		return template.UnknownRef(q.Name), nil
	}
	return value, err
}

func (a answerer) read(ctx context.Context, q state.Question) (string, error) {
	switch q.Kind {
	case state.AskSSM:
		return a.env.account.Parameter(ctx, q.Name)
	case state.AskZones:
		return a.env.account.Zones(ctx, q.Region)
	case state.AskExport:
		view, err := a.env.exports.Latest(ctx)
		if err != nil {
			return "", err
		}
		return importValue(ctx, view, a.env.account, q.Name, slices.Contains(a.imported, q.Name))
	}
	return a.output(ctx, q)
}

// importValue looks in our state, and then among CloudFormation's exports. An export on its way out serves only those who import it already.
func importValue(ctx context.Context, view *exports.View, reader *account.Reader, name string, importsAlready bool) (string, error) {
	export, found := view.Find(name)
	switch {
	case found && export.Lingering && !importsAlready:
		return "", loader.Missing("No export named %s found: %s has dropped it", name, export.Stack)
	case found && export.Withdrawing && !importsAlready:
		return "", loader.Missing("Export %s cannot be imported now, since a run on %s is changing or removing it; if that run was killed, run it again first", name, export.Stack)
	case found:
		return export.Value, nil
	}
	foreign, err := reader.Exports(ctx)
	if value, ok := foreign[name]; ok || err != nil {
		return value, err
	}
	return "", errors.Join(loader.Missing("No export named %s found", name), view.Doubt())
}

// placeOf is where the stack that a question names lives.
func placeOf(q state.Question, here place) place {
	if role, err := arn.Parse(q.RoleARN); err == nil {
		here.account = role.AccountID
	}
	if q.Region != "" {
		here.region = q.Region
	}
	return here
}

// output looks in our state, and then asks CloudFormation.
func (a answerer) output(ctx context.Context, q state.Question) (string, error) {
	there := placeOf(q, a.env.place)
	asker := a.env.session
	if q.RoleARN != "" {
		asker = asker.AssumeRole(q.RoleARN, awsx.RoleOptions{})
	}
	asker = asker.InRegion(there.region)
	reader := asker
	if there.account == a.env.place.account {
		reader = a.env.session.InRegion(there.region)
	}
	stacks, err := a.stateOf(ctx, there, reader)
	if err != nil {
		return "", err
	}
	snap, unread := stacks.Read(ctx, q.Stack)
	if unread != nil && !awsx.Denied(unread) {
		return "", unread
	}
	if unread == nil && snap.Frames[state.Root] != nil {
		if out, ok := snap.Outputs()[q.Name]; ok {
			return out.Value, nil
		}
		return "", noSuchOutput(q)
	}

	stack, err := account.New(asker).Stack(ctx, q.Stack)
	if err != nil {
		return "", err
	}
	if stack == nil {
		return "", errors.Join(loader.Missing("Stack %s does not exist in account %s, region %s", q.Stack, there.account, there.region), unread)
	}
	for _, out := range stack.Outputs {
		if aws.ToString(out.OutputKey) == q.Name {
			return aws.ToString(out.OutputValue), nil
		}
	}
	return "", noSuchOutput(q)
}

func noSuchOutput(q state.Question) error {
	return loader.Missing("Stack %s has no output %s", q.Stack, q.Name)
}

// stateOf opens the state of a place that a template names. The template's role may grant no
// more than DescribeStacks, so a --role-arn for that account is preferred to the given session.
func (d *Deployer) stateOf(ctx context.Context, there place, session *awsx.Session) (state.Stacks, error) {
	if own, err := d.Session(there.account); err == nil && own != d.opts.Session {
		session = own.InRegion(there.region)
	}
	store, err := d.stateStore(ctx, session, there)
	return state.Stacks{Store: store, Account: there.account, Region: there.region}, err
}
