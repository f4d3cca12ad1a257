// Package javaregexp matches Java's regular expressions, which AllowedPattern
// uses, by translating them to the .NET dialect of regexp2.
package javaregexp

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf16"

	"github.com/dlclark/regexp2"

	"github.com/unfold/unfold/internal/lazyregexp"
)

// timeout bounds a pattern that backtracks without end.
const timeout = 500 * time.Millisecond

// ErrTimeout is returned for a match that takes too long.
var ErrTimeout = errors.New("matching takes too long")

// Pattern matches whole values.
type Pattern struct{ re *regexp2.Regexp }

// Compile translates and compiles a Java pattern.
func Compile(pattern string) (*Pattern, error) {
	t := translator{in: unquote([]rune(pattern))}
	translated, err := t.translate()
	if err != nil {
		return nil, err
	}
	if t.comments {
		translated += "\n" // or a closing comment would swallow the anchor
	}
	re, err := regexp2.Compile(`\A(?:`+translated+`)\z`, regexp2.None)
	if err != nil {
		reason, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "error parsing regexp: "), " in `")
		return nil, errors.New(reason)
	}
	re.MatchTimeout = timeout
	return &Pattern{re}, nil
}

// Match reports whether the whole of s matches. Its error never holds s.
func (p *Pattern) Match(s string) (bool, error) {
	ok, err := p.re.MatchString(s)
	if err != nil {
		return false, ErrTimeout
	}
	return ok, nil
}

// unquote rewrites \Q…\E as escaped characters, as Java does before it parses.
func unquote(in []rune) []rune {
	var out []rune
	for i, quoting := 0, false; i < len(in); i++ {
		escape := in[i] == '\\' && i+1 < len(in)
		switch {
		case escape && in[i+1] == 'Q' && !quoting, escape && in[i+1] == 'E' && quoting:
			quoting = !quoting
			i++
		case quoting:
			out = append(out, []rune(literal(in[i]))...)
		case escape:
			out = append(out, in[i], in[i+1])
			i++
		default:
			out = append(out, in[i])
		}
	}
	return out
}

func literal(r rune) string {
	isAlphanumeric := r < 0x80 && (unicode.IsLetter(r) || unicode.IsDigit(r))
	if r > 0xFFFF || isAlphanumeric {
		return string(r)
	}
	return fmt.Sprintf(`\u%04X`, r)
}

type translator struct {
	in               []rune
	at               int
	dotAll, comments bool
}

var (
	quantifier = lazyregexp.New(`^(?:[*+?]|\{\d+(?:,\d*)?\})[?+]?`)
	groupStart = lazyregexp.New(`^\((?:\?(?:[:=!>]|<[=!]|<\w+>|([a-zA-Z]*)(?:-[a-zA-Z]*)?[:)]))?`)
	codePoint  = lazyregexp.New(`^(?:u([[:xdigit:]]{4})|x([[:xdigit:]]{2})|x\{([[:xdigit:]]{1,6})\}|0([0-3]?[0-7]{1,2}))`)
	property   = lazyregexp.New(`^[pP](?:\{([^}]+)\}|([A-Z]))`)
)

// ahead returns enough of the remaining pattern to recognise one token.
func (t *translator) ahead() string { return string(t.in[t.at:min(t.at+64, len(t.in))]) }

func (t *translator) take(prefix string) bool {
	found := strings.HasPrefix(t.ahead(), prefix)
	if found {
		t.at += len(prefix)
	}
	return found
}

func (t *translator) translate() (string, error) {
	var out []byte
	var groups []int
	atom := 0 // where in out the last atom starts
	for t.at < len(t.in) {
		if q := quantifier().FindString(t.ahead()); q != "" {
			t.at += len(q)
			if len(q) > 1 && strings.HasSuffix(q, "+") { // possessive
				out = append(out[:atom], "(?>"+string(out[atom:])+q[:len(q)-1]+")"...)
			} else {
				out = append(out, q...)
			}
			continue
		}
		atom = len(out)
		switch r := t.in[t.at]; {
		case r == '(':
			m := groupStart().FindStringSubmatch(t.ahead())
			t.at += len(m[0])
			t.dotAll = t.dotAll || strings.Contains(m[1], "s")
			t.comments = t.comments || strings.Contains(m[1], "x")
			if !strings.HasSuffix(m[0], ")") {
				groups = append(groups, atom)
			}
			if m[1] != "" { // .NET has no u or d flag, and needs neither
				m[0] = strings.NewReplacer("u", "", "d", "").Replace(m[0])
			}
			out = append(out, strings.TrimPrefix(m[0], "(?)")...)
		case t.take(")"):
			if len(groups) == 0 {
				return "", errors.New("unmatched )")
			}
			atom = groups[len(groups)-1]
			groups = groups[:len(groups)-1]
			out = append(out, ')')
		case t.take("["):
			class, err := t.class()
			if err != nil {
				return "", err
			}
			out = append(out, class...)
		case !t.dotAll && t.take("."):
			out = append(out, `[^\n\r\u0085\u2028\u2029]`...)
		case t.take(`\R`):
			out = append(out, `(?:\r\n|[\n-\r\u0085\u2028\u2029])`...)
		case r == '\\' && t.at+1 < len(t.in) && strings.ContainsRune("AbBGzZk123456789", t.in[t.at+1]):
			out = append(out, '\\', byte(t.in[t.at+1]))
			t.at += 2
		case r == '\\':
			char, set, err := t.member()
			if err != nil {
				return "", err
			}
			if set == "" {
				set = literal(char)
			}
			out = append(out, set...)
		default:
			out = append(out, string(r)...)
			t.at++
		}
	}
	return string(out), nil
}

// class translates what follows a "[". .NET has neither nested classes nor &&,
// so unions become alternatives and intersections become lookaheads.
func (t *translator) class() (string, error) {
	negated := t.take("^")
	var required, chars string
	var sets []string
	union := func() string {
		if chars != "" {
			sets = append(sets, "["+chars+"]")
		}
		all := "(?>" + strings.Join(sets, "|") + ")"
		chars = ""
		sets = nil
		return all
	}
	for first := true; first || !t.take("]"); first = false {
		if t.take("&&") {
			required += "(?=" + union() + ")"
			continue
		}
		if t.take("[") {
			inner, err := t.class()
			if err != nil {
				return "", err
			}
			sets = append(sets, inner)
			continue
		}
		low, set, err := t.member()
		if err != nil {
			return "", err
		}
		if set != "" {
			sets = append(sets, set)
			continue
		}
		chars += literal(low)
		if next := t.ahead(); !strings.HasPrefix(next, "-]") && !strings.HasPrefix(next, "-[") && t.take("-") {
			high, set, err := t.member()
			if err != nil || set != "" || high < low {
				return "", errors.New("illegal character range")
			}
			chars += "-" + literal(high)
		}
	}
	if negated {
		return not(required + union()), nil
	}
	return "(?:" + required + union() + ")", nil
}

func not(set string) string { return `(?:(?!` + set + `)[\s\S])` }

// member reads one character, or one escape that stands for a set.
func (t *translator) member() (char rune, set string, err error) {
	escaped := t.take(`\`)
	if t.at == len(t.in) {
		return 0, "", errors.New("the pattern ends in the middle of a class or an escape")
	}
	r := t.in[t.at]
	startsEscape := escaped && r <= 0x7F && (unicode.IsLetter(r) || r == '0')
	if !startsEscape {
		t.at++
		return r, "", nil
	}
	if char, ok := t.codePoint(); ok {
		if mark := t.at; utf16.IsSurrogate(char) && t.take(`\`) {
			if low, _ := t.codePoint(); utf16.DecodeRune(char, low) != unicode.ReplacementChar {
				return utf16.DecodeRune(char, low), "", nil
			}
			t.at = mark
		}
		return char, "", nil
	}
	if m := property().FindStringSubmatch(t.ahead()); m != nil {
		t.at += len([]rune(m[0]))
		set = namedSet(m[1] + m[2])
	} else if t.at++; strings.ContainsRune("tnrfae", r) {
		return rune("\t\n\r\f\a\x1b"[strings.IndexRune("tnrfae", r)]), "", nil
	} else if r == 'c' && t.at < len(t.in) {
		t.at++
		return t.in[t.at-1] ^ 64, "", nil
	} else if set = shorthand(unicode.ToLower(r)); set == "" {
		return 0, "", fmt.Errorf(`unsupported escape \%c`, r)
	}
	if unicode.IsUpper(r) {
		set = not(set)
	}
	return 0, set, nil
}

func (t *translator) codePoint() (rune, bool) {
	m := codePoint().FindStringSubmatch(t.ahead())
	if m == nil {
		return 0, false
	}
	t.at += len(m[0])
	digits := m[1] + m[2] + m[3]
	base := 16
	if digits == "" {
		digits = m[4]
		base = 8
	}
	n, _ := strconv.ParseInt(digits, base, 32)
	return rune(n), true
}
