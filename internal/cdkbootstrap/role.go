package cdkbootstrap

import (
	"github.com/unfold/unfold/internal/lazyregexp"
	"github.com/unfold/unfold/internal/value"
)

// ExecutionRole is the role as which CloudFormation deploys the CDK's stacks in one account and region.
type ExecutionRole struct{ Name, Account, Region string }

var executionRole = lazyregexp.New(`^arn:[\w-]+:iam::\d{12}:role/(cdk-[\w-]+-cfn-exec-role-(\d{12})-([a-z0-9-]+))$`)

// ExecutionRolesIn returns those that a trust policy has as principals.
func ExecutionRolesIn(policy any) (roles []ExecutionRole) {
	for _, statement := range value.List(value.At(policy, "Statement")) {
		for _, principal := range value.List(value.At(statement, "Principal", "AWS")) {
			text, _ := principal.(string)
			if match := executionRole().FindStringSubmatch(text); match != nil {
				roles = append(roles, ExecutionRole{Name: match[1], Account: match[2], Region: match[3]})
			}
		}
	}
	return roles
}
