package synthesis_test

import (
	"archive/zip"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/unfold/unfold/internal/awsx"
	"github.com/unfold/unfold/internal/testkit"
	"github.com/unfold/unfold/synthesis"
	"github.com/unfold/unfold/template"
)

const ourBucket = "unfold-assets-123456789012-us-east-1"

// TestMain lets the test binary stand in for the programs that synthesis runs.
func TestMain(m *testing.M) {
	switch os.Getenv("STAND_IN") {
	case "app":
		standInApp()
	case "docker":
		standInDocker()
	default:
		m.Run()
	}
}

func must[T any](out T, err error) T {
	check(err)
	return out
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func contains(t *testing.T, got string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(got, want) {
			t.Errorf("%s\nlacks %s", got, want)
		}
	}
}

// failsWith checks an error's type and text.
func failsWith[E error](t *testing.T, err error, want string) {
	t.Helper()
	if _, ok := errors.AsType[E](err); !ok || !strings.Contains(err.Error(), want) {
		t.Errorf("got %T %v, want %T with %q", err, err, *new(E), want)
	}
}

type files = map[string]string

func folder(t testing.TB, content files) string {
	dir := filepath.Join(t.TempDir(), "my café")
	check(os.MkdirAll(dir, 0o755))
	for name, text := range content {
		path := filepath.Join(dir, name)
		check(os.MkdirAll(filepath.Dir(path), 0o755))
		check(os.WriteFile(path, []byte(text), 0o644))
	}
	return dir
}

func manifest(artifacts ...string) string {
	return `{"version": "999.0.0", "novelty": 1, "artifacts": {` + strings.Join(artifacts, ",") + `}}`
}

func stack(id, more string, dependencies ...string) string {
	return fmt.Sprintf(`%q: {"type": "aws:cloudformation:stack", "properties": {"templateFile": "t.json"}, "dependencies": %s %s}`, id, must(json.Marshal(dependencies)), more)
}

// withAssets returns the one stack of an assembly with the given template, asset manifest and other files.
func withAssets(t testing.TB, body, assets string, more files) *synthesis.Stack {
	more["t.json"], more["assets.json"] = body, assets
	more["manifest.json"] = manifest(stack("App", "", "A"), `"A": {"type": "cdk:asset-manifest", "properties": {"file": "assets.json"}}`)
	return must(synthesis.Open(t.Context(), synthesis.Options{App: folder(t, more)})).Stacks[0]
}

func prepare(t testing.TB, s *synthesis.Stack) (*synthesis.Prepared, error) {
	return s.Prepare(t.Context(), template.NewEnv(testkit.Account, testkit.Region, s.Name))
}

func preparePlain(t testing.TB, dir string) (*synthesis.Prepared, error) {
	return prepare(t, must(synthesis.FromTemplate(filepath.Join(dir, "app.yaml"), "", filepath.Join(dir, "cdk.out"))).Stacks[0])
}

func sessionOf(s *testkit.Server) *awsx.Session { return awsx.FromConfig(s.Config).Hurried(1000) }

func lazily(s *testkit.Server) func(context.Context) (*awsx.Session, error) {
	return func(context.Context) (*awsx.Session, error) { return sessionOf(s), nil }
}

func download(t *testing.T, session *awsx.Session, bucket, key string) []byte {
	out := must(awsx.S3(session).GetObject(t.Context(), &s3.GetObjectInput{Bucket: &bucket, Key: &key}))
	defer out.Body.Close()
	return must(io.ReadAll(out.Body))
}

func unzip(data []byte) files {
	content := files{}
	for _, f := range must(zip.NewReader(bytes.NewReader(data), int64(len(data)))).File {
		content[f.Name] = string(must(io.ReadAll(must(f.Open()))))
	}
	return content
}

func bucketIn(region, name string) *s3.CreateBucketInput {
	return &s3.CreateBucketInput{Bucket: &name, CreateBucketConfiguration: &types.CreateBucketConfiguration{LocationConstraint: types.BucketLocationConstraint(region)}}
}
