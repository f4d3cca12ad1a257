package template

import "strings"

// SubPart is a piece of an Fn::Sub string.
type SubPart struct {
	// Text is literal text with its escapes undone, or a variable's name.
	Text     string
	Variable bool
}

// ParseSub splits an Fn::Sub string. "${!" is a literal "${", and so is a "${"
// that is never closed. No two literals are adjacent.
func ParseSub(text string) []SubPart {
	var parts []SubPart
	var literal strings.Builder
	flush := func() {
		if literal.Len() > 0 {
			parts = append(parts, SubPart{Text: literal.String()})
			literal.Reset()
		}
	}
	for closed := true; ; {
		before, after, found := strings.Cut(text, "${")
		literal.WriteString(before)
		if !found {
			flush()
			return parts
		}
		rest, escaped := strings.CutPrefix(after, "!")
		closed = closed && (escaped || strings.Contains(after, "}"))
		if escaped || !closed {
			literal.WriteString("${")
			text = rest
			continue
		}
		flush()
		name, rest, _ := strings.Cut(after, "}")
		parts = append(parts, SubPart{Text: strings.TrimSpace(name), Variable: true})
		text = rest
	}
}

// FormatSub is the inverse of [ParseSub].
func FormatSub(parts []SubPart) string {
	var out, literal strings.Builder
	flush := func() { // literals are joined first, since "$" and "{" may meet
		out.WriteString(strings.ReplaceAll(literal.String(), "${", "${!"))
		literal.Reset()
	}
	for _, part := range parts {
		if !part.Variable {
			literal.WriteString(part.Text)
			continue
		}
		flush()
		if strings.HasPrefix(part.Text, "!") {
			part.Text = " " + part.Text
		}
		out.WriteString("${" + part.Text + "}")
	}
	flush()
	return out.String()
}

func (e *evaluator) sub(arg *Node) any {
	format := arg
	var variables map[string]any
	if arg.Is(List) {
		format = arg.Items[0]
		if len(arg.Items) == 2 {
			variables = make(map[string]any, len(arg.Items[1].Fields))
			for _, f := range arg.Items[1].Fields {
				variables[f.Key] = e.eval(f.Value)
			}
		}
	}
	parts := ParseSub(format.Text)
	texts := make([]string, len(parts))
	allKnown := true
	for i, part := range parts {
		if !part.Variable {
			texts[i] = part.Text
			continue
		}
		v, ok := variables[part.Text]
		if !ok {
			v = e.subVariable(part.Text, format.Pos)
		}
		text, known := Text(v)
		if !known && v != (noValue{}) {
			text, known = e.asText(v, format.Pos, "Template error: variable "+part.Text+" in Fn::Sub expression does not resolve to a string")
			allKnown = allKnown && known
		}
		texts[i] = text
	}
	return e.concat(texts, "", allKnown, format.Pos)
}

func (e *evaluator) subVariable(name string, pos Pos) any {
	id, attr, dotted := strings.Cut(name, ".")
	if id == "" || (dotted && attr == "") || strings.ContainsAny(id, " \t\n${#%/-*@[") {
		return e.undefined(pos, "Template error: ${"+name+"} is not a variable of Fn::Sub; write ${!"+name+"} to keep it as text", name, func(func(string) bool) {})
	}
	if dotted {
		return e.getAtt(id, attr, pos)
	}
	return e.ref(name, pos)
}
