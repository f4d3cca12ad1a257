package permissions

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/unfold/unfold/deployment/internal/provider/direct"
	"github.com/unfold/unfold/deployment/internal/provider/kit"
	"github.com/unfold/unfold/internal/testkit"
	"github.com/unfold/unfold/template/catalogue"
)

func actionsOf(n kit.Needs) (all []string) {
	lists := slices.Concat([]string{n.Always, n.Life, n.Update, n.Unscoped, n.Making}, slices.Collect(maps.Values(n.With)), slices.Collect(maps.Values(n.UnscopedWith)))
	for _, list := range lists {
		all = append(all, kit.Actions(list)...)
	}
	return all
}

func tabled() (all []string) {
	for _, row := range directNeeds() {
		all = append(all, actionsOf(row)...)
	}
	return all
}

func TestEachDirectTypeStatesItsNeeds(t *testing.T) {
	for _, typeName := range direct.Types() {
		row := directNeeds()[typeName]
		if len(actionsOf(row)) == 0 && typeName != cdkMetadata {
			t.Errorf("%s states no needs", typeName)
		}
		if entry, _ := catalogue.Lookup(typeName); row.IDAttribute != "" && entry.Attributes[row.IDAttribute] == nil {
			t.Errorf("%s has no attribute %s", typeName, row.IDAttribute)
		}
		for _, byProperty := range []map[string]string{row.On, row.With, row.UnscopedWith} {
			for property := range byProperty {
				if entry, _ := catalogue.Lookup(typeName); entry.Properties[property] == nil {
					t.Errorf("%s has no property %s", typeName, property)
				}
			}
		}
	}
}

// The sandbox serves only some of the services, so this reads which calls the providers can make.
func TestTheTableHasEveryCallOfTheProviders(t *testing.T) {
	files, _ := filepath.Glob("../provider/direct/*/*.go")
	services := map[string]string{"elb": "elasticloadbalancing", "eventbridge": "events", "cloudwatchlogs": "logs", "sfn": "states"}
	// API Gateway's actions are not its operations, and CodeDeploy belongs to an UpdatePolicy.
	passedOver := []string{"apigateway", "apigatewayv2", "codedeploy"}
	all := tabled()
	checked := 0
	// Only a purge empties a bucket.
	isNoDeploys := func(name string) bool {
		return strings.HasSuffix(name, "_test.go") || filepath.Base(name) == "empty.go"
	}
	for _, file := range slices.DeleteFunc(files, isNoDeploys) {
		source, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range regexp.MustCompile(`[ &*(\]]([a-z][a-z0-9]+)\.([A-Z]\w+)Input\b`).FindAllStringSubmatch(string(source), -1) {
			action := testkit.ActionOf(cmp.Or(services[match[1]], match[1]), match[2])
			if !slices.Contains(passedOver, match[1]) && match[1] != "target" && !slices.Contains(all, action) {
				t.Errorf("%s calls %s, which no spec needs", file, action)
			}
			checked++
		}
	}
	if checked < 200 {
		t.Errorf("only %d calls were found", checked)
	}
}

func TestAWSsOwnSchemasSpellTheActionsAlike(t *testing.T) {
	schemas, err := os.ReadFile(testkit.Shared(t, "registry/schemas.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	known := map[string]bool{}
	for word := range strings.SplitSeq(strings.ToLower(string(schemas)), `"`) {
		known[word] = true
	}
	const usedByNoHandler = "secretsmanager:UpdateSecretVersionStage"
	for _, action := range slices.Compact(slices.Sorted(slices.Values(tabled()))) {
		if !known[strings.ToLower(action)] && action != usedByNoHandler {
			t.Errorf("no schema has %s", action)
		}
	}
}
