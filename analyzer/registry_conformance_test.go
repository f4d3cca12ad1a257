//go:build conformance

package analyzer_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/unfold/unfold/analyzer"
	"github.com/unfold/unfold/template"
	"github.com/unfold/unfold/template/catalogue"
)

// The catalogue and the registry's schemas are published separately. Whatever a
// schema allows for a type that the catalogue has must pass validation.
func TestRegistrySchemasAreNotRefused(t *testing.T) {
	out, err := exec.Command("python", "-W", "ignore", "testdata/every_property.py").Output()
	if err != nil {
		t.Fatalf("this test needs a python with cfn-lint on PATH: %v", err)
	}
	checked := 0
	for line := range strings.Lines(string(out)) {
		root, err := template.Parse("t", []byte(line))
		if err != nil {
			t.Fatal(err)
		}
		if _, known := catalogue.Lookup(root.Get("Resources", "Full", "Type").Text); !known {
			continue // newer than the catalogue
		}
		checked++
		if _, diags := validateText(t, line, analyzer.ValidateOptions{}); diags.HasErrors() {
			t.Error(diags.Err())
		}
	}
	if t.Logf("%d types", checked); checked < 1000 {
		t.Errorf("only %d types were checked", checked)
	}
}
