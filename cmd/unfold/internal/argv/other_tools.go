package argv

import "strings"

// otherFlag is a flag of the CDK CLI or the SAM CLI that unfold does not have under that name.
type otherFlag struct {
	// means is the flag of unfold's that does the same.
	means string
	// advice says what to use, or why nothing is needed.
	advice string
	// harmless marks a flag that a run can pass over, since its result is the same without it.
	harmless   bool
	takesValue bool
	// harmlessWith lists the values with which a flag is harmless, if it is not with all.
	harmlessWith []string
}

func means(flag string) otherFlag        { return otherFlag{means: flag} }
func refused(advice string) otherFlag    { return otherFlag{advice: advice} }
func passedOver(advice string) otherFlag { return otherFlag{advice: advice, harmless: true} }

func passedOverWithValue(advice string) otherFlag {
	return otherFlag{advice: advice, harmless: true, takesValue: true}
}

const (
	ownStores    = "assets go to unfold's own bucket and repository, which it makes on first use"
	noChangeSets = "unfold makes no change set; use --dry-run to see the plan, and --plan-digest to apply that plan"
	oneBoundary  = "use --permissions-boundary, which bounds both roles"
	noTelemetry  = "unfold shows no notices and sends no telemetry"
	ownBuilds    = "builds run on this machine, side by side, and are cached"
	noWaits      = "use --no-wait, which ends once every write is accepted"
	noAlarms     = "unfold watches no alarm; to go back, deploy the earlier version"
	noHotswap    = "every deploy goes straight to the services, so use `unfold deploy`, or `unfold watch`"
	inContainer  = "run `sam build --use-container` first, and unfold ships what that has built"
	noDocker     = "`local invoke` uses no Docker"
	noDebugger   = "--debug-port alone makes a function wait for a debugger"
	noTerraform  = "unfold reads no Terraform project; use the SAM CLI"
	ownCache     = "builds are kept in the folder that --output names"
	wholeStack   = "`unfold watch` deploys whatever has changed in the stack"
	inCDKFile    = "set it in cdk.json"
)

// methodFlag is harmless with the methods that go on to deploy, or only to compare.
var methodFlag = otherFlag{advice: noChangeSets, takesValue: true, harmlessWith: []string{"direct", "change-set", "auto", "template"}}

var otherToolsFlags = map[string]otherFlag{
	// The SAM CLI's.
	"template-file":               {means: "--template", takesValue: true},
	"confirm-changeset":           means("--require-approval=any-change"),
	"no-confirm-changeset":        means("--require-approval=never"),
	"disable-rollback":            means("--no-rollback"),
	"no-disable-rollback":         means("--no-rollback=false"),
	"no-execute-changeset":        means("--dry-run"),
	"no-prompts":                  means("--yes"),
	"no-progressbar":              means("--progress=events"),
	"debug":                       means("--verbose"),
	"no-fail-on-empty-changeset":  passedOver("a deploy that changes nothing always exits 0"),
	"resolve-s3":                  passedOver(ownStores),
	"resolve-image-repos":         passedOver(ownStores),
	"s3-bucket":                   passedOverWithValue(ownStores),
	"s3-prefix":                   passedOverWithValue(ownStores),
	"image-repository":            passedOverWithValue(ownStores),
	"image-repositories":          passedOverWithValue(ownStores),
	"force-upload":                passedOver("an asset is named by its content, and is uploaded if it is absent"),
	"use-json":                    passedOver("unfold writes no packaged template"),
	"lint":                        passedOver("validate always checks resources against their schemas"),
	"cached":                      passedOver(ownBuilds),
	"parallel":                    passedOver(ownBuilds),
	"beta-features":               passedOver("unfold has no such switch"),
	"max-wait-duration":           passedOverWithValue("each resource has its own time limit"),
	"fail-on-empty-changeset":     refused("use `unfold diff --fail`, which exits 5 if there are changes"),
	"save-params":                 refused("use `unfold deploy --guided`, or write the settings in samconfig.toml"),
	"use-container":               refused(inContainer),
	"on-failure":                  refused("a failed deploy is rolled back; use --no-rollback to keep it"),
	"kms-key-id":                  refused("assets are encrypted with S3's own keys; change the default encryption of the asset bucket"),
	"signing-profiles":            refused("unfold signs no code; use `sam package`, and deploy its template with -t"),
	"metadata":                    refused("unfold puts no metadata on assets; use --tags for resources"),
	"notification-arns":           refused("set notification_arns in samconfig.toml, or notificationArns on the stack in a CDK app"),
	"tail":                        {means: "--follow", advice: "use `unfold logs --follow`"},
	"start-time":                  refused("use `unfold logs STACK --since`"),
	"s":                           refused("use `unfold logs STACK --since`"),
	"end-time":                    refused("`unfold logs` prints from --since up to now"),
	"filter":                      refused("pipe `unfold logs` through grep"),
	"include-traces":              refused("use `sam traces`"),
	"cw-log-group":                refused("use `aws logs tail` for a log group of no function or state machine"),
	"event-file":                  {means: "--event", takesValue: true},
	"no-event":                    passedOver("with no --event, the function gets {}"),
	"skip-pull-image":             passedOver(noDocker),
	"docker-network":              passedOverWithValue(noDocker),
	"u":                           refused(inContainer),
	"build-dir":                   refused(ownCache),
	"cache-dir":                   refused(ownCache),
	"build-image":                 refused(inContainer),
	"container-env-var":           refused(inContainer),
	"container-env-var-file":      refused(inContainer),
	"mount-with":                  refused(inContainer),
	"mount-symlinks":              refused(inContainer),
	"use-buildkit":                refused(inContainer),
	"base-dir":                    refused("local paths are relative to the template"),
	"exclude":                     refused("set SkipBuild in the function's Metadata"),
	"x":                           refused("set SkipBuild in the function's Metadata"),
	"build-in-source":             refused("builds never write in the sources; build it yourself, and pass --no-build"),
	"hook-name":                   refused(noTerraform),
	"skip-prepare-infra":          refused(noTerraform),
	"terraform-project-root-path": refused(noTerraform),
	"terraform-plan-file":         refused(noTerraform),
	"output-template-file":        refused("use `unfold publish-assets`, and `unfold expand` to see the packaged template"),
	"code":                        refused(wholeStack),
	"resource":                    refused(wholeStack),
	"resource-id":                 refused(wholeStack),
	"dependency-layer":            refused(wholeStack),
	"skip-deploy-sync":            refused(wholeStack),
	"watch-exclude":               refused("list it in .unfoldignore to keep it out of the zip, and so out of the plan"),
	"warm-containers":             passedOverWithValue("functions are always kept warm"),
	"host":                        refused("APIs are served on loopback only"),
	"static-dir":                  refused("only the template's APIs are served"),
	"layer-cache-basedir":         passedOverWithValue(noDocker),
	"container-host":              passedOverWithValue(noDocker),
	"container-host-interface":    passedOverWithValue(noDocker),
	"docker-volume-basedir":       passedOverWithValue(noDocker),
	"add-host":                    passedOverWithValue(noDocker),
	"force-image-build":           passedOver(noDocker),
	"no-memory-limit":             passedOver(noDocker),
	"invoke-image":                refused(noDocker + "; use `sam local invoke` to run an image"),
	"debugger-path":               refused(noDebugger),
	"debug-args":                  refused(noDebugger),
	"container-env-vars":          refused(noDebugger),
	"log-file":                    refused("the function's log goes to stderr, so redirect that"),
	"test-event-name":             refused("pass the event as a file, with --event"),
	"info":                        refused("use `unfold --version`"),

	// The CDK CLI's.
	"vv":                                  means("--verbose"),
	"vvv":                                 means("--verbose"),
	"require-approval":                    passedOverWithValue("it is for deploy"),
	"force":                               passedOver("it is for deploy and destroy"),
	"quiet":                               passedOver("it is for synth"),
	"notices":                             passedOver(noTelemetry),
	"no-asset-parallelism":                passedOver("assets are published side by side, and images one at a time"),
	"asset-parallelism":                   passedOver("assets are always published side by side"),
	"no-asset-prebuild":                   passedOver("an image is built when its stack is deployed"),
	"no-change-set":                       passedOver("a plan is always made without a change set"),
	"change-set":                          passedOver("a plan shows replacements without a change set"),
	"change-set-name":                     passedOverWithValue("unfold makes no change set"),
	"context-lines":                       passedOverWithValue("a plan shows each changed value by its path"),
	"toolkit-stack-name":                  passedOverWithValue("unfold needs no CDK bootstrap"),
	"unstable":                            passedOverWithValue("no command needs it"),
	"asset-prebuild":                      refused("run `unfold publish-assets` first"),
	"hotswap":                             refused(noHotswap),
	"hotswap-fallback":                    refused(noHotswap),
	"watch":                               refused("use `unfold watch`"),
	"logs":                                refused("use `unfold watch` or `unfold logs`"),
	"method":                              methodFlag,
	"m":                                   methodFlag,
	"execute":                             refused(noChangeSets),
	"no-execute":                          refused(noChangeSets),
	"import-existing-resources":           refused("use `unfold state import`, or `unfold adopt` for a whole stack"),
	"r":                                   refused("unfold uses no execution role; use --role-arn to assume a role"),
	"j":                                   refused("use --format json, or --json"),
	"d":                                   refused("use --json, which lists each stack's dependencies"),
	"show-dependencies":                   refused("use --json, which lists each stack's dependencies"),
	"security-only":                       refused("a plan lists IAM and security-group changes apart; in --json they are marked iam and securityGroup"),
	"processed":                           refused("a plan always compares expanded templates; use `unfold expand` to see one"),
	"include-moves":                       refused("use `unfold refactor --dry-run`"),
	"strict":                              refused("use `unfold validate --strict`"),
	"ignore-errors":                       refused("an error in a selected stack always stops the run; use --exclusively to select fewer"),
	"no-validation":                       refused("an error in a selected stack always stops the run; use --exclusively to select fewer"),
	"trace":                               refused("use --verbose"),
	"plugin":                              refused("unfold loads no plugin; use --profile with a credential_process"),
	"p":                                   refused("unfold loads no plugin; use --profile with a credential_process"),
	"proxy":                               refused("set HTTPS_PROXY"),
	"ca-bundle-path":                      refused("set AWS_CA_BUNDLE"),
	"ec2creds":                            refused("an instance's role is used whenever there are no other credentials"),
	"build":                               refused(inCDKFile),
	"build-exclude":                       refused("use --exclusively to publish the assets of fewer stacks"),
	"no-version-reporting":                refused(inCDKFile + ` as "versionReporting": false`),
	"no-path-metadata":                    refused(inCDKFile + ` as "pathMetadata": false`),
	"no-asset-metadata":                   refused(inCDKFile + ` as "assetMetadata": false`),
	"no-staging":                          refused(inCDKFile + ` as "staging": false`),
	"version-reporting":                   refused(inCDKFile + ` as "versionReporting"`),
	"path-metadata":                       refused(inCDKFile + ` as "pathMetadata"`),
	"asset-metadata":                      refused(inCDKFile + ` as "assetMetadata"`),
	"staging":                             refused(inCDKFile + ` as "staging"`),
	"debug-cli":                           means("--verbose"),
	"debug-app":                           refused("set CDK_DEBUG=true"),
	"i":                                   refused("an instance's role is used whenever there are no other credentials"),
	"telemetry":                           passedOver(noTelemetry),
	"telemetry-file":                      passedOverWithValue(noTelemetry),
	"changeset":                           passedOver("a plan shows replacements without a change set"),
	"validation":                          passedOver("an error in a selected stack always stops the run"),
	"E":                                   refused("use --exclusively to publish the assets of fewer stacks"),
	"asset-build-concurrency":             passedOverWithValue("images are built one at a time"),
	"express":                             refused(noWaits),
	"rollback-trigger-alarm-arns":         refused(noAlarms),
	"monitoring-time-minutes":             refused(noAlarms),
	"hotswap-ecs-minimum-healthy-percent": refused("set the service's DeploymentConfiguration in the app"),
	"hotswap-ecs-maximum-healthy-percent": refused("set the service's DeploymentConfiguration in the app"),
	"hotswap-ecs-stabilization-timeout-seconds": refused("set the service's DeploymentConfiguration in the app"),
	"ignore-no-stacks":                          refused("an app with no stack is always an error; check with `unfold list` first"),
	"online":                                    refused("validate needs no account; use `unfold diff` to check against one"),
	"fail-on":                                   refused("use --fail, or read iam and securityGroup in --json"),
	"orphan":                                    refused("use `unfold rollback --skip ADDRESS`"),
	"validate-bootstrap-version":                passedOver("unfold needs no CDK bootstrap"),
	"override-file":                             refused("use `unfold refactor --move`"),
	"additional-stack-name":                     refused("`unfold refactor` compares the app's own stacks; use --move for another"),
	"revert":                                    refused("change the app back, and run `unfold refactor` again"),

	// Those of `cdk gc`.
	"action":               refused("gc deletes at once; use --dry-run to print"),
	"type":                 refused("gc collects both files and images"),
	"rollback-buffer-days": refused("use --older-than, such as 30d"),
	"created-buffer-days":  refused("use --older-than, such as 30d"),
	"confirm":              refused("gc asks unless you pass --yes"),
	"bootstrap-stack-name": passedOverWithValue("unfold needs no CDK bootstrap"),

	// Those of `cdk bootstrap`.
	"untrust":                      refused("run bootstrap again with only those that are to be trusted"),
	"cpb":                          refused(oneBoundary),
	"example-permissions-boundary": refused(oneBoundary),
	"epb":                          refused(oneBoundary),
	"apply-permissions-boundary-to-all-roles": refused(oneBoundary),
	"deny-external-id":                        refused("edit what --show-template prints"),
	"b":                                       refused("the asset bucket's name is fixed; use --state-bucket to name the other"),
	"toolkit-bucket-name":                     refused("the asset bucket's name is fixed; use --state-bucket to name the other"),
	"bootstrap-customer-key":                  refused("change the default encryption of the buckets after they are made"),
	"public-access-block-configuration":       refused("unfold's buckets always block public access, so leave it out"),
	"trust-for-lookup":                        refused("edit what --show-template prints, so that only unfold-plan trusts that account"),
	"cloudformation-execution-policies":       refused("use --execution-policy"),
	"custom-permissions-boundary":             refused(oneBoundary),
	"qualifier":                               refused("unfold's stores serve every qualifier, so leave it out"),
	"bootstrap-bucket-name":                   refused("the asset bucket's name is fixed; use --state-bucket to name the other"),
	"bootstrap-kms-key-id":                    refused("change the default encryption of the buckets after they are made"),
	"termination-protection":                  refused("it is a flag of deploy, and the stores belong to no stack"),
}

// otherToolsFlag returns what is known of a flag. The negation of a switch gets the same advice as the switch.
func otherToolsFlag(name string) otherFlag {
	if flag, known := otherToolsFlags[name]; known {
		return flag
	}
	positive, negated := strings.CutPrefix(name, "no-")
	if flag := otherToolsFlags[positive]; negated && !flag.takesValue && flag.means == "" {
		return flag
	}
	return otherFlag{}
}

// otherToolsCommands says what to use in place of each command of the CDK CLI or the SAM CLI that unfold lacks.
var otherToolsCommands = map[string]string{
	"init":                 "use `cdk init` or `sam init`; unfold works in the project that it makes",
	"package":              "use `unfold publish-assets` to upload, and `unfold expand` to see the packaged template",
	"sync":                 "use `unfold watch`",
	"remote":               "use `unfold invoke FUNCTION`",
	"traces":               "use `sam traces`, or `unfold logs`",
	"publish":              "use `unfold publish-assets` for assets, or `sam publish` for the Serverless Application Repository",
	"pipeline":             "use `unfold diff` and `unfold deploy --plan-digest` in a release job",
	"local start-lambda":   "use `sam local start-lambda`, or `unfold local invoke`",
	"local generate-event": "use `sam local generate-event`, and pass its file as --event",
	"import":               "use `unfold state import` for a resource, or `unfold adopt` for a CloudFormation stack",
	"orphan":               "use `unfold state orphan`",
	"migrate":              "use `cdk migrate` to write an app, and `unfold adopt` to take its stack over",
	"context":              "read or edit cdk.context.json, or use `cdk context`",
	"metadata":             "use `unfold synth --format json`, or `cdk metadata`",
	"flags":                "feature flags are context in cdk.json; use `cdk flags` to list them",
	"doctor":               "use --verbose on the command that fails",
	"diagnose":             "use `unfold state history` and `unfold state show`",
	"docs":                 "use `unfold --help`",
	"doc":                  "use `unfold --help`",
	"explore":              "use `cdk explore`, or `unfold graph`",
	"lsp":                  "use `cdk lsp`",
	"notices":              noTelemetry,
	"acknowledge":          noTelemetry,
	"ack":                  noTelemetry,
	"cli-telemetry":        noTelemetry,
}
