package javaregexp

import "testing"

func TestJavaDialect(t *testing.T) {
	for _, c := range []struct{ pattern, match, refuse string }{
		{`a|b`, "b", "ab"},
		{`^a$`, "a", "a\n"},
		{`(?=.*\d)(?!.*--)[\w-]{3,}`, "a-1", "a--1"},
		{`\d\w`, "1_", "٣é"},
		{`[^\d\s]+`, "é٣", "a b"},
		{`[\W]`, "é", "a"},
		{`\p{Alnum}\P{Lower}\pL\p{IsGreek}`, "1Aéα", "éAéα"},
		{`[\p{Punct}]+`, "[`~", "a"},
		{`\Qa.[\E+`, "a.[[", "ax["},
		{`a++b`, "aab", "aa"},
		{`(?:ab|a)*+b|c`, "c", "ab"},
		{`[a-z&&[^aeiou]]+`, "xyz", "xa"},
		{`[a-c[x-z]]`, "y", "m"},
		{`[]a-]+`, "]-a", "b"},
		{`[\w-.]+\_\@`, "a-._@", "a,_@"},
		{`[\u0020-\uD7FF\uD800\uDC00-\uDBFF\uDFFF]*`, "a😀", "\t"},
		{`\x41\x{1F600}\0101\t`, "A😀A\t", "A"},
		{`(?i)(?<n>a)\k<n>(b)`, "aAB", "ab"},
		{`a.b`, "a-b", "a\rb"},
		{`(?s)a.b`, "a\nb", "ab"},
	} {
		p, err := Compile(c.pattern)
		if err != nil {
			t.Errorf("%s: %v", c.pattern, err)
			continue
		}
		matched, _ := p.Match(c.match)
		wrongly, _ := p.Match(c.refuse)
		if !matched || wrongly {
			t.Errorf("%s: matches %q: %v, %q: %v", c.pattern, c.match, matched, c.refuse, wrongly)
		}
	}
	for _, pattern := range []string{`[a`, `a)|(b`, `(a`, `[z-a]`, `\`, `\y`, `\p{Nothing}`} {
		if _, err := Compile(pattern); err == nil {
			t.Errorf("%s compiles", pattern)
		}
	}
}
