package deployment_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/unfold/unfold/internal/sandbox/fault"
)

// These tests are of the work that overlaps, although one part might seem to need the other.

func roleNaming(resource string, attributes ...string) string {
	return declare("Role", "AWS::IAM::Role", "AssumeRolePolicyDocument: {Statement: []}, "+
		"Policies: [{PolicyName: p, PolicyDocument: {Statement: [{Effect: Allow, Action: 'dynamodb:*', Resource: "+resource+"}]}}]", attributes...)
}

// startsBeforeTheTableIsReady reports whether an operation's first call came before the last poll of a table.
func (w *world) startsBeforeTheTableIsReady(operation string) bool {
	started := false
	for _, call := range w.Calls.Calls() {
		started = started || call.Operation == operation
		if started && call.Operation == "DescribeTable" {
			return true
		}
	}
	w.equal(operation+" was called", started, true)
	return false
}

func TestOnlyANewGrantStartsBeforeItsTableIsReady(t *testing.T) {
	table := declare("Table", "AWS::DynamoDB::Table", "BillingMode: PAY_PER_REQUEST, KeySchema: [{AttributeName: k, KeyType: HASH}], AttributeDefinitions: [{AttributeName: k, AttributeType: S}]")
	for _, c := range []struct {
		name, before, role string
		early              bool
	}{
		{name: "a new one", role: roleNaming("!GetAtt Table.Arn"), early: true},
		{name: "one that is told to wait", role: roleNaming("!GetAtt Table.Arn", "DependsOn: Table")},
		{name: "one that is updated", before: roleNaming("other"), role: roleNaming("!GetAtt Table.Arn")},
	} {
		synctest.Test(t, func(t *testing.T) {
			w := modelWorld(t, modelled)
			if c.before != "" {
				w.deploy(resources(c.before))
			}
			w.timed(func() { w.deploy(resources(table, c.role, parameter("UsesRole", "!Ref Role"))) })
			w.equal(c.name+" starts early", w.startsBeforeTheTableIsReady("PutRolePolicy"), c.early)
			w.equal("the table is incomplete", w.live("Table").Incomplete, false)
			if c.before == "" {
				w.equal("the dependent of "+c.name+" starts early", w.startsBeforeTheTableIsReady("PutParameter"), false)
			}
		})
	}
}

// oneWriteAtATime refuses a write to API Gateway while another is under way, as AWS has been seen to.
func oneWriteAtATime(next http.Handler) http.Handler {
	busy := make(chan struct{}, 1)
	refuse := fault.Error(http.StatusConflict, "ConflictException", "Unable to complete operation due to concurrent modification. Please try again later.")
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasPrefix(r.URL.Path, "/restapis") || r.Method == http.MethodGet {
			next.ServeHTTP(w, r)
			return
		}
		select {
		case busy <- struct{}{}:
			next.ServeHTTP(w, r)
			<-busy
		default:
			time.Sleep(roundTrip)
			refuse(w, r, next)
		}
	})
}

func TestMethodsThatMeetEachOtherAreSentAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := modelWorld(t, atOnce, oneWriteAtATime)
		declared := []string{declare("Api", "AWS::ApiGateway::RestApi", "Name: api")}
		for i := range 40 {
			declared = append(declared, declare(fmt.Sprint("Method", i), "AWS::ApiGateway::Method",
				fmt.Sprint("RestApiId: !Ref Api, HttpMethod: GET, Integration: {Type: MOCK}, ResourceId: path", i)))
		}
		w.deploy(resources(declared...))
		w.equal("some were refused", w.Calls.Count("apigateway", "PutMethod") > 40, true)
		w.must(w.destroy())
	})
}
