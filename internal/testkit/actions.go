package testkit

import "cmp"

// otherNames holds the operations whose action has another name.
var otherNames = map[string]string{
	"lambda:Invoke":                         "InvokeFunction",
	"s3:DeleteBucketCors":                   "PutBucketCORS",
	"s3:DeleteBucketEncryption":             "PutEncryptionConfiguration",
	"s3:DeleteBucketLifecycle":              "PutLifecycleConfiguration",
	"s3:DeleteBucketOwnershipControls":      "PutBucketOwnershipControls",
	"s3:DeleteBucketReplication":            "PutReplicationConfiguration",
	"s3:DeleteBucketTagging":                "PutBucketTagging",
	"s3:DeletePublicAccessBlock":            "PutBucketPublicAccessBlock",
	"s3:GetBucketCors":                      "GetBucketCORS",
	"s3:GetBucketEncryption":                "GetEncryptionConfiguration",
	"s3:GetBucketLifecycleConfiguration":    "GetLifecycleConfiguration",
	"s3:GetBucketReplication":               "GetReplicationConfiguration",
	"s3:GetObjectLockConfiguration":         "GetBucketObjectLockConfiguration",
	"s3:GetPublicAccessBlock":               "GetBucketPublicAccessBlock",
	"s3:HeadBucket":                         "ListBucket",
	"s3:HeadObject":                         "GetObject",
	"s3:ListBuckets":                        "ListAllMyBuckets",
	"s3:ListObjectVersions":                 "ListBucketVersions",
	"s3:ListObjectsV2":                      "ListBucket",
	"s3:PutBucketAccelerateConfiguration":   "PutAccelerateConfiguration",
	"s3:PutBucketCors":                      "PutBucketCORS",
	"s3:PutBucketEncryption":                "PutEncryptionConfiguration",
	"s3:PutBucketLifecycleConfiguration":    "PutLifecycleConfiguration",
	"s3:PutBucketNotificationConfiguration": "PutBucketNotification",
	"s3:PutBucketReplication":               "PutReplicationConfiguration",
	"s3:PutObjectLockConfiguration":         "PutBucketObjectLockConfiguration",
	"s3:PutPublicAccessBlock":               "PutBucketPublicAccessBlock",
}

// ActionOf returns the action that IAM is asked about for an operation, given its service's prefix in IAM.
func ActionOf(service, operation string) string {
	return service + ":" + cmp.Or(otherNames[service+":"+operation], operation)
}
