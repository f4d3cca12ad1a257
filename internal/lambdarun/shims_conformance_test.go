//go:build conformance

package lambdarun

import (
	"strings"
	"testing"
)

// These tests need node and python3 on PATH.

func TestNodeAndPythonHandlers(t *testing.T) {
	layers := []map[string]string{
		{"nodejs/node_modules/shared/index.js": "exports.word = 'old'", "python/shared.py": "word = 'old'", "python/lib/python3.9/site-packages/deep.py": "n = 1"},
		{"nodejs/node_modules/shared/index.js": "exports.word = 'new'", "python/shared.py": "word = 'new'"},
	}
	const node, python = "nodejs20.x", "python3.13"
	for name, c := range map[string]struct{ runtime, handler, file, code, want string }{
		"async": {node, "src/app.api.get", "src/app.js",
			"module.exports = {api: {get: async (e, c) => { console.log('logged'); return [e, c.functionName, process.env.COLOUR, require('shared').word] }}}",
			`["é","fn","red","new"]`},
		"a module":          {node, "app.main", "app.mjs", "import {word} from 'shared'; await 1; console.log('logged'); export const main = async () => word", `"new"`},
		"a callback":        {node, "app.main", "app.js", "exports.main = (e, c, done) => { setTimeout(() => console.log('logged'), 20); done(null, 1) }", "1"},
		"no answer":         {node, "app.main", "app.js", "exports.main = () => { console.log('logged') }", "null"},
		"no callback in 24": {"nodejs24.x", "app.main", "app.js", "exports.main = (e, c, done) => done(null, 1)", "TypeError: done is not a function"},
		"a stream":          {node, "app.main", "app.js", "exports.main = awslambda.streamifyResponse(async (e, s) => { console.log('logged'); s.write('a'); s.end('b') })", "ab"},
		"a throw":           {node, "app.main", "app.js", "exports.main = async () => { throw new RangeError('no luck') }", "RangeError: no luck"},
		"a late throw":      {node, "app.main", "app.js", "exports.main = () => new Promise(() => setTimeout(() => { throw new Error('late') }))", "Error: late"},
		"no export":         {node, "app.main", "app.js", "", "Runtime.HandlerNotFound: app.main is undefined or not exported"},
		"no SDK": {node, "app.main", "app.js", "require('@aws-sdk/client-absent')",
			"Runtime.ImportModuleError: Cannot find module '@aws-sdk/client-absent'; Lambda supplies it, but here it must be installed (npm install --save-dev @aws-sdk/client-absent)"},
		"a loop": {node, "app.main", "app.js", "exports.main = () => { for (;;); }", "Sandbox.Timedout: Task timed out after 0.20 seconds"},

		"Python": {python, "src/app.main", "src/app.py",
			"import decimal, deep, os, shared\ndef main(e, c):\n  print('logged')\n  return [e == 'é', c.get_remaining_time_in_millis() > 0, os.environ['COLOUR'], shared.word, decimal.Decimal(deep.n)]",
			`[true, true, "red", "new", 1]`},
		"a raise":          {python, "app.main", "app.py", "def main(e, c): raise ValueError('no luck')", "ValueError: no luck"},
		"no module":        {python, "absent.main", "app.py", "", "Runtime.ImportModuleError: Unable to import module 'absent': No module named 'absent'"},
		"no JSON":          {python, "app.main", "app.py", "def main(e, c): return {1}", "Runtime.MarshalError: Unable to marshal response: Object of type set is not JSON serializable"},
		"a loop in Python": {python, "app.main", "app.py", "def main(e, c):\n  while True: pass", "Sandbox.Timedout: Task timed out after 0.20 seconds"},
	} {
		event := `"é"`
		if strings.HasPrefix(name, "a loop") {
			event = `"hang"`
		}
		result, log, err := invoke(t, newWorkspace(t, map[string]string{c.file: c.code}, layers...), c.runtime, c.handler, event)
		succeeds := strings.Contains(c.code, "logged")
		if err != nil || result.Reason() != c.want || result.Failed == succeeds || succeeds != strings.HasPrefix(log, "logged\n") {
			t.Errorf("%s: %s, %v\n%s", name, result.Payload, err, log)
		}
	}
}
