package testkit

import (
	"encoding/json"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// Authorization is AWS's Service Authorization Reference, by service: the types of resource that each action takes, and their ARNs.
type Authorization map[string]struct {
	Actions   map[string]struct{ Resources []string }
	Resources map[string]struct{ ARNFormats []string }
}

// ReadAuthorization reads the copy that cfn-lint carries.
func ReadAuthorization(t *testing.T) (reference Authorization) {
	t.Helper()
	const show = `import importlib.resources as r; print((r.files("cfnlint.data.AdditionalSpecs") / "Policies.json").read_text())`
	text, err := exec.CommandContext(t.Context(), "python", "-c", show).Output()
	if err != nil {
		t.Fatalf("this test needs a python with cfn-lint on PATH: %v", err)
	}
	if err := json.Unmarshal(text, &reference); err != nil {
		t.Fatal(err)
	}
	return reference
}

// Types sorts the types of resource that an action takes by whether one of a policy's patterns can name them. An action that takes none has neither.
func (a Authorization) Types(action string, patterns []string) (named, unnamed []string, isKnown bool) {
	service, name, _ := strings.Cut(strings.ToLower(action), ":")
	entry, isKnown := a[service].Actions[name]
	for _, resourceType := range entry.Resources {
		isNamed := slices.ContainsFunc(a[service].Resources[strings.ToLower(resourceType)].ARNFormats, func(format string) bool {
			return slices.ContainsFunc(patterns, func(pattern string) bool { return overlap(format, pattern) })
		})
		if isNamed {
			named = append(named, resourceType)
		} else {
			unnamed = append(unnamed, resourceType)
		}
	}
	return named, unnamed, isKnown
}

var placeholders = strings.NewReplacer("${Partition}", "aws", "${Region}", Region, "${Account}", Account, ".*", "")

// overlap reports whether some ARN has one of the reference's formats and fits a policy's pattern. This copy keeps only how each format begins.
func overlap(format, pattern string) bool {
	beginning, _, _ := strings.Cut(placeholders.Replace(format), "${")
	formatParts := strings.SplitN(beginning, ":", 6)
	patternParts := strings.SplitN(pattern, ":", 6)
	if len(patternParts) != len(formatParts) {
		return false
	}
	for i, part := range patternParts {
		literal, _, isOpen := strings.Cut(part, "*")
		isResource := i == 5
		fits := part == formatParts[i] || (isOpen && strings.HasPrefix(formatParts[i], literal)) || (isResource && strings.HasPrefix(literal, formatParts[i]))
		if !fits {
			return false
		}
	}
	return true
}
