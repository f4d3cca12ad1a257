package sandbox

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

const (
	queueKind       = "AWS::SQS::Queue"
	queuePolicyKind = "AWS::SQS::QueuePolicy"
)

func sqsOperations() operations {
	queue := find(queueKind, queueName, func(*call, string) error {
		return sqsError("QueueDoesNotExist", "AWS.SimpleQueueService.NonExistentQueue", "The specified queue does not exist.")
	})
	return operations{
		"CreateQueue":        createQueue,
		"GetQueueUrl":        queue.show(func(c *call, q *record) doc { return doc{"QueueUrl": c.queueURL(q.Name)} }),
		"GetQueueAttributes": queue.show(getQueueAttributes),
		"SetQueueAttributes": queue.edit(func(c *call, q *record) (doc, error) { return nil, c.setQueueAttributes(q) }),
		"TagQueue":           queue.tag("Tags"),
		"UntagQueue":         queue.untag("TagKeys"),
		"ListQueueTags":      queue.mapTags("Tags"),
		"ListQueues":         listQueues,
		"DeleteQueue": queue.with(func(c *call, q *record) (doc, error) {
			c.table(queueKind).delete(q.Name)
			c.table(queuePolicyKind).delete(q.Name)
			if c.box.opts.Settle > 0 {
				c.table("SQS::Deleted").add(q.Name, "", nil, nil)
			}
			return nil, nil
		}),
	}
}

func sqsError(code, legacy, format string, args ...any) error {
	err := fail(400, code, format, args...)
	err.Legacy = cmp.Or(legacy, code)
	return err
}

func queueName(c *call) string {
	return cmp.Or(c.in.str("QueueName"), after(c.in.str("QueueUrl"), "/"))
}

func (c *call) queueURL(name string) string {
	return "https://sqs." + c.Region + "." + c.urlSuffix() + "/" + c.account + "/" + name
}

func createQueue(c *call) (doc, error) {
	name, attrs := c.in.str("QueueName"), c.in.doc("Attributes")
	base, fifo := strings.CutSuffix(name, ".fifo")
	if !validName(base, 80, "-_") || len(name) > 80 || fifo != attrs.is("FifoQueue") {
		return nil, sqsError("InvalidParameterValue", "", "Can only include alphanumeric characters, hyphens, or underscores. 1 to 80 in length; a FIFO queue's name must end with .fifo")
	}
	if gone := c.table("SQS::Deleted").get(name); gone != nil && !c.settled(gone.Created) {
		return nil, sqsError("QueueDeletedRecently", "AWS.SimpleQueueService.QueueDeletedRecently", "You must wait 60 seconds after deleting a queue before you can create another with the same name.")
	}
	out, queues := doc{"QueueUrl": c.queueURL(name)}, c.table(queueKind)
	if q := queues.get(name); q != nil {
		for key := range attrs {
			if attrs.str(key) != q.Attrs.str(key) {
				return nil, sqsError("QueueNameExists", "QueueAlreadyExists", "A queue already exists with the same name and a different value for attribute %s", key)
			}
		}
		return out, nil
	}
	defaults := doc{
		"DelaySeconds": "0", "MaximumMessageSize": "1048576", "MessageRetentionPeriod": "345600",
		"ReceiveMessageWaitTimeSeconds": "0", "VisibilityTimeout": "30", "SqsManagedSseEnabled": "true",
	}
	if fifo {
		defaults = defaults.with(doc{"FifoQueue": "true", "ContentBasedDeduplication": "false", "DeduplicationScope": "queue", "FifoThroughputLimit": "perQueue"})
	}
	q := queues.add(name, c.arn("sqs", name), defaults, c.in.tags("tags"))
	err := c.setQueueAttributes(q)
	queues.put(q)
	return out, err
}

func (c *call) setQueueAttributes(q *record) error {
	ranges := map[string][2]int{
		"DelaySeconds": {0, 900}, "MaximumMessageSize": {1024, 1048576}, "MessageRetentionPeriod": {60, 1209600},
		"ReceiveMessageWaitTimeSeconds": {0, 20}, "VisibilityTimeout": {0, 43200}, "KmsDataKeyReusePeriodSeconds": {60, 86400},
	}
	attrs := c.in.doc("Attributes")
	for key := range attrs {
		value := attrs.str(key)
		invalid := sqsError("InvalidAttributeValue", "", "Invalid value for the parameter %s.", key)
		switch limits, numeric := ranges[key]; {
		case numeric:
			if n, err := strconv.Atoi(value); err != nil || n < limits[0] || n > limits[1] {
				return invalid
			}
		case key == "Policy" || key == "RedrivePolicy" || key == "RedriveAllowPolicy":
			if value != "" && parse(value) == nil {
				return invalid
			}
		case key == "KmsMasterKeyId" || key == "SqsManagedSseEnabled":
		case !q.Attrs.is("FifoQueue") || !q.Attrs.has(key):
			return sqsError("InvalidAttributeName", "", "Unknown Attribute %s.", key)
		}
		if q.Attrs[key] = value; value == "" {
			delete(q.Attrs, key)
		}
	}
	if target := parse(attrs.str("RedrivePolicy")).str("deadLetterTargetArn"); target != "" && !c.table(queueKind).has(c.local("sqs", "", target)) {
		return sqsError("InvalidParameterValue", "", "Value %s for parameter RedrivePolicy is invalid. Reason: Dead letter target does not exist.", attrs.str("RedrivePolicy"))
	}
	if attrs.str("KmsMasterKeyId") != "" {
		q.Attrs["SqsManagedSseEnabled"] = "false"
	}
	if c.table(queuePolicyKind).delete(q.Name); q.Attrs.has("Policy") {
		c.table(queuePolicyKind).add(q.Name, "", nil, nil)
	}
	q.Changed = c.now
	return nil
}

func getQueueAttributes(c *call, q *record) doc {
	attrs := q.Attrs.with(doc{
		"QueueArn": q.ARN, "ApproximateNumberOfMessages": "0",
		"CreatedTimestamp":      strconv.FormatInt(q.Created.Unix(), 10),
		"LastModifiedTimestamp": strconv.FormatInt(q.Changed.Unix(), 10),
	})
	if names := c.in.strs("AttributeNames"); !slices.Contains(names, "All") {
		attrs = attrs.pick(names...)
	}
	return doc{"Attributes": attrs}
}

func listQueues(c *call) (doc, error) {
	urls := []string{}
	_, next := c.table(queueKind).page(c.in.str("QueueNamePrefix"), c.in.str("NextToken"), cmp.Or(c.in.num("MaxResults"), 1000), func(q *record) doc {
		urls = append(urls, c.queueURL(q.Name))
		return doc{}
	})
	if !c.in.has("MaxResults") {
		next = nil // Without it, SQS cuts the list off and does not say so.
	}
	return doc{"QueueUrls": urls, "NextToken": next}, nil
}
