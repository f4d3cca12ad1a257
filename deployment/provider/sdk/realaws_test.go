//go:build realaws

package sdk_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/unfold/unfold/internal/awsx"
)

// TestAccount holds the providers to their contract in a real account, and prints a table for a bug report.
func TestAccount(t *testing.T) {
	want := os.Getenv("UNFOLD_TEST_ACCOUNT")
	if want == "" {
		t.Skip("set UNFOLD_TEST_ACCOUNT to the ID of the account that your credentials belong to")
	}
	session, err := awsx.Load(t.Context(), "", "")
	if err != nil {
		t.Fatal(err)
	}
	id, err := session.Identity(t.Context())
	if err != nil || id.Account != want {
		t.Fatalf("the credentials are for account %q, not %s (%v)", id.Account, want, err)
	}
	if id.Partition != "aws" || session.Region() != "us-east-1" {
		t.Fatalf("the suite's expected ARNs and host names are those of us-east-1, not %s", session.Region())
	}
	config := session.Config()
	config.APIOptions = nil // Each case makes a session of its own.
	fmt.Println(runInAccount(t, config, want, 1, func(string) bool { return true }))
}
