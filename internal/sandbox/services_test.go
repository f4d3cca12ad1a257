package sandbox_test

import (
	"context"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	dynamotypes "github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	lambdatypes "github.com/aws/aws-sdk-go-v2/service/lambda/types"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	"github.com/aws/aws-sdk-go-v2/service/sns"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	sqstypes "github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/unfold/unfold/internal/sandbox"
	"github.com/unfold/unfold/internal/testkit"
)

func TestARoleLeadsIntoItsOwnAccount(t *testing.T) {
	ctx, s := t.Context(), testkit.Start(t)
	cfg := s.ConfigFor(testkit.Account, "cn-north-1")
	cfg.Credentials = stscreds.NewAssumeRoleProvider(sts.NewFromConfig(cfg), "arn:aws-cn:iam::222222222222:role/deployer", func(o *stscreds.AssumeRoleOptions) { o.RoleSessionName = "me" })
	equal(t, *must(sts.NewFromConfig(cfg).GetCallerIdentity(ctx, nil)).Arn, "arn:aws-cn:sts::222222222222:assumed-role/deployer/me")
	must(sqs.NewFromConfig(cfg).CreateQueue(ctx, &sqs.CreateQueueInput{QueueName: new("q")}))
	equal(t, s.Inventory(), []sandbox.Item{{Account: "222222222222", Region: "cn-north-1", Type: "AWS::SQS::Queue", Name: "q", ARN: "arn:aws-cn:sqs:cn-north-1:222222222222:q"}})
	equal(t, code(sqs.NewFromConfig(s.Config).GetQueueUrl(ctx, &sqs.GetQueueUrlInput{QueueName: new("q")})), "AWS.SimpleQueueService.NonExistentQueue")
}

func TestQueues(t *testing.T) {
	now, advance := clock()
	ctx, s := t.Context(), testkit.StartWith(t, sandbox.Options{Now: now, Settle: time.Minute})
	c := sqs.NewFromConfig(s.Config)
	create := func(delay string) (*sqs.CreateQueueOutput, error) {
		return c.CreateQueue(ctx, &sqs.CreateQueueInput{QueueName: new("q"), Attributes: map[string]string{"DelaySeconds": delay}, Tags: map[string]string{"a": "b"}})
	}
	equal(t, code(create("901")), "InvalidAttributeValue")
	equal(t, inventory(s), nil)
	queue := must(create("5")).QueueUrl
	equal(t, code(create("5")), "")
	equal(t, code(create("6")), "QueueAlreadyExists")
	must(c.SetQueueAttributes(ctx, &sqs.SetQueueAttributesInput{QueueUrl: queue, Attributes: map[string]string{"Policy": policy}}))
	equal(t, must(c.GetQueueAttributes(ctx, &sqs.GetQueueAttributesInput{QueueUrl: queue, AttributeNames: []sqstypes.QueueAttributeName{"DelaySeconds"}})).Attributes, map[string]string{"DelaySeconds": "5"})
	equal(t, must(c.ListQueueTags(ctx, &sqs.ListQueueTagsInput{QueueUrl: queue})).Tags, map[string]string{"a": "b"})
	equal(t, inventory(s), []string{"AWS::SQS::Queue q", "AWS::SQS::QueuePolicy q"})
	must(c.DeleteQueue(ctx, &sqs.DeleteQueueInput{QueueUrl: queue}))
	equal(t, code(create("5")), "AWS.SimpleQueueService.QueueDeletedRecently")
	advance(time.Minute)
	must(create("5"))
}

func TestTopicsListInPages(t *testing.T) {
	ctx, s := t.Context(), testkit.Start(t)
	c := sns.NewFromConfig(s.Config)
	var topic *string
	for i := range 101 {
		topic = must(c.CreateTopic(ctx, &sns.CreateTopicInput{Name: new(fmt.Sprint("t", i)), Attributes: map[string]string{"DisplayName": "é & co"}})).TopicArn
	}
	equal(t, must(c.GetTopicAttributes(ctx, &sns.GetTopicAttributesInput{TopicArn: topic})).Attributes["DisplayName"], "é & co")
	page := must(c.ListTopics(ctx, nil))
	equal(t, []int{len(page.Topics), len(must(c.ListTopics(ctx, &sns.ListTopicsInput{NextToken: page.NextToken})).Topics)}, []int{100, 1})
	in := &sns.SubscribeInput{TopicArn: topic, Protocol: new("sqs"), Endpoint: new("arn:aws:sqs:us-east-1:123456789012:q")}
	equal(t, must(c.Subscribe(ctx, in)).SubscriptionArn, must(c.Subscribe(ctx, in)).SubscriptionArn)
	must(c.DeleteTopic(ctx, &sns.DeleteTopicInput{TopicArn: topic}))
	equal(t, len(s.Inventory()), 100)
}

func TestParametersAndSecretsKeepVersions(t *testing.T) {
	ctx, s := t.Context(), testkit.Start(t)
	p := ssm.NewFromConfig(s.Config)
	must(p.PutParameter(ctx, &ssm.PutParameterInput{Name: new("/a"), Type: "SecureString", Value: new("one")}))
	equal(t, code(p.PutParameter(ctx, &ssm.PutParameterInput{Name: new("/a"), Value: new("two")})), "ParameterAlreadyExists")
	must(p.PutParameter(ctx, &ssm.PutParameterInput{Name: new("/a"), Value: new("two"), Overwrite: new(true)}))
	got := must(p.GetParameters(ctx, &ssm.GetParametersInput{Names: []string{"/a:1", "/a", "/b"}, WithDecryption: new(true)}))
	equal(t, []string{*got.Parameters[0].Value, *got.Parameters[1].Value, got.InvalidParameters[0]}, []string{"one", "two", "/b"})

	c := secretsmanager.NewFromConfig(s.Config)
	id := must(c.CreateSecret(ctx, &secretsmanager.CreateSecretInput{Name: new("s"), SecretString: new("one")})).ARN
	must(c.PutSecretValue(ctx, &secretsmanager.PutSecretValueInput{SecretId: new("s"), SecretString: new("two")}))
	equal(t, *must(c.GetSecretValue(ctx, &secretsmanager.GetSecretValueInput{SecretId: id, VersionStage: new("AWSPREVIOUS")})).SecretString, "one")
	old := must(c.GetSecretValue(ctx, &secretsmanager.GetSecretValueInput{SecretId: id, VersionStage: new("AWSPREVIOUS")})).VersionId
	move := &secretsmanager.UpdateSecretVersionStageInput{SecretId: id, VersionStage: new("AWSCURRENT"), MoveToVersionId: old}
	equal(t, code(c.UpdateSecretVersionStage(ctx, move)), "InvalidParameterException")
	move.RemoveFromVersionId = must(c.GetSecretValue(ctx, &secretsmanager.GetSecretValueInput{SecretId: id})).VersionId
	must(c.UpdateSecretVersionStage(ctx, move))
	equal(t, *must(c.GetSecretValue(ctx, &secretsmanager.GetSecretValueInput{SecretId: id})).SecretString, "one")
	must(c.DeleteSecret(ctx, &secretsmanager.DeleteSecretInput{SecretId: id}))
	equal(t, code(c.CreateSecret(ctx, &secretsmanager.CreateSecretInput{Name: new("s")})), "InvalidRequestException")
}

func TestIAMRefusesToDeleteWhatIsInUse(t *testing.T) {
	ctx, s := t.Context(), testkit.Start(t)
	c, name := iam.NewFromConfig(s.Config), new("r")
	role := must(c.CreateRole(ctx, &iam.CreateRoleInput{RoleName: name, Path: new("/p/"), AssumeRolePolicyDocument: new(policy)})).Role
	equal(t, *role.Arn, "arn:aws:iam::123456789012:role/p/r")
	equal(t, *role.AssumeRolePolicyDocument, url.QueryEscape(policy))
	managed := must(c.CreatePolicy(ctx, &iam.CreatePolicyInput{PolicyName: name, PolicyDocument: new(policy)})).Policy.Arn
	must(c.AttachRolePolicy(ctx, &iam.AttachRolePolicyInput{RoleName: name, PolicyArn: managed}))
	must(c.PutRolePolicy(ctx, &iam.PutRolePolicyInput{RoleName: name, PolicyName: new("inline"), PolicyDocument: new(policy)}))
	must(c.CreateInstanceProfile(ctx, &iam.CreateInstanceProfileInput{InstanceProfileName: name}))
	must(c.AddRoleToInstanceProfile(ctx, &iam.AddRoleToInstanceProfileInput{InstanceProfileName: name, RoleName: name}))
	equal(t, must(c.ListRolePolicies(ctx, &iam.ListRolePoliciesInput{RoleName: name})).PolicyNames, []string{"inline"})
	equal(t, must(c.ListEntitiesForPolicy(ctx, &iam.ListEntitiesForPolicyInput{PolicyArn: managed})).PolicyRoles[0].RoleName, name)
	equal(t, code(c.DeletePolicy(ctx, &iam.DeletePolicyInput{PolicyArn: managed})), "DeleteConflict")
	remove := func() string { return code(c.DeleteRole(ctx, &iam.DeleteRoleInput{RoleName: name})) }
	equal(t, remove(), "DeleteConflict")
	must(c.DetachRolePolicy(ctx, &iam.DetachRolePolicyInput{RoleName: name, PolicyArn: managed}))
	equal(t, remove(), "DeleteConflict")
	must(c.DeleteRolePolicy(ctx, &iam.DeleteRolePolicyInput{RoleName: name, PolicyName: new("inline")}))
	equal(t, remove(), "DeleteConflict")
	must(c.RemoveRoleFromInstanceProfile(ctx, &iam.RemoveRoleFromInstanceProfileInput{InstanceProfileName: name, RoleName: name}))
	equal(t, remove(), "")
	equal(t, inventory(s), []string{"AWS::IAM::InstanceProfile r", "AWS::IAM::ManagedPolicy r"})
}

func TestFunctions(t *testing.T) {
	now, advance := clock()
	ctx, s := t.Context(), testkit.StartWith(t, sandbox.Options{Now: now, Settle: time.Second, Invoke: func(_ context.Context, in sandbox.Invocation) ([]byte, error) {
		return fmt.Appendf(nil, "%s %s %s", in.Code, in.Environment["A"], in.Payload), nil
	}})
	c, name := lambda.NewFromConfig(s.Config), new("f")
	must(withBucket(t, s).PutObject(ctx, object("code", "PKzip")))
	in := &lambda.CreateFunctionInput{
		FunctionName: name, Runtime: "nodejs22.x", Handler: new("index.handler"), Environment: &lambdatypes.Environment{Variables: map[string]string{"A": "b"}},
		Role: must(iam.NewFromConfig(s.Config).CreateRole(ctx, &iam.CreateRoleInput{RoleName: name, AssumeRolePolicyDocument: new(policy)})).Role.Arn,
		Code: &lambdatypes.FunctionCode{S3Bucket: new(bucket), S3Key: new("code")},
	}
	if _, err := c.CreateFunction(ctx, in); err == nil || !strings.Contains(err.Error(), "cannot be assumed") {
		t.Fatalf("a new role was usable at once: %v", err)
	}
	advance(time.Second)
	arn := must(c.CreateFunction(ctx, in)).FunctionArn
	publish := func() (*lambda.PublishVersionOutput, error) {
		return c.PublishVersion(ctx, &lambda.PublishVersionInput{FunctionName: arn})
	}
	equal(t, code(publish()), "ResourceConflictException")
	advance(time.Second)
	equal(t, *must(publish()).Version+*must(publish()).Version, "11")
	must(c.CreateAlias(ctx, &lambda.CreateAliasInput{FunctionName: name, Name: new("live"), FunctionVersion: new("1")}))
	must(c.UpdateFunctionCode(ctx, &lambda.UpdateFunctionCodeInput{FunctionName: name, ZipFile: []byte("PKnew")}))
	equal(t, string(must(c.Invoke(ctx, &lambda.InvokeInput{FunctionName: new(*arn + ":live"), Payload: []byte("in")})).Payload), "PKzip b in")
	equal(t, code(c.DeleteFunction(ctx, &lambda.DeleteFunctionInput{FunctionName: name, Qualifier: new("1")})), "ResourceConflictException")

	permit := &lambda.AddPermissionInput{FunctionName: name, StatementId: new("s"), Action: new("lambda:InvokeFunction"), Principal: new("sns.amazonaws.com")}
	must(c.AddPermission(ctx, permit))
	equal(t, code(c.AddPermission(ctx, permit)), "ResourceConflictException")
	must(sqs.NewFromConfig(s.Config).CreateQueue(ctx, &sqs.CreateQueueInput{QueueName: new("q")}))
	mapping := &lambda.CreateEventSourceMappingInput{FunctionName: name, EventSourceArn: new("arn:aws:sqs:us-east-1:123456789012:q")}
	id := must(c.CreateEventSourceMapping(ctx, mapping)).UUID
	equal(t, code(c.CreateEventSourceMapping(ctx, mapping)), "ResourceConflictException")
	must(c.DeleteFunction(ctx, &lambda.DeleteFunctionInput{FunctionName: name}))
	equal(t, inventory(s), []string{"AWS::IAM::Role f", "AWS::Lambda::EventSourceMapping " + *id, "AWS::S3::Bucket things", "AWS::SQS::Queue q"})
}

func TestTablesAndLogGroups(t *testing.T) {
	ctx, s := t.Context(), testkit.Start(t)
	c, name := dynamodb.NewFromConfig(s.Config), new("table")
	key := func(name string) []dynamotypes.KeySchemaElement {
		return []dynamotypes.KeySchemaElement{{AttributeName: &name, KeyType: "HASH"}}
	}
	defined := func(name string) []dynamotypes.AttributeDefinition {
		return []dynamotypes.AttributeDefinition{{AttributeName: &name, AttributeType: "S"}}
	}
	created := must(c.CreateTable(ctx, &dynamodb.CreateTableInput{TableName: name, KeySchema: key("id"), AttributeDefinitions: defined("id"), BillingMode: "PAY_PER_REQUEST"}))
	equal(t, created.TableDescription.TableStatus, "CREATING")
	index := func(name string) dynamotypes.GlobalSecondaryIndexUpdate {
		return dynamotypes.GlobalSecondaryIndexUpdate{Create: &dynamotypes.CreateGlobalSecondaryIndexAction{IndexName: &name, KeySchema: key("by"), Projection: &dynamotypes.Projection{}}}
	}
	update := &dynamodb.UpdateTableInput{TableName: name, AttributeDefinitions: defined("by"), GlobalSecondaryIndexUpdates: []dynamotypes.GlobalSecondaryIndexUpdate{index("one"), index("two")}}
	equal(t, code(c.UpdateTable(ctx, update)), "LimitExceededException")
	update.GlobalSecondaryIndexUpdates = update.GlobalSecondaryIndexUpdates[:1]
	must(c.UpdateTable(ctx, update))
	table := must(c.DescribeTable(ctx, &dynamodb.DescribeTableInput{TableName: name})).Table
	equal(t, fmt.Sprint(table.TableStatus, len(table.GlobalSecondaryIndexes), len(table.AttributeDefinitions)), "ACTIVE1 2")

	logs := cloudwatchlogs.NewFromConfig(s.Config)
	must(logs.CreateLogGroup(ctx, &cloudwatchlogs.CreateLogGroupInput{LogGroupName: name}))
	must(logs.PutRetentionPolicy(ctx, &cloudwatchlogs.PutRetentionPolicyInput{LogGroupName: name, RetentionInDays: new(int32(7))}))
	group := must(logs.DescribeLogGroups(ctx, &cloudwatchlogs.DescribeLogGroupsInput{LogGroupNamePrefix: name})).LogGroups[0]
	equal(t, fmt.Sprint(*group.RetentionInDays, *group.Arn), "7arn:aws:logs:us-east-1:123456789012:log-group:table:*")
}

// BenchmarkAccountSize compares a queue's life in an account of 5,000 queues with that in an empty one.
func BenchmarkAccountSize(b *testing.B) {
	ctx := b.Context()
	clients := []*sqs.Client{sqs.NewFromConfig(testkit.Start(b).Config), sqs.NewFromConfig(testkit.Start(b).Config)}
	for i := range 5000 {
		must(clients[1].CreateQueue(ctx, &sqs.CreateQueueInput{QueueName: new(fmt.Sprint("q", i))}))
	}
	var spent [2]time.Duration
	for b.Loop() {
		for i, c := range clients {
			start := time.Now()
			must(c.DeleteQueue(ctx, &sqs.DeleteQueueInput{QueueUrl: must(c.CreateQueue(ctx, &sqs.CreateQueueInput{QueueName: new("a")})).QueueUrl}))
			spent[i] += time.Since(start)
		}
	}
	b.ReportMetric(float64(spent[1])/float64(spent[0]), "full/empty")
}
