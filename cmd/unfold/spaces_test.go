//go:build unix

package main

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/unfold/unfold/internal/sandbox"
)

// A page that a file is copied from may have put a no-break space in place of any space.
func TestANoBreakSpaceIsHarmlessOrNamed(t *testing.T) {
	const template = `Parameters:
  Env: {Type: String, Default: dev}
  Size:
    Type: String
    Default: small # or large
Resources:
  Layer:
    Type: AWS::Lambda::LayerVersion
    Properties:
      Content: code
      Description: !Sub ${Env}-${Size}
      CompatibleRuntimes:
        - nodejs22.x
`
	for _, file := range []struct{ name, text, flag string }{
		{"template.yaml", template, "--template"},
		{"template.json", `{"Resources": {"Queue": {"Type": "AWS::SQS::Queue"}}}`, "--template"},
		{"values.txt", "Env=prod Size=large\n", "--parameters-file"},
		{"values.env", "Env = prod\n", "--parameters-file"},
		{"values.yaml", "Env: prod\n", "--parameters-file"},
		{"other.toml", "[default.deploy.parameters]\nparameter_overrides = 'Env=prod Size=large'\n", "--config-file"},
		{"other.yaml", "default: {deploy: {parameters: {parameter_overrides: [Env=prod, Size=large]}}}\n", "--config-file"},
	} {
		t.Run(file.name, func(t *testing.T) {
			t.Parallel()
			c := newCheckout(t, sandbox.Options{})
			c.save("template.yaml", template)
			c.save("code/index.js", "")
			render := func(text string) string {
				c.save(file.name, text)
				printed, _ := c.command("render", file.flag, filepath.Join(".", file.name)).CombinedOutput()
				return string(printed)
			}
			clean := render(file.text)
			c.wantIn(clean, `"Resources"`)
			for at, char := range file.text {
				spoilt := file.text[:at] + "\u00a0" + file.text[at+1:]
				switch {
				case char == '\n':
					spoilt = file.text[:at] + "\u00a0" + file.text[at:]
				case char != ' ' || strings.HasPrefix(file.text[at:], "  "):
					continue
				}
				if printed := render(spoilt); printed != clean && !strings.Contains(printed, "no-break space") {
					t.Errorf("%q gives:\n%s", spoilt, printed)
				}
			}
		})
	}
}

func TestANoBreakSpaceInAnAppsCommandIsNamed(t *testing.T) {
	c := newCheckout(t, sandbox.Options{})
	c.save("cdk.json", "{\"app\": \"node\u00a0app.js\"}")
	_, log := c.run(exitInvalid, "synth")
	c.wantIn(log, "no-break space")
}
