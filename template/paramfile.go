package template

import (
	"errors"
	"regexp"
	"strings"
)

// ParameterFile is the content of a file of parameter values.
type ParameterFile struct {
	Values map[string]string
	// Tags are the stack tags of a CodePipeline template configuration.
	Tags map[string]string
	// Warnings name what the file holds that has no effect.
	Warnings Diagnostics
}

// ReadParameterFile reads Key=Value lines or, as JSON or YAML, the AWS CLI's
// list, a plain map or CodePipeline's template configuration. Its error is a
// [Diagnostics] that holds no value, since values may be secret.
func ReadParameterFile(path string) (*ParameterFile, error) {
	data, err := readFile(path)
	if err != nil {
		return nil, err
	}
	text, err := decodeText(path, data)
	if err != nil {
		return nil, err
	}
	f, diags := &ParameterFile{}, Diagnostics{}
	root := assignmentLines(path, text, &diags)
	if root == nil {
		if root, err = parseText(path, text); err != nil {
			faults, _ := errors.AsType[Diagnostics](err)
			for i := range faults { // it is no template
				faults[i].Message = strings.TrimPrefix(faults[i].Message, formatError)
			}
			return nil, err
		}
	}
	if !isConfiguration(root) {
		root = NewCall("Parameters", root)
	}
	f.Values = pairs(root.Get("Parameters"), "ParameterKey", "ParameterValue", &diags)
	f.Tags = pairs(root.Get("Tags"), "Key", "Value", &diags)
	for _, field := range root.Fields {
		if field.Key != "Parameters" && field.Key != "Tags" {
			f.Warnings.Warnf(field.Pos, "%s has no effect: only Parameters and Tags are read from this file", field.Key)
		}
	}
	if err := diags.Err(); err != nil {
		return nil, err
	}
	return f, nil
}

// isConfiguration tells CodePipeline's file from a plain map with a key named Parameters or Tags.
func isConfiguration(root *Node) bool {
	parameters := root.Get("Parameters")
	return parameters.Is(Map) || root.Get("Tags").Is(Map) ||
		parameters.Is(List) && (len(parameters.Items) == 0 || parameters.Items[0].Is(Map))
}

var (
	assignment = regexp.MustCompile(`(?s)^(?:export\s+)?([\w:.-]+)\s*=(.*)$`)
	// quotedAssignment captures a line without the comment that may follow a quoted value.
	quotedAssignment = regexp.MustCompile(`^([^=]+=\s*(?:"[^"]*"|'[^']*'))(?:\s+#.*)?$`)
	cliShorthand     = regexp.MustCompile(`(?s)^ParameterKey=([^,]+),ParameterValue=(.*)$`)
)

// assignmentLines returns the lines as a list, or nil if the first is not Key=Value.
func assignmentLines(file, text string, diags *Diagnostics) *Node {
	list, number := NewList(), 0
	for line := range strings.Lines(text) {
		number++
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		if len(list.Items) == 0 && !assignment.MatchString(line) {
			return nil
		}
		if m := quotedAssignment.FindStringSubmatch(line); m != nil {
			line = m[1]
		} else if strings.Contains(line, " #") || strings.Contains(line, "\t#") {
			diags.Errorf(Pos{file, number, 1}, "the # could start a comment or belong to the value; put the value in quotes")
		}
		list.Items = append(list.Items, NewString(line).At(Pos{file, number, 1}))
	}
	return list
}

// pairs reads a map, or a list of Key=Value strings or of maps with the given keys.
func pairs(n *Node, keyName, valueName string, diags *Diagnostics) map[string]string {
	values := map[string]string{}
	if n == nil {
		return values
	}
	if !n.Is(Map) && !n.Is(List) {
		diags.Errorf(n.Pos, "expected a map, a list of %s and %s, or Key=Value lines", keyName, valueName)
	}
	fields := n.Fields
	for _, item := range n.Items {
		if f, ok := pair(item, keyName, valueName); ok {
			fields = append(fields, f)
		} else if item.Get("UsePreviousValue") != nil {
			diags.Errorf(item.Pos, "UsePreviousValue is not supported: give a %s, or remove the entry", valueName)
		} else {
			diags.Errorf(item.Pos, "expected Key=Value, or a map of %s and %s", keyName, valueName)
		}
	}
	checkDuplicates(fields, diags)
	for _, f := range fields {
		members := f.Value.Items
		if !f.Value.Is(List) {
			members = []*Node{f.Value}
		}
		texts := make([]string, len(members))
		for i, member := range members {
			if _, ok := member.Scalar(); !ok {
				diags.Errorf(f.Pos, `the value of %s is a %s; give a string ("" for an empty one) or a list of strings`, f.Key, member.Kind)
			}
			texts[i] = member.Spelling() // a value is text, so Yes stays Yes
		}
		values[f.Key] = strings.Join(texts, ",")
	}
	return values
}

func pair(item *Node, keyName, valueName string) (Field, bool) {
	if item.Is(Map) {
		key, ok := item.Get(keyName).Scalar()
		value := item.Get(valueName)
		return Field{key, item.Pos, value}, ok && value != nil
	}
	m := cliShorthand.FindStringSubmatch(item.Text)
	if m == nil {
		m = assignment.FindStringSubmatch(item.Text)
	}
	if m == nil {
		return Field{}, false
	}
	value := strings.TrimLeft(m[2], " \t")
	if last := len(value) - 1; last > 0 && value[0] == value[last] && (value[0] == '"' || value[0] == '\'') && !strings.Contains(value[1:last], value[:1]) {
		value = value[1:last]
	}
	return Field{m[1], item.Pos, NewString(value)}, true
}
