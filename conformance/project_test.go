//go:build conformance

package conformance

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// project is a user's working folder.
type project struct {
	t       *testing.T
	account *account
	dir     string
	env     []string
}

// checkout copies a folder, less what earlier runs wrote. env holds UNFOLD_* settings for every command.
func (a *account) checkout(t *testing.T, source string, env ...string) *project {
	t.Helper()
	p := &project{t, a, t.TempDir(), env}
	check(os.CopyFS(p.dir, os.DirFS(source)))
	check(os.RemoveAll(filepath.Join(p.dir, "cdk.out")))
	return p
}

// edit replaces text in a file. Pairs are the old text and the new.
func (p *project) edit(name string, pairs ...string) {
	p.t.Helper()
	path := filepath.Join(p.dir, name)
	text := string(must(os.ReadFile(path)))
	for pair := range slices.Chunk(pairs, 2) {
		if !strings.Contains(text, pair[0]) {
			p.t.Fatalf("%s does not hold %q", name, pair[0])
		}
		text = strings.ReplaceAll(text, pair[0], pair[1])
	}
	check(os.WriteFile(path, []byte(text), 0o666))
}

func (p *project) command(args ...string) (cmd *exec.Cmd, stdout, stderr *bytes.Buffer) {
	cmd = exec.CommandContext(p.account.alive, "unfold", args...)
	stdout = &bytes.Buffer{}
	stderr = &bytes.Buffer{}
	cmd.Dir = p.dir
	cmd.Env = slices.Concat(p.account.environ(), p.env)
	cmd.Stdout = stdout
	cmd.Stderr = stderr
	return cmd, stdout, stderr
}

// result is the part of --json that the tests read.
type result struct {
	Stacks []struct {
		Name, Outcome string
		Outputs       map[string]string
		Resources     []struct {
			Address, Status string
			Differences     []struct {
				Path             string
				Expected, Actual json.RawMessage
			}
		}
	}
	Resources []struct{ Address, Type, Phase, Ref string }
	Digest    string
	Error     struct{ Message string }
}

// exits runs the command, which must end with the code.
func (p *project) exits(code int, args ...string) (r result) {
	p.t.Helper()
	cmd, stdout, stderr := p.command(append(args, "--json")...)
	p.account.Calls.Reset()
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != code {
		p.t.Fatalf("unfold %s: want exit status %d, got %v\n%s%s", strings.Join(args, " "), code, err, stderr, stdout)
	}
	check(json.Unmarshal(stdout.Bytes(), &r))
	return r
}

func (p *project) run(args ...string) result {
	p.t.Helper()
	return p.exits(0, args...)
}

// deploy returns the outputs of all the stacks.
func (p *project) deploy(args ...string) map[string]string {
	p.t.Helper()
	outputs := map[string]string{}
	for _, stack := range p.run(append([]string{"deploy", "--yes"}, args...)...).Stacks {
		for name, value := range stack.Outputs {
			outputs[name] = value
		}
	}
	return outputs
}

// refs returns what Ref gives for the stack's live resources of a type, in the order of their addresses.
func (p *project) refs(stack, resourceType string) (refs []string) {
	p.t.Helper()
	for _, r := range p.run("state", "show", stack).Resources {
		if r.Type == resourceType && r.Phase == "live" {
			refs = append(refs, r.Ref)
		}
	}
	return refs
}

// wantNoChange deploys again, and wants no change set and no write but the lock's.
func (p *project) wantNoChange(args ...string) {
	p.t.Helper()
	for _, stack := range p.run(append([]string{"deploy"}, args...)...).Stacks {
		equal(p.t, "the outcome of "+stack.Name, stack.Outcome, "unchanged")
	}
	for _, call := range p.account.Calls.Calls() {
		if isWrite(call.Call) && (!isState(call.Call) || !strings.Contains(call.Target, "lock")) {
			p.t.Errorf("a deploy with nothing to do called %s", call)
		}
	}
}

// wantSettled wants no change from this folder, nor from a fresh checkout of it.
func (p *project) wantSettled(args ...string) {
	p.t.Helper()
	p.wantNoChange(args...)
	p.account.checkout(p.t, p.dir, p.env...).wantNoChange(args...)
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// equal compares values as JSON, so that it sees through the SDK's pointers and named strings.
func equal(t *testing.T, what string, got, want any) {
	t.Helper()
	if got, want := must(json.Marshal(got)), must(json.Marshal(want)); !bytes.Equal(got, want) {
		t.Errorf("%s:\n got %s\nwant %s", what, got, want)
	}
}

func contains(t *testing.T, what string, got any, parts ...string) {
	t.Helper()
	text := fmt.Sprint(got)
	if pointer, ok := got.(*string); ok && pointer != nil {
		text = *pointer
	}
	for _, part := range parts {
		if part == "" || !strings.Contains(text, part) {
			t.Errorf("%s lacks %q:\n%s", what, part, text)
		}
	}
}

func only[T any](t *testing.T, what string, list []T) T {
	t.Helper()
	if len(list) != 1 {
		t.Fatalf("want one %s, got %s", what, must(json.Marshal(list)))
	}
	return list[0]
}

type list = []any
