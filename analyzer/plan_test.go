package analyzer_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/unfold/unfold/analyzer"
	"github.com/unfold/unfold/state"
	"github.com/unfold/unfold/template"
)

// tables serves a made-up DynamoDB table: TableName is its claim, KeySchema replaces it, and TableClass may.
type tables struct{ deleteFirst bool }

func (t tables) Of(*state.Resource) (analyzer.Server, error) { return t.For("", nil, nil) }

func (t tables) For(string, map[string]any, *state.Resource) (analyzer.Server, error) {
	replacement := func(old, props map[string]any) (always, maybe []string) {
		for _, name := range analyzer.ChangedProperties(old, props) {
			replaces := name == "KeySchema" || name == "TableName"
			if replaces && !template.HasUnknown(props[name]) {
				always = append(always, name)
			} else if replaces || name == "TableClass" {
				maybe = append(maybe, name)
			}
		}
		return always, maybe
	}
	claims := func(props map[string]any) []string {
		if name, ok := props["TableName"].(string); ok {
			return []string{name}
		}
		return nil
	}
	return analyzer.Server{Tier: "sdk", Taggable: true, DeleteFirst: t.deleteFirst, Replacement: replacement, Claims: claims}, nil
}

// recorded makes a table of a JSON object's fields. Its token is its ID.
func recorded(t *testing.T, token, fields string) *state.Resource {
	res := &state.Resource{Token: token, ID: token, Ref: token, Address: state.Address{LogicalID: "T"}, Type: "AWS::DynamoDB::Table", Tier: "sdk",
		Phase: state.Live, DeletionPolicy: "Delete", UpdateReplacePolicy: "Delete"}
	if err := json.Unmarshal([]byte("{"+fields+"}"), res); err != nil {
		t.Fatal(err)
	}
	return res
}

func summary(s *analyzer.Step) string {
	words := []string{string(s.Action), s.Address.String()}
	for word, applies := range map[string]bool{"first": s.DeleteFirst, "maybe": s.MayReplace, "loses-data": s.DestroysData(), "asks-back": s.TakesBack()} {
		if applies {
			words = append(words, word)
		}
	}
	for word, res := range map[string]*state.Resource{"on=": s.Prior, "displaces=": s.Displaces, "clears=": s.Clears} {
		if res != nil {
			words = append(words, word+res.Token)
		}
	}
	slices.Sort(words[2:])
	return strings.Join(words, " ")
}

func TestPlannersDecisions(t *testing.T) {
	const (
		keyA     = `"properties": {"KeySchema": "a"}`
		keyB     = `"properties": {"KeySchema": "b"}`
		named    = `"properties": {"KeySchema": "a", "TableName": "nm"}`
		retained = `, "deletionPolicy": "Retain"`
	)
	for _, c := range []struct {
		name string
		// good is the last good table. If interim is set, an unfinished deploy has replaced it with that one.
		good, interim string
		// id, props and attributes are the template's. With no props it declares no table.
		id, props, attributes string
		typeName              string
		deleteFirst, forced   bool
		want                  string
	}{
		{name: "new", props: "KeySchema: a", want: "create T"},
		{name: "unchanged", good: keyA, props: "KeySchema: a", want: "keep T on=good"},
		{name: "a number written as text", good: `"properties": {"BillingMode": "30"}`, props: "BillingMode: 30", want: "keep T on=good"},
		{name: "forced", good: keyA, props: "KeySchema: a", forced: true, want: "update T on=good"},
		{name: "in place", good: keyA, props: "KeySchema: a, BillingMode: x", want: "update T on=good"},
		{name: "only a policy", good: keyA, props: "KeySchema: a", attributes: "DeletionPolicy: Retain", want: "record T on=good"},
		{name: "only the tier", good: keyA + `, "tier": "cloudcontrol"`, props: "KeySchema: a", want: "record T on=good"},
		{name: "half updated", good: keyA + `, "attempted": {}`, props: "KeySchema: a", want: "update T on=good"},
		{name: "not set up", good: keyA + `, "incomplete": true`, props: "KeySchema: a", want: "update T on=good"},
		{name: "imported", good: `"adopted": true, "imported": true`, props: "KeySchema: a", want: "update T on=good"},
		{name: "broken", good: keyA + `, "broken": true` + retained, props: "KeySchema: a", want: "replace T first on=good"},
		{name: "a possible replacement", good: keyA, props: "KeySchema: a, TableClass: x", want: "update T loses-data maybe on=good"},
		{name: "a replacement", good: keyA, props: "KeySchema: b", want: "replace T loses-data on=good"},
		{name: "a replacement that retains", good: keyA, props: "KeySchema: b", attributes: "UpdateReplacePolicy: Retain", want: "replace T on=good"},
		{name: "a replacement ignores DeletionPolicy", good: keyA + retained, props: "KeySchema: b", attributes: "DeletionPolicy: Retain", want: "replace T loses-data on=good"},
		{name: "a replacement that keeps its name", good: named, props: "KeySchema: b, TableName: nm", want: "cannot take the custom name"},
		{name: "the same, deleting first", good: named, props: "KeySchema: b, TableName: nm", deleteFirst: true, want: "replace T first loses-data on=good"},
		{name: "a new type", good: keyA, props: "KeySchema: a", typeName: "AWS::DynamoDB::GlobalTable", want: "replace T loses-data on=good"},
		{name: "a new type, retained", good: keyA + retained, props: "KeySchema: a", typeName: "AWS::DynamoDB::GlobalTable", want: "replace T on=good"},
		{name: "dropped", good: keyA, want: "delete T loses-data on=good"},
		{name: "dropped, retained", good: keyA + retained, want: "retain T on=good"},
		{name: "dropped, with no snapshot to be had", good: keyA + `, "deletionPolicy": "Snapshot"`, want: "cannot take a snapshot"},
		{name: "renamed, with a custom name", good: named, id: "U", props: "KeySchema: a, TableName: nm", want: "record U on=good"},
		{name: "renamed, with none", good: keyA, id: "U", props: "KeySchema: a", want: "create U; delete T loses-data on=good"},
		{name: "a retained one by its name", good: named + `, "phase": "retained"`, props: "KeySchema: a, TableName: nm", want: "record T asks-back on=good"},
		{name: "a retained one that differs", good: named + `, "phase": "retained"`, props: "KeySchema: b, TableName: nm", want: "belongs to T (retained)"},
		{name: "a leftover", good: keyA + `, "phase": "obsolete", "disposal": "Delete"`, props: "KeySchema: a", want: "record T on=good"},
		{name: "a leftover in the way", good: named + `, "phase": "obsolete", "disposal": "Delete"`, props: "KeySchema: b, TableName: nm", want: "create T clears=good loses-data"},
		{name: "a leftover in the way that is to be retained", good: named + `, "phase": "obsolete", "disposal": "Retain"`, props: "KeySchema: b, TableName: nm", want: "belongs to T (obsolete)"},
		{name: "an unfinished deploy goes on", good: keyA, interim: keyB, props: "KeySchema: b", want: "keep T on=interim; delete T loses-data on=good"},
		{name: "it goes on, now retaining", good: keyA, interim: keyB, props: "KeySchema: b", attributes: "UpdateReplacePolicy: Retain", want: "record T on=interim; retain T on=good"},
		{name: "it is reverted", good: keyA, interim: keyB, props: "KeySchema: a", want: "record T displaces=interim loses-data on=good"},
		{name: "it is reverted, with an edit", good: keyA, interim: keyB, props: "KeySchema: a, BillingMode: x", want: "update T displaces=interim loses-data on=good"},
		{name: "it is reverted from a broken one", good: keyA, interim: keyB + `, "broken": true`, props: "KeySchema: a", want: "record T displaces=interim on=good"},
		{name: "it takes a third key", good: keyA, interim: keyB, props: "KeySchema: c", want: "replace T loses-data on=interim; delete T loses-data on=good"},
		{name: "its table is dropped", good: keyA + retained, interim: keyB, want: "retain T on=good; delete T loses-data on=interim"},
	} {
		t.Run(c.name, func(t *testing.T) {
			record := &state.Record{}
			if c.good != "" {
				record.Apply(state.Entry{Put: []*state.Resource{recorded(t, "good", c.good)}})
			}
			if c.interim != "" {
				record.Change = &state.Change{}
				record.Apply(state.Entry{Put: []*state.Resource{recorded(t, "good", c.good+`, "phase": "displaced", "disposal": "Delete"`), recorded(t, "interim", c.interim)}})
			}
			text := "Conditions: {Never: !Equals [a, b]}\nResources:\n  Unused: {Type: AWS::SNS::Topic, Condition: Never}\n"
			if c.props != "" {
				text += fmt.Sprintf("  %s: {Type: %s, Properties: {%s}, %s}", cmp.Or(c.id, "T"), cmp.Or(c.typeName, "AWS::DynamoDB::Table"), c.props, c.attributes)
			}
			in := analyzer.Planning{Resolver: analyzer.Resolver{Stack: bound(t, text)}, Record: record, Servers: tables{c.deleteFirst}, Taken: map[string]bool{}}
			if c.forced {
				in.Force = []state.Address{{LogicalID: "T"}}
			}
			plan, err := analyzer.NewPlan(in)
			if err != nil {
				if !strings.Contains(err.Error(), c.want) {
					t.Fatalf("got the error %v\nwant %s", err, c.want)
				}
				return
			}
			var steps []string
			for _, s := range plan.Steps {
				steps = append(steps, summary(s))
			}
			if got := strings.Join(steps, "; "); got != c.want {
				t.Fatalf("\n got %s\nwant %s", got, c.want)
			}
		})
	}
}

// bound does not check properties, since those of these tests are made up.
func bound(t *testing.T, text string) *analyzer.Stack {
	root, err := template.Parse("test.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	decoded, _ := template.Decode(root)
	scope, _ := template.Bind(decoded, template.NewEnv("123456789012", "us-east-1", "App"), template.Inputs{})
	graph, err := analyzer.NewGraph(scope)
	if err != nil {
		t.Fatal(err)
	}
	return &analyzer.Stack{Scope: scope, Graph: graph}
}
