package lambdarun

import (
	"io"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
)

// maxResponse is Lambda's limit on a synchronous answer, in bytes.
const maxResponse = 6<<20 + 100

// runtimeAPI hands one event to a runtime, and takes one result back.
type runtimeAPI struct {
	function  Function
	event     []byte
	requestID string
	polls     atomic.Int32

	// started is signalled when the runtime takes the event, and idle when it asks for another.
	started, idle chan struct{}
	result        chan Result
}

func newRuntimeAPI(f Function, event []byte) *runtimeAPI {
	return &runtimeAPI{
		function: f, event: event, requestID: uuid.NewString(),
		started: make(chan struct{}, 1), idle: make(chan struct{}, 1), result: make(chan Result, 1),
	}
}

func (a *runtimeAPI) routes() http.Handler {
	const base = "/2018-06-01/runtime/"
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+base+"invocation/next", a.next)
	mux.HandleFunc("POST "+base+"invocation/"+a.requestID+"/response", a.finish(false))
	mux.HandleFunc("POST "+base+"invocation/"+a.requestID+"/error", a.finish(true))
	mux.HandleFunc("POST "+base+"init/error", a.finish(true))
	return mux
}

func (a *runtimeAPI) next(w http.ResponseWriter, r *http.Request) {
	if a.polls.Add(1) > 1 {
		offer(a.idle, struct{}{})
		<-r.Context().Done()
		return
	}
	offer(a.started, struct{}{})
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Lambda-Runtime-Aws-Request-Id", a.requestID)
	w.Header().Set("Lambda-Runtime-Deadline-Ms", strconv.FormatInt(time.Now().Add(a.function.Timeout).UnixMilli(), 10))
	w.Header().Set("Lambda-Runtime-Invoked-Function-Arn", a.function.ARN)
	_, _ = w.Write(a.event)
}

func (a *runtimeAPI) finish(failed bool) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		payload, err := io.ReadAll(io.LimitReader(r.Body, maxResponse+1))
		switch {
		case err != nil:
			w.WriteHeader(http.StatusBadRequest)
		case len(payload) > maxResponse:
			offer(a.result, failure("Function.ResponseSizeTooLarge", "The response is larger than Lambda's limit of %d bytes", maxResponse))
			w.WriteHeader(http.StatusRequestEntityTooLarge)
		default:
			// A runtime that streams reports a late failure in a trailer.
			offer(a.result, Result{Payload: payload, Failed: failed || r.Trailer.Get("Lambda-Runtime-Function-Error-Type") != ""})
			w.WriteHeader(http.StatusAccepted)
		}
	}
}

// offer sends a value unless the channel is full.
func offer[T any](to chan T, value T) {
	select {
	case to <- value:
	default:
	}
}
