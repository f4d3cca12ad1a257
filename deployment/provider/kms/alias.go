package kms

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/kms"
	"github.com/aws/aws-sdk-go-v2/service/kms/types"

	"github.com/unfold/unfold/deployment/provider"
	"github.com/unfold/unfold/deployment/provider/internal/kit"
)

type alias struct{ kms.CreateAliasInput }

// Alias serves AWS::KMS::Alias.
func Alias() provider.Provider {
	return kit.New(kit.Spec[alias]{
		Type:  "AWS::KMS::Alias",
		Name:  kit.Naming{Property: "AliasName"},
		Gone:  []string{notFound},
		Taken: []string{"AlreadyExistsException"},
		Create: func(ctx context.Context, op *kit.Op[alias]) (provider.Result, error) {
			// A new key is not seen everywhere at once.
			err := op.Retry(ctx, map[string]time.Duration{notFound: 10 * time.Second}, func() error {
				return kit.Err(client(op.Call).CreateAlias(ctx, &op.P.CreateAliasInput))
			})
			if err != nil {
				return kit.Fail(err)
			}
			return kit.Made(op.Name, op.Name), nil
		},
		// DescribeKey would be quicker, but the key's policy may forbid it.
		Read: func(ctx context.Context, op *kit.Op[alias]) (provider.Result, error) {
			aliases, err := kit.All(ctx, kms.NewListAliasesPaginator(client(op.Call), &kms.ListAliasesInput{Limit: new(int32(100))}),
				func(page *kms.ListAliasesOutput) []types.AliasListEntry { return page.Aliases })
			if !slices.ContainsFunc(aliases, func(a types.AliasListEntry) bool { return aws.ToString(a.AliasName) == op.Current.ID }) {
				return kit.Fail(cmp.Or(err, provider.ErrNotFound))
			}
			return kit.Made(op.Current.ID, op.Current.ID), nil
		},
		Update: func(ctx context.Context, op *kit.Op[alias]) error {
			return kit.Err(client(op.Call).UpdateAlias(ctx, &kms.UpdateAliasInput{AliasName: op.ID(), TargetKeyId: op.P.TargetKeyId}))
		},
		Delete: func(ctx context.Context, op *kit.Op[alias]) error {
			return kit.Err(client(op.Call).DeleteAlias(ctx, &kms.DeleteAliasInput{AliasName: op.ID()}))
		},
	})
}
