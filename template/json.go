package template

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/unfold/unfold/internal/textfile"
)

// jsonParser is our own because encoding/json keeps neither positions nor duplicate keys.
type jsonParser struct {
	origin origin
	text   string
	at     int
	// pos is the position of text[counted], and moves only forwards.
	pos      Pos
	counted  int
	fields   []Field // of the maps that are open
	section  string  // the top-level key being read
	warnings Diagnostics
}

func parseJSON(o origin, text string) (*Node, error) {
	p := jsonParser{origin: o, text: text, pos: Pos{o.file, 1, 1}}
	n, err := p.value(1)
	if err != nil {
		return nil, err
	}
	if p.skipSpace(); p.at < len(text) {
		return nil, p.expected("the end of the file")
	}
	n.AddWarnings(p.warnings)
	return n, nil
}

func (p *jsonParser) here() Pos {
	for ; p.counted < p.at; p.counted++ {
		if c := p.text[p.counted]; c == '\n' {
			p.pos.Line++
			p.pos.Col = 1
		} else if utf8.RuneStart(c) {
			p.pos.Col++
		}
	}
	return p.pos
}

func (p *jsonParser) expected(what string) error {
	found := "the end of the file"
	if p.at < len(p.text) {
		r, _ := utf8.DecodeRuneInString(p.text[p.at:])
		found = p.origin.quote(fmt.Sprintf("%q", r), "something else")
		if (r == '}' || r == ']') && strings.HasSuffix(strings.TrimSpace(p.text[:p.at]), ",") {
			found += "; remove the comma before it"
		}
		if textfile.HasNoBreak(string(r)) {
			found = "a no-break space; type an ordinary one"
		}
	}
	return errorAt(p.here(), "Template format error: JSON not well-formed: expected %s but found %s", what, found)
}

// skipSpace skips comments too: they are not JSON, but cannot be misread.
func (p *jsonParser) skipSpace() {
	for p.at < len(p.text) {
		switch rest := p.text[p.at:]; {
		case rest[0] == ' ' || rest[0] == '\n' || rest[0] == '\t':
			p.at++
		case rest[0] != '/':
			return
		case strings.HasPrefix(rest, "//"):
			line, _, _ := strings.Cut(rest, "\n")
			p.at += len(line)
		case strings.HasPrefix(rest, "/*") && strings.Contains(rest[2:], "*/"):
			p.at += strings.Index(rest[2:], "*/") + len("/**/")
		default:
			return
		}
	}
}

func (p *jsonParser) take(c byte) bool {
	p.skipSpace()
	found := p.at < len(p.text) && p.text[p.at] == c
	if found {
		p.at++
	}
	return found
}

func (p *jsonParser) value(depth int) (n *Node, err error) {
	p.skipSpace()
	n = &Node{Pos: p.here()}
	switch {
	case depth > MaxDepth:
		err = tooDeep(n.Pos)
	case p.take('"'):
		n.Kind = String
		n.Text, err = p.restOfString()
	case p.take('{'):
		n.Kind = Map
		n.Fields, err = p.restOfMap(depth)
	case p.take('['):
		n.Kind = List
		n.Items, err = p.restOfList(depth)
	default:
		word := p.text[p.at:]
		if end := strings.IndexAny(word, ",]} \t\n/"); end >= 0 {
			word = word[:end]
		}
		switch {
		case word == "true" || word == "false":
			n.Kind = Bool
			n.Text = word
		case isJSONNumber(word):
			n.Kind = Number
			n.Text = word
		case word != "null":
			return nil, p.expected("a value")
		}
		p.at += len(word)
	}
	return n, err
}

func (p *jsonParser) restOfList(depth int) ([]*Node, error) {
	var items []*Node
	for !p.take(']') {
		if len(items) > 0 && !p.take(',') {
			return nil, p.expected("',' or ']'")
		}
		item, err := p.value(depth + 1)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, nil
}

func (p *jsonParser) restOfMap(depth int) ([]Field, error) {
	start := len(p.fields)
	for !p.take('}') {
		if len(p.fields) > start && !p.take(',') {
			return nil, p.expected("',' or '}'")
		}
		p.skipSpace()
		f := Field{Pos: p.here()}
		if !p.take('"') {
			return nil, p.expected("a key in double quotes")
		}
		var err error
		if f.Key, err = p.restOfString(); err != nil {
			return nil, err
		}
		if depth == 1 {
			p.section = f.Key
		} else if depth == 2 && p.section == "Resources" && len(p.fields)-start == MaxResources {
			return nil, tooManyResources(f.Pos)
		}
		if !p.take(':') {
			return nil, p.expected("':'")
		}
		if f.Value, err = p.value(depth + 1); err != nil {
			return nil, err
		}
		p.fields = append(p.fields, f)
	}
	fields := slices.Clone(p.fields[start:])
	p.fields = p.fields[:start]
	return p.origin.dropDuplicates(fields, &p.warnings), nil
}

func (p *jsonParser) restOfString() (string, error) {
	start := p.at
	escaped := false
	for ; p.at < len(p.text) && p.text[p.at] != '\n'; p.at++ {
		switch p.text[p.at] {
		case '\\':
			escaped = true
			p.at = min(p.at+1, len(p.text)-1)
		case '"':
			p.at++
			if !escaped {
				return p.text[start : p.at-1], nil
			}
			var text string
			quoted := strings.ReplaceAll(p.text[start-1:p.at], "\t", `\t`)
			if err := json.Unmarshal([]byte(quoted), &text); err != nil {
				return "", errorAt(p.pos, "Template format error: JSON not well-formed: %s",
					p.origin.quote(err.Error(), "the string holds a control character or a bad escape; write a backslash as two"))
			}
			return text, nil
		}
	}
	return "", p.expected(`a closing '"'`)
}

func isJSONNumber(s string) bool {
	digit := func(c byte) bool { return '0' <= c && c <= '9' }
	return s != "" && (s[0] == '-' || digit(s[0])) && digit(s[len(s)-1]) && json.Valid([]byte(s))
}

// JSON returns n as indented JSON that ends in a newline.
func (n *Node) JSON() []byte {
	var out bytes.Buffer
	_ = json.Indent(&out, n.CompactJSON(), "", "  ") // the input is valid
	return append(out.Bytes(), '\n')
}

// CompactJSON returns n as JSON with no spaces.
func (n *Node) CompactJSON() []byte { return n.appendJSON(nil) }

// MarshalJSON implements [json.Marshaler].
func (n *Node) MarshalJSON() ([]byte, error) { return n.CompactJSON(), nil }

// UnmarshalJSON implements [json.Unmarshaler]. The result has no positions.
func (n *Node) UnmarshalJSON(data []byte) error {
	parsed, err := parseJSON(origin{}, strings.ReplaceAll(string(data), "\r", " "))
	if err != nil {
		return err
	}
	parsed.Walk(func(part *Node) bool {
		part.Pos = Pos{}
		for i := range part.Fields {
			part.Fields[i].Pos = Pos{}
		}
		return true
	})
	parsed.warnings = nil
	*n = *parsed
	return nil
}

func (n *Node) appendJSON(out []byte) []byte {
	switch {
	case n.Is(String):
		return appendQuoted(out, n.Text)
	case n.Is(Number), n.Is(Bool):
		return append(out, n.Text...)
	case n.Is(List):
		out = append(out, '[')
		for i, item := range n.Items {
			if i > 0 {
				out = append(out, ',')
			}
			out = item.appendJSON(out)
		}
		return append(out, ']')
	case n.Is(Map):
		out = append(out, '{')
		for i, f := range n.Fields {
			if i > 0 {
				out = append(out, ',')
			}
			out = f.Value.appendJSON(append(appendQuoted(out, f.Key), ':'))
		}
		return append(out, '}')
	}
	return append(out, "null"...)
}

// appendQuoted escapes only what JSON requires; encoding/json would escape more,
// and change what Fn::ToJsonString gives.
func appendQuoted(out []byte, s string) []byte {
	out = append(out, '"')
	for i := range len(s) {
		if c := s[i]; c >= ' ' && c != '"' && c != '\\' {
			out = append(out, c)
		} else if short := strings.IndexByte("\"\\\n\r\t\b\f", c); short >= 0 {
			out = append(out, '\\', `"\nrtbf`[short])
		} else {
			out = fmt.Appendf(out, `\u%04X`, c)
		}
	}
	return append(out, '"')
}
