package sandbox

import (
	"bufio"
	"cmp"
	"crypto/md5"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"hash/crc32"
	"io"
	"net/http/httputil"
	"strconv"
	"strings"
	"time"
)

// upload is an S3 request's body: an object's is already a blob, and any other is in memory.
type upload struct {
	data         []byte
	blob         string
	size         int64
	etag, sha256 string
}

// receive reads the body before the transaction, so that a slow upload holds nobody up.
func (c *call) receive() error {
	if signed, err := time.Parse("20060102T150405Z", c.query("X-Amz-Date")); err == nil {
		// The URL was signed by the real clock, whatever ours says.
		if seconds, _ := strconv.Atoi(c.query("X-Amz-Expires")); time.Since(signed) > time.Duration(seconds)*time.Second {
			return fail(403, "AccessDenied", "Request has expired")
		}
	}
	var body io.Reader = c.http.Body
	if strings.Contains(c.http.Header.Get("Content-Encoding"), "aws-chunked") || strings.HasPrefix(c.http.Header.Get("X-Amz-Content-Sha256"), "STREAMING-") {
		body = httputil.NewChunkedReader(bufio.NewReader(body)) // The framing is HTTP's own.
	}
	c.upload = &upload{}
	var err error
	if c.Operation != "PutObject" && c.Operation != "UploadPart" {
		c.upload.data, err = io.ReadAll(body)
		return err
	}
	etag, sum, crc := md5.New(), sha256.New(), crc32.NewIEEE()
	if c.upload.blob, c.upload.size, err = c.box.store.Write(io.TeeReader(body, io.MultiWriter(etag, sum, crc))); err != nil {
		return fail(400, "IncompleteBody", "The body could not be stored: %v", err)
	}
	c.upload.etag = `"` + hex.EncodeToString(etag.Sum(nil)) + `"`
	c.upload.sha256 = base64.StdEncoding.EncodeToString(sum.Sum(nil))
	claimed := cmp.Or(c.http.Header.Get("X-Amz-Checksum-Crc32"), c.query("x-amz-checksum-crc32"), c.query("X-Amz-Checksum-Crc32"))
	if claimed != "" && claimed != base64.StdEncoding.EncodeToString(crc.Sum(nil)) {
		c.box.store.Discard(c.upload.blob)
		return fail(400, "BadDigest", "The CRC32 you specified did not match the calculated checksum.")
	}
	return nil
}

func (u *upload) attrs() doc {
	return doc{"Blobs": []string{u.blob}, "Size": u.size, "ETag": u.etag, "SHA256": u.sha256}
}
