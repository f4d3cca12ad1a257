package sandbox

import (
	"cmp"
	"encoding/xml"
	"maps"
	"net/http"
	"strings"

	"github.com/unfold/unfold/internal/sandbox/wire"
)

const (
	bucketKind       = "AWS::S3::Bucket"
	bucketPolicyKind = "AWS::S3::BucketPolicy"
)

// A bucket's Attrs hold each sub-configuration as it was sent, under its query key and any "/id".
func s3Operations() operations {
	bucket := finder(findBucket)
	ops := operations{
		"CreateBucket": createBucket,
		"DeleteBucket": bucket.with(deleteBucket),
		"GetBucketLocation": bucket.show(func(_ *call, b *record) doc {
			return doc{"LocationConstraint": strings.TrimPrefix(b.Region, "us-east-1")}
		}),
		"ListBuckets": func(c *call) (doc, error) {
			var list flat
			for b := range c.table(bucketKind).all(c.query("prefix")) {
				if b.Account == c.account {
					list = append(list, doc{"Name": b.Name, "CreationDate": b.Created, "BucketRegion": b.Region})
				}
			}
			return doc{"ListAllMyBucketsResult": doc{"Buckets": doc{"Bucket": list}}}, nil
		},
		"PutObject":               bucket.with(putObject),
		"GetObject":               bucket.with(getObject),
		"HeadObject":              bucket.with(getObject),
		"DeleteObject":            bucket.with(deleteObject),
		"DeleteObjects":           bucket.with(deleteObjects),
		"ListObjects":             bucket.show(listObjects),
		"ListObjectsV2":           bucket.show(listObjects),
		"ListObjectVersions":      bucket.show(listObjectVersions),
		"CreateMultipartUpload":   bucket.show(createMultipartUpload),
		"ListMultipartUploads":    bucket.show(listMultipartUploads),
		"UploadPart":              bucket.with(uploadPart),
		"CompleteMultipartUpload": bucket.with(completeMultipartUpload),
		"AbortMultipartUpload":    bucket.with(abortMultipartUpload),
	}
	for key, noun := range wire.BucketSettings() {
		maps.Copy(ops, operations{
			"Put" + noun:        bucket.edit(func(c *call, b *record) (doc, error) { return nil, c.putSetting(b, key) }),
			"Get" + noun:        bucket.with(func(c *call, b *record) (doc, error) { return nil, c.getSetting(b, key) }),
			"List" + noun + "s": bucket.show(func(_ *call, b *record) doc { return listSettings(b, key) }),
			"Delete" + noun: bucket.edit(func(c *call, b *record) (doc, error) {
				if delete(b.Attrs, c.settingName(key)); key == "policy" {
					c.table(bucketPolicyKind).delete(b.Name)
				}
				c.status = http.StatusNoContent
				return nil, nil
			}),
		})
	}
	ops["DeleteBucketLifecycle"] = ops["DeleteBucketLifecycleConfiguration"]
	return ops
}

func findBucket(c *call) (table, *record, error) {
	t := c.table(bucketKind)
	b := t.get(c.Labels[0])
	if b == nil {
		return t, nil, fail(404, "NoSuchBucket", "The specified bucket does not exist")
	}
	owner := cmp.Or(c.http.Header.Get("X-Amz-Expected-Bucket-Owner"), c.query("x-amz-expected-bucket-owner"), c.query("X-Amz-Expected-Bucket-Owner"), b.Account)
	switch {
	case b.Region != c.Region && c.Operation != "GetBucketLocation":
		c.header.Set("X-Amz-Bucket-Region", b.Region)
		return t, nil, fail(301, "PermanentRedirect", "The bucket you are attempting to access must be addressed using the specified endpoint.")
	case owner != b.Account, b.Account != c.account && !b.Attrs.has("policy"): // Any policy is taken to let other accounts in.
		return t, nil, fail(403, "AccessDenied", "Access Denied")
	}
	return t, b, nil
}

func createBucket(c *call) (doc, error) {
	var config struct {
		LocationConstraint string
		Tags               struct {
			XML string `xml:",innerxml"`
		}
	}
	if len(c.upload.data) > 0 && xml.Unmarshal(c.upload.data, &config) != nil {
		return nil, malformedXML()
	}
	name, buckets := c.Labels[0], c.table(bucketKind)
	switch b := buckets.get(name); {
	case len(name) < 3 || !validName(name, 63, ".-") || name != strings.ToLower(name) || name != strings.Trim(name, ".-"):
		return nil, fail(400, "InvalidBucketName", "The specified bucket is not valid.")
	case config.LocationConstraint == "us-east-1":
		return nil, fail(400, "InvalidLocationConstraint", "The specified location-constraint is not valid")
	case cmp.Or(config.LocationConstraint, "us-east-1") != c.Region:
		return nil, fail(400, "IllegalLocationConstraintException", "The %s location constraint is incompatible for the region specific endpoint this request was sent to.", cmp.Or(config.LocationConstraint, "unspecified"))
	case b != nil && b.Account != c.account:
		return nil, fail(409, "BucketAlreadyExists", "The requested bucket name is not available.")
	case b != nil && b.Region == "us-east-1" && c.Region == "us-east-1":
		return nil, nil // Only here does creating one's own bucket again succeed.
	case b != nil:
		return nil, fail(409, "BucketAlreadyOwnedByYou", "Your previous request to create the named bucket succeeded and you already own it.")
	}
	settings := doc{
		"publicAccessBlock": "<PublicAccessBlockConfiguration><BlockPublicAcls>true</BlockPublicAcls><IgnorePublicAcls>true</IgnorePublicAcls>" +
			"<BlockPublicPolicy>true</BlockPublicPolicy><RestrictPublicBuckets>true</RestrictPublicBuckets></PublicAccessBlockConfiguration>",
		"ownershipControls": "<OwnershipControls><Rule><ObjectOwnership>" +
			cmp.Or(c.http.Header.Get("X-Amz-Object-Ownership"), "BucketOwnerEnforced") + "</ObjectOwnership></Rule></OwnershipControls>",
	}
	if config.Tags.XML != "" {
		settings["tagging"] = "<Tagging><TagSet>" + config.Tags.XML + "</TagSet></Tagging>"
	}
	if c.http.Header.Get("X-Amz-Bucket-Object-Lock-Enabled") == "true" {
		settings["object-lock"] = "<ObjectLockConfiguration><ObjectLockEnabled>Enabled</ObjectLockEnabled></ObjectLockConfiguration>"
		settings["versioning"] = "<VersioningConfiguration><Status>Enabled</Status></VersioningConfiguration>"
	}
	b := buckets.add(name, "arn:"+c.partition()+":s3:::"+name, settings, nil)
	c.header.Set("Location", "/"+name)
	c.header.Set("X-Amz-Bucket-Arn", b.ARN)
	return nil, nil
}

func deleteBucket(c *call, b *record) (doc, error) {
	if c.versions(b.Name).first("") != nil {
		return nil, fail(409, "BucketNotEmpty", "The bucket you tried to delete is not empty")
	}
	for u := range c.uploads(b.Name).all("") {
		c.dropUpload(b.Name, u.Name, nil)
	}
	c.table(bucketKind).delete(b.Name)
	c.table(bucketPolicyKind).delete(b.Name)
	c.status = http.StatusNoContent
	return nil, nil
}

func (c *call) settingName(key string) string { return strings.TrimSuffix(key+"/"+c.query("id"), "/") }

func (c *call) putSetting(b *record, key string) error {
	body := string(c.upload.data)
	switch {
	case key == "policy" && !parse(body).has("Statement"):
		return fail(400, "MalformedPolicy", "Policies must be valid JSON and have a Statement")
	case key == "policy":
		c.table(bucketPolicyKind).add(b.Name, "", nil, nil)
	case key == "acl":
		if canned := c.http.Header.Get("X-Amz-Acl"); canned != "private" && canned != "bucket-owner-full-control" && strings.Contains(b.Attrs.str("ownershipControls"), "BucketOwnerEnforced") {
			return fail(400, "AccessControlListNotSupported", "The bucket does not allow ACLs")
		}
	case xml.Unmarshal(c.upload.data, new(struct{})) != nil:
		return malformedXML()
	}
	b.Attrs[c.settingName(key)] = body
	return nil
}

func (c *call) getSetting(b *record, key string) error {
	body := cmp.Or(b.Attrs.str(c.settingName(key)), map[string]string{
		"abac": "<AbacStatus><Status>Disabled</Status></AbacStatus>", "accelerate": "<AccelerateConfiguration/>",
		"acl": "<AccessControlPolicy/>", "logging": "<BucketLoggingStatus/>", "notification": "<NotificationConfiguration/>",
		"requestPayment": "<RequestPaymentConfiguration><Payer>BucketOwner</Payer></RequestPaymentConfiguration>",
		"versioning":     "<VersioningConfiguration/>",
		"encryption": "<ServerSideEncryptionConfiguration><Rule><ApplyServerSideEncryptionByDefault><SSEAlgorithm>AES256</SSEAlgorithm>" +
			"</ApplyServerSideEncryptionByDefault></Rule></ServerSideEncryptionConfiguration>",
	}[key])
	if body != "" {
		c.send([]byte(body))
		return nil
	}
	code := map[string]string{
		"cors": "NoSuchCORSConfiguration", "lifecycle": "NoSuchLifecycleConfiguration", "policy": "NoSuchBucketPolicy",
		"object-lock": "ObjectLockConfigurationNotFoundError", "ownershipControls": "OwnershipControlsNotFoundError",
		"publicAccessBlock": "NoSuchPublicAccessBlockConfiguration", "replication": "ReplicationConfigurationNotFoundError",
		"tagging": "NoSuchTagSet", "website": "NoSuchWebsiteConfiguration",
	}[key]
	return fail(404, cmp.Or(code, "NoSuchConfiguration"), "The specified configuration does not exist")
}

func listSettings(b *record, key string) doc {
	var all strings.Builder
	for name := range b.Attrs {
		if strings.HasPrefix(name, key+"/") {
			all.WriteString(b.Attrs.str(name))
		}
	}
	return doc{"ListResult": rawXML(all.String())}
}

func malformedXML() error {
	return fail(400, "MalformedXML", "The XML you provided was not well-formed or did not validate against our published schema")
}
