package handover

import (
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/unfold/unfold/internal/lazyregexp"
	"github.com/unfold/unfold/template"
)

// mangle gives a text as CloudFormation gives it back.
func mangle(text string) string {
	return strings.Map(func(r rune) rune {
		if r >= utf8.RuneSelf {
			return '?'
		}
		return r
	}, text)
}

// Texts holds the texts that are not ASCII from templates at hand, with which to mend what CloudFormation gives back.
type Texts struct {
	// originals lists the texts that have a mangled form: in one member of a section, or for "" anywhere.
	originals map[mangledText][]string
}

type mangledText struct{ member, text string }

// NewTexts gathers the texts of some templates.
func NewTexts(templates ...*template.Node) *Texts {
	t := &Texts{originals: map[mangledText][]string{}}
	for _, root := range templates {
		eachText(root, func(member string, n *template.Node) {
			if mangled := mangle(n.Text); mangled != n.Text {
				t.add(mangledText{member, mangled}, n.Text)
				t.add(mangledText{"", mangled}, n.Text)
			}
		})
	}
	return t
}

func (t *Texts) add(key mangledText, original string) {
	if !slices.Contains(t.originals[key], original) {
		t.originals[key] = append(t.originals[key], original)
	}
}

// eachText visits a template's strings, each with the name of the resource, output or other member that holds it.
func eachText(root *template.Node, visit func(member string, n *template.Node)) {
	walk := func(member string, n *template.Node) {
		n.Walk(func(n *template.Node) bool {
			if n.Is(template.String) {
				visit(member, n)
			}
			return true
		})
	}
	for _, section := range root.Members() {
		if !section.Value.Is(template.Map) {
			walk(section.Key, section.Value)
		}
		for _, member := range section.Value.Fields {
			walk(member.Key, member.Value)
		}
	}
}

// restore returns a copy of a template, with each text that only one original could have become.
func (t *Texts) restore(root *template.Node) *template.Node {
	root = root.Clone()
	eachText(root, func(member string, n *template.Node) { n.Text = t.text(member, n.Text) })
	return root
}

// distinctive is how much ASCII a mangled text needs to be recognised within a longer one.
const distinctive = 4

func (t *Texts) text(member, text string) string {
	if !strings.Contains(text, "?") {
		return text
	}
	for _, key := range []mangledText{{member, text}, {"", text}} {
		if originals := t.originals[key]; len(originals) == 1 {
			return originals[0]
		}
	}
	// A macro may have built this text around one of the template's.
	longestFirst := slices.SortedFunc(maps.Keys(t.originals), func(a, b mangledText) int {
		if len(a.text) != len(b.text) {
			return len(b.text) - len(a.text)
		}
		return strings.Compare(a.text, b.text)
	})
	for _, key := range longestFirst {
		if originals := t.originals[key]; key.member == "" && len(originals) == 1 && len(key.text)-strings.Count(key.text, "?") >= distinctive {
			text = strings.ReplaceAll(text, key.text, originals[0])
		}
	}
	return text
}

// likelyMangled matches question marks where prose, URLs and patterns seldom have them.
var likelyMangled = lazyregexp.New(`\?\?|^[^=\\(]*\pL\?\pL[^=]*$`)

// doubtfulResources names the resources whose text may still be mangled.
func doubtfulResources(root *template.Node) (ids []string) {
	eachText(template.NewMap(template.Field{Value: root.Get("Resources")}), func(id string, n *template.Node) {
		if likelyMangled().MatchString(n.Text) {
			ids = append(ids, id)
		}
	})
	return slices.Compact(ids)
}
