package deployment_test

import (
	"cmp"
	"context"
	"encoding/json"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/unfold/unfold/internal/sandbox"
	"github.com/unfold/unfold/internal/sandbox/fault"
	"github.com/unfold/unfold/internal/testkit"
	"github.com/unfold/unfold/state"
	"github.com/unfold/unfold/template"
	"github.com/unfold/unfold/template/expand"
)

// permissionsPage is what docs/permissions.md grants.
type permissionsPage struct {
	text       string
	statements []struct{ Action, Resource any }
}

func readPermissions(w *world) (page permissionsPage) {
	text, err := os.ReadFile("../docs/permissions.md")
	w.must(err)
	page.text = strings.NewReplacer("ACCOUNT", testkit.Account, "REGION", testkit.Region).Replace(string(text))
	for _, block := range regexp.MustCompile("(?s)```json(.*?)```").FindAllStringSubmatch(page.text, -1) {
		var policy struct {
			Statement []struct{ Action, Resource any }
		}
		w.must(json.Unmarshal([]byte(block[1]), &policy))
		page.statements = append(page.statements, policy.Statement...)
	}
	return page
}

// allows reports whether one of the page's policies has the action on the resource. An empty resource matches any.
func (p permissionsPage) allows(action, resource string) bool {
	matches := func(patterns any, text string) bool {
		list, isList := patterns.([]any)
		if !isList {
			list = []any{patterns}
		}
		return slices.ContainsFunc(list, func(pattern any) bool {
			return regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(pattern.(string)), `\*`, ".*") + "$").MatchString(text)
		})
	}
	return slices.ContainsFunc(p.statements, func(s struct{ Action, Resource any }) bool {
		return matches(s.Action, action) && (resource == "" || matches(s.Resource, resource))
	})
}

// lists reports whether the table's row that begins with the heading names the operation.
func (p permissionsPage) lists(heading, operation string) bool {
	_, row, _ := strings.Cut(p.text, "\n| "+heading)
	row, _, _ = strings.Cut(row, "\n")
	return strings.Contains(row, "`"+operation+"`") || strings.Contains(row, ":"+operation+"`")
}

// covers passes over the calls that go to a resource's own service, whose actions the page leaves to the registry.
func (p permissionsPage) covers(call fault.Call) bool {
	switch {
	case call.Service == "s3" && strings.HasPrefix(call.Target, "unfold-"):
		action := cmp.Or(map[string]string{
			"HeadBucket": "ListBucket", "ListObjectsV2": "ListBucket", "ListObjectVersions": "ListBucketVersions",
			"HeadObject": "GetObject", "PutBucketLifecycleConfiguration": "PutLifecycleConfiguration",
		}[call.Operation], call.Operation)
		return p.allows("s3:"+action, "arn:aws:s3:::"+strings.TrimSuffix(call.Target, "/")) || p.lists("the first use", action)
	case call.Service == "cloudcontrolapi":
		return p.lists("Cloud Control", call.Operation)
	case call.Service == "cloudformation" && strings.Contains(call.Target, "unfold-bridge-"):
		return p.lists("the bridge", call.Operation)
	case call.Service == "cloudformation":
		return p.allows("cloudformation:"+call.Operation, "")
	}
	return true
}

func TestThePermissionsPageCoversTheCalls(t *testing.T) {
	w := newRegistryWorld(t, sandbox.Options{Macro: func(context.Context, template.Env, expand.Call) (*template.Node, error) {
		return template.Load("testdata/sam.expanded.json")
	}})
	w.deploy(w.testdata("sam.yaml"))
	bridged := tier(t, "AWS::Logs::LogGroup=bridge")
	for _, n := range []string{"1", "3"} {
		w.deploy(resources(widget("Size: "+n), declare("G", "AWS::Logs::LogGroup", "RetentionInDays: "+n))+
			"Outputs: {Out: {Value: !Ref G, Export: {Name: group}}}", bridged)
	}
	w.must(w.destroy())

	page := readPermissions(w.world)
	missing := map[string]fault.Call{}
	for _, call := range w.Calls.Calls() {
		if !page.covers(call.Call) {
			missing[call.Operation] = call.Call
		}
	}
	w.equal("the calls that the page does not grant", missing, "map[]")
	stray := fault.Call{Service: "s3", Operation: "PutBucketAcl", Target: state.DefaultBucket(testkit.Account, testkit.Region)}
	w.equal("a call that unfold does not make is covered", page.covers(stray), false)
}
