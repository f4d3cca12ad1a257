package deployment_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/unfold/unfold/deployment"
	"github.com/unfold/unfold/internal/awsx"
)

const (
	readDocument = "PolicyDocument: {Statement: [{Effect: Allow, Action: 's3:GetObject', Resource: '*'}]}"
	inlineRead   = "Policies: [{PolicyName: read, " + readDocument + "}]"
)

func separateRead() string {
	return declare("Read", "AWS::IAM::Policy", "PolicyName: read, Roles: [!Ref Role], "+readDocument)
}

func (w *world) policiesOfRole() []string {
	w.Helper()
	out, err := awsx.Client(w.session(), iam.NewFromConfig).ListRolePolicies(w.Context(), &iam.ListRolePoliciesInput{RoleName: new("r")})
	w.must(err)
	return out.PolicyNames
}

func (w *world) queueAttribute(name types.QueueAttributeName) string {
	w.Helper()
	out, err := awsx.Client(w.session(), sqs.NewFromConfig).GetQueueAttributes(w.Context(),
		&sqs.GetQueueAttributesInput{QueueUrl: &w.live("Q").Ref, AttributeNames: []types.QueueAttributeName{name}})
	w.must(err)
	return out.Attributes[string(name)]
}

func TestAPolicyThatMovesInOrOutOfItsRoleStays(t *testing.T) {
	w := newWorld(t)
	outside, inside := resources(role(""), separateRead()), resources(role(inlineRead))
	for _, text := range []string{outside, inside, outside} {
		w.deploy(text)
		w.equal("the role's policies", w.policiesOfRole(), "[read]")
	}
	w.deploy(resources(role("")))
	w.equal("with no writer left", w.policiesOfRole(), "[]")
}

func TestAPolicyWhoseMoveIsRolledBackStays(t *testing.T) {
	outside, inside := []string{role(""), separateRead()}, []string{role(inlineRead)}
	for last, move := range map[string][2][]string{"Read": {inside, outside}, "Role": {outside, inside}} {
		w := newWorld(t)
		w.deploy(resources(move[0]...))
		w.refuse("CreateQueue")
		_, err := w.try(resources(append(move[1], queue("Bad", "", "DependsOn: "+last))...))
		wantError[*deployment.RolledBackError](t, err, "Bad")
		w.equal("the role's policies", w.policiesOfRole(), "[read]")
	}
}

func TestTheQueuePolicyThatRemainsComesIntoForce(t *testing.T) {
	policy := func(id string, attributes ...string) string {
		return declare(id, "AWS::SQS::QueuePolicy", fmt.Sprintf("Queues: [!Ref Q], PolicyDocument: {Statement: [{Sid: %s}]}", id), attributes...)
	}
	w := newWorld(t)
	w.deploy(resources(queue("Q", ""), policy("Narrow"), policy("Wide", "DependsOn: Narrow")))
	w.equal("the rivalry is warned of", w.said("Narrow"), true)
	w.deploy(resources(queue("Q", ""), policy("Narrow")))
	if inForce := w.queueAttribute("Policy"); !strings.Contains(inForce, "Narrow") {
		t.Fatalf("the queue's policy is %q", inForce)
	}
}

func TestAnUpdateThatIsRefusedForGoodIsRolledBack(t *testing.T) {
	t.Run("whole", func(t *testing.T) {
		w := newWorld(t)
		w.deploy(resources(queue("Q", "")))
		_, err := w.try(resources(queue("Q", "DeduplicationScope: messageGroup, DelaySeconds: 5")))
		wantError[*deployment.RolledBackError](t, err, "DeduplicationScope")
		w.equal("the delay", w.queueAttribute("DelaySeconds"), 0)
	})
	t.Run("after other writes", func(t *testing.T) {
		w := newWorld(t)
		w.deploy(resources(declare("B", "AWS::S3::Bucket", "Tags: [{Key: k, Value: old}]")))
		w.refuse("PutBucketCors", "DeleteBucketCors")
		_, err := w.try(resources(declare("B", "AWS::S3::Bucket",
			"Tags: [{Key: k, Value: new}], CorsConfiguration: {CorsRules: [{AllowedMethods: [GET], AllowedOrigins: ['*']}]}")))
		wantError[*deployment.RolledBackError](t, err, "PutBucketCors")
		if tags := w.held("B", "Tags"); strings.Contains(tags, "new") {
			t.Fatalf("the bucket has %s", tags)
		}
	})
}
