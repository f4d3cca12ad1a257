package view

import (
	"fmt"
	"slices"
	"strings"

	"github.com/unfold/unfold/analyzer"
	"github.com/unfold/unfold/template"
)

// inlineWidth is the length up to which a value stays on its property's line.
const inlineWidth = 72

type mark struct {
	sign   string
	colour colour
}

func markOf(action string) mark {
	switch analyzer.Action(action) {
	case analyzer.Create:
		return mark{"+", green}
	case analyzer.Replace:
		return mark{"±", red}
	case analyzer.Delete:
		return mark{"-", red}
	case analyzer.Retain:
		return mark{"-", yellow}
	}
	return mark{"~", yellow}
}

// section is a group of steps that are shown together.
type section struct {
	title string
	steps []Step
}

func (s Stack) sections() []section {
	all := []section{{title: "Resources"}, {title: "IAM changes"}, {title: "Security-group changes"}}
	for _, step := range s.Changes {
		at := 0
		if step.IAM {
			at = 1
		} else if step.Network {
			at = 2
		}
		all[at].steps = append(all[at].steps, step)
	}
	return slices.DeleteFunc(all, func(s section) bool { return len(s.steps) == 0 })
}

// Empty reports whether the stack's plan changes nothing.
func (s Stack) Empty() bool {
	return len(s.Changes)+len(s.OutputChanges)+len(s.Settings) == 0 && s.Deferred == ""
}

// tally counts the steps by action, each worded by say.
func (s Stack) tally(say func(n int, action string) string) string {
	var parts []string
	for _, action := range []analyzer.Action{analyzer.Create, analyzer.Update, analyzer.Replace, analyzer.Delete, analyzer.Retain, analyzer.Record} {
		if n := len(slices.DeleteFunc(slices.Clone(s.Changes), func(step Step) bool { return step.Action != string(action) })); n > 0 {
			parts = append(parts, say(n, string(action)))
		}
	}
	if len(parts) == 0 {
		return "no resource changes"
	}
	return strings.Join(parts, ", ")
}

func (s Stack) headline() string {
	switch {
	case s.Deferred != "":
		return "unknown until earlier stacks are deployed: " + s.Deferred
	case s.Empty():
		return "no changes"
	}
	return s.tally(func(n int, action string) string { return fmt.Sprintf("%d to %s", n, action) })
}

// notes says what a step does beyond its action, and why.
func (s Step) notes() (notes []string) {
	fate := "deleted"
	if analyzer.Retains(s.Disposal) {
		fate = "retained"
	} else if s.Disposal == template.PolicySnapshot {
		fate = "deleted after a snapshot"
	}
	if s.DeleteFirst && fate != "retained" {
		fate += " first"
	}
	switch causes := strings.Join(s.Causes, ", "); {
	case s.Action == string(analyzer.Replace):
		notes = append(notes, fmt.Sprintf("replaced because of %s; the old one is %s", causes, fate))
	case s.MayReplace:
		notes = append(notes, fmt.Sprintf("may be replaced because of %s; the old one would be %s", causes, fate))
	case s.Action == string(analyzer.Retain):
		notes = append(notes, "leaves the stack and stays in the account: "+s.PhysicalID)
	case s.Action == string(analyzer.Delete):
		notes = append(notes, "will be "+fate+": "+s.PhysicalID)
	}
	if s.TakesBack {
		notes = append(notes, "takes back the retained "+s.PhysicalID)
	} else if s.TakesOver != "" {
		notes = append(notes, fmt.Sprintf("takes over %s from %s", s.PhysicalID, s.TakesOver))
	}
	if s.Unfinished {
		notes = append(notes, "an earlier run left it unfinished")
	}
	if len(s.After) > 0 {
		notes = append(notes, "follows the change to "+strings.Join(s.After, ", "))
	}
	if s.Deferred != "" {
		notes = append(notes, "its contents are unknown until deployed: "+s.Deferred)
	}
	return notes
}

// shown returns the properties worth listing. Those of a new resource are in the template, unless it bears on security.
// The CDK's metadata is a compressed list of the app's constructs, which nobody can read.
func (s Step) shown() []Change {
	if s.Action == string(analyzer.Create) && !s.IAM && !s.Network || s.Type == "AWS::CDK::Metadata" {
		return nil
	}
	return s.Properties
}

func valueText(v any) string { return strings.TrimSuffix(string(JSON(v, false)), "\n") }

// Plan writes the stacks' plans.
func (s Screen) Plan(stacks []Stack) {
	for _, stack := range stacks {
		fmt.Fprintf(s, "%s %s: %s\n", s.paint(bold, stack.Name), s.paint(dim, "("+stack.Account+", "+stack.Region+")"), s.paint(plain, stack.headline()))
		for _, note := range stack.Settings {
			fmt.Fprintf(s, "  %s\n", s.paint(plain, note))
		}
		if len(stack.KeptParameters) > 0 {
			s.Printf("  parameters that keep their previous values: %s\n", strings.Join(stack.KeptParameters, ", "))
		}
		for _, section := range stack.sections() {
			fmt.Fprintf(s, "\n%s\n", s.paint(bold, section.title))
			for _, step := range section.steps {
				s.step(step)
			}
		}
		if len(stack.OutputChanges) > 0 {
			fmt.Fprintf(s, "\n%s\n", s.paint(bold, "Outputs"))
			for _, c := range stack.OutputChanges {
				s.change("  ", c)
			}
		}
		if !stack.Empty() {
			fmt.Fprintln(s)
		}
	}
}

func (s Screen) step(step Step) {
	m, warning := markOf(step.Action), ""
	if step.DestroysData {
		warning = "  " + s.paint(red, "destroys data")
	}
	fmt.Fprintf(s, "  %s %s %s%s\n", s.paint(m.colour, m.sign+" "+step.Action), s.paint(plain, step.Address), s.paint(dim, step.Type), warning)
	for _, note := range step.notes() {
		fmt.Fprintf(s, "      %s\n", s.paint(m.colour, oneLine(note)))
	}
	for _, c := range step.shown() {
		s.change("      ", c)
	}
}

func oneLine(text string) string { return strings.ReplaceAll(text, "\n", `\n`) }

func (s Screen) change(indent string, c Change) {
	old, now, tail := valueText(c.Old), valueText(c.New), ""
	if c.Unknown {
		tail = " " + s.paint(dim, "(known after deploy)")
	}
	path := indent + s.paint(plain, oneLine(c.Path)) + ":"
	switch {
	case len(old)+len(now) > inlineWidth:
		fmt.Fprintln(s, path+tail)
		s.block(indent+"  ", mark{"-", red}, c.Old)
		s.block(indent+"  ", mark{"+", green}, c.New)
	case c.Old == nil:
		fmt.Fprintln(s, path, s.paint(green, "+ "+now)+tail)
	case c.New == nil:
		fmt.Fprintln(s, path, s.paint(red, "- "+old))
	default:
		fmt.Fprintln(s, path, s.paint(red, old), "→", s.paint(green, now)+tail)
	}
}

func (s Screen) block(indent string, m mark, v any) {
	if v != nil {
		for _, line := range outline(v, "", "") {
			fmt.Fprintln(s, indent+s.paint(m.colour, m.sign+" "+line))
		}
	}
}

// outline lays a value out as JSON in which whatever is short stays on one line.
func outline(v any, label, indent string) (lines []string) {
	if text := valueText(v); len(text) > inlineWidth {
		switch v := v.(type) {
		case map[string]any:
			for _, key := range sortedKeys(v) {
				lines = append(lines, outline(v[key], valueText(key)+": ", indent+"  ")...)
			}
			return slices.Concat([]string{indent + label + "{"}, lines, []string{indent + "}"})
		case []any:
			for _, member := range v {
				lines = append(lines, outline(member, "", indent+"  ")...)
			}
			return slices.Concat([]string{indent + label + "["}, lines, []string{indent + "]"})
		}
	}
	return []string{indent + label + valueText(v)}
}
