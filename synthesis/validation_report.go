package synthesis

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/unfold/unfold/internal/projectfile"
)

// validationReportFile holds the verdicts of the app's policy validation plugins.
const validationReportFile = "validation-report.json"

type pluginReport struct {
	PluginName, Conclusion string
	Violations             []violation
}

type violation struct {
	RuleName, Description, Severity string
	ViolatingConstructs             []struct{ ConstructPath string }
}

func (v violation) isAdvice() bool { return v.Severity == "warning" || v.Severity == "info" }

// readValidationReport makes each failure an error of the stack that it is about.
func (a *Assembly) readValidationReport() error {
	var report struct{ PluginReports []pluginReport }
	if err := projectfile.ReadJSON(filepath.Join(a.Dir, validationReportFile), &report); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	for _, plugin := range report.PluginReports {
		if plugin.Conclusion != "failure" {
			continue
		}
		causes := slices.DeleteFunc(slices.Clone(plugin.Violations), violation.isAdvice)
		if len(causes) == 0 {
			causes = plugin.Violations
		}
		if len(causes) == 0 {
			a.addFailure("", fmt.Sprintf("the policy validation of %s failed", plugin.PluginName), "")
		}
		for _, v := range causes {
			text := fmt.Sprintf("the policy validation of %s failed: %s: %s", plugin.PluginName, v.RuleName, v.Description)
			if len(v.ViolatingConstructs) == 0 {
				a.addFailure("", text, v.Description)
			}
			for _, construct := range v.ViolatingConstructs {
				a.addFailure(strings.TrimPrefix(construct.ConstructPath, "/"), text, v.Description)
			}
		}
	}
	return nil
}

// addFailure gives an error to the stack that holds a construct, or to every stack if none does.
// An app may report an error both as an annotation and in the report, and it is then said once.
func (a *Assembly) addFailure(path, text, description string) {
	stacks := slices.DeleteFunc(slices.Clone(a.Stacks), func(s *Stack) bool { return !strings.HasPrefix(path+"/", s.ID+"/") })
	if len(stacks) == 0 {
		stacks = a.Stacks
	}
	for _, s := range stacks {
		if !slices.Contains(s.Messages, Message{LevelError, path, description}) {
			s.Messages = append(s.Messages, Message{LevelError, cmp.Or(path, validationReportFile), text})
		}
	}
}
