package risk

import (
	"maps"
	"slices"
)

// Row is what is said of every risk of one name.
type Row struct{ Cause, WayOut string }

var table = map[Name]Row{}

// define adds a row. Scripts depend on the name, so it never changes.
func define(name Name, row Row) Name {
	table[name] = row
	return name
}

// Names returns the name of every risk, sorted.
func Names() []Name { return slices.Sorted(maps.Keys(table)) }

// Row returns the cause of a risk, and the way out of it.
func (n Name) Row() Row { return table[n] }

// The risks, in the order of their names. `go test ./internal/risk -update` copies them into the manual.
var (
	CDKGarbage = define("cdk-gc", Row{
		Cause:  "the resource goes on reading an asset in the CDK's stores, which `cdk gc` deletes once no CloudFormation stack names it",
		WayOut: "run no `cdk gc` until `unfold deploy --move-assets` has moved it",
	})
	CDKPipeline = define("cdk-pipeline", Row{
		Cause:  "a CDK pipeline would deploy its own stack through CloudFormation, and so make a second copy of it",
		WayOut: "set selfMutation to false, or deploy this stack with the CDK CLI",
	})
	CDKRoleMissing = define("cdk-role-missing", Row{
		Cause:  "a role trusts the CDK's execution role, which does not exist, and IAM refuses such a policy",
		WayOut: "bootstrap that account and region for the CDK",
	})
	CfnInit = define("cfn-init", Row{
		Cause:  "cfn-init reads its metadata from a CloudFormation stack, so the instance would start without its set-up",
		WayOut: "move the set-up into user data",
	})
	CfnSignal = define("cfn-signal", Row{
		Cause:  "cfn-signal talks to a CloudFormation stack, so the deploy would wait for a signal that never comes",
		WayOut: "send it with `unfold signal`, or use a WaitConditionHandle",
	})
	EmptyReplacement = define("empty-replacement", Row{
		Cause:  "a protected stack would swap a resource that holds data for an empty one",
		WayOut: "undo the change that needs a new resource, or run `unfold refactor` if only its logical ID changed",
	})
	GuessedRef = define("guessed-ref", Row{
		Cause:  "no source says what Ref gives for this type, so its users may get another value than CloudFormation's",
		WayOut: "use Fn::GetAtt, or pass --tier TYPE=bridge for a new resource",
	})
	HandlerNotTold = define("handler-not-told", Row{
		Cause:  "a custom resource goes while the resource that it acts on is moved, so it gets no Delete, and what it set up stays",
		WayOut: "move the resource in one deploy, and remove the custom resource in the next",
	})
	MacroText = define("macro-text", Row{
		Cause:  "CloudFormation returns ? for non-ASCII text, and nothing shows that a custom macro left this text as it was given",
		WayOut: "run the macro here, with --local-expand-only and --macros-from",
	})
	MistypedReference = define("mistyped-reference", Row{
		Cause:  "what looks like a dynamic reference is misspelt, so its own text would be stored in place of the value",
		WayOut: "write it as {{resolve:SERVICE:NAME}}, with no spaces",
	})
	NestedStackPolicy = define("nested-stack-policy", Row{
		Cause:  "a nested stack has a policy of its own, and unfold keeps only the top-level stack's",
		WayOut: "protect the nested stack in the top-level stack's policy",
	})
	OutputInUse = define("output-in-use", Row{
		Cause:  "another stack reads this resource's name by Fn::GetStackOutput, and would go on using it once it is deleted",
		WayOut: "deploy or destroy that stack in the same run, or retain the resource",
	})
	QuestionMark = define("question-mark", Row{
		Cause:  "CloudFormation returns ? for non-ASCII text, so this ? may be meant, or may be a character that was lost",
		WayOut: "if it is not meant, run the macro here, with --local-expand-only and --macros-from",
	})
	RollbackTriggers = define("rollback-triggers", Row{
		Cause:  "CloudFormation rolls this stack back when an alarm goes off, and unfold watches no alarm",
		WayOut: "remove the triggers, and watch the alarms in the release job",
	})
	RollingSignals = define("rolling-signals", Row{
		Cause:  "a rolling update runs by health checks alone, so it would go on replacing instances that fail to set themselves up",
		WayOut: "use AutoScalingInstanceRefresh, or take these settings out",
	})
	SamBuildUnused = define("sam-build-unused", Row{
		Cause:  "the SAM CLI has freshly built this function from its Makefile, perhaps in a container, and unfold would ship a build of its own",
		WayOut: "deploy .aws-sam/build/template.yaml, or delete .aws-sam/build",
	})
	SecondCreate = define("second-create", Row{
		Cause:  "CloudFormation cannot import a custom resource, so its handler gets a Create for what exists already. If it fails, the ejection stops half way",
		WayOut: "take the resource out with DeletionPolicy Retain, or check that its handler can bear that",
	})
	SecondOwner = define("second-owner", Row{
		Cause:  "CloudFormation may manage this resource too, and either tool could then undo the other's changes, or delete it",
		WayOut: "adopt its stack, or first take it out of that stack with DeletionPolicy Retain",
	})
	SecretKept = define("secret-kept", Row{
		Cause:  "a secret that was given a value elsewhere keeps it, so it may not get the one that the template now generates",
		WayOut: "give the secret a new logical ID, or leave GenerateSecretString out",
	})
	ServiceRole = define("service-role", Row{
		Cause:  "CloudFormation deploys this stack as a role of its own, and unfold would act as the caller",
		WayOut: "from now on deploy with --role-arn and a role that has no more rights than that one",
	})
	SettingStays = define("setting-stays", Row{
		Cause:  "AWS cannot change this setting of an existing resource, so it would stay as it is",
		WayOut: "put the value back, or give the resource a new logical ID",
	})
	StackSelector = define("stack-selector", Row{
		Cause:  "unfold makes no CloudFormation stack and no aws:cloudformation:* tags, so what selects by them would match none of its resources",
		WayOut: "select by a tag of your own",
	})
	TwinStack = define("twin-stack", Row{
		Cause:  "CloudFormation has a stack of the same name, so another tool has deployed this one too, and the two may share resources",
		WayOut: "set every resource in that stack to Retain, delete it, and remove what it made twice",
	})
	UncheckedName = define("unchecked-name", Row{
		Cause:  "CloudFormation may have a stack or an export of the same name, and the caller may not look",
		WayOut: "allow cloudformation:DescribeStacks and cloudformation:ListExports",
	})
	UncheckedParameter = define("unchecked-parameter", Row{
		Cause:  "a constraint of the template's parameters cannot be checked, so a value that it forbids could be deployed",
		WayOut: "allow the call that the rule needs, or simplify the pattern",
	})
	UncheckedValue = define("unchecked-value", Row{
		Cause:  "the step sends a NoEcho value that was given to adopt, and that nothing could confirm. If it was mistyped, it replaces the real one",
		WayOut: "check the value, and give the right one if it differs",
	})
	UnfollowedSetting = define("unfollowed-setting", Row{
		Cause:  "the project has a setting that would change the result under its own CLI, and that unfold cannot follow",
		WayOut: "get the same result in another way, and remove the setting",
	})
	UnguardedOutput = define("unguarded-output", Row{
		Cause:  "a stack in another account or region cannot be told that this one reads its output, so it could delete what that output names",
		WayOut: "allow that write, which `unfold bootstrap --trust` there does",
	})
	UnknownPermissions = define("unknown-permissions", Row{
		Cause:  "`permissions` cannot learn what a part of the deploy needs, so the policy would lack that",
		WayOut: "accept the risk, and add those actions yourself",
	})
	Unmarked = define("unmarked", Row{
		Cause:  "the resource of this name has lost unfold's tag, so either its tags were overwritten or someone else has made it again",
		WayOut: "if it is someone else's, choose another name",
	})
	UnreadableState = define("unreadable-state", Row{
		Cause:  "another stack's record cannot be read, so what it owns or uses is unknown",
		WayOut: "restore or remove that record, or upgrade unfold",
	})
	UnverifiedImport = define("unverified-import", Row{
		Cause:  "an imported resource holds data, and its properties that cannot change could not be compared with the template's",
		WayOut: "allow the caller to read it through Cloud Control, or check those properties yourself",
	})
	WrongPlatform = define("wrong-platform", Row{
		Cause:  "a function or a layer holds machine code that Lambda cannot run",
		WayOut: "match its Architectures, use a version that comes prebuilt for Lambda, or run sam build --use-container first",
	})
)
