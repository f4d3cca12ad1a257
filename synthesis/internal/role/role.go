// Package role assumes the roles that a cloud assembly names for its lookups and assets.
package role

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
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

// Options reads an assembly's assumeRoleAdditionalOptions, which may be empty.
func Options(externalID string, additional json.RawMessage) (awsx.RoleOptions, error) {
	opts := awsx.RoleOptions{ExternalID: externalID}
	if len(additional) == 0 {
		return opts, nil
	}
	decoder := json.NewDecoder(bytes.NewReader(additional))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&opts); err != nil {
		return opts, fmt.Errorf("its assumeRoleAdditionalOptions cannot be passed to STS: %w", err)
	}
	if opts.TransitiveTagKeys == nil { // as in the CDK CLI, tags follow the session into a chained role
		for _, tag := range opts.Tags {
			opts.TransitiveTagKeys = append(opts.TransitiveTagKeys, aws.ToString(tag.Key))
		}
	}
	return opts, nil
}

// Assume returns a session for the role, or s if roleARN is empty. As in the CDK CLI, a role of the
// caller's own account that cannot be assumed is done without: the account may have no bootstrap.
func Assume(ctx context.Context, s *awsx.Session, events event.Sink, roleARN string, opts awsx.RoleOptions) (*awsx.Session, error) {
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
	assumed := s.AssumeRole(roleARN, opts)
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
