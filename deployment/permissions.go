package deployment

import (
	"cmp"
	"context"
	"sync"

	"github.com/aws/aws-sdk-go-v2/service/ecr"
	"github.com/aws/aws-sdk-go-v2/service/kms"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/unfold/unfold/deployment/internal/permissions"
	"github.com/unfold/unfold/internal/awsx"
	"github.com/unfold/unfold/internal/memo"
	"github.com/unfold/unfold/internal/redact"
	"github.com/unfold/unfold/internal/risk"
	"github.com/unfold/unfold/state"
	"github.com/unfold/unfold/synthesis"
)

// Policy is an IAM policy.
type Policy = permissions.Policy

// Permissions plans the stacks, and returns by account the policy that their deploy and its rollback
// need. With lifetime it also serves any later update of the same properties, and the destroy.
func (d *Deployer) Permissions(ctx context.Context, stacks []Stack, lifetime bool) (map[string]Policy, error) {
	run := d.newRun(stacks)
	read := func() error { return run.stage(func(s *stackDeployment) error { return s.read(ctx) }) }
	if err := run.plan(ctx, read); err != nil {
		return nil, err
	}
	grants := map[string]*permissions.Grants{}
	var lacking memo.Map[*environment, permissions.Stores]
	var risks []risk.Risk
	for _, s := range run.stacks {
		lacks, _ := lacking.Get(s.env, func() (permissions.Stores, error) { return s.env.lackingStores(ctx), nil })
		account := s.env.place.Account
		grants[account] = cmp.Or(grants[account], &permissions.Grants{})
		unknown, err := grants[account].Add(ctx, s.forPermissions(ctx, lacks, lifetime))
		if err != nil {
			return nil, err
		}
		risks = append(risks, inStack(s.report.Name, unknown)...)
	}
	if err := d.checkRisks(risks...); err != nil {
		return nil, err
	}
	policies := map[string]Policy{}
	for account, needed := range grants {
		policies[account] = needed.Policy()
	}
	return policies, nil
}

func (s *stackDeployment) forPermissions(ctx context.Context, lacks permissions.Stores, lifetime bool) permissions.Stack {
	opts := s.deployer.opts
	var types []string
	for step := range s.report.Plan.All() {
		types = append(types, step.Type)
	}
	s.env.providers.Tiers.Prefetch(ctx, types)
	return permissions.Stack{
		Identity:    s.identityIn(s.record()),
		Partition:   s.env.providers.Env.Partition,
		Plan:        s.report.Plan,
		Record:      s.record(),
		Templates:   s.planned.planner.Loader.Loaded(),
		Schema:      s.env.providers.Tiers.Schema,
		StateBucket: s.env.store.Bucket(),
		KMSKey:      opts.KMSKey,
		StateBucketOf: func(account, region string) string {
			return cmp.Or(opts.StateBucket, state.DefaultBucket(account, region))
		},
		Lacks:       lacks,
		HoldsSecret: func(text string) bool { return redact.IsSealed(text) || opts.Secrets.Text(text) != text },
		Lifetime:    lifetime,
	}
}

// lackingStores counts a store that cannot be seen as one that the deploy may have to make.
func (e *environment) lackingStores(ctx context.Context) (lacks permissions.Stores) {
	assets := synthesis.StoreName(e.place.Account, e.place.Region)
	lacksBucket := func(name string) bool {
		_, err := awsx.S3(e.session).ListObjectsV2(ctx, &s3.ListObjectsV2Input{Bucket: &name, MaxKeys: new(int32(1))})
		return err != nil
	}
	var looking sync.WaitGroup
	looking.Go(func() { lacks.StateBucket = lacksBucket(e.store.Bucket()) })
	looking.Go(func() { lacks.AssetBucket = lacksBucket(assets) })
	looking.Go(func() {
		_, err := awsx.Client(e.session, ecr.NewFromConfig).GetRepositoryPolicy(ctx, &ecr.GetRepositoryPolicyInput{RepositoryName: &assets})
		lacks.Repository = err != nil
	})
	looking.Go(func() {
		_, err := awsx.Client(e.session, kms.NewFromConfig).DescribeKey(ctx, &kms.DescribeKeyInput{KeyId: new(state.DefaultKey)})
		lacks.Key = err != nil
	})
	looking.Wait()
	return lacks
}
