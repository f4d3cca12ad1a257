package redact

import (
	"encoding/json"
	"reflect"
	"testing"
)

func TestText(t *testing.T) {
	var s Secrets
	for _, secret := range []string{"hunter", "hunter22", `p"a<ss word`, "42", " "} {
		s.Add(secret)
	}
	for text, want := range map[string]string{
		"xhunter22x hunter":                      "x****x ****",
		`{"v":"p\"a<ss word"} p%22a%3Css+word`:   `{"v":"****"} ****`,
		"42 of arn:1234212:42/42":                "**** of arn:1234212:****/****",
		"PUT https://b/k?a=1&X-Amz-Signature=f.": "PUT https://b/k?****",
		"is it so? yes":                          "is it so? yes",
	} {
		if got := s.Text(text); got != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
	got := s.Value(map[string]any{"hunter": []any{json.Number("42"), json.Number("7"), true, nil}})
	if want := map[string]any{Mask: []any{Mask, json.Number("7"), true, nil}}; !reflect.DeepEqual(got, want) {
		t.Errorf("a value gives %v", got)
	}
}

func TestControls(t *testing.T) {
	if got := Controls("a\x1b[2J\r\u009b\u202e\té\n"); got != "a␛[2J␍\ufffd\ufffd\té\n" {
		t.Errorf("got %q", got)
	}
}
