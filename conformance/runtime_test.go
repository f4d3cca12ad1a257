//go:build conformance

package conformance

import (
	"archive/zip"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/lambda"

	"github.com/unfold/unfold/internal/sandbox/fault"
)

// runtime runs the deployed code of a function that is invoked, as a local process. moto would need Docker.
type runtime struct {
	t       *testing.T
	account *account
	running sync.WaitGroup
	code    sync.Map // by function name, since moto does not give it back
}

type functionCode struct {
	ZipFile         []byte
	S3Bucket, S3Key string
}

func (rt *runtime) intercept(c fault.Call) fault.Fault {
	if c.Service != "lambda" {
		return nil
	}
	switch name := c.Target[strings.LastIndexByte(c.Target, ':')+1:]; c.Operation {
	case "CreateFunction", "UpdateFunctionCode":
		return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			body, _ := io.ReadAll(r.Body) // moto refuses what is cut short
			var in struct {
				Code *functionCode
				functionCode
			}
			in.Code = &in.functionCode
			if json.Unmarshal(body, &in) == nil {
				rt.code.Store(name, in.functionCode)
			}
			r.Body = io.NopCloser(bytes.NewReader(body))
			next.ServeHTTP(w, r)
		}
	case "Invoke":
		return func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
			event, _ := io.ReadAll(r.Body)
			rt.running.Go(func() {
				if err := rt.run(name, event); err != nil {
					rt.t.Errorf("the function %s: %v", name, err)
					rt.account.abort() // or the command would wait an hour for its response
				}
			})
			w.WriteHeader(http.StatusAccepted)
		}
	}
	return nil
}

func (rt *runtime) run(name string, event []byte) error {
	out, err := rt.account.lambda.GetFunction(context.Background(), &lambda.GetFunctionInput{FunctionName: &name})
	if err != nil {
		return err
	}
	f := out.Configuration
	dir := must(os.MkdirTemp("", "unfold-function-"))
	defer os.RemoveAll(dir)
	if err := rt.unpack(name, dir); err != nil {
		return err
	}
	cmd := exec.Command("node", must(filepath.Abs("testdata/runtime/node.js")))
	if strings.HasPrefix(string(f.Runtime), "python") {
		cmd = exec.Command("python", must(filepath.Abs("testdata/runtime/python.py")))
	}
	cmd.Dir = dir
	cmd.Stdin = bytes.NewReader(event)
	cmd.Env = slices.Concat(rt.account.environ(), []string{"_HANDLER=" + *f.Handler})
	if log, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, log)
	}
	return nil
}

func (rt *runtime) unpack(name, dir string) (err error) {
	stored, _ := rt.code.Load(name)
	code, _ := stored.(functionCode)
	if code.S3Key != "" {
		if code.ZipFile, err = rt.account.readObject(code.S3Bucket, code.S3Key, ""); err != nil {
			return err
		}
	}
	archive, err := zip.NewReader(bytes.NewReader(code.ZipFile), int64(len(code.ZipFile)))
	if err != nil {
		return err
	}
	return os.CopyFS(dir, archive)
}
