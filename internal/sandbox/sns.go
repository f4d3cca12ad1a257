package sandbox

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"
)

const (
	topicKind        = "AWS::SNS::Topic"
	topicPolicyKind  = "AWS::SNS::TopicPolicy"
	subscriptionKind = "AWS::SNS::Subscription"
)

func snsOperations() operations {
	topicName := func(c *call) string { return c.local("sns", "", cmp.Or(c.in.str("TopicArn"), c.in.str("ResourceArn"))) }
	subscriptionName := func(c *call) string { return c.local("sns", "", c.in.str("SubscriptionArn")) }
	topic := find(topicKind, topicName, func(*call, string) error { return fail(404, "NotFound", "Topic does not exist") })
	tagged := find(topicKind, topicName, func(*call, string) error { return fail(404, "ResourceNotFound", "Resource does not exist") })
	subscription := find(subscriptionKind, subscriptionName, func(*call, string) error { return fail(404, "NotFound", "Subscription does not exist") })
	return operations{
		"CreateTopic": createTopic,
		"GetTopicAttributes": topic.show(func(_ *call, t *record) doc {
			return doc{"Attributes": entries(t.Attrs.without("DataProtectionPolicy").with(doc{"TopicArn": t.ARN, "Owner": t.Account}))}
		}),
		"SetTopicAttributes": topic.edit(func(c *call, t *record) (doc, error) {
			return nil, c.setTopicAttribute(t, c.in.str("AttributeName"), c.in.str("AttributeValue"))
		}),
		"PutDataProtectionPolicy": topic.set("DataProtectionPolicy"),
		"GetDataProtectionPolicy": topic.show(func(_ *call, t *record) doc { return t.Attrs.pick("DataProtectionPolicy") }),
		"DeleteTopic": func(c *call) (doc, error) {
			c.table(topicKind).delete(topicName(c))
			c.table(topicPolicyKind).delete(topicName(c))
			c.table(subscriptionKind).deleteAll(topicName(c) + ":")
			return nil, nil
		},
		"ListTopics": func(c *call) (doc, error) {
			topics, next := c.table(topicKind).page("", c.in.str("NextToken"), 100, func(t *record) doc { return doc{"TopicArn": t.ARN} })
			return doc{"Topics": topics, "NextToken": next}, nil
		},
		"TagResource":               tagged.tag("Tags"),
		"UntagResource":             tagged.untag("TagKeys"),
		"ListTagsForResource":       tagged.listTags("Tags"),
		"Subscribe":                 topic.with(subscribe),
		"Publish":                   topic.with(publish),
		"GetSubscriptionAttributes": subscription.show(func(_ *call, s *record) doc { return doc{"Attributes": entries(s.Attrs)} }),
		"SetSubscriptionAttributes": subscription.edit(func(c *call, s *record) (doc, error) {
			return nil, setSubscriptionAttribute(s, c.in.str("AttributeName"), c.in.str("AttributeValue"))
		}),
		"Unsubscribe":              subscription.remove(),
		"ListSubscriptions":        func(c *call) (doc, error) { return c.listSubscriptions(""), nil },
		"ListSubscriptionsByTopic": topic.show(func(c *call, t *record) doc { return c.listSubscriptions(t.Name + ":") }),
	}
}

func createTopic(c *call) (doc, error) {
	name, attrs, tags := c.in.str("Name"), c.in.doc("Attributes"), c.in.tags("Tags")
	base, fifo := strings.CutSuffix(name, ".fifo")
	if !validName(base, 256, "-_") || len(name) > 256 || fifo != attrs.is("FifoTopic") {
		return nil, fail(400, "InvalidParameter", "Invalid parameter: Topic Name")
	}
	topics := c.table(topicKind)
	if t := topics.get(name); t != nil {
		for key := range attrs {
			if attrs.str(key) != t.Attrs.str(key) {
				return nil, fail(400, "InvalidParameter", "Invalid parameter: Attributes Reason: Topic already exists with different attributes")
			}
		}
		if len(tags) > 0 && !maps.Equal(tags, t.Tags) {
			return nil, fail(400, "InvalidParameter", "Invalid parameter: Tags Reason: Topic already exists with different tags")
		}
		return doc{"TopicArn": t.ARN}, nil
	}
	arn := c.arn("sns", name)
	policy := doc{"Version": "2008-10-17", "Id": defaultTopicPolicyID, "Statement": []doc{{
		"Sid": "__default_statement_ID", "Effect": "Allow", "Principal": doc{"AWS": "*"}, "Resource": arn,
		"Action": []string{
			"SNS:GetTopicAttributes", "SNS:SetTopicAttributes", "SNS:AddPermission", "SNS:RemovePermission",
			"SNS:DeleteTopic", "SNS:Subscribe", "SNS:ListSubscriptionsByTopic", "SNS:Publish",
		},
		"Condition": doc{"StringEquals": doc{"AWS:SourceOwner": c.account}},
	}}}
	t := topics.add(name, arn, c.in.pick("DataProtectionPolicy").with(doc{"DisplayName": "", "Policy": string(encode(policy))}), tags)
	for key := range attrs {
		if err := c.setTopicAttribute(t, key, attrs.str(key)); err != nil {
			return nil, err
		}
	}
	topics.put(t)
	return doc{"TopicArn": arn}, nil
}

const defaultTopicPolicyID = "__default_policy_ID"

func (c *call) setTopicAttribute(t *record, name, value string) error {
	if name == "Policy" {
		policy := parse(value)
		if !policy.has("Statement") { // A topic always has a policy: it cannot be cleared.
			return fail(400, "InvalidParameter", "Invalid parameter: Policy Error: null")
		}
		if c.table(topicPolicyKind).delete(t.Name); policy.str("Id") != defaultTopicPolicyID {
			c.table(topicPolicyKind).add(t.Name, "", nil, nil)
		}
	}
	if t.Attrs[name] = value; value == "" && name != "DisplayName" {
		delete(t.Attrs, name)
	}
	return nil
}

func subscribe(c *call, t *record) (doc, error) {
	protocol, endpoint, attrs := c.in.str("Protocol"), c.in.str("Endpoint"), c.in.doc("Attributes")
	if !slices.Contains([]string{"http", "https", "email", "email-json", "sms", "sqs", "application", "lambda", "firehose"}, protocol) {
		return nil, fail(400, "InvalidParameter", "Invalid parameter: Amazon SNS does not support this protocol string: %s", protocol)
	}
	if (protocol == "sqs" || protocol == "lambda") && !strings.HasPrefix(endpoint, "arn:") {
		return nil, fail(400, "InvalidParameter", "Invalid parameter: %s endpoint ARN", protocol)
	}
	subscriptions := c.table(subscriptionKind)
	reply := func(s *record) (doc, error) {
		if s.Attrs.is("PendingConfirmation") && !c.in.is("ReturnSubscriptionArn") {
			return doc{"SubscriptionArn": "pending confirmation"}, nil
		}
		return doc{"SubscriptionArn": s.ARN}, nil
	}
	for s := range subscriptions.all(t.Name + ":") {
		if s.Attrs.str("Protocol") != protocol || s.Attrs.str("Endpoint") != endpoint {
			continue
		}
		for key := range attrs {
			if attrs.str(key) != s.Attrs.str(key) {
				return nil, fail(400, "InvalidParameter", "Invalid parameter: Attributes Reason: Subscription already exists with different attributes")
			}
		}
		return reply(s)
	}
	name := t.Name + ":" + uuid.NewString()
	s := subscriptions.add(name, c.arn("sns", name), c.in.pick("Protocol", "Endpoint").with(doc{
		"SubscriptionArn": c.arn("sns", name), "TopicArn": t.ARN, "Owner": c.account, "RawMessageDelivery": "false",
		"PendingConfirmation": strconv.FormatBool(strings.HasPrefix(protocol, "http") || strings.HasPrefix(protocol, "email")),
	}), nil)
	for key := range attrs {
		if err := setSubscriptionAttribute(s, key, attrs.str(key)); err != nil {
			return nil, err
		}
	}
	subscriptions.put(s)
	return reply(s)
}

func setSubscriptionAttribute(s *record, name, value string) error {
	if !slices.Contains([]string{"DeliveryPolicy", "FilterPolicy", "FilterPolicyScope", "RawMessageDelivery", "RedrivePolicy", "ReplayPolicy", "SubscriptionRoleArn"}, name) {
		return fail(400, "InvalidParameter", "Invalid parameter: AttributeName")
	}
	if s.Attrs[name] = value; value == "" || value == "{}" {
		delete(s.Attrs, name)
	}
	return nil
}

func (c *call) listSubscriptions(prefix string) doc {
	list, next := c.table(subscriptionKind).page(prefix, c.in.str("NextToken"), 100, func(s *record) doc {
		item := s.Attrs.pick("SubscriptionArn", "TopicArn", "Owner", "Protocol", "Endpoint")
		if s.Attrs.is("PendingConfirmation") {
			item["SubscriptionArn"] = "PendingConfirmation"
		}
		return item
	})
	return doc{"Subscriptions": list, "NextToken": next}
}
