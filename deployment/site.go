package deployment

import (
	"context"
	"crypto/sha256"
	"encoding/base32"
	"errors"
	"fmt"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"github.com/unfold/unfold/analyzer"
	"github.com/unfold/unfold/deployment/provider"
	"github.com/unfold/unfold/deployment/provider/tiers"
	"github.com/unfold/unfold/internal/awsx"
	"github.com/unfold/unfold/state"
	"github.com/unfold/unfold/synthesis"
	"github.com/unfold/unfold/synthesis/macro"
	"github.com/unfold/unfold/template"
)

type place struct{ account, region string }

// site is all that the stacks of one account and region share.
type site struct {
	*Deployer
	place
	env       provider.Env
	store     *state.S3Store
	stacks    state.Stacks
	tiers     *tiers.Set
	expander  func() *macro.Expander
	publisher *synthesis.Publisher

	records    memo[struct{}, []*state.Record]
	cfnExports memo[struct{}, map[string]string]
}

// Session returns the credentials for an account, or for "" the default ones:
// the account's role if one was given, else the only role, else the caller's own.
func (d *Deployer) Session(account string) (*awsx.Session, error) {
	for _, role := range d.opts.Roles {
		parsed, err := arn.Parse(role)
		if err != nil {
			return nil, refuse("--role-arn %q is not an ARN", role)
		}
		if parsed.AccountID == account || account == "" && len(d.opts.Roles) == 1 {
			return d.opts.Session.AssumeRole(role, awsx.RoleOptions{}), nil
		}
	}
	return d.opts.Session, nil
}

// site connects to a target's account and region.
func (d *Deployer) site(ctx context.Context, t Target) (*site, error) {
	session, err := d.Session(t.Account)
	if err != nil {
		return nil, err
	}
	return d.connect(ctx, session.InRegion(t.Region), t)
}

func (d *Deployer) connect(ctx context.Context, session *awsx.Session, t Target) (*site, error) {
	id, err := session.Identity(ctx)
	if errors.Is(err, awsx.ErrNoRegion) || errors.Is(err, awsx.ErrNoCredentials) {
		return nil, &RefusedError{err}
	} else if err != nil {
		return nil, err
	}
	if t.Account != "" && t.Account != id.Account {
		return nil, refuse("%s is bound to account %s, but the credentials belong to %s: pass --profile, or --role-arn with a role in that account", t.Name, t.Account, id.Account)
	}
	here := place{id.Account, session.Region()}
	return d.sites.get(here, func() (*site, error) {
		store, err := d.stateStore(ctx, session, here)
		if err != nil {
			return nil, err
		}
		pseudo := template.NewEnv(here.account, here.region, "")
		s := &site{Deployer: d, place: here, store: store, stacks: state.Stacks{Store: store, Account: here.account, Region: here.region}}
		s.env = provider.Env{AWS: session, Account: here.account, Region: here.region, Partition: id.Partition, URLSuffix: pseudo.URLSuffix, Store: store}
		s.tiers = tiers.New(s.env, d.opts.Macros.OutputDir)
		s.publisher = synthesis.NewPublisher(session, d.opts.Events)
		macros := d.opts.Macros
		macros.Session, macros.Store, macros.Events = session, store, d.opts.Events
		s.expander = sync.OnceValue(func() *macro.Expander {
			x, _ := d.expanders.get(here, func() (*macro.Expander, error) { return macro.New(macros), nil })
			return x
		})
		return s, nil
	})
}

// stateStore picks the state bucket. One that the user names serves every
// site, and so belongs to the default account and region.
func (d *Deployer) stateStore(ctx context.Context, session *awsx.Session, here place) (*state.S3Store, error) {
	if d.opts.StateBucket == "" {
		return state.NewS3(session, state.DefaultBucket(here.account, here.region), here.account), nil
	}
	home, err := d.Session("")
	if err != nil {
		return nil, err
	}
	if home.Region() == "" {
		home = home.InRegion(here.region)
	}
	id, err := home.Identity(ctx)
	return state.NewS3(home, d.opts.StateBucket, id.Account), err
}

// State returns the state of a target's account and region.
func (d *Deployer) State(ctx context.Context, t Target) (state.Stacks, error) {
	s, err := d.site(ctx, t)
	if err != nil {
		return state.Stacks{}, err
	}
	return s.stacks, nil
}

// Read returns a stack's record, without its lock, and has its secrets masked from then on.
func (d *Deployer) Read(ctx context.Context, t Target) (*state.Record, error) {
	s, err := d.site(ctx, t)
	if err != nil {
		return nil, err
	}
	snap, err := s.stacks.Read(ctx, t.Name)
	if err != nil {
		return nil, err
	}
	if !snap.Exists() {
		return nil, s.noSuchStack(t.Name)
	}
	s.learnSecrets(snap.Record)
	return snap.Record, nil
}

func (s *site) noSuchStack(name string) error {
	return refuse("stack %s: %w in account %s, region %s; `unfold state list` shows what is there", name, state.ErrNotFound, s.account, s.region)
}

// stackEnv returns the pseudo parameters of a stack in a tree. A nested stack's
// name has CloudFormation's shape, and is derived so that every run agrees on it.
func (s *site) stackEnv(root string, path state.Path) template.Env {
	if path == state.Root {
		return template.NewEnv(s.account, s.region, root)
	}
	parent := s.stackEnv(root, path.Owner().Stack)
	sum := sha256.Sum256([]byte(parent.StackID + "/" + path.Owner().LogicalID))
	stem := parent.StackName + "-" + path.Owner().LogicalID
	return template.NewEnv(s.account, s.region, fmt.Sprintf("%.114s-%.13s", stem, base32.StdEncoding.EncodeToString(sum[:])))
}

// servers shows the site's providers to the planner.
type servers struct {
	ctx   context.Context
	tiers *tiers.Set
}

func (s servers) For(typeName string, props map[string]any, prior *state.Resource) (analyzer.Server, error) {
	return describe(s.tiers.For(s.ctx, typeName, props, existing(typeName, prior)))
}

func existing(typeName string, prior *state.Resource) *tiers.Existing {
	if prior == nil || prior.Type != typeName || prior.Broken {
		return nil
	}
	was := &tiers.Existing{Tier: provider.Tier(prior.Tier), Props: prior.Properties}
	if prior.Attempted != nil {
		was.Attempted = prior.Attempted.Properties
	}
	return was
}

func (s servers) Of(res *state.Resource) (analyzer.Server, error) {
	if res.Type == analyzer.NestedStack {
		return analyzer.NestedServer(), nil
	}
	return describe(s.tiers.Of(s.ctx, res.Type, provider.Tier(res.Tier)))
}

func describe(p provider.Provider, err error) (analyzer.Server, error) {
	if err != nil {
		return analyzer.Server{}, err
	}
	traits := p.Traits()
	_, snapshots := p.(provider.Snapshotter)
	return analyzer.Server{
		Tier: string(traits.Tier), Replacement: p.Replacement, Claims: p.Claims, Snapshots: snapshots,
		Taggable: traits.Taggable, DeleteFirst: traits.DeleteFirst, WriteAhead: traits.WriteAhead, UpdatePolicies: traits.UpdatePolicies,
	}, nil
}
