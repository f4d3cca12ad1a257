package gc

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/unfold/unfold/internal/awsx"
	"github.com/unfold/unfold/internal/sandbox"
	"github.com/unfold/unfold/internal/sandbox/fault"
	"github.com/unfold/unfold/internal/testkit"
	"github.com/unfold/unfold/state"
)

// hash makes a hash of one digit, so that a test can name it by that.
func hash(digit string) string { return strings.Repeat(digit, hashLength) }

func keys(assets []Asset) (short []string) {
	for _, a := range assets {
		short = append(short, hexRun.ReplaceAllStringFunc(a.Key, func(run string) string { return run[:1] }))
	}
	return short
}

func reply(body string) fault.Fault {
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { _, _ = io.WriteString(w, body) }
}

// collector returns one for an account with a record that holds a text, and with the given files.
func collector(t *testing.T, recorded string, files map[string]string, answer func(fault.Call) fault.Fault) (*Collector, *testkit.Server) {
	server := testkit.Start(t, fault.Inject(answer))
	session := awsx.FromConfig(server.Config).Hurried(1000)
	records := state.NewS3(session, state.DefaultBucket(testkit.Account, testkit.Region), testkit.Account)
	c := &Collector{Stores: Stores{session, testkit.Account, "assets"}, Home: session, State: state.Stacks{Store: records, Account: testkit.Account, Region: testkit.Region}}
	record := fmt.Sprintf(`{"version": 1, "name": "App", "stacks": {"": {"template": {"Text": %q}}}}`, recorded)
	_, err := records.Put(t.Context(), "stacks/"+testkit.Account+"/"+testkit.Region+"/App.json", []byte(record), state.Whatever)
	err = errors.Join(err, awsx.EnsureBucket(t.Context(), session, "assets", awsx.BucketOptions{}))
	for key, content := range files {
		_, failed := c.Stores.bucket().Put(t.Context(), key, []byte(content), state.Whatever)
		err = errors.Join(err, failed)
	}
	if err != nil {
		t.Fatal(err)
	}
	return c, server
}

func TestAFileIsInUseWhereverItsHashStands(t *testing.T) {
	userData := base64.StdEncoding.EncodeToString([]byte("curl https://s3-fips.example/" + hash("1") + ".sh; # " + hash("2") + ".template"))
	files := map[string]string{hash("1") + ".sh": "", hash("2") + ".template": hash("3"), hash("3") + ".zip": "", hash("4") + ".zip": "",
		hash("5") + ".template": hash("6"), hash("6") + ".zip": "", "notes.txt": ""}
	c, server := collector(t, userData, files, func(call fault.Call) fault.Fault {
		if call.Operation == "GetTemplate" {
			return reply("<GetTemplateResponse><GetTemplateResult><TemplateBody>" + hash("4") + "</TemplateBody></GetTemplateResult></GetTemplateResponse>")
		}
		return nil
	})
	server.Plant(sandbox.Stack{Name: "Ejected"})
	unused, err := c.Unused(t.Context())
	if err != nil || !slices.Equal(keys(unused), []string{"5.template", "6.zip"}) {
		t.Fatalf("got %v, %v", keys(unused), err)
	}
	// Only what was approved goes.
	if deleted, err := c.Delete(t.Context(), unused[:1]); err != nil || !slices.Equal(keys(deleted), []string{"5.template"}) {
		t.Errorf("deleted %v, %v", keys(deleted), err)
	}
	if left := server.Objects("assets"); slices.Contains(left, unused[0].Key) || !slices.Contains(left, unused[1].Key) {
		t.Errorf("left %v", left)
	}
}

func TestImagesThatFunctionsOrIndexesNeedStay(t *testing.T) {
	var details []map[string]any
	add := func(digest string, age time.Duration, mediaType string, tags ...string) {
		details = append(details, map[string]any{"imageDigest": "sha256:" + hash(digest), "imageTags": tags, "imageManifestMediaType": mediaType, "imagePushedAt": time.Now().Add(-age).Unix()})
	}
	const old = 48 * time.Hour
	add("a", old, indexTypes[0], hash("1"), hash("2")) // The record names its first tag.
	add("b", old, "")                                  // That index lists it.
	add("c", old, "")
	add("d", old, indexTypes[0], hash("3"))
	add("e", old, "", hash("4")) // A published version runs it.
	add("f", time.Hour, "", hash("5"))
	add("9", old, "", "by-hand")
	listing, _ := json.Marshal(map[string]any{"imageDetails": details})
	var deletes []string
	c, _ := collector(t, "123456789012.dkr.ecr.cn-north-1.amazonaws.com.cn/assets:"+hash("1"), nil, func(call fault.Call) fault.Fault {
		switch call.Operation {
		case "DescribeImages":
			return reply(string(listing))
		case "BatchGetImage":
			return reply(`{"images": [{"imageManifest": "{\"manifests\": [{\"digest\": \"sha256:` + hash("b") + `\"}]}"}]}`)
		case "ListFunctions":
			return reply(`{"Functions": [{"FunctionArn": "f:7", "PackageType": "Image"}]}`)
		case "GetFunction":
			return reply(`{"Code": {"ResolvedImageUri": "assets@sha256:` + hash("e") + `"}}`)
		case "BatchDeleteImage":
			return func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
				var in struct{ ImageIDs []map[string]string }
				_ = json.NewDecoder(r.Body).Decode(&in)
				deletes = append(deletes, keys([]Asset{{Key: fmt.Sprint(in.ImageIDs)}})[0])
				_, _ = io.WriteString(w, "{}")
			}
		}
		return nil
	})
	c.OlderThan = 24 * time.Hour
	unused, err := c.Unused(t.Context())
	if err == nil {
		_, err = c.Delete(t.Context(), unused)
	}
	if want := []string{"[map[imageTag:2] map[imageTag:3]]", "[map[imageDigest:sha256:c]]"}; err != nil || !slices.Equal(deletes, want) {
		t.Errorf("got %v, %v", deletes, err)
	}
}

func TestTheGateStaysClosedWhileADeleteMayStillLand(t *testing.T) {
	c, server := collector(t, "", map[string]string{hash("1") + ".zip": ""}, func(call fault.Call) fault.Fault {
		if call.Operation == "DeleteObjects" {
			return fault.Drop()
		}
		return nil
	})
	approved := []Asset{{Kind: File, Key: hash("1") + ".zip"}}
	if _, err := c.Delete(t.Context(), approved); err == nil || server.Calls.Count("s3", "DeleteObjects") != 1 {
		t.Errorf("got %v after %d deletes", err, server.Calls.Count("s3", "DeleteObjects"))
	}
	if _, err := c.Delete(t.Context(), approved); !errors.Is(err, ErrCollecting) {
		t.Errorf("a second collection got %v", err)
	}
}
