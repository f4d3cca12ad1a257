package fault

import (
	"net/http"
	"sync"
	"time"
)

// Record is a call that was made.
type Record struct {
	Call
	Start time.Time
	End   time.Time // zero while it is in flight
}

// Recorder notes every call. Its zero value is ready; pass its Wrap as middleware.
type Recorder struct {
	mu      sync.Mutex
	records []*Record
}

// Wrap is the Recorder's middleware. Put it first for times that include injected latency.
func (rec *Recorder) Wrap(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		record := &Record{Start: time.Now()}
		record.Call = Identify(r)
		rec.mu.Lock()
		rec.records = append(rec.records, record)
		rec.mu.Unlock()
		defer func() {
			rec.mu.Lock()
			defer rec.mu.Unlock()
			record.End = time.Now()
		}()
		next.ServeHTTP(w, r)
	})
}

// Calls returns the calls since the last Reset, in order of arrival.
func (rec *Recorder) Calls() []Record {
	rec.mu.Lock()
	defer rec.mu.Unlock()
	calls := make([]Record, len(rec.records))
	for i, r := range rec.records {
		calls[i] = *r
	}
	return calls
}

// Count returns how many calls were of the service and operation. An empty string matches any.
func (rec *Recorder) Count(service, operation string) int {
	n := 0
	for _, c := range rec.Calls() {
		if (service == "" || c.Service == service) && (operation == "" || c.Operation == operation) {
			n++
		}
	}
	return n
}

// Reset forgets the calls so far.
func (rec *Recorder) Reset() {
	rec.mu.Lock()
	defer rec.mu.Unlock()
	rec.records = nil
}
