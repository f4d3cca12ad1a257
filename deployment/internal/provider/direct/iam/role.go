package iam

import (
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"

	"github.com/unfold/unfold/deployment/internal/facts"
	"github.com/unfold/unfold/deployment/internal/provider"
	"github.com/unfold/unfold/deployment/internal/provider/kit"
	"github.com/unfold/unfold/internal/awsx"
)

type role struct {
	iam.CreateRoleInput
	AssumeRolePolicyDocument *string `cfn:"json"`
	ManagedPolicyArns        []string
	Policies                 []inlinePolicy
}

type inlinePolicy struct {
	PolicyName     string
	PolicyDocument string `cfn:"json"`
}

// Role serves AWS::IAM::Role.
func Role() provider.Provider {
	return kit.New(kit.Spec[role]{
		Type:     "AWS::IAM::Role",
		Name:     kit.Naming{Property: "RoleName", Max: 64},
		Defaults: `{"Description": "", "MaxSessionDuration": 3600}`,
		Gone:     []string{noSuchEntity},
		Taken:    []string{"EntityAlreadyExists"},
		NotYet:   notYet(),
		Claims:   nameClaim("RoleName"),
		Tags:     roleTags(),
		Create: func(ctx context.Context, op *kit.Op[role]) (provider.Result, error) {
			in := kit.As[iam.CreateRoleInput](op.P)
			in.RoleName, in.Tags = &op.Name, tagList(op.NewTags())
			if aws.ToString(in.PermissionsBoundary) == "" { // templates pass "" for none
				in.PermissionsBoundary = nil
			}
			out, err := client(op.Call).CreateRole(ctx, in)
			if err != nil {
				return kit.Fail(err)
			}
			return roleResult(out.Role), nil
		},
		Finish: func(ctx context.Context, op *kit.Op[role]) error {
			return grants(ctx, op.Call, op.Was, op.P).Together()
		},
		Read: func(ctx context.Context, op *kit.Op[role]) (provider.Result, error) {
			out, err := client(op.Call).GetRole(ctx, &iam.GetRoleInput{RoleName: op.ID()})
			if err != nil {
				return kit.Fail(err)
			}
			return roleResult(out.Role), nil
		},
		Update: updateRole,
		Delete: deleteRole,
		Needs: kit.Needs{
			ARN:    "iam:role/%",
			Always: "iam:GetRole TagRole ListAttachedRolePolicies ListRolePolicies",
			Life:   "iam:CreateRole DeleteRole DetachRolePolicy DeleteRolePolicy",
			Update: "iam:UpdateRole UpdateAssumeRolePolicy UntagRole",
			With: map[string]string{
				"ManagedPolicyArns":   "iam:AttachRolePolicy DetachRolePolicy",
				"PermissionsBoundary": "iam:PutRolePermissionsBoundary DeleteRolePermissionsBoundary",
				"Policies":            "iam:PutRolePolicy DeleteRolePolicy",
			},
		},
	})
}

func roleResult(r *types.Role) provider.Result {
	name := aws.ToString(r.RoleName)
	return kit.Made(name, name, "Arn", aws.ToString(r.Arn), "RoleId", aws.ToString(r.RoleId))
}

func updateRole(ctx context.Context, op *kit.Op[role]) error {
	c, p := client(op.Call), op.P
	var settings kit.Steps
	settings.Apply(op.Change("AssumeRolePolicyDocument"), func() error {
		return kit.Err(c.UpdateAssumeRolePolicy(ctx, &iam.UpdateAssumeRolePolicyInput{RoleName: op.ID(), PolicyDocument: p.AssumeRolePolicyDocument}))
	})
	settings.Apply(op.Change("Description", "MaxSessionDuration"), func() error {
		return kit.Err(c.UpdateRole(ctx, &iam.UpdateRoleInput{RoleName: op.ID(), Description: p.Description, MaxSessionDuration: p.MaxSessionDuration}))
	})
	settings.Apply(op.Change("PermissionsBoundary"), func() error {
		if aws.ToString(p.PermissionsBoundary) == "" {
			return absent(c.DeleteRolePermissionsBoundary(ctx, &iam.DeleteRolePermissionsBoundaryInput{RoleName: op.ID()}))
		}
		return kit.Err(c.PutRolePermissionsBoundary(ctx, &iam.PutRolePermissionsBoundaryInput{RoleName: op.ID(), PermissionsBoundary: p.PermissionsBoundary}))
	})
	// The settings share one record and go in turn. Policies wait for a new boundary.
	if err := settings.InOrder(); err != nil {
		return err
	}
	if op.Changed("Policies") {
		op.WarnOfRivals()
	}
	return swap(grants(ctx, op.Call, op.Was, p), revocations(ctx, op.Call, op.Was, p))
}

func grants(ctx context.Context, c *kit.Call, was, now role) (steps kit.Steps) {
	for _, policyARN := range kit.Missing(now.ManagedPolicyArns, was.ManagedPolicyArns) {
		steps.Add(func() error {
			return kit.Err(client(c).AttachRolePolicy(ctx, &iam.AttachRolePolicyInput{RoleName: c.ID(), PolicyArn: &policyARN}))
		})
	}
	for _, p := range kit.Missing(now.Policies, was.Policies) {
		steps.Add(func() error {
			return kit.Err(client(c).PutRolePolicy(ctx, &iam.PutRolePolicyInput{RoleName: c.ID(), PolicyName: &p.PolicyName, PolicyDocument: &p.PolicyDocument}))
		})
	}
	return steps
}

// revocations leave a policy that another resource writes too as that resource says.
func revocations(ctx context.Context, c *kit.Call, was, now role) (steps kit.Steps) {
	holder := "role/" + c.Current.ID
	for _, policyARN := range kit.Missing(was.ManagedPolicyArns, now.ManagedPolicyArns) {
		_, stays := c.Heir(facts.Slot{Kind: facts.Attachment, Holder: holder, Key: policyARN})
		steps.If(!stays, func() error {
			err := absent(client(c).DetachRolePolicy(ctx, &iam.DetachRolePolicyInput{RoleName: c.ID(), PolicyArn: &policyARN}))
			return c.UnlessAlready(err, func() bool {
				attached, err := attachedPolicies(ctx, c)
				return err == nil && !slices.Contains(attached, policyARN)
			})
		})
	}
	nameOf := func(p inlinePolicy) string { return p.PolicyName }
	for _, name := range kit.Missing(kit.Map(was.Policies, nameOf), kit.Map(now.Policies, nameOf)) {
		// IAM takes a name in another case for the same policy.
		kept := slices.ContainsFunc(now.Policies, func(p inlinePolicy) bool { return strings.EqualFold(p.PolicyName, name) })
		steps.If(!kept, func() error {
			if heir, ok := c.Heir(facts.Slot{Kind: facts.InlinePolicy, Holder: holder, Key: name}); ok {
				document, err := kit.Document(heir.Content)
				if err != nil {
					return err
				}
				return kit.Err(client(c).PutRolePolicy(ctx, &iam.PutRolePolicyInput{RoleName: c.ID(), PolicyName: &name, PolicyDocument: &document}))
			}
			return absent(client(c).DeleteRolePolicy(ctx, &iam.DeleteRolePolicyInput{RoleName: c.ID(), PolicyName: &name}))
		})
	}
	return steps
}

func attachedPolicies(ctx context.Context, c *kit.Call) ([]string, error) {
	return kit.All(ctx, iam.NewListAttachedRolePoliciesPaginator(client(c), &iam.ListAttachedRolePoliciesInput{RoleName: c.ID()}),
		func(page *iam.ListAttachedRolePoliciesOutput) []string {
			return kit.Map(page.AttachedPolicies, func(p types.AttachedPolicy) string { return aws.ToString(p.PolicyArn) })
		})
}

// deleteRole tries the policies that it knows of, and asks IAM only if others are in the way.
func deleteRole(ctx context.Context, op *kit.Op[role]) error {
	c := client(op.Call)
	op.Writers = func(string) []provider.Writer { return nil } // Its policies go with it, whoever else writes them.
	remove := func() error { return kit.Err(c.DeleteRole(ctx, &iam.DeleteRoleInput{RoleName: op.ID()})) }
	// A policy that cannot be revoked may be one that was never valid. If it matters, the role will not go.
	_ = revocations(ctx, op.Call, op.P, role{}).Together()
	if err := remove(); !awsx.Is(err, "DeleteConflict") {
		return err
	}
	var live role
	err := kit.Steps{func() (err error) {
		live.ManagedPolicyArns, err = attachedPolicies(ctx, op.Call)
		return err
	}, func() (err error) {
		live.Policies, err = kit.All(ctx, iam.NewListRolePoliciesPaginator(c, &iam.ListRolePoliciesInput{RoleName: op.ID()}),
			func(page *iam.ListRolePoliciesOutput) []inlinePolicy {
				return kit.Map(page.PolicyNames, func(name string) inlinePolicy { return inlinePolicy{PolicyName: name} })
			})
		return err
	}}.Together()
	if err != nil {
		return err
	}
	return kit.Steps{revocations(ctx, op.Call, live, role{}).Together, remove}.InOrder()
}

func tagList(tags map[string]string) []types.Tag {
	return kit.TagList(tags, func(k, v *string) types.Tag { return types.Tag{Key: k, Value: v} })
}

func tagMap(tags []types.Tag) map[string]string {
	return kit.TagMap(tags, func(t types.Tag) (k, v *string) { return t.Key, t.Value })
}

func roleTags() *kit.Tagging {
	return &kit.Tagging{
		List: func(ctx context.Context, c *kit.Call) (map[string]string, error) {
			out, err := client(c).GetRole(ctx, &iam.GetRoleInput{RoleName: c.ID()})
			if err != nil {
				return nil, err
			}
			return tagMap(out.Role.Tags), nil
		},
		Add: func(ctx context.Context, c *kit.Call, tags map[string]string) error {
			return kit.Err(client(c).TagRole(ctx, &iam.TagRoleInput{RoleName: c.ID(), Tags: tagList(tags)}))
		},
		Remove: func(ctx context.Context, c *kit.Call, keys []string) error {
			return kit.Err(client(c).UntagRole(ctx, &iam.UntagRoleInput{RoleName: c.ID(), TagKeys: keys}))
		},
	}
}
