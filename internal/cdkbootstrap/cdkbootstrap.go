// Package cdkbootstrap knows what a template assumes of the CDK's bootstrap, which unfold does not need.
package cdkbootstrap

import (
	"strings"

	"github.com/unfold/unfold/template"
)

const (
	parameter = "BootstrapVersion"
	rule      = "CheckBootstrapVersion"
)

// DropCheck removes the rule that fails in an account with no bootstrap and, unless something else reads it, its parameter.
func DropCheck(root *template.Node) {
	kind, _ := root.Get("Parameters", parameter, "Type").Scalar()
	name, _ := root.Get("Parameters", parameter, "Default").Scalar()
	checked := strings.HasPrefix(kind, "AWS::SSM::") && root.Get("Rules", rule) != nil
	if !checked && !strings.HasPrefix(name, "/cdk-bootstrap/") {
		return
	}
	drop := func(section, key string) {
		if n := root.Get(section); n.Get(key) != nil && n.Delete(key) && len(n.Fields) == 0 {
			root.Delete(section)
		}
	}
	drop("Rules", rule)
	read := false
	root.Walk(func(n *template.Node) bool {
		function, arg := n.Call()
		read = read || (function == "Ref" && arg.Text == parameter) || strings.Contains(n.Text, "${"+parameter+"}")
		return !read
	})
	if !read {
		drop("Parameters", parameter)
	}
}
