package sandbox

import "slices"

// ownReader lets Cloud Control read a resource that its own service keeps. It cannot change the resource.
type ownReader struct {
	// name turns Cloud Control's identifier into that of the service's record.
	name func(c *call, id string) string
	view modelView
}

func ownReaders() map[string]ownReader {
	itself := func(_ *call, id string) string { return id }
	lastSegment := func(_ *call, id string) string { return after(id, "/") }
	inSNS := func(c *call, id string) string { return c.local("sns", "", id) }
	layerName := func(c *call, id string) string { return c.local("lambda", "layer:", id) }
	attributes := func(_ *call, r *record) doc { return r.Attrs }
	named := func(property string) func(*call, *record) doc {
		return func(_ *call, r *record) doc { return r.Attrs.with(doc{property: r.Name, "Tags": tagList(r.Tags)}) }
	}
	omitting := func(read func(*call, *record) doc, omits ...string) modelView { return modelView{read, omits} }
	return map[string]ownReader{
		queueKind:         {lastSegment, omitting(named("QueueName"))},
		topicKind:         {inSNS, omitting(readTopic, "DeliveryStatusLogging")},
		subscriptionKind:  {inSNS, omitting(attributes)},
		parameterKind:     {itself, omitting(named("Name"), "Policies")},
		roleKind:          {itself, omitting(readRole)},
		profileKind:       {itself, omitting(readProfile)},
		managedPolicyKind: {lastSegment, omitting(readManagedPolicy)},
		bucketPolicyKind:  {itself, omitting(readBucketPolicy)},
		repositoryKind:    {itself, omitting(readRepository, "EmptyOnDelete")},
		secretKind:        {secretName, omitting(readSecret, "SecretString", "GenerateSecretString")},
		mappingKind:       {itself, omitting(readMapping, "SelfManagedEventSource")},
		permissionKind:    {permissionName, omitting(readPermission)},
		urlKind:           {functionPartName, omitting(attributes, "TargetFunctionArn", "Qualifier")},
		eventInvokeKind:   {eventInvokeName, omitting(attributes, "FunctionName", "Qualifier")},
		versionKind:       {functionPartName, omitting(attributes, "FunctionScalingConfig", "ProvisionedConcurrencyConfig", "RuntimePolicy")},
		aliasKind:         {functionPartName, omitting(readAlias, "ProvisionedConcurrencyConfig", "RoutingConfig")},
		layerKind:         {layerName, omitting(readLayer, "Content")},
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

func readProfile(_ *call, profile *record) doc {
	return profile.Attrs.with(doc{"InstanceProfileName": profile.Name, "Roles": profile.Attrs["Role"]})
}

func readManagedPolicy(c *call, policy *record) doc {
	version := c.attrsOf(policyVersionKind, policy.Name+"/"+policy.Attrs.str("DefaultVersionId"))
	model := policy.Attrs.with(doc{"ManagedPolicyName": policy.Name, "PolicyDocument": parse(version.str("PolicyDocument"))})
	for _, noun := range []string{"Role", "User", "Group"} {
		for link := range c.table(policyUserKind).all(policy.ARN + " " + noun + "/") {
			model[noun+"s"] = append(model.strs(noun+"s"), link.Attrs.str(noun+"Name"))
		}
	}
	return model
}

// withOwnReaders extends Cloud Control's GetResource to the types that it cannot provision here.
func withOwnReaders(ops operations) operations {
	provisioned := ops["GetResource"]
	ops["GetResource"] = func(c *call) (doc, error) {
		typeName := c.in.str("TypeName")
		id := c.in.str("Identifier")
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
		model := reader.view.model(c, c.box.schema(typeName), r)
		return doc{"TypeName": typeName, "ResourceDescription": doc{"Identifier": id, "Properties": string(encode(model))}}, nil
	}
	return ops
}

// Unreadable reports whether the sandbox's Cloud Control may leave a property out of what it reads back.
func Unreadable(typeName, property string) bool {
	n, isNative := natives()[typeName]
	if isNative && n.view.read == nil {
		return property != n.name && property != "Tags"
	}
	return slices.Contains(n.view.omits, property) || slices.Contains(ownReaders()[typeName].view.omits, property)
}

// detectResourceDrift answers as CloudFormation does for the many types whose drift it cannot detect.
func detectResourceDrift(c *call, stack *record) (doc, error) {
	if stack.Attrs.str("StackStatus") == "DELETE_COMPLETE" {
		return nil, validationError("Stack with id %s does not exist", stack.ARN)
	}
	return nil, validationError("Drift detection is not supported for ResourceType [%s]", stack.Attrs.doc("Resources").str(c.in.str("LogicalResourceId")))
}
