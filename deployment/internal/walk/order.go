package walk

import (
	"strings"
	"time"

	"github.com/unfold/unfold/analyzer"
	"github.com/unfold/unfold/state"
)

// LaneOf is the service that a type's calls go to. One that waits for other resources has none, lest it hold the slot that they need.
func LaneOf(typeName string) string {
	if typeName == analyzer.NestedStack || typeName == analyzer.WaitCondition {
		return ""
	}
	return typeName[:max(strings.LastIndex(typeName, "::"), 1)]
}

// CostOf is a rough time to create a type. It only ranks work when slots are scarce.
func CostOf(typeName string) time.Duration {
	switch LaneOf(typeName) {
	case "AWS::CloudFront", "AWS::RDS", "AWS::EKS", "AWS::ElastiCache", "AWS::OpenSearchService":
		return 5 * time.Minute
	case "AWS::DynamoDB", "AWS::Lambda", "AWS::EC2", "AWS::ECS", "AWS::Route53", "AWS::CloudFormation", "Custom", "":
		return 10 * time.Second
	}
	return time.Second
}

// DependenciesFirst builds the graph that visits recorded resources in the order of their creation. A nested
// stack stands after all that it holds, and what it holds stands after what the stack depends on.
func DependenciesFirst(resources []*state.Resource, visit func(*state.Resource) error) []Node {
	return inOrder(resources, false, visit)
}

// DependentsFirst is [DependenciesFirst] in reverse, as for deletion.
func DependentsFirst(resources []*state.Resource, visit func(*state.Resource) error) []Node {
	return inOrder(resources, true, visit)
}

func inOrder(resources []*state.Resource, reversed bool, visit func(*state.Resource) error) []Node {
	nodes := make([]Node, len(resources))
	at := map[state.Address][]int{}
	for i, r := range resources {
		at[r.Address] = append(at[r.Address], i)
		nodes[i] = Node{Lane: LaneOf(r.Type), Cost: CostOf(r.Type), Run: func() error { return visit(r) }}
	}
	link := func(user, used int) {
		if reversed {
			user, used = used, user
		}
		nodes[user].Deps = append(nodes[user].Deps, used)
	}
	linkAll := func(user int, addresses []state.Address) {
		for _, address := range addresses {
			for _, used := range at[address] {
				link(user, used)
			}
		}
	}
	for i, r := range resources {
		linkAll(i, r.DependsOn)
		for path := r.Address.Stack; path != state.Root; path = path.Owner().Stack {
			for _, owner := range at[path.Owner()] {
				if resources[owner].Type == analyzer.NestedStack {
					link(owner, i)
					linkAll(i, resources[owner].DependsOn)
				}
			}
		}
	}
	return Acyclic(nodes)
}
