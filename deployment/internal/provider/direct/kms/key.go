// Package kms serves KMS's resource types.
package kms

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/kms"
	"github.com/aws/aws-sdk-go-v2/service/kms/types"

	"github.com/unfold/unfold/deployment/internal/provider"
	"github.com/unfold/unfold/deployment/internal/provider/kit"
	"github.com/unfold/unfold/internal/awsx"
)

const notFound = "NotFoundException"

func client(c *kit.Call) *kms.Client { return awsx.Client(c.AWS, kms.NewFromConfig) }

type key struct {
	kms.CreateKeyInput
	KeyPolicy                                 *string `cfn:"json"`
	Enabled                                   *bool
	EnableKeyRotation                         bool
	PendingWindowInDays, RotationPeriodInDays *int32
}

func (k key) enabled() bool { return k.Enabled == nil || *k.Enabled }

// Key serves AWS::KMS::Key.
func Key() provider.Provider {
	return kit.New(kit.Spec[key]{
		Type:      "AWS::KMS::Key",
		Defaults:  `{"Description": "", "RotationPeriodInDays": 365}`,
		Gone:      []string{notFound},
		Tags:      keyTags(),
		Anonymous: true,
		Search:    searchKey,
		Create: func(ctx context.Context, op *kit.Op[key]) (provider.Result, error) {
			in := op.P.CreateKeyInput
			in.Policy, in.Tags = op.P.KeyPolicy, tagList(op.NewTags())
			out, err := client(op.Call).CreateKey(ctx, &in)
			if err != nil {
				return kit.Fail(err)
			}
			return keyResult(out.KeyMetadata), nil
		},
		Finish: func(ctx context.Context, op *kit.Op[key]) error {
			// One call may know a new key while the next does not.
			err := op.Retry(ctx, map[string]time.Duration{notFound: kit.NewLag}, func() error { return rotateAndDisable(ctx, op) })
			if awsx.Is(err, "DisabledException") && !op.P.enabled() { // an earlier try got to the end
				return nil
			}
			return err
		},
		Read: func(ctx context.Context, op *kit.Op[key]) (provider.Result, error) {
			live, err := describeKey(ctx, op.Call)
			if err != nil {
				return kit.Fail(err)
			}
			return keyResult(live), nil
		},
		Update: updateKey,
		Delete: func(ctx context.Context, op *kit.Op[key]) error {
			_, err := client(op.Call).ScheduleKeyDeletion(ctx, &kms.ScheduleKeyDeletionInput{KeyId: op.ID(), PendingWindowInDays: op.P.PendingWindowInDays})
			if awsx.Is(err, "KMSInvalidStateException") {
				return cmp.Or(kit.Err(describeKey(ctx, op.Call)), err)
			}
			return err
		},
		Needs: kit.Needs{
			ARN:         "kms:key/%",
			IDAttribute: "KeyId",
			Always:      "kms:DescribeKey ListResourceTags TagResource",
			Life:        "kms:ScheduleKeyDeletion",
			Update:      "kms:PutKeyPolicy UpdateKeyDescription UntagResource",
			With:        map[string]string{"Enabled": "kms:EnableKey DisableKey", "EnableKeyRotation": "kms:EnableKeyRotation DisableKeyRotation"},
			Unscoped:    "kms:ListKeys",
			Making:      "kms:CreateKey TagResource",
		},
	})
}

func keyResult(k *types.KeyMetadata) provider.Result {
	id := aws.ToString(k.KeyId)
	return kit.Made(id, id, "Arn", aws.ToString(k.Arn), "KeyId", id)
}

// describeKey takes a key that awaits deletion for gone.
func describeKey(ctx context.Context, c *kit.Call) (*types.KeyMetadata, error) {
	out, err := client(c).DescribeKey(ctx, &kms.DescribeKeyInput{KeyId: c.ID()})
	if err != nil {
		return nil, err
	}
	if state := out.KeyMetadata.KeyState; state == types.KeyStatePendingDeletion || state == types.KeyStatePendingReplicaDeletion {
		return nil, provider.ErrNotFound
	}
	return out.KeyMetadata, nil
}

// searchKey reads the tags of every key, which is slow but only follows a failure.
func searchKey(ctx context.Context, op *kit.Op[key]) (string, error) {
	keys, err := kit.All(ctx, kms.NewListKeysPaginator(client(op.Call), &kms.ListKeysInput{Limit: new(int32(1000))}),
		func(page *kms.ListKeysOutput) []types.KeyListEntry { return page.Keys })
	if err != nil {
		return "", err
	}
	var found atomic.Pointer[string]
	err = kit.Each(keys, func(k types.KeyListEntry) error {
		out, err := client(op.Call).ListResourceTags(ctx, &kms.ListResourceTagsInput{KeyId: k.KeyId})
		if err == nil && op.Owns(kit.TagMap(out.Tags, func(t types.Tag) (k, v *string) { return t.TagKey, t.TagValue })) {
			found.Store(k.KeyId)
		}
		return kit.Ignore(err, "AccessDeniedException", notFound) // other people's keys may be closed to us
	})
	return aws.ToString(found.Load()), err
}

func updateKey(ctx context.Context, op *kit.Op[key]) error {
	c, p := client(op.Call), op.P
	live, err := describeKey(ctx, op.Call)
	if err != nil {
		return err
	}
	// CloudFormation refuses these too: a new key could not read what the old one encrypted.
	if op.Changed("KeySpec", "KeyUsage", "Origin", "MultiRegion") && (live.KeySpec != cmp.Or(p.KeySpec, types.KeySpecSymmetricDefault) ||
		live.KeyUsage != cmp.Or(p.KeyUsage, types.KeyUsageTypeEncryptDecrypt) || live.Origin != cmp.Or(p.Origin, types.OriginTypeAwsKms) ||
		aws.ToBool(live.MultiRegion) != aws.ToBool(p.MultiRegion)) {
		return errors.New("a key's KeySpec, KeyUsage, Origin and MultiRegion cannot change: give it a new logical ID to make another key")
	}
	var steps kit.Steps
	steps.If(op.Changed("Enabled") && p.enabled(), func() error { return kit.Err(c.EnableKey(ctx, &kms.EnableKeyInput{KeyId: op.ID()})) })
	steps.Apply(op.Change("Description"), func() error {
		return kit.Err(c.UpdateKeyDescription(ctx, &kms.UpdateKeyDescriptionInput{KeyId: op.ID(), Description: p.Description}))
	})
	steps.Add(func() error {
		err := rotateAndDisable(ctx, op)
		if awsx.Is(err, "DisabledException") && op.Changed("Enabled") && !p.enabled() { // an earlier try got to the end
			return nil
		}
		return err
	})
	// Last, since a new policy may take away our right to the other calls.
	steps.Apply(op.Change("KeyPolicy"), func() error {
		standard := fmt.Sprintf(`{"Version":"2012-10-17","Id":"key-default-1","Statement":[{"Sid":"Enable IAM User Permissions","Effect":"Allow",`+
			`"Principal":{"AWS":"arn:%s:iam::%s:root"},"Action":"kms:*","Resource":"*"}]}`, op.Partition, op.Account)
		return kit.Err(c.PutKeyPolicy(ctx, &kms.PutKeyPolicyInput{KeyId: op.ID(), PolicyName: new("default"), Policy: cmp.Or(p.KeyPolicy, &standard),
			BypassPolicyLockoutSafetyCheck: p.BypassPolicyLockoutSafetyCheck}))
	})
	return steps.InOrder()
}

// rotateAndDisable goes in that order, since a disabled key's rotation cannot change.
func rotateAndDisable(ctx context.Context, op *kit.Op[key]) error {
	c, p := client(op.Call), op.P
	var steps kit.Steps
	steps.If(p.EnableKeyRotation && op.Changed("EnableKeyRotation", "RotationPeriodInDays"), func() error {
		return kit.Err(c.EnableKeyRotation(ctx, &kms.EnableKeyRotationInput{KeyId: op.ID(), RotationPeriodInDays: p.RotationPeriodInDays}))
	})
	steps.If(!p.EnableKeyRotation && op.Was.EnableKeyRotation, func() error {
		return kit.Err(c.DisableKeyRotation(ctx, &kms.DisableKeyRotationInput{KeyId: op.ID()}))
	})
	// A key that awaits imported material is disabled already, and refuses the call.
	steps.If(!p.enabled() && op.Was.enabled() && (p.Origin != types.OriginTypeExternal || op.Old != nil), func() error {
		return kit.Err(c.DisableKey(ctx, &kms.DisableKeyInput{KeyId: op.ID()}))
	})
	return steps.InOrder()
}

func tagList(tags map[string]string) []types.Tag {
	return kit.TagList(tags, func(k, v *string) types.Tag { return types.Tag{TagKey: k, TagValue: v} })
}

func keyTags() *kit.Tagging {
	return &kit.Tagging{
		List: func(ctx context.Context, c *kit.Call) (map[string]string, error) {
			out, err := client(c).ListResourceTags(ctx, &kms.ListResourceTagsInput{KeyId: c.ID()})
			if err != nil {
				return nil, err
			}
			return kit.TagMap(out.Tags, func(t types.Tag) (k, v *string) { return t.TagKey, t.TagValue }), nil
		},
		Add: func(ctx context.Context, c *kit.Call, tags map[string]string) error {
			return kit.Err(client(c).TagResource(ctx, &kms.TagResourceInput{KeyId: c.ID(), Tags: tagList(tags)}))
		},
		Remove: func(ctx context.Context, c *kit.Call, keys []string) error {
			return kit.Err(client(c).UntagResource(ctx, &kms.UntagResourceInput{KeyId: c.ID(), TagKeys: keys}))
		},
	}
}
