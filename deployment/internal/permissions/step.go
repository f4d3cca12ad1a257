package permissions

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"github.com/unfold/unfold/analyzer"
	"github.com/unfold/unfold/deployment/internal/provider"
	"github.com/unfold/unfold/deployment/internal/provider/custom"
	"github.com/unfold/unfold/deployment/internal/provider/kit"
	"github.com/unfold/unfold/deployment/internal/schema"
	"github.com/unfold/unfold/internal/risk"
	"github.com/unfold/unfold/internal/value"
)

// workOf returns what a step and its rollback may do to a resource. Whatever is made may have to be deleted again.
// What a plan removes is deleted after the commit, and so is never made again.
func (s *survey) workOf(step *analyzer.Step) kit.Work {
	stays := !step.Removes()
	if s.Lifetime {
		return kit.Work{Makes: stays, Deletes: true, Updates: stays}
	}
	switch step.Action {
	case analyzer.Keep, analyzer.Record, analyzer.Retain:
		return kit.Work{Updates: step.TakesOver()}
	case analyzer.Update:
		mayMake := step.MayReplace || step.Displaces != nil || step.Prior.Incomplete
		return kit.Work{Makes: mayMake, Deletes: mayMake || step.Clears != nil, Updates: true}
	default:
		return kit.Work{Makes: stays, Deletes: true, Updates: step.TakesOver()}
	}
}

// handlersFor names those of a schema that do some work. Reading and listing find a resource again after a kill.
func handlersFor(w kit.Work) []string {
	names := []string{"read", "list"}
	if w.Makes {
		names = append(names, "create")
	}
	if w.Deletes {
		names = append(names, "delete")
	}
	if w.Updates {
		names = append(names, "update")
	}
	return names
}

func (s *survey) allowStep(ctx context.Context, step *analyzer.Step) error {
	if step.Type == analyzer.NestedStack {
		if url, _ := step.Properties["TemplateURL"].(string); url != "" {
			s.allow("s3:GetObject", s.objectAt(url))
		}
		return nil
	}
	w := s.workOf(step)
	if w == (kit.Work{}) {
		return nil
	}
	for _, properties := range propertiesOf(step) {
		s.allowSecretsIn(step.Address.Stack, properties)
	}
	if _, isOurs := custom.Lookup(step.Type); isOurs {
		s.allowHandler(step)
		return nil
	}
	s.allowPolicies(step)
	tiers := []string{step.Tier}
	for _, res := range recordedOf(step) {
		tiers = append(tiers, res.Tier)
	}
	if w.Updates && directNeeds()[step.Type].LeavesUpdates {
		tiers = append(tiers, string(provider.CloudControl))
	}
	for _, tier := range slices.Compact(slices.Sorted(slices.Values(tiers))) {
		if err := s.allowTier(ctx, step, w, provider.Tier(tier)); err != nil {
			return err
		}
	}
	return nil
}

func (s *survey) allowTier(ctx context.Context, step *analyzer.Step, w kit.Work, tier provider.Tier) error {
	switch tier {
	case provider.SDK:
		s.allowDirect(step, w)
	case provider.CloudControl:
		s.allow("cloudformation:GetResource ListResources GetResourceRequestStatus ListResourceRequests", anything)
		if w.Makes {
			s.allow("cloudformation:CreateResource", anything)
		}
		if w.Deletes {
			s.allow("cloudformation:DeleteResource", anything)
		}
		if w.Updates {
			s.allow("cloudformation:UpdateResource", anything)
		}
	case provider.Bridge:
		s.allowExchange()
		s.allow("cloudformation:CreateStack UpdateStack DeleteStack DescribeStacks DescribeStackEvents SetStackPolicy ContinueUpdateRollback",
			s.arn("cloudformation:stack/unfold-bridge-*"))
	default:
		return nil
	}
	if step.Type == cdkMetadata {
		return nil
	}
	described, err := s.Schema(ctx, step.Type)
	if err != nil {
		return err
	}
	var actions []string
	for _, handler := range handlersFor(w) {
		actions = append(actions, described.Permissions[handler]...)
	}
	if tier == provider.SDK {
		s.allowImplied(step, actions)
		return nil
	}
	if len(actions) == 0 {
		s.risks = append(s.risks, risk.New(risk.UnknownPermissions, step.Address.String(), "the schema of %s lists no permissions", step.Type))
	}
	// A schema does not say which actions take a resource. A direct provider that leaves its updates to the handler does.
	var scoped []string
	if step.Tier == string(provider.SDK) {
		scoped, _ = directNeeds()[step.Type].For(kit.Work{Deletes: true, Updates: true})
	}
	for _, action := range append(actions, described.Permissions[schema.Tagging]...) {
		switch {
		case action == passRole:
			s.allowPassing(step)
		case slices.Contains(scoped, action):
			s.allow(action, s.subjects(step)...)
		default:
			s.allow(action, anything)
		}
	}
	return nil
}

func (s *survey) allowDirect(step *analyzer.Step, w kit.Work) {
	row := directNeeds()[step.Type]
	scoped, unscoped := row.For(w, propertiesOf(step)...)
	s.allow(strings.Join(scoped, " "), s.subjects(step)...)
	s.allow(strings.Join(unscoped, " "), anything)
	for _, properties := range propertiesOf(step) {
		for _, location := range []string{"Code", "Content", "BodyS3Location", "DefinitionS3Location"} {
			s.allowObject(value.Object(properties[location]))
		}
	}
	if row.PassesRoles {
		s.allowPassing(step)
	}
}

// allowObject is for code or a definition, which is read as the caller.
func (s *survey) allowObject(location map[string]any) {
	texts := map[string]string{}
	eachText(location, func(key, text string) { texts[strings.TrimPrefix(key, "S3")] = wildcard(text) })
	bucket := texts["Bucket"]
	if bucket == "" {
		return
	}
	// The key changes with the content.
	s.allow("s3:GetObject", s.arn("s3:"+bucket+"/*"))
	if cmp.Or(texts["ObjectVersion"], texts["Version"]) != "" {
		s.allow("s3:GetObjectVersion", s.arn("s3:"+bucket+"/*"))
	}
}

// allowImplied takes from a schema's actions those that a service makes as the caller, such as the use
// of a key. A direct provider calls no other, and they count only if the properties point to their service.
func (s *survey) allowImplied(step *analyzer.Step, actions []string) {
	var mentions strings.Builder
	for _, properties := range propertiesOf(step) {
		eachText(properties, func(key, _ string) { mentions.WriteString(strings.ToLower(key) + " ") })
	}
	isMentioned := func(word string) bool { return strings.Contains(mentions.String(), word) }
	for _, action := range actions {
		service, _, _ := strings.Cut(action, ":")
		isOwn := strings.EqualFold(service, strings.Split(step.Type, "::")[1])
		if !isOwn && slices.ContainsFunc(pointsTo[service], isMentioned) {
			s.allow(action, anything)
		}
	}
}

// pointsTo holds, by service, parts of the names of the properties that bring it into another service's call.
var pointsTo = map[string][]string{
	"acm":               {"certificate"},
	"ec2":               {"subnet", "vpc"},
	"elasticfilesystem": {"localmountpath"},
	"firehose":          {"firehose"},
	"kinesis":           {"streamarn"},
	"kms":               {"kms"},
	"logs":              {"destinationarn", "loggrouparn"},
	"s3tables":          {"tablebucket"},
}

const passRole = "iam:PassRole"

// allowPassing allows a step to hand its service the roles that its properties name.
func (s *survey) allowPassing(step *analyzer.Step) {
	for _, properties := range propertiesOf(step) {
		eachText(properties, func(key, text string) {
			key = strings.ToLower(key)
			switch {
			case strings.Contains(key, "instanceprofile"): // Its role is not in these properties.
				s.allow(passRole, s.arn("iam:role/*"))
			case strings.Contains(text, ":role/") && strings.HasPrefix(text, "arn:"), s.refersToRole(step, text), namesRole(key):
				s.allow(passRole, s.named(step.Address.Stack, text, role)...)
			}
		})
	}
}

func namesRole(key string) bool {
	endsIn := func(ending string) bool { return strings.HasSuffix(key, ending) }
	return slices.ContainsFunc([]string{"role", "roles", "rolearn", "rolearns", "rolename"}, endsIn)
}

func (s *survey) refersToRole(from *analyzer.Step, text string) bool {
	step := s.referredTo(from.Address.Stack, text)
	return step != nil && step.Type == role
}

// allowHandler is for a custom resource or a wait condition.
func (s *survey) allowHandler(step *analyzer.Step) {
	s.allowExchange()
	for _, properties := range propertiesOf(step) {
		eachText(properties["ServiceToken"], func(_, token string) {
			service := s.serviceOf(step, token)
			if service != "lambda" {
				s.allow("sns:Publish", s.named(step.Address.Stack, token, topic)...)
			}
			if service != "sns" {
				// A handler that is denied because its role is new is restarted, and the log of one that fails is shown.
				s.allow("lambda:InvokeFunction GetFunction UpdateFunctionConfiguration", s.named(step.Address.Stack, token, function)...)
				s.allow("logs:FilterLogEvents", s.arn("logs:log-group:/aws/lambda/*"))
			}
		})
	}
}

// serviceOf returns that of a service token, or "" if it is not known yet.
func (s *survey) serviceOf(from *analyzer.Step, token string) string {
	if parsed, err := arn.Parse(token); err == nil {
		return parsed.Service
	}
	if step := s.referredTo(from.Address.Stack, token); step != nil {
		return map[string]string{function: "lambda", topic: "sns"}[step.Type]
	}
	return ""
}

// allowPolicies is for the attributes of a resource that unfold carries out itself.
func (s *survey) allowPolicies(step *analyzer.Step) {
	snapshots := slices.Contains([]string{step.DeletionPolicy, step.UpdateReplacePolicy, step.Disposal}, "Snapshot")
	switch step.Type {
	case "AWS::RDS::DBInstance":
		s.allow("rds:DescribeDBInstances DeleteDBInstance CreateDBSnapshot DescribeDBSnapshots", anything)
	case "AWS::RDS::DBCluster", "AWS::DocDB::DBCluster", "AWS::Neptune::DBCluster":
		s.allow("rds:DescribeDBClusters DeleteDBCluster RemoveFromGlobalCluster CreateDBClusterSnapshot DescribeDBClusterSnapshots", anything)
	case "AWS::EC2::Volume":
		if snapshots {
			s.allow("ec2:DescribeVolumes CreateSnapshot CreateTags DescribeSnapshots", anything)
		}
	case "AWS::AutoScaling::AutoScalingGroup":
		s.allowExchange()
		s.allow("autoscaling:DescribeAutoScalingGroups StartInstanceRefresh DescribeInstanceRefreshes CancelInstanceRefresh", anything)
	case "AWS::EC2::Instance":
		s.allowExchange()
	case "AWS::Lambda::Alias":
		if step.UpdatePolicy["CodeDeployLambdaAliasUpdate"] != nil {
			s.allow("codedeploy:CreateDeployment GetDeployment ListDeployments StopDeployment "+
				"GetDeploymentConfig GetApplicationRevision RegisterApplicationRevision", s.arn("codedeploy:*"))
		}
	}
}
