package template

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"
)

func parse(t testing.TB, text string) *Node {
	t.Helper()
	n, err := Parse("t.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return n
}

func wantError(t testing.TB, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("error = %v\nwant %s", err, want)
	}
}

func TestYAMLAsCloudFormationReadsIt(t *testing.T) {
	for text, want := range map[string]string{
		`[Yes, No, on, OFF, True, y, N, "yes"]`:                  `[true,false,true,false,true,"y","N","yes"]`,
		`[2010-09-09, 1:30, 0x1F, 1_000, .inf]`:                  `["2010-09-09","1:30","0x1F","1_000",".inf"]`,
		`[1.10, 012345678901, 9223372036854775807, -0.0, 1e3]`:   `[1.10,"012345678901",9223372036854775807,-0.0,1e3]`,
		`[~, null, "", !!str 12, !!int "3"]`:                     `[null,null,"","12",3]`,
		`{on: 1, 012: 2, 1.10: 3}`:                               `{"on":1,"012":2,"1.10":3}`,
		`!Ref 12`:                                                `{"Ref":"12"}`,
		`!Sub yes`:                                               `{"Fn::Sub":"yes"}`,
		`!GetAZs`:                                                `{"Fn::GetAZs":""}`,
		`!GetAtt Db.Endpoint.Port`:                               `{"Fn::GetAtt":["Db","Endpoint.Port"]}`,
		`!Not [!Condition C]`:                                    `{"Fn::Not":[{"Condition":"C"}]}`,
		`!Select [0, !Split [",", !Ref L]]`:                      `{"Fn::Select":[0,{"Fn::Split":[",",{"Ref":"L"}]}]}`,
		"!Base64\nFn::Sub: |\n  a\n  b\n":                        `{"Fn::Base64":{"Fn::Sub":"a\nb\n"}}`,
		"a: &x {p: 1, q: 2}\nb: {<<: *x, q: 3}\nc: *x\n":         `{"a":{"p":1,"q":2},"b":{"q":3,"p":1},"c":{"p":1,"q":2}}`,
		"// note\n{\"a\": /* b */ \"\\ud83d\\ude00\\/<\t>\"}\n ": `{"a":"😀/<\t>"}`,
	} {
		if got := string(parse(t, text).CompactJSON()); got != want {
			t.Errorf("%s\n got %s\nwant %s", text, got, want)
		}
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const want = `{"a":{"é":"x\ny\n","n":1.10}}`
	utf16 := func(order unicode.Endianness, bom unicode.BOMPolicy) func(string) string {
		return func(s string) string { out, _ := unicode.UTF16(order, bom).NewEncoder().String(s); return out }
	}
	for _, clean := range []string{"a:\n  é: |\n    x\n    y\n  n: 1.10\n", "{\n\t\"a\": {\n\t\t\"é\":\t\"x\\ny\\n\", \"n\": 1.10}\n}\n"} {
		for name, save := range map[string]func(string) string{
			"BOM":      func(s string) string { return "\uFEFF" + s },
			"CRLF":     func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") },
			"CR":       func(s string) string { return strings.ReplaceAll(s, "\n", "\r") },
			"dashes":   func(s string) string { return "---\n" + s },
			"UTF-16LE": utf16(unicode.LittleEndian, unicode.UseBOM),
			"UTF-16BE": utf16(unicode.BigEndian, unicode.UseBOM),
		} {
			path := filepath.Join(t.TempDir(), "mon modèle.txt")
			if err := os.WriteFile(path, []byte(save(clean)), 0o600); err != nil {
				t.Fatal(err)
			}
			if n, err := Load(path); err != nil || string(n.CompactJSON()) != want {
				t.Errorf("%s of %q: %s, %v", name, clean, n.CompactJSON(), err)
			}
		}
	}
}

func TestLoadErrors(t *testing.T) {
	for text, want := range map[string]string{
		"a\x00:\x00 \x001\x00": "UTF-16 with no byte order mark; save the file as UTF-8",
		"{\"é\": 1 \"b\": 2}":  `f:1:9: Template format error: JSON not well-formed: expected ',' or '}'`,
		"{\"a\": [1,]}":        `f:1:10: Template format error: JSON not well-formed: expected a value`,
		"{\"a\": tru}":         `f:1:7: `,
		"{\"a\": \"\\q\"}":     `f:1:7: `,
		"{\"a\": \"cut":        `expected a closing '"'`,
		"{\"a\": 1,\n}":        "remove the comma before it",
		"```yaml\na: 1\n```\n": "Markdown fence",
		"a:\u00A01\nb: 2\n":    "line 1 has a no-break space",
		"Resources:\n" + strings.Repeat("  A:\n    B: c\n", MaxResources+1): "f:20002:1: the template has more than the limit",
		`{"Resources": {` + strings.Repeat(`"A": {},`, MaxResources+1):      "more than the limit of 10000 resources",
		"{} {}":                         `expected the end of the file`,
		"a:\n\tb: 1\n":                  "f:2:2: Template format error: YAML not well-formed",
		"a: 1\n---\nb: 2\n":             "second YAML document",
		"# nothing\n":                   "the file is empty",
		"a: 1\nb: caf\xe9\n":            "f:2:7: this character is not UTF-8",
		"a: {{resolve:ssm:x}}\n":        "quote a value that starts with {{",
		"a: !!binary aGk=\n":            "!!binary is not supported",
		"a: &a [*a]\n":                  "deeper than the limit",
		strings.Repeat("[", 100_000):    "deeper than the limit",
		strings.Repeat("- ", 100_000):   "deeper than the limit",
		strings.Repeat("a", MaxBytes+1): "larger than the limit of 10 MiB",
	} {
		_, err := Parse("f", []byte(text))
		wantError(t, err, want)
	}
	_, err := Load(filepath.Join(t.TempDir(), "absent.yaml"))
	wantError(t, err, "absent.yaml: cannot read the file")
}

func TestNestingWithinTheLimit(t *testing.T) {
	for _, open := range []string{`{"a":`, `{a: `} {
		n := parse(t, strings.Repeat(open, MaxDepth-1)+"1"+strings.Repeat("}", MaxDepth-1))
		parse(t, string(n.YAML()))
	}
}

func TestAliasBombsAreRefusedCheaply(t *testing.T) {
	for _, seed := range []string{"[x, x, x]", strings.Repeat("x", 1<<20), "{? " + strings.Repeat("k", 1<<20) + " : 1}"} {
		bomb := "a0: &a0 " + seed + "\n"
		for i := 1; i < 30; i++ {
			bomb += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d, *a%[2]d, *a%[2]d]\n", i, i-1)
		}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := Parse("f", []byte(bomb))
		runtime.ReadMemStats(&after)
		wantError(t, err, "YAML aliases expand past the limit")
		if used := (after.TotalAlloc - before.TotalAlloc) >> 20; used > 100 {
			t.Errorf("refusing took %d MiB", used)
		}
	}
}

func trees(depth int) *rapid.Generator[*Node] {
	tricky := []string{"", "yes", "No", "~", "null", "1.10", "012", "<<", "2010-09-09", "!Ref", " a", "a\n", "\n a", "a \nb", "#", "- a", "a: b", "\r", "---"}
	text := rapid.OneOf(rapid.SampledFrom(tricky), rapid.String(), rapid.StringOf(rapid.RuneFrom([]rune("a \n\t:#-'\"é😀"))))
	return rapid.Custom(func(t *rapid.T) *Node {
		n := &Node{Kind: Kind(rapid.IntRange(0, min(3+2*depth, int(Map))).Draw(t, "kind"))}
		switch n.Kind {
		case String:
			n.Text = text.Draw(t, "text")
		case Number:
			n.Text = rapid.StringMatching(`-?(0|[1-9][0-9]{0,20})(\.[0-9]{1,3})?(e-?[0-9])?`).Draw(t, "number")
		case Bool:
			n.Text = fmt.Sprint(rapid.Bool().Draw(t, "bool"))
		case List:
			n.Items = rapid.SliceOfN(trees(depth-1), 0, 4).Draw(t, "items")
		case Map:
			for _, key := range rapid.SliceOfNDistinct(text, 0, 4, rapid.ID).Draw(t, "keys") {
				n.Fields = append(n.Fields, Field{Key: key, Value: trees(depth-1).Draw(t, "value")})
			}
		}
		return n
	})
}

func roundTrips(t *testing.T, n *Node) {
	want := string(n.CompactJSON())
	for _, text := range [][]byte{n.JSON(), n.YAML()} {
		if back, err := Parse("f", text); err != nil || string(back.CompactJSON()) != want {
			t.Fatalf("%s\nwas written as\n%s\nand read as %s, %v", want, text, back.CompactJSON(), err)
		}
	}
}

func TestJSONAndYAMLAgree(t *testing.T) {
	for seed := range 1500 {
		n := NewMap(Field{Key: "root", Value: trees(3).Example(seed)})
		roundTrips(t, n)
		if !reflect.DeepEqual(FromValue(n.Value()).Value(), n.Clone().Value()) {
			t.Fatalf("FromValue changes %s", n.CompactJSON())
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		`{"Resources": {"A": {"Type": "X", "Properties": {"B": {"Fn::Select": [0, {"Fn::Cidr": ["10.0.0.0/8", 2, 8]}]}}}}}`,
		"Parameters: {P: {Type: Number, Default: 1, AllowedPattern: '[a&&[^b]]++'}}\nConditions: {C: !Not [!Equals [!Ref P, a]]}\n" +
			"Rules: {R: {Assertions: [{Assert: !Contains [[a], !ValueOf [P, b]]}]}}\nMappings: {M: {a: {b: c}}}\n" +
			"Resources:\n  A: &a {Type: X, DependsOn: B, Properties: !If [C, {a: !Sub ['${A.B}', {c: !FindInMap [M, a, b]}]}, !ToJsonString [1]]}\n" +
			"  B: {<<: *a, DeletionPolicy: !Ref P}\nOutputs: {O: {Value: !Join ['', !Split [a, !GetAtt A.B]], Export: {Name: !Base64 a}}}",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		n, err := Parse("f", data)
		if err != nil {
			return
		}
		if len(data) < MaxDepth {
			roundTrips(t, NewMap(Field{Key: "root", Value: n}))
		}
		decoded, _ := Decode(n)
		scope, _ := Bind(decoded, Env{}, Inputs{})
		for _, r := range decoded.Resources {
			_, _ = scope.Inspect(r)
		}
		_, _ = scope.InspectOutputs()
	})
}

func TestEditing(t *testing.T) {
	n := parse(t, "a: 1\nb: {c: 2}\n")
	edited := n.Clone()
	edited.Get("b").Set("c", FromValue([]string{"x"}))
	edited.Set("d", NewCall("Ref", NewString("R")))
	edited.Delete("a")
	if got := string(edited.CompactJSON()) + string(n.CompactJSON()); got != `{"b":{"c":["x"]},"d":{"Ref":"R"}}{"a":1,"b":{"c":2}}` {
		t.Error(got)
	}
	if pos := edited.Get("b", "c").Items[0].Pos.String(); pos != "t.yaml:2:8" {
		t.Errorf("the replacement is at %s", pos)
	}
}
