package deployment

import (
	"context"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/iam"

	"github.com/unfold/unfold/analyzer"
	"github.com/unfold/unfold/internal/awsx"
	"github.com/unfold/unfold/internal/cdkbootstrap"
	"github.com/unfold/unfold/internal/parallel"
	"github.com/unfold/unfold/internal/risk"
)

// noteMissingCDKRoles gives a risk to each step that IAM would refuse, because its role begins to trust one that only `cdk bootstrap` makes.
// The CDK writes such a role wherever a stack's output is read from another account.
func (d *Deployer) noteMissingCDKRoles(ctx context.Context, plan *analyzer.Plan) error {
	var roles []*analyzer.Step
	for step := range plan.All() {
		if step.Type == "AWS::IAM::Role" && step.MakesCalls() && len(newlyTrusted(step)) > 0 {
			roles = append(roles, step)
		}
	}
	return parallel.Distinct(parallel.Each(roles, func(step *analyzer.Step) error {
		for _, trusted := range newlyTrusted(step) {
			isMissing, err := d.missingCDKRoles.Get(trusted, func() (bool, error) { return d.lacksRole(ctx, trusted) })
			if err != nil {
				return fmt.Errorf("looking for the role %s, which %s trusts: %w", trusted.Name, step.Address, err)
			}
			if isMissing {
				step.Risks = append(step.Risks, risk.New(risk.CDKRoleMissing, step.Address.String(),
					"it trusts %s: run `cdk bootstrap aws://%s/%s`", trusted.Name, trusted.Account, trusted.Region))
			}
		}
		return nil
	})...)
}

func newlyTrusted(step *analyzer.Step) []cdkbootstrap.ExecutionRole {
	const trustPolicy = "AssumeRolePolicyDocument"
	trusted := cdkbootstrap.ExecutionRolesIn(step.Properties[trustPolicy])
	if step.Action != analyzer.Update {
		return trusted
	}
	before := cdkbootstrap.ExecutionRolesIn(step.Prior.Properties[trustPolicy])
	return slices.DeleteFunc(trusted, func(role cdkbootstrap.ExecutionRole) bool { return slices.Contains(before, role) })
}

// lacksRole is false for a caller who may not look, whose deploy IAM will judge.
func (d *Deployer) lacksRole(ctx context.Context, role cdkbootstrap.ExecutionRole) (bool, error) {
	session, err := d.Session(ctx, Target{Account: role.Account, Region: role.Region})
	if err == nil {
		_, err = awsx.Client(session, iam.NewFromConfig).GetRole(ctx, &iam.GetRoleInput{RoleName: &role.Name})
	}
	if awsx.Is(err, "NoSuchEntity") {
		return true, nil
	}
	if awsx.Denied(err) || hasNoRole(err) {
		return false, nil
	}
	return false, err
}
