package textfile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/unfold/unfold/internal/lazyregexp"
)

// This file recognises what copying from a page or a chat leaves in a file. No parser's error names it.

// noBreak matches the spaces that look ordinary, and that no format takes for white space.
const noBreak = `[\x{00A0}\x{2007}\x{202F}]`

var (
	// yamlNoBreak leaves out a space between two words, where it may be meant.
	yamlNoBreak = lazyregexp.New(`(?:^-?|[\s:,\[{]|!\w+)` + noBreak + `|` + noBreak + `(?:$|[\s#])`)
	pairNoBreak = lazyregexp.New(`=` + noBreak + `|` + noBreak + `[\w:.-]*=`)
	quoted      = lazyregexp.New(`"[^"]*"|'[^']*'`)
)

// NoBreakAdvice is the message for the place of a no-break space.
const NoBreakAdvice = "this has a no-break space; type an ordinary one"

func isNoBreak(r rune) bool { return r == '\u00A0' || r == '\u2007' || r == '\u202F' }

// HasNoBreak reports whether a text holds a no-break space.
func HasNoBreak(text string) bool { return strings.ContainsFunc(text, isNoBreak) }

// WithOrdinarySpaces returns a text as it looks.
func WithOrdinarySpaces(text string) string {
	return strings.Map(func(r rune) rune {
		if isNoBreak(r) {
			return ' '
		}
		return r
	}, text)
}

// NoBreakInYAML reports whether a line or an unquoted scalar has a no-break space where YAML needs an ordinary one.
func NoBreakInYAML(text string) bool { return HasNoBreak(text) && yamlNoBreak().MatchString(text) }

// NoBreakInPairs is [NoBreakInYAML] for a line of KEY=VALUE. What is in quotes does not count.
func NoBreakInPairs(line string) bool {
	return HasNoBreak(line) && pairNoBreak().MatchString(quoted().ReplaceAllString(line, `""`))
}

// YAMLSlip names the likely cause of a YAML syntax error on a line, which counts from 1. It returns "" if it sees none.
func YAMLSlip(text string, line int) string {
	lines := strings.Split(text, "\n")
	faulty := lines[min(max(line, 1), len(lines))-1]
	indent := faulty[:len(faulty)-len(strings.TrimLeft(faulty, " \t"))]
	switch {
	case strings.Contains(indent, "\t"):
		return "YAML is indented with spaces, not tabs"
	case IsFence(faulty):
		return FenceAdvice
	}
	// The parser may notice such a space many lines away from it.
	if at := slices.IndexFunc(lines, NoBreakInYAML); at >= 0 {
		return fmt.Sprintf("line %d has a no-break space; type an ordinary one", at+1)
	}
	return ""
}

// FenceAdvice is the message for the place of a Markdown fence.
const FenceAdvice = "remove the Markdown fence"

// IsFence reports whether a text starts with the line that encloses code in Markdown.
func IsFence(text string) bool { return strings.HasPrefix(text, "```") }
