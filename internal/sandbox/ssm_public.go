package sandbox

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
)

// imageParameterPaths are those under which AWS and its partners publish the IDs of machine images.
var imageParameterPaths = []string{
	"ami-amazon-linux-latest/", "ami-windows-latest/", "ecs/optimized-ami/", "eks/optimized-ami/", "ec2-macos/", "bottlerocket/",
	"canonical/ubuntu/", "debian/", "suse/", "deeplearning/ami/", "neuron/dlami/", "freebsd/", "marketplace/", "storagegateway/ami/", "datasync/ami",
}

// publicParameter answers a public parameter that names an image, with a made-up ID that is the
// same in every run. It returns nil for any other name.
func (c *call) publicParameter(name string) doc {
	path, public := strings.CutPrefix(name, "/aws/service/")
	if !public || !slices.ContainsFunc(imageParameterPaths, func(prefix string) bool { return strings.HasPrefix(path, prefix) }) {
		return nil
	}
	value := fmt.Sprintf("ami-%x", sha256.Sum256([]byte(c.Region+strings.TrimSuffix(path, "/image_id"))))[:len("ami-")+17]
	if strings.HasSuffix(path, "/recommended") {
		value = string(encode(doc{"image_id": value}))
	}
	return doc{
		"Name": name, "Type": "String", "Value": value, "Version": 1, "DataType": "text", "LastModifiedDate": epoch(c.now),
		"ARN": "arn:" + c.partition() + ":ssm:" + c.Region + "::parameter" + name,
	}
}
