package template

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/unfold/unfold/internal/lazyregexp"
	"github.com/unfold/unfold/internal/textfile"
)

// maxAliasNodes bounds what aliases may add to a file, with MaxBytes of text.
const maxAliasNodes = 250_000

// boolSpellings are YAML 1.1's booleans, true before false in turn. CloudFormation
// leaves out y and n: DynamoDB's "AttributeType: N" is a string.
var boolSpellings = [...]string{
	"true", "false", "True", "False", "TRUE", "FALSE", "yes", "no", "Yes", "No",
	"YES", "NO", "on", "off", "On", "Off", "ON", "OFF",
}

// versionDirective matches a %YAML directive, with the comments and directives before it.
var versionDirective = lazyregexp.New(`\A((?:[ \t]*(?:#.*)?\n|%TAG.*\n)*%YAML[ \t]+1\.)[0-9]`)

func parseYAML(o origin, text string) (*Node, error) {
	file := o.file
	// The library takes only version 1.1, which is also what CloudFormation reads every file as.
	if m := versionDirective().FindStringSubmatch(text); m != nil {
		text = m[1] + "1" + text[len(m[0]):]
	}
	if line := resourcePastLimit(text); line > 0 {
		return nil, tooManyResources(Pos{file, line, 1})
	}
	var root *yaml.Node
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var doc yaml.Node
		if err := decoder.Decode(&doc); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, yamlError(o, text, err)
		}
		if len(doc.Content) == 0 || doc.Content[0].Tag == "!!null" {
			continue // a stray ---
		}
		if root != nil {
			return nil, errorAt(Pos{file, doc.Line, doc.Column}, "the file holds a second YAML document; only one is allowed")
		}
		root = doc.Content[0]
	}
	if root == nil {
		return nil, errorAt(Pos{file, 1, 1}, "the file is empty")
	}
	c := yamlConverter{origin: o, integers: integerReader{candidates: map[*Node]bool{}}}
	n, err := c.convert(root, 1)
	if err != nil {
		return nil, err
	}
	n.AddWarnings(c.warnings)
	if !o.secret {
		n.AddWarnings(c.integers.read(n))
	}
	return n, nil
}

// resourcePastLimit returns the line of the first resource too many, or 0. It goes
// by indentation, which spares the library from building the tree of a huge file.
func resourcePastLimit(text string) int {
	number := 0
	count := 0
	indent := 0
	inside := false
	for line := range strings.Lines(text) {
		number++
		content := strings.TrimLeft(line, " ")
		switch depth := len(line) - len(content); {
		case content == "" || content[0] == '\n' || content[0] == '#':
		case depth == 0:
			inside = strings.HasPrefix(line, "Resources:") && !strings.Contains(line, "{")
		case inside && (indent == 0 || depth == indent):
			indent = depth
			count++
			if count > MaxResources {
				return number
			}
		}
	}
	return 0
}

// yamlError recovers the line from the library's message. It gives no column,
// so the position is the line's first character.
func yamlError(o origin, text string, err error) error {
	pos := Pos{o.file, 1, 1}
	reason := strings.TrimPrefix(err.Error(), "yaml: ")
	if rest, ok := strings.CutPrefix(reason, "line "); ok {
		number, after, _ := strings.Cut(rest, ": ")
		pos.Line, _ = strconv.Atoi(number)
		reason = after
	}
	if strings.Contains(reason, "exceeded max depth") {
		return tooDeep(pos)
	}
	if strings.Contains(reason, "anchor '") { // No other message of the library quotes the file.
		reason = o.quote(reason, "an alias names no anchor") + " (put a value that starts with * in quotes)"
	}
	number := 0
	for line := range strings.Lines(text) {
		number++
		if number == pos.Line {
			pos.Col += len(line) - len(strings.TrimLeft(line, " \t"))
			break
		}
	}
	if slip := textfile.YAMLSlip(text, pos.Line); slip != "" {
		reason += " (" + slip + ")"
	}
	return errorAt(pos, "Template format error: YAML not well-formed: %s", reason)
}

type yamlConverter struct {
	origin   origin
	warnings Diagnostics
	integers integerReader
	// alias is the outermost alias being copied, and the counts are of all copies.
	alias                  *yaml.Node
	aliasNodes, aliasBytes int
}

func (c *yamlConverter) pos(y *yaml.Node) Pos { return Pos{c.origin.file, y.Line, y.Column} }

func (c *yamlConverter) convert(y *yaml.Node, depth int) (*Node, error) {
	if y.Kind == yaml.AliasNode {
		if c.alias == nil {
			c.alias = y
			defer func() { c.alias = nil }()
		}
		y = y.Alias
	}
	if c.alias != nil {
		c.aliasNodes++
		c.aliasBytes += len(y.Value)
		if c.aliasNodes > maxAliasNodes || c.aliasBytes > MaxBytes {
			return nil, errorAt(c.pos(c.alias), "YAML aliases expand past the limit of %d values or %d MiB", maxAliasNodes, MaxBytes>>20)
		}
	}
	n := &Node{Pos: c.pos(y)}
	function := y.Style&yaml.TaggedStyle != 0 && len(y.Tag) > 1 && y.Tag[0] == '!' && y.Tag[1] != '!'
	if function {
		depth++
	}
	if depth > MaxDepth || (depth == MaxDepth && y.Tag == "!GetAtt") {
		return nil, tooDeep(n.Pos)
	}
	c.checkSpaces(y)
	var err error
	switch {
	case y.Kind == yaml.MappingNode:
		n.Kind = Map
		n.Fields, err = c.fields(y, depth)
	case y.Kind == yaml.SequenceNode:
		n.Kind = List
		n.Items = make([]*Node, len(y.Content))
		for i := 0; i < len(y.Content) && err == nil; i++ {
			n.Items[i], err = c.convert(y.Content[i], depth+1)
		}
	case function, y.Style != 0 && y.Tag == "!!str":
		n.Kind = String
		n.Text = y.Value
	case y.Style&yaml.TaggedStyle != 0 && !slices.Contains([]string{"!!int", "!!float", "!!bool", "!!null"}, y.Tag):
		err = errorAt(n.Pos, "Template format error: the YAML tag %s is not supported", c.origin.quote(y.Tag, "here"))
	default:
		typeScalar(n, y.Value)
		c.integers.consider(n)
	}
	if function {
		n = longForm(y.Tag[1:], n)
	}
	return n, err
}

// checkSpaces warns of a no-break space that has become part of an unquoted key or value.
func (c *yamlConverter) checkSpaces(y *yaml.Node) {
	if isUnquoted := y.Style&^yaml.TaggedStyle == 0; isUnquoted && textfile.NoBreakInYAML(y.Value) {
		c.warnings.Warnf(c.pos(y), "%s, or put the text in quotes if it is meant", textfile.NoBreakAdvice)
	}
}

// typeScalar types an unquoted scalar from its text. Only what JSON calls a
// number is one, so 012345678901, 2010-09-09 and 1:30 stay as they were written.
func typeScalar(n *Node, text string) {
	if i := slices.Index(boolSpellings[:], text); i >= 0 {
		n.Kind = Bool
		n.Text = boolSpellings[i%2]
		n.spelling = uint8(i)
		return
	}
	switch {
	case text == "" || text == "~" || text == "null" || text == "Null" || text == "NULL":
	case isJSONNumber(text):
		n.Kind = Number
		n.Text = text
	default:
		n.Kind = String
		n.Text = text
	}
}

// longForm also takes an unknown tag, so that validation reports it with the other faults.
func longForm(tag string, arg *Node) *Node {
	if tag == "Ref" || tag == "Condition" {
		return NewCall(tag, arg)
	}
	if id, attr, ok := strings.Cut(arg.Text, "."); ok && tag == "GetAtt" {
		arg = NewList(NewString(id), NewString(attr)).At(arg.Pos)
	}
	return NewCall("Fn::"+tag, arg)
}

func (c *yamlConverter) fields(y *yaml.Node, depth int) ([]Field, error) {
	fields := make([]Field, 0, len(y.Content)/2)
	var merged []Field
	for pair := range slices.Chunk(y.Content, 2) {
		key := pair[0]
		if key.Kind == yaml.AliasNode {
			key = key.Alias
		}
		if key != pair[0] || c.alias != nil {
			c.aliasBytes += len(key.Value)
		}
		callsFunction := key.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(key.Tag, "!!")
		if key.Kind != yaml.ScalarNode || callsFunction {
			return nil, errorAt(c.pos(pair[0]), "Template format error: map keys must be strings; quote a value that starts with {{")
		}
		c.checkSpaces(key)
		value, err := c.convert(pair[1], depth+1)
		if err != nil {
			return nil, err
		}
		if key.Tag != "!!merge" {
			fields = append(fields, Field{key.Value, c.pos(pair[0]), value})
			continue
		}
		sources := value.Items
		if !value.Is(List) {
			sources = []*Node{value}
		}
		for _, source := range sources {
			if !source.Is(Map) {
				return nil, errorAt(c.pos(key), "Template format error: << merges a map or a list of maps")
			}
			merged = append(merged, source.Fields...)
		}
	}
	fields = c.origin.dropDuplicates(fields, &c.warnings)
	if len(merged) == 0 {
		return fields, nil
	}
	have := map[string]bool{}
	return slices.DeleteFunc(append(fields, merged...), func(f Field) bool {
		seen := have[f.Key]
		have[f.Key] = true
		return seen
	}), nil
}

// YAML returns n as YAML, with functions in their long form.
func (n *Node) YAML() []byte {
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	// Neither call can fail: the tree is valid, and so is writing to memory.
	_ = encoder.Encode(n.yamlNode())
	_ = encoder.Close()
	return out.Bytes()
}

func (n *Node) yamlNode() *yaml.Node {
	y := &yaml.Node{Kind: yaml.ScalarNode, Value: "null"}
	switch {
	case n.Is(String):
		return yamlString(n.Text)
	case n.Is(Number), n.Is(Bool):
		y.Value = n.Text
	case n.Is(List):
		y.Kind = yaml.SequenceNode
		y.Value = ""
		for _, item := range n.Items {
			y.Content = append(y.Content, item.yamlNode())
		}
	case n.Is(Map):
		y.Kind = yaml.MappingNode
		y.Value = ""
		for _, f := range n.Fields {
			y.Content = append(y.Content, yamlString(f.Key), f.Value.yamlNode())
		}
	}
	return y
}

// yamlString quotes whatever any YAML reader could take for another type, and
// the multi-line strings that a literal block would not keep.
func yamlString(text string) *yaml.Node {
	text = strings.ToValidUTF8(text, "\uFFFD")
	y := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
	var plain Node
	typeScalar(&plain, text)
	if plain.Kind != String || strings.ContainsAny(text[:1], "0123456789+-.<= \t\n") || strings.ContainsAny(text, "\t\u0085\u2028\u2029\uFEFF") {
		y.Style = yaml.DoubleQuotedStyle
	}
	return y
}
