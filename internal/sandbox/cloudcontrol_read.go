package sandbox

// ownReader gives Cloud Control's view of a resource that its own service keeps, so that drift
// can be found in the sandbox. It cannot change the resource.
type ownReader struct {
	// name turns Cloud Control's identifier into that of the service's record.
	name func(c *call, id string) string
	read func(c *call, r *record) doc
}

func ownReaders() map[string]ownReader {
	itself := func(_ *call, id string) string { return id }
	inSNS := func(c *call, id string) string { return c.local("sns", "", id) }
	attributes := func(_ *call, r *record) doc { return r.Attrs }
	named := func(property string) func(*call, *record) doc {
		return func(_ *call, r *record) doc { return r.Attrs.with(doc{property: r.Name, "Tags": tagList(r.Tags)}) }
	}
	return map[string]ownReader{
		queueKind:        {func(_ *call, id string) string { return after(id, "/") }, named("QueueName")},
		topicKind:        {inSNS, readTopic},
		subscriptionKind: {inSNS, attributes},
		parameterKind:    {itself, named("Name")},
		roleKind:         {itself, readRole},
	}
}

func readTopic(c *call, topic *record) doc {
	subscriptions := []doc{}
	for s := range c.table(subscriptionKind).all(topic.Name + ":") {
		subscriptions = append(subscriptions, s.Attrs.pick("Protocol", "Endpoint"))
	}
	return topic.Attrs.with(doc{"TopicName": topic.Name, "Tags": tagList(topic.Tags), "Subscription": subscriptions})
}

func readRole(c *call, role *record) doc {
	policies := []doc{}
	for p := range c.table("AWS::IAM::RolePolicy").all(role.Name + "/") {
		policies = append(policies, doc{"PolicyName": p.Attrs["PolicyName"], "PolicyDocument": parse(p.Attrs.str("PolicyDocument"))})
	}
	attached := []string{}
	for link := range c.table("IAM::AttachedRole").all(role.Name + "/") {
		attached = append(attached, link.Attrs.str("PolicyArn"))
	}
	return role.Attrs.with(doc{
		"RoleName": role.Name, "Tags": tagList(role.Tags), "Policies": policies, "ManagedPolicyArns": attached,
		"AssumeRolePolicyDocument": parse(role.Attrs.str("AssumeRolePolicyDocument")),
	})
}

// withOwnReaders extends Cloud Control's GetResource to the types that it cannot provision here.
func withOwnReaders(ops operations) operations {
	provisioned := ops["GetResource"]
	ops["GetResource"] = func(c *call) (doc, error) {
		typeName, id := c.in.str("TypeName"), c.in.str("Identifier")
		reader, readable := ownReaders()[typeName]
		switch {
		case c.provisionable(schema{name: typeName}) == nil:
			return provisioned(c)
		case !readable:
			return nil, fail(400, "UnsupportedActionException", "The sandbox's Cloud Control does not read %s", typeName)
		}
		r := c.table(typeName).get(reader.name(c, id))
		if r == nil {
			return nil, fail(404, "ResourceNotFoundException", "Resource of type '%s' with identifier '%s' was not found.", typeName, id)
		}
		return doc{"TypeName": typeName, "ResourceDescription": doc{"Identifier": id, "Properties": string(encode(reader.read(c, r)))}}, nil
	}
	return ops
}

// Unreadable reports whether the sandbox's Cloud Control may leave a property out of what it reads back.
func Unreadable(typeName, property string) bool {
	n, isNative := natives()[typeName]
	if !isNative {
		return typeName == topicKind && property == "DeliveryStatusLogging"
	}
	_, shared := n.shared[property]
	hasTags := property == "Tags" && typeName != bucketKind
	return !shared && !hasTags && property != n.name
}

// detectResourceDrift answers as CloudFormation does for the many types whose drift it cannot detect.
func detectResourceDrift(c *call, stack *record) (doc, error) {
	if stack.Attrs.str("StackStatus") == "DELETE_COMPLETE" {
		return nil, validationError("Stack with id %s does not exist", stack.ARN)
	}
	return nil, validationError("Drift detection is not supported for ResourceType [%s]", stack.Attrs.doc("Resources").str(c.in.str("LogicalResourceId")))
}
