package analyzer_test

import (
	"runtime"
	"testing"
	"time"

	"github.com/unfold/unfold/analyzer"
	"github.com/unfold/unfold/template"
)

// BenchmarkValidateScaling reports how much longer loading, validating and
// rendering 5,000 resources takes than 500. Linear cost gives 10.
func BenchmarkValidateScaling(b *testing.B) {
	for _, format := range []string{"yaml", "json"} {
		b.Run(format, func(b *testing.B) {
			input := func(n int) []byte {
				data := chainOf(n)
				if root, _ := template.Parse("t", data); format == "json" {
					return root.JSON()
				}
				return data
			}
			run := func(data []byte, times int) time.Duration {
				runtime.GC()
				start := time.Now()
				for range times {
					stack, diags := validateText(b, string(data), analyzer.ValidateOptions{})
					if stack == nil {
						b.Fatal(diags)
					}
					if _, err := analyzer.Render(stack.Scope); err != nil {
						b.Fatal(err)
					}
				}
				return time.Since(start) / time.Duration(times)
			}
			few, many := input(500), input(5000)
			var small, large time.Duration
			for b.Loop() {
				small += run(few, 10)
				large += run(many, 1)
			}
			b.ReportMetric(float64(large)/float64(small), "x-5000/500")
			b.ReportMetric(small.Seconds()*1000/float64(b.N), "ms/500")
		})
	}
}
