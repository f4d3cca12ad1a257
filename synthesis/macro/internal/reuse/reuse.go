// Package reuse derives the expansion of a template from that of an earlier one which differs
// only in its assets' hashes.
//
// Most hashes pass through AWS's transforms untouched, and are simply replaced. But SAM makes
// some logical IDs from them. This package computes each such ID for the earlier template, and
// trusts its formula only if that gives the very ID that AWS did. Any doubt is an error, upon
// which the caller expands afresh.
package reuse

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/unfold/unfold/internal/assethash"
	"github.com/unfold/unfold/internal/lazyregexp"
	"github.com/unfold/unfold/internal/nodes"
	"github.com/unfold/unfold/template"
)

var hexRun = lazyregexp.New(`[0-9a-f]{64,}`)

// mapHashes replaces each hash in the strings of n, in the order of the file. It leaves keys alone.
func mapHashes(n *template.Node, replace func(hash string) string) {
	n.Walk(func(n *template.Node) bool {
		if n.Is(template.String) && len(assethash.In(n.Text)) > 0 { // The pattern is slow on a long text.
			n.Text = hexRun().ReplaceAllStringFunc(n.Text, func(run string) string {
				if len(run) != assethash.Length {
					return run
				}
				return replace(run)
			})
		}
		return true
	})
}

func hashesIn(n *template.Node) []string {
	var hashes []string
	mapHashes(n, func(hash string) string {
		hashes = append(hashes, hash)
		return hash
	})
	return hashes
}

// Shape returns a copy of a template with every hash blanked, and the hashes in order. Templates
// of one shape can share an expansion.
func Shape(root *template.Node) (shape *template.Node, hashes []string) {
	shape = root.Clone()
	mapHashes(shape, func(hash string) string {
		hashes = append(hashes, hash)
		return strings.Repeat("0", assethash.Length)
	})
	return shape, hashes
}

// Stages are what this machine can tell of an expansion by itself.
type Stages struct {
	// BeforeSAM is the template as SAM is given it, or nil if it does not use SAM.
	BeforeSAM *template.Node
	// WithoutSAM is the result of every macro that runs locally.
	WithoutSAM *template.Node
}

// Request is a template, and the expansion of an earlier one of the same [Shape].
type Request struct {
	Root *template.Node
	// EarlierHashes and EarlierResult are the earlier template's. Neither is modified.
	EarlierHashes []string
	EarlierResult *template.Node
	// Stages runs the macros that unfold implements.
	Stages func(root *template.Node) (Stages, error)
	// Folds says that AWS::LanguageExtensions runs, which may evaluate more functions than ours does.
	Folds bool
	// OtherInput is the rest of what the macros see, such as parameters' values and snippets.
	OtherInput string
	// Parameter returns the value of a parameter that is a string.
	Parameter func(name string) (string, bool)
	// Encode returns a text as the transforms were given it.
	Encode func(string) string
}

// Expansion returns the expansion of req.Root. Its error says why it cannot be sure of it.
func Expansion(req Request) (*template.Node, error) {
	earlierRoot, err := withHashes(req.Root, req.EarlierHashes)
	if err != nil {
		return nil, err
	}
	edit, err := newEdit(earlierRoot, req.Root)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(hexRun().FindAllString(req.OtherInput, -1), edit.changes) {
		return nil, errors.New("a parameter or a snippet holds the same hash")
	}
	earlier, err := req.Stages(earlierRoot)
	if err != nil {
		return nil, err
	}
	current, err := req.Stages(req.Root)
	if err != nil {
		return nil, err
	}
	if err := checkPassage(edit, earlier, current, req.Folds); err != nil {
		return nil, err
	}

	before := newSAMView(earlier.BeforeSAM, req.EarlierResult, req)
	result, err := edit.apply(req.EarlierResult, before.sourceOf)
	if err != nil {
		return nil, err
	}
	renames, err := hashedIDs(before, newSAMView(current.BeforeSAM, result, req), edit)
	if err != nil {
		return nil, err
	}
	nodes.MapStrings(result, strings.NewReplacer(renames...).Replace)
	return result, nil
}

// withHashes returns a copy of root that has the given hashes in place of its own.
func withHashes(root *template.Node, hashes []string) (*template.Node, error) {
	root = root.Clone()
	if len(hashesIn(root)) != len(hashes) {
		return nil, errors.New("the entry is damaged")
	}
	mapHashes(root, func(string) string {
		next := hashes[0]
		hashes = hashes[1:]
		return next
	})
	return root, nil
}

// checkPassage makes sure that the changed hashes pass through the macros as opaque text.
func checkPassage(edit *edit, earlier, current Stages, folds bool) error {
	for _, pair := range [][2]*template.Node{{earlier.BeforeSAM, current.BeforeSAM}, {earlier.WithoutSAM, current.WithoutSAM}} {
		if pair[0] == nil {
			continue
		}
		edited, err := edit.apply(pair[0], func(id string) string { return id })
		if err != nil {
			return err
		}
		if !bytes.Equal(edited.CompactJSON(), pair[1].CompactJSON()) {
			return errors.New("a function makes something else of the hash")
		}
	}
	if function := reshapingFunction(earlier.WithoutSAM, edit); folds && function != "" {
		return fmt.Errorf("the hash passes through %s", function)
	}
	for _, r := range earlier.WithoutSAM.Get("Resources").Members() {
		if typeOf(r.Value) == "AWS::SecretsManager::RotationSchedule" && edit.touches(r.Value) {
			return fmt.Errorf("a transform may read the hash in %s", r.Key)
		}
	}
	return checkSAMPlaces(earlier.BeforeSAM, edit)
}

// reshapingFunction returns a function in n that is given a changed hash, and may not hand it on whole.
func reshapingFunction(n *template.Node, edit *edit) (found string) {
	n.Walk(func(n *template.Node) bool {
		function, arg := n.Call()
		keepsText := slices.Contains([]string{"", "Fn::Sub", "Fn::Join", "Fn::If", "Fn::Select"}, function)
		if !keepsText && edit.touches(arg) {
			found = function
		}
		return found == ""
	})
	return found
}

func typeOf(resource *template.Node) string {
	name, _ := resource.Get("Type").Scalar()
	return name
}
