package handover

import (
	"bytes"
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/unfold/unfold/deployment/provider"
	"github.com/unfold/unfold/internal/testkit"
	"github.com/unfold/unfold/template"
	"github.com/unfold/unfold/template/catalogue"
)

// Each recorded read gives a physical ID, and a model that holds the identifier which AWS has for it.
func TestIdentifiersOfRecordedResources(t *testing.T) {
	data, err := os.ReadFile(testkit.Shared(t, "live/reads.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	total := 0
	var missed []string
	for line := range bytes.Lines(data) {
		var read struct {
			Type, PhysicalID, ReadBy string
			Declared, Live           map[string]any
		}
		if err := json.Unmarshal(line, &read); err != nil {
			t.Fatal(err)
		}
		facts, known := catalogue.Lookup(read.Type)
		asksEC2 := read.Type == "AWS::EC2::EIP" || read.Type == "AWS::EC2::SecurityGroup"
		if !known || read.ReadBy != "cloudcontrol" || asksEC2 {
			continue
		}
		var parts []string
		for _, name := range facts.PrimaryIdentifier {
			part, _ := template.Text(read.Live[name])
			parts = append(parts, part)
		}
		if len(parts) == 0 || slices.Contains(parts, "") {
			continue
		}
		want := strings.Join(parts, "|")
		env := provider.Env{}
		if arn := strings.Split(want, ":"); len(arn) > 5 {
			env = provider.Env{Partition: arn[1], Region: arn[3], Account: arn[4]}
		}
		got, err := Identifiers(t.Context(), env, read.Type, read.PhysicalID, read.Declared)
		if err != nil {
			t.Fatal(err)
		}
		total++
		if !slices.Contains(got, want) {
			missed = append(missed, read.Type)
			t.Logf("%s: %q, but not %s", read.Type, got, want)
		}
	}
	t.Logf("%d of %d identifiers were derived", total-len(missed), total)
	if len(missed)*100 > total*3 {
		t.Errorf("too many would have to be given: %v", missed)
	}
}
