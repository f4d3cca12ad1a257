package template

import (
	"math/big"
	"strings"

	"github.com/unfold/unfold/internal/lazyregexp"
	"github.com/unfold/unfold/template/catalogue"
)

// yamlInteger matches the integers of YAML 1.1: binary, hexadecimal, octal, decimal and base 60.
var yamlInteger = lazyregexp.New(`^[-+]?(0b[01_]+|0x[0-9a-fA-F_]+|0[0-7_]*|[1-9][0-9_]*(:[0-5]?[0-9])*)$`)

// samShapes names, for SAM's types, the types to which they pass their numeric properties.
var samShapes = map[string][]string{
	"Function":    {"AWS::Lambda::Function", "AWS::Lambda::Alias"},
	"Api":         {"AWS::ApiGateway::RestApi", "AWS::ApiGateway::Stage"},
	"HttpApi":     {"AWS::ApiGatewayV2::Stage"},
	"SimpleTable": {"AWS::DynamoDB::Table"},
}

// integerReader reads the unquoted integers that YAML 1.1 has and JSON lacks, such as 010 and
// 0x1F. CloudFormation takes them as numbers, but they are more often account numbers or times
// of day. So they become numbers only in a numeric property, and stay text elsewhere.
//
// It runs as a file is parsed, because macros and state see only JSON.
type integerReader struct {
	candidates map[*Node]bool
	warnings   Diagnostics
}

// consider notes an unquoted scalar if it is such an integer.
func (r *integerReader) consider(n *Node) {
	if n.Is(String) && strings.ContainsAny(n.Text[:1], "0123456789+-") && yamlInteger().MatchString(n.Text) {
		r.candidates[n] = true
	}
}

// read turns the candidates in numeric properties into numbers. It finds resources by their
// form, so that those in loops and snippets count too.
func (r *integerReader) read(root *Node) Diagnostics {
	if len(r.candidates) == 0 {
		return nil
	}
	for _, section := range root.Get("Globals").Members() {
		r.properties(section.Value, samShapes[section.Key]...)
	}
	root.Walk(func(n *Node) bool {
		typeName, _ := n.Get("Type").Scalar()
		if short, isSAM := strings.CutPrefix(typeName, "AWS::Serverless::"); isSAM {
			r.properties(n.Get("Properties"), samShapes[short]...)
			for _, event := range n.Get("Properties", "Events").Members() {
				r.properties(event.Value.Get("Properties"), "AWS::Lambda::EventSourceMapping")
			}
		} else if typeName == "Number" {
			r.numberDefault(n.Get("Default"))
		} else if typeName != "" {
			r.properties(n.Get("Properties"), typeName)
		}
		return true
	})
	return r.warnings
}

func (r *integerReader) properties(n *Node, typeNames ...string) {
	for _, name := range typeNames {
		if t, known := catalogue.Lookup(name); known {
			r.follow(n, &catalogue.Shape{Kind: catalogue.Object, Properties: t.Properties})
		}
	}
}

func (r *integerReader) follow(n *Node, shape *catalogue.Shape) {
	if n == nil {
		return
	}
	if function, arg := n.Call(); function == "Fn::If" && len(arg.Items) == 3 {
		r.follow(arg.Items[1], shape)
		r.follow(arg.Items[2], shape)
		return
	}
	switch shape.Kind {
	case catalogue.Integer, catalogue.Number:
		r.convert(n)
	case catalogue.List, catalogue.Map:
		for _, item := range n.Items {
			r.follow(item, shape.Element)
		}
		for _, f := range n.Fields {
			r.follow(f.Value, shape.Element)
		}
	case catalogue.Object:
		for _, f := range n.Fields {
			if p := shape.Properties[f.Key]; p != nil {
				r.follow(f.Value, p.Shape)
			}
		}
	}
}

func (r *integerReader) convert(n *Node) {
	if !r.candidates[n] {
		return
	}
	delete(r.candidates, n)
	value, surprising := integerValue(n.Text)
	if value == nil {
		return
	}
	if surprising {
		r.warnings.Warnf(n.Pos, "YAML reads the unquoted %s as the number %s; write the number that you mean in plain decimal", n.Text, value)
	}
	n.Kind = Number
	n.Text = value.String()
}

// numberDefault only warns, because a parameter's value is text.
func (r *integerReader) numberDefault(n *Node) {
	if !r.candidates[n] {
		return
	}
	if _, surprising := integerValue(n.Text); surprising {
		r.warnings.Warnf(n.Pos, "this default is kept as it is written, though YAML reads it in another base; write it in plain decimal")
	}
}

// integerValue returns the value of a match of yamlInteger, or nil if it has no digits. The value
// is surprising if the text has no prefix to show that its base is not ten.
func integerValue(text string) (value *big.Int, surprising bool) {
	text = strings.ReplaceAll(text, "_", "")
	digits := strings.TrimLeft(text, "+-")
	value = new(big.Int)
	if strings.Contains(digits, ":") {
		for part := range strings.SplitSeq(digits, ":") {
			place, _ := new(big.Int).SetString(part, 10)
			value.Mul(value, big.NewInt(60)).Add(value, place)
		}
		if text[0] == '-' {
			value.Neg(value)
		}
		return value, true
	}
	if _, ok := value.SetString(text, 0); !ok {
		return nil, false
	}
	asDecimal, isDecimal := new(big.Int).SetString(text, 10)
	return value, isDecimal && asDecimal.Cmp(value) != 0
}
