// Package suggest finds the name that a misspelt one was meant to be.
package suggest

import (
	"iter"
	"strings"
)

// maxLength keeps the quadratic distance away from absurd names.
const maxLength = 300

// Hint returns `; did you mean "X"?` for the nearest candidate, or "" if none is near.
func Hint(name string, candidates iter.Seq[string]) string {
	if best := Nearest(name, candidates); best != "" {
		return `; did you mean "` + best + `"?`
	}
	return ""
}

// Nearest returns the candidate fewest edits from name, ignoring case, or "" if
// none is near. The order of the candidates does not matter.
func Nearest(name string, candidates iter.Seq[string]) string {
	if len(name) > maxLength {
		return ""
	}
	lower := strings.ToLower(name)
	best := ""
	limit := min(1+len(name)/5, 3)
	for candidate := range candidates {
		if candidate == name || len(candidate) > len(name)+limit || len(name) > len(candidate)+limit {
			continue
		}
		d := distance(lower, strings.ToLower(candidate))
		winsTie := d == limit && (best == "" || candidate < best)
		if d < len(name) && (d < limit || winsTie) {
			best = candidate
			limit = d
		}
	}
	return best
}

// distance counts insertions, deletions, substitutions and swaps of neighbours.
func distance(a, b string) int {
	width := len(b) + 1
	rows := make([]int, 3*width)
	older := rows[:width]
	old := rows[width : 2*width]
	row := rows[2*width:]
	for j := range old {
		old[j] = j
	}
	for i := 1; i <= len(a); i++ {
		row[0] = i
		for j := 1; j <= len(b); j++ {
			change := old[j-1]
			if a[i-1] != b[j-1] {
				change++
			}
			row[j] = min(change, old[j]+1, row[j-1]+1)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				row[j] = min(row[j], older[j-2]+1)
			}
		}
		older, old, row = old, row, older
	}
	return old[len(b)]
}
