package role_test

import (
	"bytes"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/unfold/unfold/internal/awsx"
	"github.com/unfold/unfold/internal/testkit"
	"github.com/unfold/unfold/synthesis/internal/role"
)

func TestAdditionalOptionsReachSTS(t *testing.T) {
	var last atomic.Value
	server := testkit.Start(t, func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			last.Store(string(body))
			r.Body = io.NopCloser(bytes.NewReader(body))
			next.ServeHTTP(w, r)
		})
	})
	session := awsx.FromConfig(server.Config)
	for _, team := range []string{"shop", "bank"} { // one role under other tags is another session
		opts, err := role.Options("outside", []byte(`{"Tags": [{"Key": "Team", "Value": "`+team+`"}], "DurationSeconds": 900, "PolicyArns": [{"arn": "a"}]}`))
		if err == nil {
			_, err = role.Assume(t.Context(), session, nil, "arn:aws:iam::222222222222:role/r", opts)
		}
		if err != nil {
			t.Fatal(err)
		}
		sent, _ := url.ParseQuery(last.Load().(string))
		for name, want := range map[string]string{"Tags.member.1.Key": "Team", "Tags.member.1.Value": team, "TransitiveTagKeys.member.1": "Team",
			"ExternalId": "outside", "DurationSeconds": "900", "PolicyArns.member.1.arn": "a"} {
			if sent.Get(name) != want {
				t.Errorf("%s is %q, want %q", name, sent.Get(name), want)
			}
		}
	}
	if _, err := role.Options("", []byte(`{"TokenCode": "1"}`)); err == nil || !strings.Contains(err.Error(), "TokenCode") {
		t.Errorf("an option that we cannot pass gave %v", err)
	}
}
