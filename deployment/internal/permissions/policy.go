// Package permissions works out the IAM policy that a deploy and its rollback need.
package permissions

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/unfold/unfold/deployment/internal/provider/kit"
)

// Policy is an IAM policy that only allows.
type Policy struct {
	Version   string
	Statement []Statement
}

// Statement allows each of its actions on each of its resources.
type Statement struct {
	Effect    string
	Action    []string
	Resource  []string
	Condition Condition `json:",omitempty"`
}

// Condition holds the values of keys, by operator.
type Condition map[string]map[string]string

// anything is the resource of an action whose own cannot be named.
const anything = "*"

// Grants collects what a policy must allow. The zero value is empty.
type Grants struct{ resources map[grant]map[string]bool }

// grant is an action, with its condition as JSON.
type grant struct{ action, condition string }

// allow takes actions in the short form of [kit.Actions].
func (g *Grants) allow(actions string, resources ...string) { g.allowIf(nil, actions, resources...) }

func (g *Grants) allowIf(condition Condition, actions string, resources ...string) {
	if g.resources == nil {
		g.resources = map[grant]map[string]bool{}
	}
	encoded, _ := json.Marshal(condition)
	for _, action := range kit.Actions(actions) {
		key := grant{action: action, condition: string(encoded)}
		for _, resource := range resources {
			if g.resources[key] == nil {
				g.resources[key] = map[string]bool{}
			}
			g.resources[key][resource] = true
		}
	}
}

// Policy joins the actions that have the same resources and condition.
func (g *Grants) Policy() Policy {
	statements := map[string]*Statement{}
	for key, set := range g.resources {
		resources := slices.Sorted(maps.Keys(set))
		if set[anything] {
			resources = []string{anything}
		}
		id := strings.Join(resources, " ") + " " + key.condition
		if statements[id] == nil {
			statements[id] = &Statement{Effect: "Allow", Resource: resources}
			_ = json.Unmarshal([]byte(key.condition), &statements[id].Condition)
		}
		statements[id].Action = append(statements[id].Action, key.action)
	}
	policy := Policy{Version: "2012-10-17"}
	for _, id := range slices.Sorted(maps.Keys(statements)) {
		slices.Sort(statements[id].Action)
		policy.Statement = append(policy.Statement, *statements[id])
	}
	return policy
}
