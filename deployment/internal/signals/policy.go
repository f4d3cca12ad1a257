// Package signals carries out a CreationPolicy: a new resource counts as made once enough signals have come.
package signals

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/unfold/unfold/internal/lazyregexp"
	"github.com/unfold/unfold/template"
)

// Policy is a resolved CreationPolicy.
type Policy struct {
	// Count is how many signals are awaited, and Needed how many of them must be successes.
	Count, Needed int
	Timeout       time.Duration
}

// ParsePolicy returns nil for a policy that waits for nothing. An unknown takes the default.
func ParsePolicy(policy map[string]any) (*Policy, error) {
	for _, key := range slices.Sorted(maps.Keys(policy)) {
		supported := key == "ResourceSignal" || key == "AutoScalingCreationPolicy"
		if text, _ := template.Text(policy[key]); !supported && text != "false" {
			return nil, fmt.Errorf("CreationPolicy %s is not supported", key)
		}
	}
	signal, waits := policy["ResourceSignal"].(map[string]any)
	if !waits {
		return nil, nil
	}
	count, err := wholeNumber(signal, "Count", 1)
	if err != nil {
		return nil, err
	}
	scaling, _ := policy["AutoScalingCreationPolicy"].(map[string]any)
	percent, err := wholeNumber(scaling, "MinSuccessfulInstancesPercent", 100)
	if err != nil {
		return nil, err
	}
	timeout, err := parseTimeout(signal["Timeout"])
	if err != nil {
		return nil, err
	}
	return &Policy{Count: count, Needed: (count*percent + 50) / 100, Timeout: timeout}, nil
}

func wholeNumber(settings map[string]any, name string, byDefault int) (int, error) {
	text, ok := template.Text(settings[name])
	if !ok {
		return byDefault, nil
	}
	number, err := strconv.Atoi(text)
	if err != nil || number < 0 {
		return 0, fmt.Errorf("CreationPolicy %s must be a whole number, not %q", name, text)
	}
	return number, nil
}

var isoDuration = lazyregexp.New(`^PT(?:(\d+)H)?(?:(\d+)M)?(?:(\d+)S)?$`)

func parseTimeout(value any) (time.Duration, error) {
	text, ok := template.Text(value)
	if !ok {
		return 5 * time.Minute, nil
	}
	var timeout time.Duration
	if parts := isoDuration().FindStringSubmatch(text); parts != nil {
		for i, unit := range []time.Duration{time.Hour, time.Minute, time.Second} {
			n, _ := strconv.Atoi(parts[i+1])
			timeout += time.Duration(n) * unit
		}
	}
	if timeout <= 0 || timeout > 12*time.Hour {
		return 0, fmt.Errorf("CreationPolicy Timeout must be a duration such as PT15M, of at most 12 hours, not %q", text)
	}
	return timeout, nil
}
