package view

import (
	"fmt"
	"strings"

	"github.com/unfold/unfold/internal/redact"
)

// Markdown returns the plans as a comment for a pull request.
func Markdown(stacks []Stack, digest string) string {
	var out strings.Builder
	for _, stack := range stacks {
		fmt.Fprintf(&out, "### %s\n\n%s, %s: **%s**\n\n", cell(stack.Name), cell(stack.Account), cell(stack.Region), cell(stack.headline()))
		notes := stack.Settings
		if len(stack.KeptParameters) > 0 {
			notes = append(notes[:len(notes):len(notes)], "parameters that keep their previous values: "+strings.Join(stack.KeptParameters, ", "))
		}
		for _, note := range notes {
			fmt.Fprintf(&out, "- %s\n", cell(note))
		}
		if len(notes) > 0 {
			out.WriteString("\n")
		}
		for _, section := range stack.sections() {
			fmt.Fprintf(&out, "#### %s\n\n| action | resource | type | details |\n| --- | --- | --- | --- |\n", section.title)
			for _, step := range section.steps {
				var details []string
				if step.DestroysData {
					details = append(details, "**destroys data**")
				}
				for _, note := range step.notes() {
					details = append(details, cell(note))
				}
				for _, c := range step.shown() {
					details = append(details, fmt.Sprintf("%s: %s → %s", cell(c.Path), code(c.Old), code(c.New)))
				}
				fmt.Fprintf(&out, "| %s | %s | %s | %s |\n", step.Action, cell(step.Address), cell(step.Type), strings.Join(details, "<br>"))
			}
			out.WriteString("\n")
		}
		if len(stack.OutputChanges) > 0 {
			out.WriteString("#### Outputs\n\n| output | old | new |\n| --- | --- | --- |\n")
			for _, c := range stack.OutputChanges {
				fmt.Fprintf(&out, "| %s | %s | %s |\n", cell(c.Path), code(c.Old), code(c.New))
			}
			out.WriteString("\n")
		}
	}
	return out.String() + "Plan digest: `" + digest + "`\n"
}

func code(v any) string {
	if v == nil {
		return "_none_"
	}
	return "<code>" + cell(valueText(v)) + "</code>"
}

// cell writes as an entity every character that Markdown or HTML could act on.
func cell(text string) string {
	var out strings.Builder
	for _, r := range redact.Controls(text) {
		if strings.ContainsRune("\n\t|<>&`*_[]\\~#!$@", r) {
			fmt.Fprintf(&out, "&#%d;", r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}
