//go:build conformance

package permissions

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/unfold/unfold/deployment/internal/provider/kit"
	"github.com/unfold/unfold/internal/loader"
	"github.com/unfold/unfold/internal/testkit"
)

// IAM denies an action that a policy allows only on a resource which the action does not take.
func TestEachScopedActionTakesItsResource(t *testing.T) {
	reference := testkit.ReadAuthorization(t)
	s := &survey{Stack: Stack{Partition: "aws", Identity: loader.Identity{Account: testkit.Account, Region: testkit.Region}}}
	// AWS's schemas ask for these, and the reference does not list them.
	unlisted := []string{"apigateway:TagResource", "apigateway:UntagResource"}
	for typeName, row := range directNeeds() {
		patterns := s.withName(typeName, "*")
		for host := range maps.Values(row.On) {
			patterns = append(patterns, s.withName(host, "*")...)
		}
		everyProperty := map[string]any{}
		for property := range row.With {
			everyProperty[property] = nil
		}
		scoped, _ := row.For(kit.Work{Makes: true, Deletes: true, Updates: true}, everyProperty)
		for _, action := range scoped {
			named, unnamed, isKnown := reference.Types(action, patterns)
			// EC2 asks about every resource that a call touches, and a tag's call touches one.
			needsAll := strings.HasPrefix(action, "ec2:") && !strings.HasSuffix(action, "Tags")
			switch {
			case !isKnown && slices.Contains(unlisted, action):
			case len(named) == 0 || (needsAll && len(unnamed) > 0):
				t.Errorf("%s: %s takes %v, and is allowed on %v", typeName, action, slices.Concat(named, unnamed), patterns)
			}
		}
	}
}
