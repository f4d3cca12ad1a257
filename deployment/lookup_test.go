package deployment_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/unfold/unfold/deployment"
	"github.com/unfold/unfold/internal/sandbox/fault"
	"github.com/unfold/unfold/internal/testkit"
)

var refusals = map[string]fault.Fault{
	"expired": fault.ExpiredCredentials(), "denied": fault.Error(403, "AccessDenied", "denied by the test"),
	"throttled": fault.Throttle(), "failing": fault.ServerError(),
}

func aboutAResource(call fault.Call) bool {
	return call.Service != "sts" && call.Service != "cloudformation" && !strings.HasPrefix(call.Target, "unfold-state-")
}

// refuseFirstOperation refuses the first call about a resource, and every later one of that operation.
func (s *simulation) refuseFirstOperation(refusal fault.Fault) {
	var first atomic.Pointer[string]
	s.inject(func(call fault.Call) fault.Fault {
		if !aboutAResource(call) {
			return nil
		}
		if first.CompareAndSwap(nil, &call.Operation); *first.Load() != call.Operation {
			return nil
		}
		return refusal
	})
}

func TestARefusedLookUpDoesNotShowThatACreateFailed(t *testing.T) {
	for _, kind := range []string{"queue", "topic", "parameter", "role", "bucket", "logs", "table"} {
		for name, refusal := range refusals {
			for _, named := range []bool{false, true} {
				t.Run(fmt.Sprint(kind, "/", name, "/named=", named), func(t *testing.T) {
					t.Parallel()
					s := newSimulation(t, 0)
					s.model.parts = nil
					s.must(s.deployModel(t.Context()))
					s.model.parts = []*part{{id: "R", kind: kind, serial: 1, named: named}}
					s.inject(func(call fault.Call) fault.Fault {
						if aboutAResource(call) && (strings.HasPrefix(call.Operation, "Create") || call.Operation == "PutParameter") {
							return s.kill(true)
						}
						return nil
					})
					s.equal("killed", s.deployModel(t.Context()) != nil, true)
					s.refuseFirstOperation(refusal)
					_ = s.rollback()
					s.inject(nil)
					s.must(s.settle(false))
				})
			}
		}
	}
}

func TestARefusedLookUpDoesNotShowThatANameIsFree(t *testing.T) {
	for _, kind := range []string{"queue", "topic", "role", "bucket"} {
		for name, refusal := range refusals {
			t.Run(kind+"/"+name, func(t *testing.T) {
				t.Parallel()
				s := newSimulation(t, 0)
				s.model.parts = nil
				s.must(s.deployModel(t.Context()))
				s.model.clash = kind
				s.refuseFirstOperation(refusal)
				s.equal("the deploy fails", s.deployModel(t.Context()) != nil, true)
				s.inject(nil)
				s.must(s.settle(false))
			})
		}
	}
}

func TestAStrangersBucketDoesNotBlockRecovery(t *testing.T) {
	s := newSimulation(t, 0)
	s.model.parts = []*part{{id: "R", kind: "bucket", serial: 1, named: true}}
	_, err := s3.NewFromConfig(s.ConfigFor("999999999999", testkit.Region)).CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: new("part-1-0")})
	s.must(err)
	s.theirs = s.account()
	s.inject(func(call fault.Call) fault.Fault {
		if strings.HasPrefix(call.Target, "part-1-0") {
			return s.kill(false)
		}
		return nil
	})
	s.equal("killed", s.deployModel(t.Context()) != nil, true)
	s.inject(nil)
	wantError[*deployment.RolledBackError](t, s.deployModel(t.Context()), "part-1-0 is in another account")
	s.must(s.settle(false))
}
