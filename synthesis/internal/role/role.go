// Package role assumes the roles that a cloud assembly names for its lookups and assets.
package role

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"github.com/unfold/unfold/internal/awsx"
	"github.com/unfold/unfold/internal/event"
	"github.com/unfold/unfold/template"
)

// Substitute fills in an assembly's placeholders. Those that env leaves empty stay.
func Substitute(text string, env template.Env) string {
	for placeholder, value := range map[string]string{"${AWS::AccountId}": env.Account, "${AWS::Region}": env.Region, "${AWS::Partition}": env.Partition} {
		text = strings.ReplaceAll(text, placeholder, cmp.Or(value, placeholder))
	}
	return text
}

// Assume returns a session for the role, or s if roleARN is empty. As in the CDK CLI, a role of the
// caller's own account that cannot be assumed is done without: the account may have no bootstrap.
func Assume(ctx context.Context, s *awsx.Session, events event.Sink, roleARN, externalID string) (*awsx.Session, error) {
	if roleARN == "" {
		return s, nil
	}
	role, err := arn.Parse(roleARN)
	if err != nil {
		return nil, fmt.Errorf("the assembly's role %q is not an ARN", roleARN)
	}
	caller, err := s.Identity(ctx)
	if err != nil {
		return nil, err
	}
	assumed := s.AssumeRole(roleARN, externalID)
	switch _, err := assumed.Config().Credentials.Retrieve(ctx); {
	case err == nil:
		return assumed, nil
	case role.AccountID == caller.Account && awsx.Denied(err):
		events.Infof("", "using the caller's own credentials, as %s cannot be assumed", roleARN)
		return s, nil
	default:
		return nil, fmt.Errorf("assuming %s from account %s: %w", roleARN, caller.Account, err)
	}
}
