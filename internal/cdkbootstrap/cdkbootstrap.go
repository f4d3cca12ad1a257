// Package cdkbootstrap removes from a template the check that the CDK's bootstrap is in place.
// It fails in an account that has none, and unfold needs none.
package cdkbootstrap

import (
	"strings"

	"github.com/unfold/unfold/template"
)

const (
	parameter = "BootstrapVersion"
	rule      = "CheckBootstrapVersion"
)

// DropCheck removes the rule and, unless something else reads it, the parameter.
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
