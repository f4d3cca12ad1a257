package deployment_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
)

// part is a resource of a generated stack.
type part struct {
	id, kind string
	// serial stays through renames. Custom names are made from it, and from generation.
	serial int
	named  bool
	// setting changes in place; generation forces a replacement.
	setting, generation int
	uses                *part
	retained, nested    bool
}

// model is a generated stack that edits itself.
type model struct {
	rng    *rand.Rand
	parts  []*part
	serial int
	// clash adds a resource whose name someone else has, so that the deploy fails.
	clash string
}

// kinds maps each kind of part to the kind that it must use, if any.
var kinds = [][2]string{
	{"queue", ""}, {"topic", ""}, {"parameter", ""}, {"role", ""}, {"bucket", ""}, {"logs", ""}, {"table", ""}, {"layer", ""}, {"echo", "any"},
	{"policy", "role"}, {"function", "role"}, {"permission", "function"}, {"version", "function"}, {"subscription", "topic"}, {"queuepolicy", "queue"},
}

func pick[T any](rng *rand.Rand, list []T) T { return list[rng.IntN(len(list))] }

func newModel(rng *rand.Rand) *model {
	m := &model{rng: rng}
	for range 2 + rng.IntN(6) {
		m.add()
	}
	return m
}

func (m *model) add() {
	for {
		kind := pick(m.rng, kinds)
		p := &part{kind: kind[0], named: m.rng.IntN(2) == 0, nested: m.rng.IntN(6) == 0}
		if kind[1] != "" {
			fit := slices.DeleteFunc(slices.Clone(m.parts), func(other *part) bool {
				// One policy or version apiece, since a second would be the same physical thing.
				return other.kind != kind[1] && kind[1] != "any" || (p.kind == "version" || p.kind == "queuepolicy") &&
					slices.ContainsFunc(m.parts, func(q *part) bool { return q.uses == other && q.kind == p.kind })
			})
			if len(fit) == 0 {
				continue
			}
			p.uses = pick(m.rng, fit)
			p.nested = p.uses.nested
		}
		// A retained part that hangs on another would go with it.
		p.retained = slices.Contains([]string{"bucket", "logs", "table", "parameter"}, p.kind) && m.rng.IntN(4) == 0
		m.serial++
		p.serial, p.id = m.serial, fmt.Sprint("R", m.serial)
		p.arrive()
		m.parts = append(m.parts, p)
		return
	}
}

// arrive prepares for a new logical ID. As in CloudFormation, a version needs something new to publish.
func (p *part) arrive() {
	if p.kind == "version" {
		p.uses.setting++
	}
}

func (m *model) remove(p *part) {
	m.parts = slices.DeleteFunc(m.parts, func(q *part) bool { return q == p })
	for _, q := range slices.Clone(m.parts) {
		if q.uses == p {
			m.remove(q)
		}
	}
}

func (m *model) edit() {
	m.clash = ""
	if m.rng.IntN(4) == 0 {
		m.clash = pick(m.rng, []string{"queue", "topic", "bucket", "role"})
	}
	for range 1 + m.rng.IntN(4) {
		if len(m.parts) == 0 {
			m.add()
		}
		p := pick(m.rng, m.parts)
		switch m.serial++; m.rng.IntN(7) {
		case 0, 1:
			m.add()
		case 2:
			m.remove(p)
		case 3:
			p.setting++
		case 4:
			p.generation++
		case 5:
			p.id = fmt.Sprint("R", m.serial)
			p.arrive()
		case 6:
			if !slices.ContainsFunc(m.parts, func(q *part) bool { return q.uses == p && q.kind != "echo" }) && p.uses == nil && !p.retained {
				p.kind = pick(m.rng, []string{"queue", "topic", "parameter"})
				p.generation++
			}
		}
	}
}

type object = map[string]any

func (p *part) declare() object {
	name := fmt.Sprintf("part-%d-%d", p.serial, p.generation)
	var ref, arn object
	if p.uses != nil {
		ref, arn = object{"Ref": p.uses.id}, object{"Fn::GetAtt": []string{p.uses.id, "Arn"}}
	}
	allow := func(statement object) object {
		statement["Effect"], statement["Sid"] = "Allow", fmt.Sprint("S", p.setting)
		return object{"Version": "2012-10-17", "Statement": []any{statement}}
	}
	var typeName, nameProperty string
	var props object
	switch p.kind {
	case "queue":
		typeName, nameProperty, props = "SQS::Queue", "QueueName", object{"VisibilityTimeout": 30 + p.setting}
	case "topic":
		typeName, nameProperty, props = "SNS::Topic", "TopicName", object{"DisplayName": fmt.Sprint("v", p.setting)}
	case "parameter":
		typeName, nameProperty, props = "SSM::Parameter", "Name", object{"Type": "String", "Value": fmt.Sprint("v", p.setting)}
	case "echo":
		typeName, nameProperty = "SSM::Parameter", "Name"
		props = object{"Type": "String", "Value": object{"Fn::Join": []any{"", []any{ref, fmt.Sprint("v", p.setting)}}}}
	case "role":
		typeName, nameProperty, props = "IAM::Role", "RoleName", object{"Description": fmt.Sprint("v", p.setting), "ManagedPolicyArns": []string{"arn:aws:iam::aws:policy/ReadOnlyAccess"},
			"AssumeRolePolicyDocument": allow(object{"Action": "sts:AssumeRole", "Principal": object{"Service": "lambda.amazonaws.com"}})}
	case "bucket":
		typeName, nameProperty, props = "S3::Bucket", "BucketName", object{"VersioningConfiguration": object{"Status": []string{"Enabled", "Suspended"}[p.setting%2]}}
	case "logs":
		typeName, nameProperty, props = "Logs::LogGroup", "LogGroupName", object{"RetentionInDays": []int{1, 7, 30}[p.setting%3]}
	case "table":
		typeName, nameProperty, props = "DynamoDB::Table", "TableName", object{"BillingMode": "PAY_PER_REQUEST", "Tags": []any{object{"Key": fmt.Sprint("k", p.setting), "Value": "v"}},
			"KeySchema": []any{object{"AttributeName": "id", "KeyType": "HASH"}}, "AttributeDefinitions": []any{object{"AttributeName": "id", "AttributeType": "S"}}}
	case "layer":
		typeName, props = "Lambda::LayerVersion", object{"LayerName": fmt.Sprint("layer-", p.serial), "Description": name, "Content": object{"S3Bucket": "theirs", "S3Key": "code.zip"}}
	case "policy":
		typeName, props = "IAM::Policy", object{"PolicyName": name, "Roles": []any{ref}, "PolicyDocument": allow(object{"Action": "sqs:SendMessage", "Resource": "*"})}
	case "function":
		typeName, nameProperty, props = "Lambda::Function", "FunctionName", object{"Role": arn, "Runtime": "nodejs22.x", "Handler": "index.handler",
			"Timeout": 3 + p.setting, "Code": object{"ZipFile": "exports.handler = () => {}"}}
	case "permission":
		typeName, props = "Lambda::Permission", object{"FunctionName": ref, "Action": "lambda:InvokeFunction", "Principal": "sns.amazonaws.com", "SourceArn": "arn:aws:sns:us-east-1:123456789012:" + name}
	case "version":
		typeName, props = "Lambda::Version", object{"FunctionName": ref}
	case "subscription":
		typeName, props = "SNS::Subscription", object{"TopicArn": ref, "Protocol": "sqs", "Endpoint": "arn:aws:sqs:us-east-1:123456789012:" + name, "RawMessageDelivery": p.setting%2 == 0}
	case "queuepolicy":
		typeName, props = "SQS::QueuePolicy", object{"Queues": []any{ref}, "PolicyDocument": allow(object{"Action": "sqs:SendMessage", "Principal": "*", "Resource": arn})}
	}
	if nameProperty != "" && (p.named || p.generation > 0) {
		props[nameProperty] = name
	}
	decl := object{"Type": "AWS::" + typeName, "Properties": props}
	if p.retained {
		decl["DeletionPolicy"], decl["UpdateReplacePolicy"] = "Retain", "Retain"
	}
	return decl
}

// templates returns the stack's template, and that of the stack nested in it at child.json.
func (m *model) templates() (root, child string) {
	outer, inner := object{"Anchor": object{"Type": "AWS::SNS::Topic"}}, object{}
	var all []string
	for _, p := range m.parts {
		if p.nested {
			inner[p.id] = p.declare()
		} else {
			outer[p.id], all = p.declare(), append(all, p.id)
		}
	}
	if len(inner) > 0 {
		inner["Link"] = object{"Type": "AWS::SSM::Parameter", "Properties": object{"Type": "String", "Value": object{"Ref": "Given"}}}
		outer["Child"] = object{"Type": "AWS::CloudFormation::Stack", "Properties": object{"TemplateURL": "child.json", "Parameters": object{"Given": object{"Ref": "Anchor"}}}}
		outer["After"] = object{"Type": "AWS::SSM::Parameter", "Properties": object{"Type": "String", "Value": object{"Fn::GetAtt": "Child.Outputs.Link"}}}
		all = append(all, "After")
	}
	if m.clash != "" {
		decl := (&part{kind: m.clash, named: true}).declare()
		if m.rng.IntN(2) == 0 && len(all) > 0 {
			decl["DependsOn"] = all
		}
		outer["Clash"] = decl
	}
	text := func(v object) string {
		data, _ := json.Marshal(v)
		return string(data)
	}
	return text(object{"Resources": outer}),
		text(object{"Parameters": object{"Given": object{"Type": "String"}}, "Resources": inner, "Outputs": object{"Link": object{"Value": object{"Ref": "Link"}}}})
}
