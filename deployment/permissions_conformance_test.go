//go:build conformance

package deployment_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/unfold/unfold/internal/roles"
	"github.com/unfold/unfold/internal/testkit"
	"github.com/unfold/unfold/internal/value"
)

func textsOf(v any) (texts []string) {
	for _, member := range value.List(v) {
		if text, isText := member.(string); isText {
			texts = append(texts, text)
		}
	}
	return texts
}

func TestPoliciesAllowEachActionOnWhatItTakes(t *testing.T) {
	reference := testkit.ReadAuthorization(t)
	w, _ := newGuardedWorld(t)
	w.write("child.yaml", "Parameters: {Delay: {Type: Number}}\nResources: {Queue: {Type: AWS::SQS::Queue}}")
	w.write("code.js", "")
	handler := resources(declare("C", "Custom::Thing", "ServiceToken: 'arn:aws:lambda:us-east-1:"+testkit.Account+":function:f'"))
	policies := map[string]statements{
		"every kind": w.permissions(w.plain(everyKind(1)), true),
		"a macro":    w.permissions(w.plain(w.testdata("sam.yaml")), true),
		"a handler":  w.permissions(w.plain(handler), true),
		"the bridge": w.permissions(w.plain(resources(declare("G", "Acme::Shop::Gadget", "Size: 1"))), true, tier(t, "Acme::Shop::Gadget=bridge")),
	}
	w.bootstrap(roles.Trust{Accounts: []string{farAccount}})
	_, policies[roles.Plan] = w.role("PlanRole")
	_, policies[roles.Deploy] = w.role("DeployRole")

	for name, policy := range policies {
		for _, statement := range policy {
			patterns := textsOf(statement["Resource"])
			for _, action := range textsOf(statement["Action"]) {
				named, _, isKnown := reference.Types(action, patterns)
				isExempt := strings.HasPrefix(action, "shop:") || strings.Contains(action, "*")
				if !isExempt && (!isKnown || (len(named) == 0 && !slices.Contains(patterns, "*"))) {
					t.Errorf("%s: %s is no action, or takes none of %v", name, action, patterns)
				}
			}
		}
	}
}

func TestCfnLintPassesTheRolesTemplate(t *testing.T) {
	w := newWorld(t)
	trust := roles.Trust{Accounts: []string{farAccount}, Repositories: []string{"acme/shop"}, Boundary: "limits",
		ExecutionPolicies: []string{"arn:aws:iam::aws:policy/AmazonSQSFullAccess"}}
	text, err := trust.Template()
	w.must(err)
	lint := exec.CommandContext(t.Context(), "python", "-c", "from cfnlint.runner import main; main()", w.write("roles.yaml", text))
	if findings, err := lint.CombinedOutput(); err != nil {
		t.Errorf("%v:\n%s", err, findings)
	}
}
