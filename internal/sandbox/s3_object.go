package sandbox

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"io"
	"math"
	"net/http"
	"strconv"
	"strings"
)

// versions holds a bucket's object versions and delete markers. A record's name is the key, a NUL and a
// number that falls with time, so that a key's current version sorts first.
func (c *call) versions(bucket string) table { return c.table("S3::Version/" + bucket) }

// version finds a version by ID, or the current one, which may be a delete marker.
func (c *call) version(bucket, key, id string) *record {
	t := c.versions(bucket)
	switch id {
	case "":
		return t.first(key + "\x00")
	case "null":
		for v := range t.all(key + "\x00") {
			if v.Attrs.str("VersionId") == id {
				return v
			}
		}
	}
	return t.get(key + "\x00" + id)
}

// object is version without delete markers.
func (c *call) object(bucket, key, id string) *record {
	if v := c.version(bucket, key, id); v != nil && !v.Attrs.is("Marker") {
		return v
	}
	return nil
}

func (c *call) readObject(v *record) ([]byte, error) {
	r, err := c.box.store.Read(v.Attrs.strs("Blobs")...)
	if err != nil {
		return nil, err
	}
	defer func() { _ = r.Close() }()
	return io.ReadAll(r)
}

func (c *call) dropVersion(bucket string, v *record) {
	if v != nil {
		c.versions(bucket).delete(v.Name)
		c.tx.Drop(v.Attrs.strs("Blobs")...)
	}
}

func (c *call) addVersion(b *record, key string, attrs doc) string {
	order := fmt.Sprintf("%016x", math.MaxInt64-int64(c.box.in(c, b).next("s3")))
	id := order
	if !strings.Contains(b.Attrs.str("versioning"), "<Status>Enabled<") {
		id = "null"
		c.dropVersion(b.Name, c.version(b.Name, key, id))
	}
	c.versions(b.Name).add(key+"\x00"+order, "", attrs.with(doc{"Key": key, "VersionId": id}), nil)
	if b.Attrs.has("versioning") {
		c.header.Set("X-Amz-Version-Id", id)
	}
	return id
}

// in returns a call within c's transaction, in the account and region that hold r.
func (s *Sandbox) in(c *call, r *record) *call {
	there := s.as(r.Account, r.Region)
	there.tx, there.now = c.tx, c.now
	return there
}

func (c *call) checkConditions(b *record, key, ifMatch, ifNoneMatch string) error {
	current := c.object(b.Name, key, "")
	switch {
	case ifMatch != "" && current == nil:
		return noSuchKey()
	case ifMatch != "" && ifMatch != "*" && !sameETag(ifMatch, current), ifNoneMatch == "*" && current != nil:
		return fail(412, "PreconditionFailed", "At least one of the pre-conditions you specified did not hold")
	}
	return nil
}

func sameETag(etag string, v *record) bool {
	return strings.Trim(etag, `"`) == strings.Trim(v.Attrs.str("ETag"), `"`)
}

func noSuchKey() error { return fail(404, "NoSuchKey", "The specified key does not exist.") }

// objectHeaders returns the request's headers that are stored with an object.
func (c *call) objectHeaders() doc {
	kept := doc{}
	for name := range c.http.Header {
		if name == "Content-Type" || name == "Cache-Control" || strings.HasPrefix(name, "X-Amz-Meta-") || strings.HasPrefix(name, "X-Amz-Server-Side-Encryption") {
			kept[name] = c.http.Header.Get(name)
		}
	}
	return kept
}

func putObject(c *call, b *record) (doc, error) {
	if err := c.checkConditions(b, c.Labels[1], c.http.Header.Get("If-Match"), c.http.Header.Get("If-None-Match")); err != nil {
		return nil, err
	}
	c.addVersion(b, c.Labels[1], c.upload.attrs().with(doc{"Headers": c.objectHeaders()}))
	c.header.Set("Etag", c.upload.etag)
	return nil, nil
}

func getObject(c *call, b *record) (doc, error) {
	id := c.query("versionId")
	v := c.object(b.Name, c.Labels[1], id)
	switch ifMatch := c.http.Header.Get("If-Match"); {
	case v == nil && id != "":
		return nil, fail(404, "NoSuchVersion", "The specified version does not exist.")
	case v == nil:
		return nil, noSuchKey()
	case ifMatch != "" && !sameETag(ifMatch, v):
		return nil, fail(412, "PreconditionFailed", "At least one of the pre-conditions you specified did not hold")
	case sameETag(c.http.Header.Get("If-None-Match"), v):
		return nil, fail(304, "NotModified", "Not Modified")
	}
	for name := range v.Attrs.doc("Headers") {
		c.header.Set(name, v.Attrs.doc("Headers").str(name))
	}
	if b.Attrs.has("versioning") {
		c.header.Set("X-Amz-Version-Id", v.Attrs.str("VersionId"))
	}
	c.header.Set("Etag", v.Attrs.str("ETag"))
	c.header.Set("Last-Modified", v.Created.Format(http.TimeFormat))
	c.header.Set("Content-Length", v.Attrs.str("Size"))
	if c.Operation == "HeadObject" {
		return nil, nil
	}
	if c.http.Header.Get("Range") != "" {
		return nil, c.unsupported("GetObject with a range")
	}
	var err error
	c.body, err = c.box.store.Read(v.Attrs.strs("Blobs")...)
	return nil, err
}

func deleteObject(c *call, b *record) (doc, error) {
	c.status = http.StatusNoContent
	return nil, c.removeObject(b, c.Labels[1], c.query("versionId"), c.http.Header.Get("If-Match"))
}

func (c *call) removeObject(b *record, key, id, ifMatch string) error {
	if err := c.checkConditions(b, key, ifMatch, ""); err != nil {
		return err
	}
	if id != "" || !b.Attrs.has("versioning") {
		c.dropVersion(b.Name, c.version(b.Name, key, id))
		return nil
	}
	c.addVersion(b, key, doc{"Marker": true})
	c.header.Set("X-Amz-Delete-Marker", "true")
	return nil
}

func deleteObjects(c *call, b *record) (doc, error) {
	var in struct {
		Quiet  bool
		Object []struct {
			Key, ETag string
			VersionID string `xml:"VersionId"`
		}
	}
	if xml.Unmarshal(c.upload.data, &in) != nil || len(in.Object) == 0 || len(in.Object) > 1000 {
		return nil, malformedXML()
	}
	var deleted, failed flat
	for _, o := range in.Object {
		if err := c.removeObject(b, o.Key, o.VersionID, o.ETag); err != nil {
			code, message, _ := strings.Cut(err.Error(), ": ")
			failed = append(failed, doc{"Key": o.Key, "Code": code, "Message": message})
		} else if !in.Quiet {
			deleted = append(deleted, doc{"Key": o.Key, "VersionId": o.VersionID})
		}
	}
	return doc{"DeleteResult": doc{"Deleted": deleted, "Error": failed}}, nil
}

func (c *call) maxKeys() int {
	n, _ := strconv.Atoi(c.query("max-keys"))
	return min(cmp.Or(n, 1000), 1000)
}

func describeVersion(v *record) doc {
	return v.Attrs.pick("Key", "ETag", "Size").with(doc{"LastModified": v.Created})
}

func listObjects(c *call, b *record) doc {
	prefix, delimiter := c.query("prefix"), c.query("delimiter")
	// skip gives the place after a key's versions, or after all the keys under a common prefix.
	skip := func(name string) string {
		if delimiter != "" && len(name) > len(prefix) && strings.HasSuffix(name, delimiter) {
			return name + "\xff"
		}
		return name + "\x01"
	}
	var contents, prefixes flat
	out, from := doc{"Name": b.Name, "Prefix": prefix, "IsTruncated": false}, ""
	last := cmp.Or(c.query("continuation-token"), c.query("start-after"), c.query("marker"))
	if last != "" {
		from = skip(last)
	}
	for {
		var v *record
		for v = range c.versions(b.Name).scan(prefix, from) {
			break
		}
		if v == nil {
			break
		}
		key := v.Attrs.str("Key")
		if v.Attrs.is("Marker") {
			from = key + "\x01"
			continue
		}
		if len(contents)+len(prefixes) == c.maxKeys() {
			out = out.with(doc{"IsTruncated": true, "NextContinuationToken": last, "NextMarker": last})
			break
		}
		if i := strings.Index(key[len(prefix):], delimiter); delimiter != "" && i >= 0 {
			last = key[:len(prefix)+i+len(delimiter)]
			prefixes = append(prefixes, doc{"Prefix": last})
		} else {
			last = key
			contents = append(contents, describeVersion(v))
		}
		from = skip(last)
	}
	return doc{"ListBucketResult": out.with(doc{"Contents": contents, "CommonPrefixes": prefixes, "KeyCount": len(contents) + len(prefixes)})}
}

func listObjectVersions(c *call, b *record) doc {
	from := ""
	if key, id := c.query("key-marker"), c.query("version-id-marker"); id != "" && id != "null" {
		from = key + "\x00" + id + "\x00"
	} else if key != "" {
		from = key + "\x01"
	}
	var (
		versions, markers flat
		last              doc
	)
	out := doc{"Name": b.Name, "IsTruncated": false}
	for v := range c.versions(b.Name).scan(c.query("prefix"), from) {
		if len(versions)+len(markers) == c.maxKeys() {
			out = out.with(doc{"IsTruncated": true, "NextKeyMarker": last["Key"], "NextVersionIdMarker": last["VersionId"]})
			break
		}
		key := v.Attrs.str("Key")
		latest := key != last.str("Key") && c.version(b.Name, key, "").Name == v.Name
		last = describeVersion(v).with(doc{"VersionId": v.Attrs["VersionId"], "IsLatest": latest})
		if v.Attrs.is("Marker") {
			markers = append(markers, last)
		} else {
			versions = append(versions, last)
		}
	}
	return doc{"ListVersionsResult": out.with(doc{"Version": versions, "DeleteMarker": markers})}
}
