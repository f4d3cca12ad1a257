package suggest

import (
	"slices"
	"testing"
)

func TestNearest(t *testing.T) {
	names := []string{"Queue", "QueueB", "QueueA", "Arn", "B", "EnableKeyRotation"}
	for typo, want := range map[string]string{
		"Qeueu": "Queue", "ARN": "Arn", "QueueC": "Queue", "EnableKeyRotations": "EnableKeyRotation", "Bucket": "", "A": "", "": "",
	} {
		for range 2 {
			if got := Nearest(typo, slices.Values(names)); got != want {
				t.Errorf("%q: got %q, want %q", typo, got, want)
			}
			slices.Reverse(names)
		}
	}
}
