package deployment_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/aws/aws-sdk-go-v2/credentials"

	"github.com/unfold/unfold/deployment"
	"github.com/unfold/unfold/internal/awsx"
	"github.com/unfold/unfold/internal/risk"
	"github.com/unfold/unfold/internal/roles"
	"github.com/unfold/unfold/internal/sandbox"
	"github.com/unfold/unfold/internal/sandbox/fault"
	"github.com/unfold/unfold/internal/sandbox/wire"
	"github.com/unfold/unfold/internal/testkit"
	"github.com/unfold/unfold/internal/value"
)

const farAccount = "222222222222"

// bootstrap makes the roles, and the stores.
func (w *world) bootstrap(trust roles.Trust) {
	w.Helper()
	trust.ExecutionPolicies = []string{"arn:aws:iam::aws:policy/AmazonSQSFullAccess"}
	text, err := trust.Template()
	w.must(err)
	w.must(w.run(nil, func(d *deployment.Deployer) error {
		stack, err := d.RolesStack(w.Context(), deployment.Target{}, w.write("roles.yaml", text), len(trust.Repositories) > 0)
		w.must(err)
		_, _, err = d.Bootstrap(w.Context(), deployment.Target{})
		w.must(err)
		_, err = d.Deploy(w.Context(), []deployment.Stack{stack}, "")
		return err
	}))
}

// role returns who may assume one of the roles, and what it may do besides its execution policies.
func (w *world) role(logicalID string) (trusts, allows statements) {
	snap, err := w.stacks().Read(w.Context(), roles.Stack)
	w.must(err)
	properties := snap.Live(addresses([]string{logicalID})[0]).Properties
	shared := snap.Live(addresses([]string{"Planning"})[0]).Properties
	own := value.At(value.List(properties["Policies"])[0], "PolicyDocument")
	return statementsOf(properties["AssumeRolePolicyDocument"]), statementsOf(own, shared["PolicyDocument"])
}

func TestAPullRequestCanAssumeOnlyThePlanRole(t *testing.T) {
	w := newWorld(t)
	w.bootstrap(roles.Trust{Accounts: []string{farAccount}, Repositories: []string{"acme/shop"}})
	plan, _ := w.role("PlanRole")
	deploy, _ := w.role("DeployRole")
	snap, err := w.stacks().Read(t.Context(), roles.Stack)
	w.must(err)
	job := func(subject, ref string) access {
		return access{action: "sts:AssumeRoleWithWebIdentity", principal: "Federated " + snap.Live(addresses([]string{roles.ProviderID})[0]).Ref, keys: map[string]string{
			roles.GitHubIssuer + ":aud": "sts.amazonaws.com", roles.GitHubIssuer + ":sub": "repo:" + subject, roles.GitHubIssuer + ":ref": "refs/" + ref}}
	}
	caller := func(account, role string) access {
		return access{action: "sts:AssumeRole", principal: "AWS arn:aws:iam::" + account + ":root", keys: map[string]string{"aws:PrincipalArn": roles.ARN("aws", account, role)}}
	}
	for _, c := range []struct {
		who  access
		want string
	}{
		{job("acme/shop:ref:refs/heads/main", "heads/main"), "true true"},
		{job("acme/shop:environment:production", "heads/main"), "true true"},
		{job("acme@12/shop@34:environment:production", "heads/main"), "true true"},
		{job("acme/shop:pull_request", "pull/7/merge"), "true false"},
		{job("acme/shop:pull_request", "heads/main"), "true false"},
		{job("acme/shop:environment:production", "pull/7/merge"), "true false"},
		{job("acme/shop:ref:refs/heads/topic", "heads/topic"), "true false"},
		{job("acme/shopping:ref:refs/heads/main", "heads/main"), "false false"},
		{job("acme-not@1/shop@2:ref:refs/heads/main", "heads/main"), "false false"},
		{caller(farAccount, roles.Deploy), "true true"},
		{caller(farAccount, roles.Plan), "true false"},
		{caller("333333333333", roles.Deploy), "false false"},
	} {
		w.equal(fmt.Sprint("plan and deploy for ", c.who), fmt.Sprint(plan.allow(c.who), deploy.allow(c.who)), c.want)
	}
}

func TestThePlanRolePlansAndTheDeployRoleDeploys(t *testing.T) {
	w, guard := newGuardedWorld(t)
	w.bootstrap(roles.Trust{Accounts: []string{farAccount}})
	_, plan := w.role("PlanRole")
	_, deploy := w.role("DeployRole")
	deploy = append(deploy, map[string]any{"Effect": "Allow", "Action": "sqs:*", "Resource": "*"})
	app := func(delay int) []deployment.Stack {
		// The padding sends the template to CloudFormation by way of the state bucket.
		return w.plain(fmt.Sprintf("Transform: AWS::LanguageExtensions\nMetadata: {Padding: %s}\n", strings.Repeat("x", 60_000))+
			"Parameters: {Password: {Type: String, NoEcho: true}}\n"+
			resources(declare("Q", "AWS::SQS::Queue", fmt.Sprintf("DelaySeconds: %d, Tags: [{Key: k, Value: !Ref Password}]", delay))), "Password=hunter2-hunter2")
	}
	guard.impose(deploy)
	_, err := w.tryIn(t.Context(), app(1))
	w.equal("denied to the deploy role", guard.impose(plan), "[]")
	w.must(err)

	reports := w.diff(app(2))
	w.equal("the plan", reports[0].Outcome, deployment.Planned)
	for _, denied := range guard.impose(plan) {
		if !strings.HasPrefix(denied, "kms:Decrypt") && !strings.Contains(denied, "/macro-cache/") {
			t.Errorf("denied to the plan role: %s", denied)
		}
	}
	_, err = w.tryIn(t.Context(), app(2))
	w.equal("the plan role deployed", err == nil, false)

	const bucket = "arn:aws:s3:::unfold-state-" + testkit.Account + "-" + testkit.Region
	for _, asked := range []string{
		"s3:PutObject " + bucket + "/macro-cache/k.json", "s3:PutObject " + bucket + "/stacks/App.json", "s3:GetObject " + bucket + "/exchange/responses/r",
		"s3:GetObjectVersion " + bucket + "/stacks/App.json", "s3:PutObject arn:aws:s3:::unfold-assets-" + testkit.Account + "-" + testkit.Region + "/k",
		"secretsmanager:GetSecretValue *", "lambda:GetFunction *", "cloudformation:ExecuteChangeSet *", "sts:AssumeRole " + roles.ARN("aws", farAccount, roles.Deploy),
	} {
		action, resource, _ := strings.Cut(asked, " ")
		w.equal("the plan role may "+asked, plan.allow(access{action: action, resource: resource}), false)
	}
	everything := statements{{"Effect": "Allow", "Action": "*", "Resource": "*"}}
	w.equal("a key's policy can let it decrypt", append(plan, everything...).allow(access{action: "kms:Decrypt"}), false)
	widening := access{action: "iam:UpdateAssumeRolePolicy", resource: roles.ARN("aws", testkit.Account, roles.Deploy)}
	w.equal("the deploy role can change whom it trusts", append(deploy, everything...).allow(widening), false)
}

// assumptions records each AssumeRole as "role session external-id", and denies the roles whose ARNs hold a word.
type assumptions struct {
	mu     sync.Mutex
	denied []string
	seen   []string
}

func (a *assumptions) watch(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		call, _ := wire.Read(r)
		if call.Operation == "AssumeRole" {
			a.mu.Lock()
			defer a.mu.Unlock()
			if slices.ContainsFunc(a.denied, func(word string) bool { return strings.Contains(call.Target(), word) }) {
				fault.Error(403, "AccessDenied", "not authorized to perform: sts:AssumeRole")(w, r, next)
				return
			}
			_, role, _ := strings.Cut(call.Target(), ":role/")
			a.seen = append(a.seen, fmt.Sprint(role, " ", call.Input["RoleSessionName"], " ", call.Input["ExternalId"]))
		}
		next.ServeHTTP(w, r)
	})
}

func TestAnotherAccountsRolesAreFoundByName(t *testing.T) {
	sts := &assumptions{denied: []string{roles.Deploy}}
	w := newWorld(t, sts.watch)
	far := producer("q")
	far.environment = "aws://" + farAccount + "/eu-west-1"

	_, err := w.tryIn(t.Context(), w.assembly(far))
	wantError[*deployment.RefusedError](t, err, "Producer is bound to account 222222222222, but the credentials belong to 123456789012, and cannot assume unfold-deploy")
	w.equal("the account", len(w.Inventory()), 0)
	w.diff(w.assembly(far), func(o *deployment.Options) { o.NamedRoles = []string{roles.Deploy, roles.Plan} })

	sts.denied = nil
	w.deployAll(w.assembly(far))
	w.diff(w.assembly(far), func(o *deployment.Options) {
		o.Roles = []string{roles.ARN("aws", farAccount, "ci/own")}
		o.ExternalID = "acme"
	})
	w.equal("the roles", strings.Join(sts.seen, ", "), "unfold-plan sandbox <nil>, unfold-deploy sandbox <nil>, ci/own sandbox acme")
	w.must(w.run(nil, func(d *deployment.Deployer) error {
		record, err := d.Read(t.Context(), deployment.Target{Name: "Producer", Account: farAccount, Region: "eu-west-1"})
		w.must(err)
		w.equal("who deployed", record.Principal, "arn:aws:sts::222222222222:assumed-role/unfold-deploy/sandbox")
		return nil
	}))
}

// acrossAccounts is an app as the CDK writes it: neither stack depends on the other, and unfold may not assume the template's role.
func acrossAccounts(queue string) (reader, writer artifact) {
	writer = producer(queue)
	writer.environment = "aws://" + farAccount + "/eu-west-1"
	reader = artifact{name: "Reader", environment: "aws://" + testkit.Account + "/" + testkit.Region, template: resources(parameter("Uses",
		`{'Fn::GetStackOutput': {StackName: Producer, OutputName: Name, Region: eu-west-1, RoleArn: !Sub 'arn:${AWS::Partition}:iam::`+farAccount+`:role/Publish'}}`))}
	return reader, writer
}

func TestAReaderInAnotherAccountNeverKeepsADeletedValue(t *testing.T) {
	sts := &assumptions{denied: []string{"Publish"}}
	w := newWorld(t, sts.watch)
	queues := func() (names []string) {
		for _, item := range w.Inventory() {
			if item.Type == "AWS::SQS::Queue" {
				names = append(names, item.Name)
			}
		}
		return slices.Sorted(slices.Values(names))
	}
	w.deployAll(w.assembly(acrossAccounts("one")))
	w.equal("the value", w.ssm("Uses"), "one")

	reader, writer := acrossAccounts("two")
	producerAlone := []deployment.Target{{Name: "Producer", Account: farAccount, Region: "eu-west-1"}}
	destroy := func(targets []deployment.Target) error {
		return w.run(nil, func(d *deployment.Deployer) error {
			_, err := d.Destroy(t.Context(), targets, false)
			return err
		})
	}
	const inUse = "Reader (123456789012, us-east-1) reads it through the output Name"
	_, err := w.tryIn(t.Context(), w.assembly(writer))
	wantError[*risk.Error](t, err, inUse)
	wantError[*risk.Error](t, destroy(producerAlone), inUse)

	w.inject(func(call fault.Call) fault.Fault {
		if call.Operation == "PutParameter" && call.Target == "Uses" {
			return fault.Error(400, "InvalidParameter", "refused by the test")
		}
		return nil
	})
	_, err = w.tryIn(t.Context(), w.assembly(reader, writer))
	w.inject(nil)
	wantError[*deployment.PartialError](t, err, "Reader was not deployed")
	w.equal("after the reader failed", queues(), "[one two]")
	_, err = w.tryIn(t.Context(), w.assembly(writer))
	wantError[*risk.Error](t, err, inUse)

	w.deployAll(w.assembly(reader, writer))
	w.equal("once both are deployed", fmt.Sprint(w.ssm("Uses"), queues()), "two[two]")

	// A caller who cannot see the reader's account goes by its mark, which the reader's destroy removes.
	inFarAccount := func(o *deployment.Options) {
		cfg := w.Config.Copy()
		cfg.Credentials = credentials.NewStaticCredentialsProvider(sandbox.AccessKey(farAccount), "secret", "")
		o.Session = awsx.FromConfig(cfg).Hurried(w.haste)
	}
	sts.denied = []string{"Publish", testkit.Account}
	_, writer = acrossAccounts("three")
	_, err = w.tryIn(t.Context(), w.assembly(writer), inFarAccount)
	wantError[*risk.Error](t, err, "its state cannot be read")
	w.must(destroy([]deployment.Target{{Name: "Reader"}}))
	w.deployAll(w.assembly(writer), inFarAccount)
	w.equal("at last", queues(), "[three]")
}

func TestARoleThatTrustsAMissingRoleOfTheCDKsIsRefused(t *testing.T) {
	const executionRole = "cdk-hnb659fds-cfn-exec-role-" + testkit.Account + "-us-east-1"
	trusting := func(principal string) string {
		return "AssumeRolePolicyDocument: {Statement: [{Effect: Allow, Action: sts:AssumeRole, Principal: " + principal + "}]}"
	}
	publisher := artifact{name: "Producer", environment: "aws://" + farAccount + "/eu-west-1", template: resources(declare("Publish", "AWS::IAM::Role",
		trusting("{AWS: !Sub 'arn:${AWS::Partition}:iam::"+testkit.Account+":role/"+executionRole+"'}")))}
	w := newWorld(t)
	_, err := w.tryIn(t.Context(), w.assembly(publisher))
	wantError[*risk.Error](t, err, "Producer: Publish: it trusts "+executionRole+": run `cdk bootstrap aws://123456789012/us-east-1`")
	w.equal("changed", w.writesOutsideState(), "[]")

	w.deploy(resources(declare("Made", "AWS::IAM::Role", "RoleName: "+executionRole+", "+trusting("{Service: cloudformation.amazonaws.com}"))))
	w.deployAll(w.assembly(publisher))
}
