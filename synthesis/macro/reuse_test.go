package macro

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/unfold/unfold/internal/sandbox"
	"github.com/unfold/unfold/template/expand"
)

func hashOf(content string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(content))) }

// withAssets writes the hash of each content in place of HASH0, HASH1 and so on.
func withAssets(text string, contents ...string) string {
	for i, content := range contents {
		text = strings.ReplaceAll(text, fmt.Sprint("HASH", i), hashOf(content))
	}
	return text
}

func TestACodeEditMakesNoChangeSet(t *testing.T) {
	const head = "Transform: AWS::LanguageExtensions\nParameters: {P: {Type: String, Default: p}}\nResources:\n"
	const shared = "  A: {Type: T, Properties: {Code: {S3Key: HASH0.zip}}}\n  B: {Type: T, Properties: {Code: {S3Key: HASH1.zip}}}\n"
	const reused = "with new hashes of assets"
	for name, c := range map[string]struct{ resources, logged string }{
		"code that was shared":     {shared, reused},
		"Sub and Join":             {"  A: {Type: T, Properties: {K: !Sub '${P}/HASH0', L: !Join ['/', [!Ref P, HASH0]]}}", reused},
		"ToJsonString":             {"  A: {Type: T, Properties: {K: !ToJsonString {key: HASH0}}}", reused},
		"a loop":                   {"  Fn::ForEach::L: [N, [A, B], {'${N}': {Type: T, Properties: {K: !Sub '${N}HASH0'}}}]", reused},
		"a split at a dot":         {"  A: {Type: T, Properties: {K: !Select [0, !Split ['.', HASH0.zip]]}}", reused},
		"a split inside the hash":  {"  A: {Type: T, Properties: {K: !Select [0, !Split [a, HASH0]]}}", "makes something else of the hash"},
		"a hash in a logical ID":   {"  Fn::ForEach::L: [N, [HASH0], {'A${N}': {Type: T}}]", "makes something else of the hash"},
		"Base64":                   {"  A: {Type: T, Properties: {K: !Base64 HASH0}}", "passes through Fn::Base64"},
		"a condition":              {"  A: {Type: T}\nConditions: {C: !Equals [HASH0, x]}", "passes through Fn::Equals"},
		"shared by more than code": {shared + "Outputs: {O: {Value: HASH1}}", "was shared no longer is"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, sandbox.Options{})
			r.expect(1, "", request(t, withAssets(head+c.resources, "old", "old")))
			r.out = t.TempDir() // a fresh runner
			edited := request(t, withAssets(head+c.resources, "new", "old"))
			got := r.mustRun(edited)
			if !strings.Contains(r.logged(), c.logged) || (r.changeSets() == 0) != (c.logged == reused) {
				t.Errorf("%d change sets; want %q in:\n%s", r.changeSets(), c.logged, r.logged())
			}
			if want := r.mustRun(edited, func(o *Options) { o.NoCache = true }); !reflect.DeepEqual(got.Value(), want.Value()) {
				t.Errorf(" got %s\nwant %s", got.CompactJSON(), want.CompactJSON())
			}
		})
	}
}

func TestAnyDoubtAboutAHashIsAMiss(t *testing.T) {
	const sam = "Transform: " + expand.Serverless + "\nParameters: {P: {Type: String}}\nResources:\n"
	for text, reason := range map[string]string{
		// The rig's stand-in for SAM makes no version, so no formula can agree with it.
		sam + "  F: {Type: AWS::Serverless::Function, Properties: {AutoPublishAlias: a, AutoPublishCodeSha256: HASH0}}": "could not be reproduced",
		sam + "  A: {Type: AWS::Serverless::Api, Properties: {DefinitionBody: {x: HASH0}}}":                             "DefinitionBody of A",
		sam + "  A: {Type: T, Metadata: HASH0}":                                                                         "a parameter or a snippet holds the same hash",
		"Transform: AWS::Other\nResources: {A: {Type: T, Metadata: HASH0}}":                                             "the template changed",
	} {
		r := newRig(t, sandbox.Options{})
		var given []string
		if strings.HasPrefix(text, sam) {
			given = []string{"P=p"}
		}
		if strings.Contains(reason, "parameter") {
			given = []string{"P=" + hashOf("old")}
		}
		r.expect(1, "", request(t, withAssets(text, "old"), given...))
		r.expect(1, reason, request(t, withAssets(text, "new"), given...))
		r.expect(0, "read from the cache", request(t, withAssets(text, "new"), given...))
	}
}

func TestTheTranslatorsVersionIsInTheKey(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the stand-in for Python is a shell script")
	}
	r := newRig(t, sandbox.Options{})
	python := filepath.Join(t.TempDir(), "python")
	local := func(o *Options) {
		o.LocalOnly = true
		o.Python = python
	}
	for _, step := range []struct{ version, logged string }{{"1", "there is no entry"}, {"1", "read from the cache"}, {"2", "the version of the SAM translator changed"}} {
		script := "#!/bin/sh\nif [ \"$5\" = version ]; then echo " + step.version + "; else echo '{\"Resources\": {}}'; fi\n"
		if err := os.WriteFile(python, []byte(script), 0o700); err != nil {
			t.Fatal(err)
		}
		r.expect(0, step.logged, request(t, "Transform: "+expand.Serverless+queue), local)
	}
}
