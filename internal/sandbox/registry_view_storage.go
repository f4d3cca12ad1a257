package sandbox

import (
	"cmp"
	"encoding/xml"
	"strings"
)

func tableView() modelView {
	return modelView{readTable, []string{"ContributorInsightsSpecification", "ImportSourceSpecification"}}
}

func readTable(_ *call, t *record) doc {
	description := t.Attrs.doc("Table")
	model := description.with(t.Attrs.pick("PointInTimeRecoverySpecification")).with(doc{
		"BillingMode":             cmp.Or(description.doc("BillingModeSummary").str("BillingMode"), "PROVISIONED"),
		"TableClass":              cmp.Or(description.doc("TableClassSummary").str("TableClass"), "STANDARD"),
		"TimeToLiveSpecification": t.Attrs["TTL"],
	})
	if model.str("BillingMode") == "PAY_PER_REQUEST" {
		delete(model, "ProvisionedThroughput")
	}
	if encryption := description.doc("SSEDescription"); encryption != nil {
		model["SSESpecification"] = doc{"SSEEnabled": true, "SSEType": encryption["SSEType"], "KMSMasterKeyId": encryption["KMSMasterKeyArn"]}
	}
	for _, destination := range t.Attrs.docs("Kinesis") {
		model["KinesisStreamSpecification"] = destination
	}
	if policy := parse(t.Attrs.str("Policy " + t.ARN)); policy != nil {
		model["ResourcePolicy"] = doc{"PolicyDocument": policy}
	}
	if policy := parse(t.Attrs.str("Policy " + description.str("LatestStreamArn"))); policy != nil {
		model["StreamSpecification"] = description.doc("StreamSpecification").with(doc{"ResourcePolicy": doc{"PolicyDocument": policy}})
	}
	return model
}

func bucketView() modelView {
	return modelView{readBucket, []string{
		"AbacStatus", "AccessControl", "AnalyticsConfigurations", "BucketNamePrefix", "BucketNamespace", "IntelligentTieringConfigurations",
		"InventoryConfigurations", "LifecycleConfiguration", "LoggingConfiguration", "MetadataConfiguration", "MetadataTableConfiguration",
		"MetricsConfigurations", "NotificationConfiguration", "ObjectLockConfiguration", "ReplicationConfiguration", "WebsiteConfiguration",
	}}
}

func readBucket(_ *call, b *record) doc {
	// setting returns nil for one that the bucket lacks. names maps S3's elements to the schema's properties, where they differ.
	setting := func(key string, names map[string]string) any {
		var root element
		if xml.Unmarshal([]byte(b.Attrs.str(key)), &root) != nil || len(root.Children) == 0 {
			return nil
		}
		return root.value(names)
	}
	return doc{
		"AccelerateConfiguration": setting("accelerate", map[string]string{"Status": "AccelerationStatus"}),
		"BucketEncryption": setting("encryption", map[string]string{
			"Rule": "ServerSideEncryptionConfiguration", "ApplyServerSideEncryptionByDefault": "ServerSideEncryptionByDefault",
		}),
		"CorsConfiguration": setting("cors", map[string]string{
			"CORSRule": "CorsRules", "AllowedHeader": "AllowedHeaders", "AllowedMethod": "AllowedMethods",
			"AllowedOrigin": "AllowedOrigins", "ExposeHeader": "ExposedHeaders", "MaxAgeSeconds": "MaxAge",
		}),
		"ObjectLockEnabled":              setting("object-lock", nil) != nil,
		"OwnershipControls":              setting("ownershipControls", map[string]string{"Rule": "Rules"}),
		"PublicAccessBlockConfiguration": setting("publicAccessBlock", nil),
		"Tags":                           asDoc(asDoc(setting("tagging", nil))["TagSet"])["Tag"],
		"VersioningConfiguration":        setting("versioning", nil),
	}
}

// element is any element of XML.
type element struct {
	XMLName  xml.Name
	Text     string    `xml:",chardata"`
	Children []element `xml:",any"`
}

// value returns the element's text, or its children by name. Those that share a name make a list.
func (e element) value(names map[string]string) any {
	if len(e.Children) == 0 {
		return e.Text
	}
	lists := map[string][]any{}
	for _, child := range e.Children {
		name := cmp.Or(names[child.XMLName.Local], child.XMLName.Local)
		lists[name] = append(lists[name], child.value(names))
	}
	object := doc{}
	for name, members := range lists {
		object[name] = members
		if len(members) == 1 {
			object[name] = members[0]
		}
	}
	return object
}

func readBucketPolicy(c *call, policy *record) doc {
	return doc{"Bucket": policy.Name, "PolicyDocument": parse(c.attrsOf(bucketKind, policy.Name).str("policy"))}
}

func logGroupView() modelView {
	read := func(_ *call, g *record) doc { return g.Attrs }
	return modelView{read, []string{"DataProtectionPolicy", "FieldIndexPolicies", "ResourcePolicyDocument"}}
}

func readRepository(_ *call, r *record) doc {
	model := r.Attrs.with(doc{"Tags": tagsOf(r), "RepositoryPolicyText": r.Attrs["policyText"]})
	if r.Attrs.has("lifecyclePolicyText") {
		model["LifecyclePolicy"] = r.Attrs.pick("lifecyclePolicyText", "registryId")
	}
	return model
}

// secretName reads a secret's ARN, which ends in six random characters.
func secretName(c *call, arn string) string {
	name := c.local("secretsmanager", "secret:", arn)
	name = name[:max(0, strings.LastIndexByte(name, '-'))]
	if c.attrsOf(secretKind, name).has("DeletedDate") {
		return ""
	}
	return name
}

func readSecret(_ *call, s *record) doc {
	return s.Attrs.with(doc{"Name": s.Name, "Tags": tagsOf(s), "ReplicaRegions": s.Attrs["ReplicationStatus"]})
}
