// Package template is CloudFormation's template language: JSON and YAML with
// positions, parameters, conditions and the intrinsic functions. It makes no
// network call.
//
// A resolved value is an any that holds a string, a bool, a [json.Number] (with
// the text that the template gave), a []any, a map[string]any or an [Unknown].
package template

import (
	"encoding/json"
	"strconv"
)

// Unknown stands for a value that AWS has yet to supply. It may turn out to be
// a scalar, a list or a map.
type Unknown struct {
	// Text describes the value for people, as in ${Id.Attr} or arn:${Id}/x.
	// Equal texts do not promise equal values.
	Text string
}

// UnknownRef returns the unknown result of a Ref.
func UnknownRef(id string) Unknown { return Unknown{Text: "${" + id + "}"} }

// UnknownAttr returns the unknown result of an Fn::GetAtt.
func UnknownAttr(id, attr string) Unknown { return UnknownRef(id + "." + attr) }

func (u Unknown) String() string { return u.Text }

// MarshalJSON writes the description, for display. It does not read back as an
// Unknown, so check [HasUnknown] before storing or sending a value.
func (u Unknown) MarshalJSON() ([]byte, error) { return json.Marshal(u.Text) }

// HasUnknown reports whether v is, or holds at any depth, an [Unknown].
func HasUnknown(v any) bool {
	switch v := v.(type) {
	case Unknown:
		return true
	case []any:
		for _, item := range v {
			if HasUnknown(item) {
				return true
			}
		}
	case map[string]any:
		for _, item := range v {
			if HasUnknown(item) {
				return true
			}
		}
	}
	return false
}

// Text returns a known scalar as the string that CloudFormation makes of it.
// It reports false for a list, a map and an [Unknown].
func Text(v any) (string, bool) {
	switch v := v.(type) {
	case string:
		return v, true
	case json.Number:
		return string(v), true
	case bool:
		return strconv.FormatBool(v), true
	}
	return "", false
}
