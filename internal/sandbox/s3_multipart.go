package sandbox

import (
	"crypto/md5"
	"encoding/hex"
	"encoding/xml"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

const minPartSize = 5 << 20

func (c *call) uploads(bucket string) table { return c.table("S3::Upload/" + bucket) }
func (c *call) parts(bucket string) table   { return c.table("S3::Part/" + bucket) }

func noSuchUpload() error { return fail(404, "NoSuchUpload", "The specified upload does not exist.") }

func createMultipartUpload(c *call, b *record) doc {
	u := c.uploads(b.Name).add(randomID(26), "", doc{"Key": c.Labels[1], "Headers": c.objectHeaders()}, nil)
	return doc{"InitiateMultipartUploadResult": doc{"Bucket": b.Name, "Key": c.Labels[1], "UploadId": u.Name}}
}

func listMultipartUploads(c *call, b *record) doc {
	var list flat
	for u := range c.uploads(b.Name).all("") {
		list = append(list, doc{"Key": u.Attrs["Key"], "UploadId": u.Name, "Initiated": u.Created})
	}
	return doc{"ListMultipartUploadsResult": doc{"Bucket": b.Name, "Upload": list}}
}

func uploadPart(c *call, b *record) (doc, error) {
	if !c.uploads(b.Name).has(c.query("uploadId")) {
		return nil, noSuchUpload()
	}
	name := c.query("uploadId") + "/" + c.query("partNumber")
	if old := c.parts(b.Name).get(name); old != nil {
		c.tx.Drop(old.Attrs.strs("Blobs")...)
	}
	c.parts(b.Name).add(name, "", c.upload.attrs(), nil)
	c.header.Set("Etag", c.upload.etag)
	return nil, nil
}

func completeMultipartUpload(c *call, b *record) (doc, error) {
	u := c.uploads(b.Name).get(c.query("uploadId"))
	if u == nil {
		return nil, noSuchUpload()
	}
	var in struct {
		Part []struct {
			PartNumber int
			ETag       string
		}
	}
	if xml.Unmarshal(c.upload.data, &in) != nil || len(in.Part) == 0 {
		return nil, malformedXML()
	}
	if err := c.checkConditions(b, c.Labels[1], c.http.Header.Get("If-Match"), c.http.Header.Get("If-None-Match")); err != nil {
		return nil, err
	}
	var (
		blobs []string
		size  int
	)
	sum := md5.New()
	for i, want := range in.Part {
		part := c.parts(b.Name).get(fmt.Sprint(u.Name, "/", want.PartNumber))
		switch {
		case part == nil || !sameETag(want.ETag, part):
			return nil, fail(400, "InvalidPart", "One or more of the specified parts could not be found.")
		case i > 0 && want.PartNumber <= in.Part[i-1].PartNumber:
			return nil, fail(400, "InvalidPartOrder", "The list of parts was not in ascending order.")
		case i < len(in.Part)-1 && part.Attrs.num("Size") < minPartSize:
			return nil, fail(400, "EntityTooSmall", "Your proposed upload is smaller than the minimum allowed size")
		}
		raw, _ := hex.DecodeString(strings.Trim(want.ETag, `"`))
		sum.Write(raw)
		blobs, size = append(blobs, part.Attrs.strs("Blobs")...), size+part.Attrs.num("Size")
	}
	etag := fmt.Sprintf(`"%x-%d"`, sum.Sum(nil), len(blobs))
	c.addVersion(b, c.Labels[1], u.Attrs.with(doc{"Blobs": blobs, "Size": size, "ETag": etag}))
	c.dropUpload(b.Name, u.Name, blobs)
	return doc{"CompleteMultipartUploadResult": doc{"Bucket": b.Name, "Key": c.Labels[1], "ETag": etag}}, nil
}

func abortMultipartUpload(c *call, b *record) (doc, error) {
	if !c.uploads(b.Name).has(c.query("uploadId")) {
		return nil, noSuchUpload()
	}
	c.dropUpload(b.Name, c.query("uploadId"), nil)
	c.status = http.StatusNoContent
	return nil, nil
}

func (c *call) dropUpload(bucket, id string, keep []string) {
	for part := range c.parts(bucket).all(id + "/") {
		if blob := part.Attrs.strs("Blobs")[0]; !slices.Contains(keep, blob) {
			c.tx.Drop(blob)
		}
		c.parts(bucket).delete(part.Name)
	}
	c.uploads(bucket).delete(id)
}
