// Package jsontext writes JSON as other tools do, without the escapes of <, > and & that Go adds for HTML.
package jsontext

import (
	"bytes"
	"encoding/json"
)

// Marshal returns v on one line, with no newline at its end.
func Marshal(v any) ([]byte, error) { return Indent(v, "") }

// Indent is [Marshal] with each level on its own lines, unless indent is empty.
func Indent(v any, indent string) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	err := encoder.Encode(v)
	return bytes.TrimSuffix(text.Bytes(), []byte("\n")), err
}
