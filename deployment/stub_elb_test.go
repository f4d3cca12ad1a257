package deployment_test

import (
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/unfold/unfold/internal/sandbox/wire"
	"github.com/unfold/unfold/internal/testkit"
)

const balancerType = "AWS::ElasticLoadBalancingV2::LoadBalancer"

// elbStub agrees to every call of Elastic Load Balancing, and has one load balancer, which takes time to become active.
type elbStub struct {
	takes readiness

	mu       sync.Mutex
	activeAt time.Time
}

func (e *elbStub) wrap(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		request, _ := wire.Read(r)
		if request.Service != "elasticloadbalancing" {
			next.ServeHTTP(w, r)
			return
		}
		_, _ = fmt.Fprintf(w, "<%[1]sResponse><%[1]sResult>%[2]s</%[1]sResult></%[1]sResponse>", request.Operation, e.serve(request))
	})
}

// healthyAt is the earliest that a service behind the load balancer can be steady.
func (e *elbStub) healthyAt() time.Time {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.takes("CREATE", balancerType) == 0 {
		return time.Time{}
	}
	return e.activeAt.Add(afterBalancer)
}

func (e *elbStub) serve(request wire.Request) string {
	const arn = "arn:aws:elasticloadbalancing:" + testkit.Region + ":" + testkit.Account + ":"
	const balancer = "<LoadBalancers><member><LoadBalancerArn>" + arn + "loadbalancer/app/web/1</LoadBalancerArn>" +
		"<DNSName>web.example</DNSName><State><Code>%s</Code></State></member></LoadBalancers>"
	e.mu.Lock()
	defer e.mu.Unlock()
	switch request.Operation {
	case "CreateLoadBalancer":
		e.activeAt = time.Now().Add(e.takes("CREATE", balancerType))
		return fmt.Sprintf(balancer, "provisioning")
	case "DescribeLoadBalancers":
		if time.Now().Before(e.activeAt) {
			return fmt.Sprintf(balancer, "provisioning")
		}
		return fmt.Sprintf(balancer, "active")
	case "CreateTargetGroup":
		return "<TargetGroups><member><TargetGroupArn>" + arn + "targetgroup/" + request.Target() + "/1</TargetGroupArn></member></TargetGroups>"
	case "CreateListener":
		return "<Listeners><member><ListenerArn>" + arn + "listener/app/web/1/1</ListenerArn></member></Listeners>"
	}
	return ""
}
