package deployment_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/unfold/unfold/deployment"
	"github.com/unfold/unfold/internal/risk"
	"github.com/unfold/unfold/internal/sandbox"
	"github.com/unfold/unfold/internal/testkit"
	"github.com/unfold/unfold/template"
	"github.com/unfold/unfold/template/expand"
)

// gadgetSchema is that of a type which Cloud Control serves.
const gadgetSchema = `{"typeName": "Acme::Shop::Gadget", "primaryIdentifier": ["/properties/Id"], "readOnlyProperties": ["/properties/Id"],
 "properties": {"Id": {"type": "string"}, "Size": {"type": "integer"}, "RoleArn": {"type": "string"}}, "tagging": {"taggable": false},
 "handlers": {"create": {"permissions": ["shop:Make", "iam:PassRole"]}, "read": {"permissions": ["shop:Get"]},
  "update": {"permissions": ["shop:Resize"]}, "delete": {"permissions": ["shop:Scrap"]}, "list": {"permissions": ["shop:List"]}}}`

func newGuardedWorld(t *testing.T) (*world, *authority) {
	guard := &authority{}
	return newWorldWith(t, sandbox.Options{
		Schema: func(typeName string) string { return map[string]string{"Acme::Shop::Gadget": gadgetSchema}[typeName] },
		Macro: func(context.Context, template.Env, expand.Call) (*template.Node, error) {
			return template.Load("testdata/sam.expanded.json")
		},
	}, guard.enforce), guard
}

func (w *world) tryPermissions(stacks []deployment.Stack, lifetime bool, options ...option) (policy statements, err error) {
	onlyPlans := func(o *deployment.Options) { o.Macros.Deploying = false }
	err = w.run(append(options, onlyPlans), func(d *deployment.Deployer) error {
		policies, err := d.Permissions(w.Context(), stacks, lifetime)
		policy = statementsOf(policies[testkit.Account])
		return err
	})
	return policy, err
}

func (w *world) permissions(stacks []deployment.Stack, lifetime bool, options ...option) statements {
	w.Helper()
	policy, err := w.tryPermissions(stacks, lifetime, options...)
	w.must(err)
	return policy
}

// everyKind has most kinds of thing that a policy must name. Each version changes them all, and replaces the named queue.
func everyKind(version int) string {
	return strings.ReplaceAll(`
Parameters:
  Password: {Type: String, NoEcho: true, Default: hunter2-hunter2}
Resources:
  Queue: {Type: AWS::SQS::Queue, Properties: {DelaySeconds: @}}
  Named: {Type: AWS::SQS::Queue, Properties: {QueueName: named-@}}
  QueuePolicy: {Type: AWS::SQS::QueuePolicy, Properties: {Queues: [!Ref Named], PolicyDocument: {Id: v@, Statement: []}}}
  Topic: {Type: AWS::SNS::Topic, Properties: {DisplayName: v@, Tags: [{Key: k@, Value: v}]}}
  Subscription: {Type: AWS::SNS::Subscription, Properties: {TopicArn: !Ref Topic, Protocol: sqs, Endpoint: !GetAtt Named.Arn}}
  Bucket:
    Type: AWS::S3::Bucket
    Properties:
      VersioningConfiguration: {Status: Enabled}
      LifecycleConfiguration: {Rules: [{Status: Enabled, ExpirationInDays: @}]}
  BucketPolicy: {Type: AWS::S3::BucketPolicy, Properties: {Bucket: !Ref Bucket, PolicyDocument: {Id: v@, Statement: []}}}
  Table:
    Type: AWS::DynamoDB::Table
    Properties:
      BillingMode: PAY_PER_REQUEST
      KeySchema: [{AttributeName: id, KeyType: HASH}]
      AttributeDefinitions: [{AttributeName: id, AttributeType: S}]
      TimeToLiveSpecification: {AttributeName: ends, Enabled: true}
      Tags: [{Key: k@, Value: v}]
  Role:
    Type: AWS::IAM::Role
    Properties:
      Description: v@
      AssumeRolePolicyDocument: {Statement: [{Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}]}
  Policy:
    Type: AWS::IAM::Policy
    Properties: {PolicyName: p, Roles: [!Ref Role], PolicyDocument: {Statement: [{Effect: Allow, Action: sqs:SendMessage, Resource: !GetAtt Named.Arn}]}}
  Managed:
    Type: AWS::IAM::ManagedPolicy
    Properties: {Roles: [!Ref Role], PolicyDocument: {Statement: [{Sid: v@, Effect: Allow, Action: sqs:GetQueueUrl, Resource: '*'}]}}
  Function:
    Type: AWS::Lambda::Function
    Properties:
      Role: !GetAtt Role.Arn
      Runtime: nodejs22.x
      Handler: index.handler
      Code: code.js
      ReservedConcurrentExecutions: @
      Environment: {Variables: {PASSWORD: !Ref Password, KEY: !Sub '{{resolve:secretsmanager:${Secret}}}', V: v@}}
  Permission: {Type: AWS::Lambda::Permission, Properties: {FunctionName: !Ref Function, Action: lambda:InvokeFunction, Principal: sns.amazonaws.com}}
  Logs: {Type: AWS::Logs::LogGroup, Properties: {LogGroupName: !Sub '/aws/lambda/${Function}', RetentionInDays: @}}
  Secret: {Type: AWS::SecretsManager::Secret, Properties: {SecretString: version-@}}
  Vpc: {Type: AWS::EC2::VPC, Properties: {CidrBlock: 10.0.0.0/16, Tags: [{Key: k@, Value: v}]}}
  Subnet: {Type: AWS::EC2::Subnet, Properties: {VpcId: !Ref Vpc, CidrBlock: 10.0.@.0/24, AvailabilityZone: !Select [0, !GetAZs '']}}
  Gadget: {Type: Acme::Shop::Gadget, Properties: {Size: @, RoleArn: !GetAtt Role.Arn}}
  Child: {Type: AWS::CloudFormation::Stack, Properties: {TemplateURL: child.yaml, Parameters: {Delay: @}}}
  Last:
    Type: AWS::SSM::Parameter
    DependsOn: [QueuePolicy, Subscription, BucketPolicy, Table, Policy, Managed, Permission, Logs, Subnet, Gadget, Child, Queue]
    Properties: {Type: String, Value: v@}
Outputs:
  Queue: {Value: !Ref Queue, Export: {Name: queue}}
`, "@", fmt.Sprint(version))
}

func TestThePrintedPolicyServesADeployAndItsRollback(t *testing.T) {
	w, guard := newGuardedWorld(t)
	w.write("child.yaml", "Parameters: {Delay: {Type: Number}}\nResources: {Queue: {Type: AWS::SQS::Queue, Properties: {DelaySeconds: !Ref Delay}}}")
	for _, version := range []int{1, 3} {
		w.write("code.js", fmt.Sprint("// ", version))
		guard.impose(w.permissions(w.plain(everyKind(version)), false))

		w.refuse("PutParameter")
		_, err := w.try(everyKind(version))
		w.inject(nil)
		w.equal("denied in the rollback", guard.impose(guard.policy), "[]")
		wantError[*deployment.RolledBackError](t, err, "refused by the test")

		_, err = w.try(everyKind(version))
		w.equal("denied in the deploy", guard.impose(nil), "[]")
		w.must(err)
	}

	guard.impose(w.permissions(w.plain(everyKind(3)), true))
	_, err := w.try(strings.ReplaceAll(everyKind(5), "named-5", "named-3"))
	w.equal("denied in a later update", guard.impose(guard.policy), "[]")
	w.must(err)
	err = w.destroy()
	w.equal("denied in the destroy", guard.impose(nil), "[]")
	w.must(err)
}

func TestThePrintedPolicyAllowsNoMore(t *testing.T) {
	w, _ := newGuardedWorld(t)
	w.write("child.yaml", "Parameters: {Delay: {Type: Number}}\nResources: {Queue: {Type: AWS::SQS::Queue}}")
	w.write("code.js", "")
	const here = testkit.Region + ":" + testkit.Account + ":"
	const stateOf = "arn:aws:s3:::unfold-state-" + testkit.Account + "-" + testkit.Region + "/stacks/" + testkit.Account + "/" + testkit.Region + "/"
	check := func(policy statements, want map[string]bool) {
		t.Helper()
		for asked, allowed := range want {
			action, resource, _ := strings.Cut(asked, " ")
			if policy.allow(access{action: action, resource: resource}) != allowed {
				t.Errorf("%s should be allowed: %v", asked, allowed)
			}
		}
	}
	first := w.permissions(w.plain(everyKind(1)), false)
	check(first, map[string]bool{
		"sqs:CreateQueue arn:aws:sqs:" + here + "named-1":                    true,
		"sqs:DeleteQueue arn:aws:sqs:" + here + "another":                    false,
		"iam:PassRole arn:aws:iam::" + testkit.Account + ":role/App-Role-X":  true,
		"iam:PassRole arn:aws:iam::" + testkit.Account + ":role/Admin":       false,
		"iam:PutRolePolicy arn:aws:iam::" + testkit.Account + ":role/Admin":  false,
		"secretsmanager:GetSecretValue arn:aws:secretsmanager:" + here + "x": false,
		"s3:GetObject arn:aws:s3:::another/key":                              false,
		"s3:PutObject " + stateOf + "App.json":                               true,
		"s3:PutObject " + stateOf + "Other.json":                             false,
		"kms:Decrypt arn:aws:kms:" + here + "key/id":                         false,
		"shop:Make *": true, "shop:Scrap *": true, "shop:Resize *": false,
	})
	text, _ := json.Marshal(first)
	w.equal("the policy shows a secret", strings.Contains(string(text), "hunter2"), false)

	w.deploy(everyKind(1))
	resized := w.permissions(w.plain(strings.Replace(everyKind(1), "Size: 1", "Size: 2", 1)), false)
	check(resized, map[string]bool{
		"shop:Resize *": true, "shop:Scrap *": false, "sqs:DeleteQueue arn:aws:sqs:" + here + "named-1": false, "kms:CreateKey *": false,
		"s3:CreateBucket arn:aws:s3:::unfold-state-" + testkit.Account + "-" + testkit.Region: false,
	})
}

func TestThePrintedPolicyServesMacrosAndTheBridge(t *testing.T) {
	w, guard := newGuardedWorld(t)
	options := []option{tier(t, "Acme::Shop::Gadget=bridge"), func(o *deployment.Options) { o.Macros.NoCache = true }}
	for _, text := range []string{w.testdata("sam.yaml"), resources(declare("G", "Acme::Shop::Gadget", "Size: 1"))} {
		guard.impose(w.permissions(w.plain(text), false, options...))
		_, err := w.try(text, options...)
		w.equal("denied", guard.impose(nil), "[]")
		w.must(err)
	}
}

func TestAPolicyThatWouldLackSomethingIsRefused(t *testing.T) {
	w, _ := newGuardedWorld(t)
	stacks := w.plain(resources(declare("User", "AWS::IAM::User", "UserName: u")))
	_, err := w.tryPermissions(stacks, false)
	wantError[*risk.Error](t, err, "the schema of AWS::IAM::User lists no permissions")
	policy := w.permissions(stacks, false, accept("unknown-permissions"))
	w.equal("it has the rest", slices.ContainsFunc(policy, func(s map[string]any) bool { return fits(s["Action"], "cloudformation:CreateResource") }), true)
}

// wantNamed fails if a policy allows one of some actions on a resource that is not the stack's.
func (w *world) wantNamed(policy statements, asked ...string) {
	w.Helper()
	for _, pair := range asked {
		action, resource, _ := strings.Cut(pair, " ")
		resource = strings.ReplaceAll(resource, "@", testkit.Region+":"+testkit.Account)
		w.equal(pair, policy.allow(access{action: action, resource: "arn:aws:" + resource}), false)
	}
}

func TestThePrintedPolicyServesRealApps(t *testing.T) {
	for _, app := range []string{"api", "functions", "instances", "service", "site", "vpc-functions"} {
		t.Run(app, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				guard := &authority{}
				w := modelWorld(t, atOnce, guard.enforce)
				first := w.testdata("apps/" + app + ".json")
				for _, text := range []string{first, strings.ReplaceAll(first, "revision-1", "revision-2"), resources(parameter("Last", "x"))} {
					guard.impose(w.permissions(w.plain(text), false, accept("unknown-permissions")))
					_, err := w.try(text)
					w.equal("denied", guard.impose(nil), "[]")
					w.must(err)
				}
			})
		})
	}
}

func TestThePrintedPolicyNamesWhatExistsByItsID(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := modelWorld(t, atOnce)
		for app, others := range map[string][]string{
			"api":       {"apigateway:DELETE apigateway:" + testkit.Region + "::/restapis/other"},
			"instances": {"ec2:TerminateInstances ec2:@:instance/i-other", "ec2:DeleteVpc ec2:@:vpc/vpc-other", "ec2:RunInstances ec2:@:instance/*"},
			"site":      {"cloudfront:DeleteDistribution cloudfront::" + testkit.Account + ":distribution/OTHER"},
			"service": {
				"ecs:DeleteService ecs:@:service/other/other", "ecs:DeleteCluster ecs:@:cluster/other", "ec2:DeleteRoute ec2:@:route-table/rtb-other",
				"ec2:RevokeSecurityGroupIngress ec2:@:security-group/sg-other", "elasticloadbalancing:DeleteLoadBalancer elasticloadbalancing:@:loadbalancer/app/other/1",
			},
		} {
			w.deploy(w.testdata("apps/" + app + ".json"))
			w.wantNamed(w.permissions(w.plain(resources(parameter("Last", "x"))), false, accept("unknown-permissions")), others...)
			w.must(w.destroy())
		}
	})
}

func TestThePrintedPolicyNamesAKeyAndAZone(t *testing.T) {
	w, guard := newGuardedWorld(t)
	key := func(description string) string { return declare("Key", "AWS::KMS::Key", "Description: "+description) }
	guard.impose(w.permissions(w.plain(resources(key("a"))), false))
	_, err := w.try(resources(key("a")))
	w.equal("denied", guard.impose(nil), "[]")
	w.must(err)
	record := func(zone string) statements {
		text := resources(key("c"), declare("R", "AWS::Route53::RecordSet", zone+", Name: a.example.com, Type: A, TTL: 1, ResourceRecords: [192.0.2.1]"))
		return w.permissions(w.plain(text), false)
	}
	w.wantNamed(record("HostedZoneId: Z1"), "kms:PutKeyPolicy kms:@:key/other", "route53:ChangeResourceRecordSets route53:::hostedzone/Z2")
	own := access{action: "kms:UpdateKeyDescription", resource: w.live("Key").Attributes["Arn"].(string)}
	w.equal("its own key", record("HostedZoneId: Z1").allow(own), true)
	for _, zone := range []string{"HostedZoneId: Z1", "HostedZoneId: /hostedzone/Z1", "HostedZoneName: example.com."} {
		w.equal(zone, record(zone).allow(access{action: "route53:ChangeResourceRecordSets", resource: "arn:aws:route53:::hostedzone/Z1"}), true)
	}
}

func TestALifetimePolicyServesTheReplacementOfAHost(t *testing.T) {
	w, guard := newGuardedWorld(t)
	network := func(block string) string {
		return resources(
			declare("Vpc", "AWS::EC2::VPC", "CidrBlock: "+block),
			declare("Gateway", "AWS::EC2::InternetGateway", ""),
			declare("Table", "AWS::EC2::RouteTable", "VpcId: !Ref Vpc"),
			declare("Attached", "AWS::EC2::VPCGatewayAttachment", "VpcId: !Ref Vpc, InternetGatewayId: !Ref Gateway"),
			"Out: {Type: AWS::EC2::Route, DependsOn: Attached, Properties: {RouteTableId: !Ref Table, DestinationCidrBlock: 0.0.0.0/0, GatewayId: !Ref Gateway}}")
	}
	w.deploy(network("10.0.0.0/16"))
	guard.impose(w.permissions(w.plain(network("10.0.0.0/16")), true))
	_, err := w.try(network("10.1.0.0/16"))
	w.equal("denied", guard.impose(nil), "[]")
	w.must(err)
}

func TestPermissionsLooksForTheStoresOnce(t *testing.T) {
	w, _ := newGuardedWorld(t)
	w.permissions(w.assembly(producer("q"), consumer), false)
	w.equal("the looks for the key", w.Calls.Count("kms", "DescribeKey"), 1)
}
