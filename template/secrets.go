package template

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"
)

// secrets tracks the strings that must not be shown.
type secrets struct {
	mu     sync.Mutex
	known  map[string]bool
	notify func(string)
}

// AddSecret marks a string, such as a custom resource's NoEcho data, as secret:
// it and what is derived from it go to [Inputs.OnSecret] and stay out of diagnostics.
func (s *Scope) AddSecret(text string) { s.secrets.add(text) }

// HoldsSecret reports whether a resolved value holds a secret at any depth.
func (s *Scope) HoldsSecret(v any) bool {
	switch v := v.(type) {
	case []any:
		return slices.ContainsFunc(v, s.HoldsSecret)
	case map[string]any:
		return slices.ContainsFunc(slices.Collect(maps.Values(v)), s.HoldsSecret)
	case Unknown:
		return s.HoldsSecret(v.Text)
	}
	text, _ := Text(v)
	return len(s.secrets.within(text)) > 0
}

func (s *secrets) add(text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if text == "" || s.known[text] {
		return
	}
	s.known[text] = true
	if s.notify != nil {
		s.notify(text)
	}
}

// within returns the secrets that text holds, longest first.
func (s *secrets) within(text string) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	var found []string
	for secret := range s.known {
		if strings.Contains(text, secret) {
			found = append(found, secret)
		}
	}
	slices.SortFunc(found, func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
	return found
}

func (s *secrets) mask(text string) string {
	for _, secret := range s.within(text) {
		text = strings.ReplaceAll(text, secret, "****")
	}
	return text
}

// derive marks outputs as secret if the input holds a secret.
func (s *secrets) derive(input string, outputs ...string) {
	if len(s.within(input)) > 0 {
		for _, output := range outputs {
			s.add(output)
		}
	}
}

// split marks only the fragments of secrets that a split leaves, not the
// innocent pieces around them.
func (s *secrets) split(text string, pieces []string, gap int) {
	for _, secret := range s.within(text) {
		for offset := 0; ; {
			i := strings.Index(text[offset:], secret)
			if i < 0 {
				break
			}
			from := offset + i
			start := 0
			offset = from + len(secret)
			for _, piece := range pieces {
				low := max(from, start)
				high := min(offset, start+len(piece))
				if low < high {
					s.add(text[low:high])
				}
				start += len(piece) + gap
			}
		}
	}
}
