package analyzer_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/unfold/unfold/analyzer"
	"github.com/unfold/unfold/internal/testkit"
	"github.com/unfold/unfold/template"
	"github.com/unfold/unfold/template/expand"
)

// recordedCase is a template's inputs, and what real CloudFormation made of it.
type recordedCase struct {
	Parameters, Includes       map[string]string
	Region, Account, StackName string
	Expect                     struct {
		Resources  []string
		Properties map[string]map[string]*template.Node
		Outputs    map[string]*template.Node
		Processed  *template.Node
		Error      string
	}
}

func TestRecordedAnswers(t *testing.T) {
	files, _ := filepath.Glob(filepath.Join(testkit.Shared(t, "recorded"), "*", "case.json"))
	if len(files) == 0 {
		t.Fatal("there are no recorded cases")
	}
	for _, file := range files {
		t.Run(filepath.Base(filepath.Dir(file)), func(t *testing.T) {
			var c recordedCase
			data, err := os.ReadFile(file)
			if err == nil {
				err = json.Unmarshal(data, &c)
			}
			if err != nil {
				t.Fatal(err)
			}
			processed, got, err := c.run(filepath.Dir(file))
			if c.Expect.Error != "" {
				if err == nil || !strings.Contains(err.Error(), cause(c.Expect.Error)) {
					t.Fatalf("error:\n%v\nAWS said:\n%s", err, c.Expect.Error)
				}
				return
			}
			if err != nil {
				t.Fatal(err)
			}
			c.compare(t, processed, got)
		})
	}
}

// cause drops the full stop and position that end some of AWS's messages.
func cause(message string) string {
	return regexp.MustCompile(`\.?( \(line \d+, column \d+\))?$`).ReplaceAllString(message, "")
}

func (c recordedCase) run(dir string) (*template.Node, *analyzer.Rendering, error) {
	paths, _ := filepath.Glob(filepath.Join(dir, "template.*"))
	root, err := template.Load(paths[0])
	if err != nil {
		return nil, nil, err
	}
	env := template.NewEnv(c.Account, c.Region, c.StackName)
	root, err = expand.Template(root, expand.Options{Env: env, Parameters: c.Parameters, Include: func(location string) ([]byte, error) {
		if file, ok := c.Includes[location]; ok {
			return os.ReadFile(filepath.Join(dir, file))
		}
		return nil, fmt.Errorf("S3 bucket [%s] does not exist", strings.Split(location, "/")[2])
	}})
	if err != nil {
		return nil, nil, err
	}
	stack, diags := analyzer.Validate(root, analyzer.ValidateOptions{Env: env, Inputs: template.Inputs{Values: c.Parameters}})
	if stack == nil {
		return nil, nil, diags.Err()
	}
	rendering, err := analyzer.Render(stack.Scope)
	return root, rendering, err
}

func (c recordedCase) compare(t *testing.T, processed *template.Node, got *analyzer.Rendering) {
	if ids := slices.Sorted(maps.Keys(got.Resources)); c.Expect.Resources != nil && !slices.Equal(ids, c.Expect.Resources) {
		t.Errorf("resources = %v, AWS made %v", ids, c.Expect.Resources)
	}
	same := func(what string, got any, want *template.Node) {
		if !reflect.DeepEqual(asStrings(template.FromValue(got)), asStrings(want)) {
			t.Errorf("%s = %s, AWS gave %s", what, template.FromValue(got).CompactJSON(), want.CompactJSON())
		}
	}
	for id, properties := range c.Expect.Properties {
		for name, want := range properties {
			same(id+"."+name, got.Resources[id].Properties[name], want)
		}
	}
	for name, want := range c.Expect.Outputs {
		same("output "+name, got.Outputs[name], want)
	}
	if want := c.Expect.Processed; want != nil && !reflect.DeepEqual(processed.Value(), want.Value()) {
		t.Errorf("processed:\n%s\nAWS gave:\n%s", template.FromValue(processed.Value()).CompactJSON(), want.CompactJSON())
	}
}

func asStrings(n *template.Node) any {
	n.Walk(func(n *template.Node) bool {
		if _, ok := n.Scalar(); ok {
			n.Kind = template.String
		}
		return true
	})
	return n.Value()
}
