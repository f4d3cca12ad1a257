package sandbox

import (
	"net/http"
	"strings"

	"github.com/google/uuid"
)

const (
	mappingKind = "AWS::Lambda::EventSourceMapping"
	// mappingIndexKind has a "function-arn uuid" record for each mapping.
	mappingIndexKind = "Lambda::Mapping"
)

func findMapping(c *call) (table, *record, error) {
	return find(mappingKind, func(c *call) string { return c.Labels[0] }, func(*call, string) error {
		return lambdaMissing("The resource you requested does not exist.")
	})(c)
}

func mappingOperations() operations {
	mapping := finder(findMapping)
	return operations{
		"CreateEventSourceMapping": createMapping,
		"GetEventSourceMapping":    mapping.show((*call).describeMapping),
		"UpdateEventSourceMapping": mapping.edit(func(c *call, m *record) (doc, error) {
			if err := c.mappingBusy(m); err != nil {
				return nil, err
			}
			err := c.configureMapping(m)
			return m.Attrs.with(doc{"State": "Updating"}), err
		}),
		"DeleteEventSourceMapping": mapping.with(func(c *call, m *record) (doc, error) {
			c.table(mappingKind).delete(m.Name)
			c.table(mappingIndexKind).delete(m.Attrs.str("FunctionArn") + " " + m.Name)
			c.status = http.StatusAccepted
			return m.Attrs.with(doc{"State": "Deleting"}), c.mappingBusy(m)
		}),
		"ListEventSourceMappings": func(c *call) (doc, error) {
			prefix, source := "", c.query("EventSourceArn")
			if name := c.query("FunctionName"); name != "" {
				prefix = c.functionARN(c.splitFunction(name)) + " "
			}
			return c.lambdaPage("EventSourceMappings", mappingIndexKind, prefix, func(link *record) doc {
				if m := c.table(mappingKind).get(after(link.Name, " ")); source == "" || source == m.Attrs.str("EventSourceArn") {
					return c.describeMapping(m)
				}
				return nil
			}), nil
		},
	}
}

func (c *call) mappingBusy(m *record) error {
	if c.settled(m.Changed) {
		return nil
	}
	return fail(400, "ResourceInUseException", "Cannot change the event source mapping because it is in use.")
}

func (c *call) describeMapping(m *record) doc {
	switch {
	case !c.finished("CREATE", mappingKind, m.Created):
		return m.Attrs.with(doc{"State": "Creating"})
	case !c.settled(m.Changed):
		return m.Attrs.with(doc{"State": "Updating"})
	}
	return m.Attrs
}

func createMapping(c *call) (doc, error) {
	source, batch := c.in.str("EventSourceArn"), 100
	if queue, ours := strings.CutPrefix(source, c.arn("sqs", "")); ours {
		if batch = 10; !c.table(queueKind).has(queue) {
			return nil, lambdaInvalid("Error occurred while ReceiveMessage. SQS Error Code: AWS.SimpleQueueService.NonExistentQueue. SQS Error Message: The specified queue does not exist.")
		}
	}
	function := c.functionARN(c.splitFunction(c.in.str("FunctionName")))
	for link := range c.table(mappingIndexKind).all(function + " ") {
		if m := c.table(mappingKind).get(after(link.Name, " ")); source != "" && m.Attrs.str("EventSourceArn") == source {
			return nil, lambdaConflict("An event source mapping with arn (%q) and function (%q) already exists. Please update or delete the existing mapping with UUID %s", source, function, m.Name)
		}
	}
	id := uuid.NewString()
	arn := c.arn("lambda", "event-source-mapping:"+id)
	m := c.table(mappingKind).add(id, arn, doc{
		"UUID": id, "EventSourceMappingArn": arn, "BatchSize": batch, "MaximumBatchingWindowInSeconds": 0, "State": "Enabled",
	}, c.in.tags("Tags"))
	err := c.configureMapping(m)
	c.table(mappingKind).put(m)
	return m.Attrs.with(doc{"State": "Creating"}), err
}

func (c *call) configureMapping(m *record) error {
	if strings.Contains(c.in.str("EventSourceArn")+m.Attrs.str("EventSourceArn"), ":sqs:") && c.in.has("DestinationConfig") {
		return lambdaInvalid("Unsupported DestinationConfig parameter for given event source mapping type.")
	}
	if c.in.has("FunctionName") {
		name, qualifier := c.splitFunction(c.in.str("FunctionName"))
		if _, err := c.resolveFunction(name, qualifier); err != nil {
			return lambdaInvalid("Function does not exist")
		}
		c.table(mappingIndexKind).delete(m.Attrs.str("FunctionArn") + " " + m.Name)
		m.Attrs["FunctionArn"] = c.functionARN(name, qualifier)
		c.table(mappingIndexKind).add(m.Attrs.str("FunctionArn")+" "+m.Name, "", nil, nil)
	}
	if c.in.has("Enabled") {
		m.Attrs["State"] = map[bool]string{true: "Enabled", false: "Disabled"}[c.in.is("Enabled")]
	}
	m.Attrs, m.Changed = m.Attrs.with(c.in.without("FunctionName", "Enabled", "Tags")).with(doc{"LastModified": epoch(c.now)}), c.now
	c.status = http.StatusAccepted
	return nil
}
