package sandbox

import (
	"cmp"
	"encoding/base64"
	"slices"
	"strings"

	"github.com/google/uuid"
)

const tableKind = "AWS::DynamoDB::Table"

// A table's Attrs hold its description under "Table", and each separate setting beside it.
func dynamoOperations() operations {
	table := find(tableKind, func(c *call) string {
		name, _, _ := strings.Cut(c.local("dynamodb", "table/", cmp.Or(c.in.str("TableName"), c.in.str("ResourceArn"))), "/")
		return name
	}, func(_ *call, name string) error {
		return fail(400, "ResourceNotFoundException", "Requested resource not found: Table: %s not found", name)
	})
	status := func(on bool) string { return map[bool]string{true: "ENABLED", false: "DISABLED"}[on] }
	backups := func(_ *call, t *record) doc {
		spec := t.Attrs.doc("PointInTimeRecoverySpecification")
		return doc{"ContinuousBackupsDescription": doc{
			"ContinuousBackupsStatus":        "ENABLED",
			"PointInTimeRecoveryDescription": spec.pick("RecoveryPeriodInDays").with(doc{"PointInTimeRecoveryStatus": status(spec.is("PointInTimeRecoveryEnabled"))}),
		}}
	}
	policyName := func(c *call) string { return "Policy " + c.in.str("ResourceArn") }
	stream := func(on bool) operation {
		return table.edit(func(c *call, t *record) (doc, error) {
			if delete(t.Attrs, "Kinesis"); on {
				t.Attrs["Kinesis"] = []doc{c.in.doc("EnableKinesisStreamingConfiguration").with(doc{"StreamArn": c.in["StreamArn"], "DestinationStatus": "ACTIVE"})}
			}
			return c.in, nil
		})
	}
	return operations{
		"CreateTable":   createTable,
		"DescribeTable": table.show(func(c *call, t *record) doc { return doc{"Table": c.describeTable(t, false)} }),
		"UpdateTable":   table.edit(updateTable),
		"DeleteTable": table.with(func(c *call, t *record) (doc, error) {
			if t.Attrs.doc("Table").is("DeletionProtectionEnabled") {
				return nil, dynamoInvalid("Resource cannot be deleted as it is currently protected against deletion. Disable deletion protection first.")
			}
			c.table(tableKind).delete(t.Name)
			return doc{"TableDescription": c.describeTable(t, false).with(doc{"TableStatus": "DELETING"})}, c.tableBusy(t)
		}),
		"ListTables": listTables,
		"UpdateTimeToLive": table.edit(func(c *call, t *record) (doc, error) {
			spec := c.in.doc("TimeToLiveSpecification")
			if spec.is("Enabled") == t.Attrs.doc("TTL").is("Enabled") {
				return nil, dynamoInvalid("TimeToLive is already " + strings.ToLower(status(spec.is("Enabled"))))
			}
			t.Attrs["TTL"] = spec
			return c.in.pick("TimeToLiveSpecification"), c.tableBusy(t)
		}),
		"DescribeTimeToLive": table.show(func(_ *call, t *record) doc {
			out := doc{"TimeToLiveStatus": "DISABLED"}
			if ttl := t.Attrs.doc("TTL"); ttl.is("Enabled") {
				out = doc{"TimeToLiveStatus": "ENABLED", "AttributeName": ttl["AttributeName"]}
			}
			return doc{"TimeToLiveDescription": out}
		}),
		"UpdateContinuousBackups": table.edit(func(c *call, t *record) (doc, error) {
			if !c.settled(t.Created) {
				return nil, fail(400, "ContinuousBackupsUnavailableException", "Backups are being enabled for the table: %s. Please retry later", t.Name)
			}
			t.Attrs = t.Attrs.with(c.in.pick("PointInTimeRecoverySpecification"))
			return backups(c, t), nil
		}),
		"DescribeContinuousBackups": table.show(backups),
		"UpdateContributorInsights": table.edit(func(c *call, t *record) (doc, error) {
			out := c.in.without("ContributorInsightsAction").with(doc{"ContributorInsightsStatus": c.in.str("ContributorInsightsAction") + "D"})
			t.Attrs["Insights "+c.in.str("IndexName")] = out
			return out, nil
		}),
		"DescribeContributorInsights": table.show(func(c *call, t *record) doc {
			return c.in.with(doc{"ContributorInsightsStatus": "DISABLED"}).with(t.Attrs.doc("Insights " + c.in.str("IndexName")))
		}),
		"EnableKinesisStreamingDestination":  stream(true),
		"DisableKinesisStreamingDestination": stream(false),
		"DescribeKinesisStreamingDestination": table.show(func(_ *call, t *record) doc {
			return doc{"TableName": t.Name, "KinesisDataStreamDestinations": t.Attrs.docs("Kinesis")}
		}),
		"PutResourcePolicy": table.edit(func(c *call, t *record) (doc, error) {
			t.Attrs[policyName(c)] = c.in["Policy"]
			return doc{"RevisionId": randomID(13)}, nil
		}),
		"GetResourcePolicy": table.with(func(c *call, t *record) (doc, error) {
			if !t.Attrs.has(policyName(c)) {
				return nil, fail(400, "PolicyNotFoundException", "Resource-based policy not found for the provided ResourceArn: %s", c.in.str("ResourceArn"))
			}
			return doc{"Policy": t.Attrs[policyName(c)]}, nil
		}),
		"DeleteResourcePolicy": table.edit(func(c *call, t *record) (doc, error) {
			delete(t.Attrs, policyName(c))
			return nil, nil
		}),
		"TagResource":        table.tag("Tags"),
		"UntagResource":      table.untag("TagKeys"),
		"ListTagsOfResource": table.listTags("Tags"),
	}
}

func dynamoInvalid(message string) error { return fail(400, "ValidationException", "%s", message) }

func (c *call) tableBusy(t *record) error {
	if c.settled(t.Changed) {
		return nil
	}
	return fail(400, "ResourceInUseException", "Attempt to change a resource which is still in use: Table is being created or updated: %s", t.Name)
}

func listTables(c *call) (doc, error) {
	from, names := base64.RawURLEncoding.EncodeToString([]byte(c.in.str("ExclusiveStartTableName")+"\x00")), []string{}
	_, next := c.table(tableKind).page("", from, cmp.Or(c.in.num("Limit"), 100), func(t *record) doc {
		names = append(names, t.Name)
		return doc{}
	})
	if next != nil {
		next = names[len(names)-1]
	}
	return doc{"TableNames": names, "LastEvaluatedTableName": next}, nil
}

func createTable(c *call) (doc, error) {
	name, tables := c.in.str("TableName"), c.table(tableKind)
	if len(name) < 3 || !validName(name, 255, "_.-") {
		return nil, dynamoInvalid("TableName must be 3 to 255 characters of [a-zA-Z0-9_.-]")
	}
	if tables.has(name) {
		return nil, fail(400, "ResourceInUseException", "Table already exists: %s", name)
	}
	arn := c.arn("dynamodb", "table/"+name)
	description := c.in.pick("TableName", "KeySchema", "AttributeDefinitions", "GlobalSecondaryIndexes", "LocalSecondaryIndexes").with(doc{
		"TableArn": arn, "TableId": uuid.NewString(), "CreationDateTime": epoch(c.now), "ItemCount": 0, "TableSizeBytes": 0, "DeletionProtectionEnabled": false,
	})
	if len(keyAttributes(description)) != len(c.in.docs("AttributeDefinitions")) {
		return nil, dynamoInvalid("One or more parameter values were invalid: Number of attributes in KeySchema does not exactly match number of attributes defined in AttributeDefinitions")
	}
	if err := c.configureTable(description); err != nil {
		return nil, err
	}
	t := tables.add(name, arn, doc{"Table": description, "Policy " + arn: c.in["ResourcePolicy"]}, c.in.tags("Tags"))
	return doc{"TableDescription": c.describeTable(t, true)}, nil
}

func keyAttributes(description doc) map[string]bool {
	used := map[string]bool{}
	for _, index := range slices.Concat([]doc{description}, description.docs("GlobalSecondaryIndexes"), description.docs("LocalSecondaryIndexes")) {
		for _, key := range index.docs("KeySchema") {
			used[key.str("AttributeName")] = true
		}
	}
	return used
}

// configureTable applies the settings that CreateTable and UpdateTable share.
func (c *call) configureTable(d doc) error {
	for key, value := range c.in.pick("ProvisionedThroughput", "OnDemandThroughput", "WarmThroughput", "DeletionProtectionEnabled") {
		d[key] = value
	}
	if c.in.has("BillingMode") {
		d["BillingModeSummary"] = c.in.pick("BillingMode")
	}
	if c.in.has("TableClass") {
		d["TableClassSummary"] = c.in.pick("TableClass")
	}
	switch onDemand := d.doc("BillingModeSummary").str("BillingMode") == "PAY_PER_REQUEST"; {
	case onDemand && c.in.has("ProvisionedThroughput"):
		return dynamoInvalid("One or more parameter values were invalid: Neither ReadCapacityUnits nor WriteCapacityUnits can be specified when BillingMode is PAY_PER_REQUEST")
	case onDemand:
		d["ProvisionedThroughput"] = doc{"ReadCapacityUnits": 0, "WriteCapacityUnits": 0}
	case d.doc("ProvisionedThroughput").num("ReadCapacityUnits") == 0:
		return dynamoInvalid("One or more parameter values were invalid: ReadCapacityUnits and WriteCapacityUnits must both be specified when BillingMode is PROVISIONED")
	}
	if sse := c.in.doc("SSESpecification"); sse.is("Enabled") {
		d["SSEDescription"] = doc{"Status": "ENABLED", "SSEType": "KMS", "KMSMasterKeyArn": cmp.Or(sse.str("KMSMasterKeyId"), c.arn("kms", "alias/aws/dynamodb"))}
	} else if sse != nil {
		delete(d, "SSEDescription")
	}
	switch stream, had := c.in.doc("StreamSpecification"), d.has("StreamSpecification"); {
	case stream.is("StreamEnabled") && had:
		return dynamoInvalid("Table already has an enabled stream")
	case stream.is("StreamEnabled"):
		label := c.now.Format("2006-01-02T15:04:05.000")
		d["StreamSpecification"], d["LatestStreamLabel"], d["LatestStreamArn"] = stream, label, d.str("TableArn")+"/stream/"+label
	case stream != nil && !had && c.Operation == "UpdateTable":
		return dynamoInvalid("Table has no stream to disable")
	case stream != nil:
		delete(d, "StreamSpecification")
	}
	return nil
}

func updateTable(c *call, t *record) (doc, error) {
	if err := c.tableBusy(t); err != nil {
		return nil, err
	}
	if len(c.in.without("TableName", "AttributeDefinitions")) == 0 {
		return nil, dynamoInvalid("At least one of ProvisionedThroughput, BillingMode, UpdateStreamEnabled, GlobalSecondaryIndexUpdates or SSESpecification or ReplicaUpdates is required")
	}
	d := t.Attrs.doc("Table")
	if want := c.in.doc("ProvisionedThroughput"); want != nil && !c.in.has("GlobalSecondaryIndexUpdates") && string(encode(want)) == string(encode(d["ProvisionedThroughput"])) {
		return nil, dynamoInvalid("The provisioned throughput for the table will not change. The requested value equals the current value.")
	}
	indexes, structural := d.docs("GlobalSecondaryIndexes"), 0
	for _, update := range c.in.docs("GlobalSecondaryIndexUpdates") {
		for action := range update {
			change := update.doc(action)
			i := slices.IndexFunc(indexes, func(index doc) bool { return index.str("IndexName") == change.str("IndexName") })
			switch {
			case action == "Create" && i >= 0:
				return nil, dynamoInvalid("Attempting to create an index which already exists")
			case action == "Create":
				indexes, structural = append(indexes, change), structural+1
			case i < 0:
				return nil, fail(400, "ResourceNotFoundException", "Requested resource not found: Index %s", change.str("IndexName"))
			case action == "Delete":
				indexes, structural = slices.Delete(indexes, i, i+1), structural+1
			default:
				indexes[i] = indexes[i].with(change)
			}
		}
	}
	if structural > 1 {
		return nil, fail(400, "LimitExceededException", "Subscriber limit exceeded: Only 1 online index can be created or deleted simultaneously per table")
	}
	d["GlobalSecondaryIndexes"] = indexes
	var definitions []doc
	unlisted := keyAttributes(d)
	for _, def := range append(d.docs("AttributeDefinitions"), c.in.docs("AttributeDefinitions")...) {
		if unlisted[def.str("AttributeName")] {
			definitions = append(definitions, def)
			delete(unlisted, def.str("AttributeName"))
		}
	}
	if len(unlisted) > 0 {
		return nil, dynamoInvalid("One or more parameter values were invalid: Some index key attributes are not defined in AttributeDefinitions")
	}
	d["AttributeDefinitions"], t.Changed, t.Attrs["Updated"] = definitions, c.now, true
	err := c.configureTable(d)
	return doc{"TableDescription": c.describeTable(t, true)}, err
}

// describeTable shows a table. The reply to a change always shows it in progress.
func (c *call) describeTable(t *record, changing bool) doc {
	out := t.Attrs.doc("Table").with(doc{"TableStatus": "ACTIVE"})
	if changing || !c.finished("CREATE", tableKind, t.Changed) {
		out["TableStatus"] = map[bool]string{true: "UPDATING", false: "CREATING"}[t.Attrs.is("Updated")]
	}
	for _, field := range []string{"GlobalSecondaryIndexes", "LocalSecondaryIndexes"} {
		var indexes []doc
		for _, index := range out.docs(field) {
			indexes = append(indexes, index.with(doc{"IndexStatus": out["TableStatus"], "IndexArn": t.ARN + "/index/" + index.str("IndexName")}))
		}
		out[field] = indexes
	}
	return out
}
