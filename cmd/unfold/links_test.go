//go:build unix

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/unfold/unfold/internal/sandbox"
)

// saveAssembly writes a stack of a topic and a layer, whose zip is of a folder and has the given key.
func (c *checkout) saveAssembly(folder string, key int, topic string) {
	c.save("out/manifest.json", `{"version": "1", "artifacts": {
		"Assets": {"type": "cdk:asset-manifest", "properties": {"file": "assets.json"}},
		"App": {"type": "aws:cloudformation:stack", "dependencies": ["Assets"], "properties": {"templateFile": "app.json"}}}}`)
	const bucket = "cdk-hnb659fds-assets-123456789012-us-east-1"
	c.save("out/assets.json", fmt.Sprintf(`{"files": {"Code": {"source": {"path": %q, "packaging": "zip"},
		"destinations": {"here": {"bucketName": %q, "objectKey": "%064d.zip"}}}}}`, folder, bucket, key))
	c.save("out/app.json", fmt.Sprintf(`{"Resources": {%q: {"Type": "AWS::SNS::Topic"},
		"Layer": {"Type": "AWS::Lambda::LayerVersion", "Properties": {"Content": {"S3Bucket": %q, "S3Key": "%064d.zip"}}}}}`, topic, bucket, key))
}

func TestAnAppsAssetThatCannotBeZippedIsRefusedBeforeAnyChange(t *testing.T) {
	c := newCheckout(t, sandbox.Options{})
	const depth = 40
	for level := range depth {
		c.save(fmt.Sprintf("out/%d/file", level), "text")
		for _, name := range []string{"left", "right"} {
			c.check(nil, os.Symlink(fmt.Sprint("../", level+1), filepath.Join(c.dir, "out", fmt.Sprint(level), name)))
		}
	}
	c.save(fmt.Sprintf("out/%d/file", depth), "text")
	c.save("out/broken/file", "text")
	c.check(nil, os.Symlink("gone", filepath.Join(c.dir, "out/broken/link")))

	for folder, cause := range map[string]string{"0": "the limit of 250000 entries", "broken": "a broken link to gone", "absent": "absent"} {
		c.saveAssembly(folder, 1, "First")
		_, log := c.run(exitInvalid, "deploy", "-a", "out")
		c.wantIn(log, "App cannot publish Code", cause)
	}
	if n := c.server.Calls.Count("sns", "CreateTopic"); n > 0 {
		t.Errorf("%d topics were made", n)
	}

	// An asset that is published already needs no folder.
	c.saveAssembly(fmt.Sprint(depth-2), 2, "First")
	c.run(exitOK, "publish-assets", "-a", "out")
	c.saveAssembly("absent", 2, "First")
	c.run(exitOK, "deploy", "-a", "out")
}
