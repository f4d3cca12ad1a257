package sandbox

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
)

const (
	// stackKind maps each live stack's name to its ID.
	stackKind = "AWS::CloudFormation::Stack"
	// stackHistoryKind holds every stack, deleted ones too, as "name/uuid".
	stackHistoryKind = "CloudFormation::Stack"
	exportKind       = "CloudFormation::Export"

	inReview  = "REVIEW_IN_PROGRESS"
	stackPage = 100
)

// Stack is a CloudFormation stack for a test to plant. Only Name is needed.
type Stack struct {
	Name            string
	Account, Region string            // DefaultAccount and us-east-1 if empty
	Status          string            // CREATE_COMPLETE if empty
	Age             time.Duration     // how long ago it was created
	Outputs         map[string]string // by key
	Exports         map[string]string // from an output's key to its export's name
	Resources       map[string]string // from logical ID to type; nothing is made for them
}

// Plant adds a stack as if someone else had deployed it, and returns its ID.
// It panics if the sandbox's folder cannot be written.
func (s *Sandbox) Plant(stack Stack) (id string) {
	c := s.as(cmp.Or(stack.Account, DefaultAccount), cmp.Or(stack.Region, "us-east-1"))
	must(c.update(func() error {
		c.now = c.now.Add(-stack.Age)
		var outputs []doc
		for _, key := range slices.Sorted(maps.Keys(stack.Outputs)) {
			output := doc{"OutputKey": key, "OutputValue": mangle(stack.Outputs[key])}
			if name := stack.Exports[key]; name != "" {
				output["ExportName"] = name
			}
			outputs = append(outputs, output)
		}
		id = c.addStack(stack.Name, doc{"StackStatus": cmp.Or(stack.Status, "CREATE_COMPLETE"), "Outputs": outputs, "Resources": stack.Resources}).ARN
		for key, name := range stack.Exports {
			c.table(exportKind).add(name, "", doc{"Name": name, "Value": stack.Outputs[key], "ExportingStackId": id}, nil)
		}
		return nil
	}))
	return id
}

func cloudFormationOperations() operations {
	stack, changeSet := finder(findStack), finder(findChangeSet)
	return operations{
		"CreateChangeSet":   createChangeSet,
		"DescribeChangeSet": changeSet.show((*call).describeChangeSet),
		"DeleteChangeSet": changeSet.with(func(c *call, cs *record) (doc, error) {
			if c.describeChangeSet(cs).str("Status") == "CREATE_IN_PROGRESS" {
				return nil, fail(400, "InvalidChangeSetStatus", "Cannot delete ChangeSet in status CREATE_IN_PROGRESS")
			}
			c.table(changeSetKind).delete(cs.Name)
			return nil, nil
		}),
		"GetTemplate":              getTemplate,
		"DetectStackResourceDrift": stack.with(detectResourceDrift),
		"DescribeStacks": func(c *call) (doc, error) {
			if c.in.has("StackName") {
				return stack.show(func(c *call, s *record) doc { return doc{"Stacks": []doc{c.describeStack(s)}} })(c)
			}
			list, next := c.table(stackKind).page("", c.in.str("NextToken"), stackPage, func(live *record) doc { return c.describeStack(c.stackByID(live.ARN)) })
			return doc{"Stacks": list, "NextToken": next}, nil
		},
		"ListStacks": func(c *call) (doc, error) {
			// The filter applies after a page is cut, so an empty page need not be the last.
			list, next := c.table(stackHistoryKind).page("", c.in.str("NextToken"), stackPage, c.describeStack)
			if filter := c.in.strs("StackStatusFilter"); len(filter) > 0 {
				list = slices.DeleteFunc(list, func(s doc) bool { return !slices.Contains(filter, s.str("StackStatus")) })
			}
			return doc{"StackSummaries": list, "NextToken": next}, nil
		},
		"ListStackResources":     stack.show(func(_ *call, s *record) doc { return doc{"StackResourceSummaries": stackResources(s)} }),
		"DescribeStackResources": stack.show(func(_ *call, s *record) doc { return doc{"StackResources": stackResources(s)} }),
		"ListExports": func(c *call) (doc, error) {
			list, next := c.table(exportKind).page("", c.in.str("NextToken"), stackPage, func(e *record) doc { return e.Attrs })
			return doc{"Exports": list, "NextToken": next}, nil
		},
		"DescribeStackEvents": stack.show(func(_ *call, s *record) doc { return doc{"StackEvents": s.Attrs.doc("Work").docs("Events")} }),
		"DescribeType":        describeType,
		"CreateStack":         createStack,
		"UpdateStack":         stack.with(updateStack),
		"DeleteStack":         deleteStack,
	}
}

func validationError(format string, args ...any) error {
	return fail(400, "ValidationError", format, args...)
}

// mangle does what CloudFormation does to the text that it returns.
func mangle(text string) string {
	return strings.Map(func(r rune) rune {
		if r > 0x7f {
			return '?'
		}
		return r
	}, text)
}

func (c *call) addStack(name string, attrs doc) *record {
	key := name + "/" + uuid.NewString()
	arn := c.arn("cloudformation", "stack/"+key)
	c.table(stackKind).add(name, arn, nil, nil)
	return c.table(stackHistoryKind).add(key, arn, attrs.with(doc{"StackName": name, "StackId": arn}), nil)
}

func (c *call) stackByID(id string) *record {
	return c.table(stackHistoryKind).get(c.local("cloudformation", "stack/", id))
}

// findStack finds a live stack by name, or any stack by ID.
func findStack(c *call) (table, *record, error) {
	id := c.in.str("StackName")
	if live := c.table(stackKind).get(id); live != nil {
		id = live.ARN
	}
	if s := c.stackByID(id); s != nil {
		return c.table(stackHistoryKind), s, nil
	}
	return table{}, nil, validationError("Stack with id %s does not exist", id)
}

func (c *call) describeStack(s *record) doc {
	out := s.Attrs.without("Resources", "Work").with(doc{"CreationTime": s.Created, "Tags": tagList(s.Tags)})
	if out.str("StackStatus") == "DELETE_COMPLETE" && !c.settled(s.Changed) {
		out["StackStatus"] = "DELETE_IN_PROGRESS"
	} else if busy := s.Attrs.doc("Work").str("Busy"); busy != "" && !c.settled(s.Changed) {
		out["StackStatus"] = busy
	}
	return out
}

func stackResources(s *record) []doc {
	list, types := []doc{}, s.Attrs.doc("Resources")
	for _, id := range slices.Sorted(maps.Keys(types)) {
		list = append(list, doc{"LogicalResourceId": id, "ResourceType": types[id], "ResourceStatus": "CREATE_COMPLETE", "LastUpdatedTimestamp": s.Created})
	}
	return list
}

// deleteStack succeeds on a stack that is not there.
func deleteStack(c *call) (doc, error) {
	t, s, err := findStack(c)
	if err != nil || s.Attrs.str("StackStatus") == "DELETE_COMPLETE" || s.Attrs.has("Work") && !c.emptyStack(s) {
		return nil, nil
	}
	for _, output := range s.Attrs.docs("Outputs") {
		c.table(exportKind).delete(output.str("ExportName"))
	}
	c.table(changeSetKind).deleteAll(s.Name + "/")
	c.table(stackKind).delete(s.Attrs.str("StackName"))
	s.Attrs["StackStatus"], s.Changed = "DELETE_COMPLETE", c.now
	t.put(s)
	return nil, nil
}
