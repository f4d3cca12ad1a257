package sandbox

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
)

// imageKind holds images as "repository:digest". An image's Attrs are its manifest, and what DescribeImages shows.
const imageKind = "ECR::Image"

// findImage returns the image that has an identifier's tag or digest, or nil.
func (c *call) findImage(repository *record, id doc) *record {
	for image := range c.table(imageKind).all(repository.Name + ":") {
		hasDigest := id.has("imageDigest") && id.str("imageDigest") == image.Attrs.str("imageDigest")
		if hasDigest || slices.Contains(image.Attrs.strs("imageTags"), id.str("imageTag")) {
			return image
		}
	}
	return nil
}

func (c *call) untag(image *record, tag string) {
	image.Attrs["imageTags"] = slices.DeleteFunc(image.Attrs.strs("imageTags"), func(other string) bool { return other == tag })
	c.table(imageKind).put(image)
}

func putImage(c *call, repository *record) doc {
	manifest := c.in.str("imageManifest")
	id := c.in.pick("imageTag").with(doc{"imageDigest": fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(manifest)))})
	if former := c.findImage(repository, id.pick("imageTag")); former != nil {
		c.untag(former, id.str("imageTag"))
	}
	image := c.findImage(repository, id.pick("imageDigest"))
	if image == nil {
		image = c.table(imageKind).add(repository.Name+":"+id.str("imageDigest"), "", doc{
			"repositoryName": repository.Name, "imageDigest": id["imageDigest"], "imageManifest": manifest, "imagePushedAt": epoch(c.now),
			"imageSizeInBytes": len(manifest), "imageManifestMediaType": cmp.Or(c.in.str("imageManifestMediaType"), parse(manifest).str("mediaType")),
		}, nil)
	}
	if id.has("imageTag") {
		image.Attrs["imageTags"] = append(image.Attrs.strs("imageTags"), id.str("imageTag"))
		c.table(imageKind).put(image)
	}
	return doc{"image": doc{"imageId": id, "imageManifest": manifest}}
}

func describeImages(c *call, repository *record) (doc, error) {
	describe := func(image *record) doc { return image.Attrs.without("imageManifest") }
	if !c.in.has("imageIds") {
		details, next := c.table(imageKind).page(repository.Name+":", c.in.str("nextToken"), 100, describe)
		return doc{"imageDetails": details, "nextToken": next}, nil
	}
	var details []doc
	for _, id := range c.in.docs("imageIds") {
		image := c.findImage(repository, id)
		if image == nil {
			return nil, fail(400, "ImageNotFoundException", "The image with tag '%s' does not exist within the repository", id.str("imageTag"))
		}
		details = append(details, describe(image))
	}
	return doc{"imageDetails": details}, nil
}

func imageFailure(id doc, code, reason string) doc {
	return doc{"imageId": id, "failureCode": code, "failureReason": reason}
}

func batchGetImage(c *call, repository *record) doc {
	var images, failures []doc
	for _, id := range c.in.docs("imageIds") {
		if image := c.findImage(repository, id); image != nil {
			images = append(images, image.Attrs.pick("imageManifest", "imageManifestMediaType").with(doc{"imageId": id}))
		} else {
			failures = append(failures, imageFailure(id, "ImageNotFound", "Requested image not found"))
		}
	}
	return doc{"images": images, "failures": failures}
}

// batchDeleteImage removes a tag, and an image with its last tag or by its digest. As in ECR, an image that an index lists stays.
func batchDeleteImage(c *call, repository *record) doc {
	var deleted, failures []doc
	for _, id := range c.in.docs("imageIds") {
		image := c.findImage(repository, id)
		switch {
		case image == nil:
			failures = append(failures, imageFailure(id, "ImageNotFound", "Requested image not found"))
		case id.has("imageTag") && len(image.Attrs.strs("imageTags")) > 1:
			c.untag(image, id.str("imageTag"))
			deleted = append(deleted, id)
		case c.isListedByIndex(repository, image):
			failures = append(failures, imageFailure(id, "ImageReferencedByManifestList", "Requested image referenced by manifest list"))
		default:
			c.table(imageKind).delete(image.Name)
			deleted = append(deleted, id)
		}
	}
	return doc{"imageIds": deleted, "failures": failures}
}

func (c *call) isListedByIndex(repository, image *record) bool {
	isImage := func(listed doc) bool { return listed.str("digest") == image.Attrs.str("imageDigest") }
	for other := range c.table(imageKind).all(repository.Name + ":") {
		if slices.ContainsFunc(parse(other.Attrs.str("imageManifest")).docs("manifests"), isImage) {
			return true
		}
	}
	return false
}
