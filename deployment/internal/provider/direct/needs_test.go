package direct_test

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"
	"testing"

	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"

	"github.com/unfold/unfold/deployment/internal/provider"
	"github.com/unfold/unfold/deployment/internal/provider/kit"
	"github.com/unfold/unfold/internal/testkit"
)

// The policy that `permissions` prints allows a provider only what it states for the work at hand. These hold each of its calls to that.

var (
	making   = kit.Work{Makes: true, Deletes: true}
	updating = kit.Work{Updates: true}
	deleting = kit.Work{Deletes: true}
)

type allowanceKey struct{}

// allowing returns a context whose calls fail the test unless the provider states them for some work on these properties.
func allowing(ctx context.Context, t *testing.T, p provider.Provider, work kit.Work, properties ...map[string]any) context.Context {
	if p.Traits().Tier != provider.SDK {
		return ctx
	}
	scoped, unscoped := kit.NeedsOf(p).For(work, properties...)
	check := func(action string) {
		if !slices.Contains(scoped, action) && !slices.Contains(unscoped, action) {
			t.Errorf("its needs for %+v lack %s", work, action)
		}
	}
	return context.WithValue(ctx, allowanceKey{}, check)
}

// iamPrefixes holds the services whose prefix in IAM is not their ID in the SDK, in lower case and without spaces.
var iamPrefixes = map[string]string{"Elastic Load Balancing v2": "elasticloadbalancing", "EventBridge": "events", "CloudWatch Logs": "logs", "SFN": "states"}

func checkAllowed(r *http.Request) {
	check, isLimited := r.Context().Value(allowanceKey{}).(func(string))
	service := awsmiddleware.GetServiceID(r.Context())
	prefix := cmp.Or(iamPrefixes[service], strings.ToLower(strings.ReplaceAll(service, " ", "")))
	action := testkit.ActionOf(prefix, awsmiddleware.GetOperationName(r.Context()))
	if strings.HasPrefix(prefix, "apigateway") {
		action = "apigateway:" + r.Method
	}
	// Code and definitions are allowed by their location, and CodeDeploy by an UpdatePolicy.
	isAllowedApart := action == "s3:GetObject" || prefix == "codedeploy"
	if isLimited && !isAllowedApart {
		check(action)
	}
}
