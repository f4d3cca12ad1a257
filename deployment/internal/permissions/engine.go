package permissions

import (
	"cmp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"github.com/unfold/unfold/deployment/internal/account"
	"github.com/unfold/unfold/deployment/internal/provider/custom"
	"github.com/unfold/unfold/internal/lazyregexp"
	"github.com/unfold/unfold/internal/loader"
	"github.com/unfold/unfold/internal/risk"
	"github.com/unfold/unfold/internal/roles"
	"github.com/unfold/unfold/internal/value"
	"github.com/unfold/unfold/state"
	"github.com/unfold/unfold/synthesis"
	"github.com/unfold/unfold/synthesis/macro"
	"github.com/unfold/unfold/template"
	"github.com/unfold/unfold/template/catalogue"
	"github.com/unfold/unfold/template/expand"
)

// This file holds what unfold itself calls, whatever the resources are.

func (s *survey) allowState() {
	bucket := s.arn("s3:" + s.StateBucket)
	folder := func(kind string) string { return bucket + "/" + kind + "/" + s.Account + "/" + s.Region + "/" }
	s.allow("s3:ListBucket GetBucketVersioning GetEncryptionConfiguration", bucket)
	// Other stacks' records say what they export and import.
	s.allow("s3:GetObject", folder("stacks")+"*", folder("journals")+"*", folder("locks")+"*")
	s.allow("s3:PutObject DeleteObject",
		folder("stacks")+s.Name+".json", folder("locks")+s.Name+".json", folder("journals")+s.Name+"/*", folder("journals")+"_links.json")
	s.allow("cloudformation:DescribeStacks", s.arn("cloudformation:stack/"+s.Name+"/*"))
	s.allow("cloudformation:ListExports DescribeType", anything)
	if s.Lacks.StateBucket {
		s.allow("s3:CreateBucket PutBucketPolicy PutLifecycleConfiguration PutBucketVersioning", bucket)
	}
}

// allowExchange is for the objects by which handlers, instances and the bridge reach unfold.
func (s *survey) allowExchange() {
	s.allow("s3:ListBucketVersions", s.arn("s3:"+s.StateBucket))
	s.allow("s3:GetObject GetObjectVersion PutObject DeleteObject DeleteObjectVersion", s.arn("s3:"+s.StateBucket+"/exchange/*"))
}

func (s *survey) allowSealing() {
	if !s.maySeal() {
		return
	}
	// A stack keeps its key, which need not be the one that is given.
	for _, name := range []string{s.KMSKey, ""} {
		if name == "" && s.KMSKey != "" && len(s.Record.Frames) == 0 {
			continue
		}
		key := roles.KeyNamed(name, s.arn("kms:"))
		s.allowIf(sealedFor(s.Account, s.Region, s.Name), "kms:GenerateDataKey Decrypt", key.Resource)
	}
	if s.KMSKey == "" && s.Lacks.Key {
		s.allow("kms:CreateKey DescribeKey", anything)
		s.allow("kms:CreateAlias", s.arn("kms:"+state.DefaultKey), s.arn("kms:key/*"))
	}
}

func sealedFor(account, region, stack string) Condition {
	return Condition{"StringLike": {"kms:EncryptionContext:unfold:stack": account + "/" + region + "/" + stack}}
}

// maySeal reports whether the stack has a secret, or could come by one in this deploy.
func (s *survey) maySeal() bool {
	for _, frame := range s.Record.AllFrames() {
		if len(frame.Secrets) > 0 {
			return true
		}
	}
	for _, loaded := range s.Templates {
		if slices.ContainsFunc(loaded.Scope.Template().Parameters, func(p *template.Parameter) bool { return p.NoEcho }) {
			return true
		}
		for _, answer := range loaded.Answers() {
			if text, _ := answer.(string); s.HoldsSecret(text) {
				return true
			}
		}
	}
	for step := range s.Plan.All() {
		if _, hasHandler := custom.Lookup(step.Type); hasHandler || s.usesCredentialOf(step.Type) {
			return true
		}
	}
	return false
}

func (s *survey) usesCredentialOf(typeName string) bool {
	entry, known := catalogue.Lookup(typeName)
	if !known {
		return false
	}
	for name := range entry.Attributes {
		mayUse := func(loaded *loader.Stack) bool { return state.MayUse(loaded.JSON(), name) }
		if catalogue.IsCredential(typeName, name) && slices.ContainsFunc(s.Templates, mayUse) {
			return true
		}
	}
	return false
}

func (s *survey) allowMacros(source *synthesis.Prepared) {
	macros, _ := expand.Macros(source.Root) // Loading has refused a malformed one.
	if len(macros) == 0 {
		return
	}
	s.allow("cloudformation:CreateChangeSet DescribeChangeSet GetTemplate DescribeStacks DeleteStack", s.arn("cloudformation:stack/"+macro.StackPrefix+"*"))
	s.allow("s3:ListBucketVersions", s.arn("s3:"+s.StateBucket))
	s.allow("s3:GetObject GetObjectVersion PutObject DeleteObject DeleteObjectVersion", s.arn("s3:"+s.StateBucket+"/macro-*"))
	for _, m := range macros {
		if m.IsCustom() {
			s.risks = append(s.risks, risk.New(risk.UnknownPermissions, "", "the macro %s needs lambda:InvokeFunction on its function, whose name unfold cannot read", m.Name))
			continue
		}
		s.allow("cloudformation:CreateChangeSet", "arn:"+s.Partition+":cloudformation:"+s.Region+":aws:transform/"+strings.TrimPrefix(m.Name, "AWS::"))
		if location := m.Parameters.Get("Location"); m.Name == expand.Include && location != nil {
			s.allow("s3:GetObject", s.objectAt(location.Text))
		}
	}
	source.Root.Get("Resources").Walk(func(n *template.Node) bool {
		if application := n.Get("Properties", "Location", "ApplicationId"); application != nil {
			s.allow("serverlessrepo:CreateCloudFormationTemplate GetCloudFormationTemplate", cmp.Or(application.Text, anything))
		}
		return true
	})
}

// objectAt names the object at a URL of S3, or every object if the URL does not say which.
func (s *survey) objectAt(url string) string {
	url, _, _ = strings.Cut(url, "?")
	if path, found := strings.CutPrefix(url, "s3://"); found {
		return s.arn("s3:" + path)
	}
	host, path, _ := strings.Cut(strings.TrimPrefix(url, "https://"), "/")
	if strings.HasPrefix(host, "s3.") {
		return s.arn("s3:" + path)
	}
	if bucket, _, found := strings.Cut(host, ".s3."); found {
		return s.arn("s3:" + bucket + "/" + path)
	}
	return s.arn("s3:*/*")
}

func (s *survey) allowAssets(source *synthesis.Prepared) {
	for _, asset := range source.Assets {
		if asset.Role != "" {
			s.allow("sts:AssumeRole", asset.Role)
		}
		if asset.Image {
			repository := "arn:" + s.Partition + ":ecr:" + cmp.Or(asset.Region, s.Region) + ":" + s.Account + ":repository/" + asset.Store
			s.allow("ecr:GetAuthorizationToken", anything)
			s.allow("ecr:DescribeImages GetRepositoryPolicy BatchCheckLayerAvailability BatchGetImage GetDownloadUrlForLayer "+
				"InitiateLayerUpload UploadLayerPart CompleteLayerUpload PutImage", repository)
			if asset.Ours && s.Lacks.Repository {
				s.allow("ecr:CreateRepository SetRepositoryPolicy", repository)
			}
		} else {
			s.allow("s3:ListBucket GetEncryptionConfiguration", s.arn("s3:"+asset.Store))
			s.allow("s3:GetObject PutObject AbortMultipartUpload", s.arn("s3:"+asset.Store+"/*"))
		}
		if asset.Ours { // A collection closes this gate while it deletes.
			s.allow("s3:ListBucket", s.arn("s3:"+s.assetStore()))
			s.allow("s3:GetObject", s.arn("s3:"+s.assetStore()+"/gc/*"))
		}
		// A state bucket of the user's own is registered in the asset bucket, so that gc finds it.
		registers := s.StateBucket != state.DefaultBucket(s.Account, s.Region)
		if asset.Ours && registers {
			s.allow("s3:GetObject PutObject", s.arn("s3:"+s.assetStore()+"/*"))
		}
		if asset.Ours && s.Lacks.AssetBucket && (registers || !asset.Image) {
			s.allow("s3:CreateBucket PutBucketPolicy", s.arn("s3:"+s.assetStore()))
		}
	}
}

// parameterChecks holds what checks a value of each AWS-specific type, and answers the rules that read one.
var parameterChecks = map[string]string{
	"AWS::EC2::AvailabilityZone::Name":   "ec2:DescribeAvailabilityZones",
	"AWS::EC2::Image::Id":                "ec2:DescribeImages",
	"AWS::EC2::Instance::Id":             "ec2:DescribeInstances",
	"AWS::EC2::KeyPair::KeyName":         "ec2:DescribeKeyPairs",
	"AWS::EC2::SecurityGroup::GroupName": "ec2:DescribeSecurityGroups",
	"AWS::EC2::SecurityGroup::Id":        "ec2:DescribeSecurityGroups",
	"AWS::EC2::Subnet::Id":               "ec2:DescribeSubnets",
	"AWS::EC2::Volume::Id":               "ec2:DescribeVolumes",
	"AWS::EC2::VPC::Id":                  "ec2:DescribeVpcs DescribeNetworkAcls DescribeSecurityGroups",
	"AWS::Route53::HostedZone::Id":       "route53:GetHostedZone ListHostedZones",
	"AWS::SSM::Parameter::Name":          "ssm:GetParameters DescribeParameters",
}

func (s *survey) allowLookups(loaded *loader.Stack) {
	for _, p := range loaded.Scope.Template().Parameters {
		typeName, _ := p.MemberType()
		s.allow(parameterChecks[typeName], anything)
	}
	for _, q := range loaded.RuleQueries {
		s.allow(parameterChecks[q.Type], anything)
	}
	s.allow("sns:Publish", loaded.Env.NotificationARNs...)
	for q, answer := range loaded.Answers() {
		there := account.Place{Account: s.Account, Region: s.Region}.Of(q)
		switch q.Kind {
		case state.AskSSM:
			s.allow("ssm:GetParameters", s.parameter(q.Name))
		case state.AskZones:
			s.allow("ec2:DescribeAvailabilityZones DescribeSubnets", anything)
		case state.AskOutput:
			s.allowOutput(q, there)
		case state.AskExport:
		}
		if text, _ := answer.(string); there.Account == s.Account && s.HoldsSecret(text) {
			s.allowIf(sealedFor(there.Account, there.Region, cmp.Or(q.Stack, "*")), "kms:Decrypt", anything)
		}
	}
}

func (s *survey) allowOutput(q state.Question, there account.Place) {
	if q.RoleARN != "" {
		s.allow("sts:AssumeRole", q.RoleARN)
	}
	if there.Account != s.Account {
		s.allow("sts:AssumeRole", roles.ARN(s.Partition, there.Account, roles.Deploy))
		return
	}
	bucket := s.arn("s3:" + s.StateBucketOf(there.Account, there.Region))
	place := there.Account + "/" + there.Region + "/"
	s.allow("s3:ListBucket", bucket)
	s.allow("s3:GetObject", bucket+"/stacks/"+place+"*", bucket+"/journals/"+place+"*")
	s.allow("cloudformation:DescribeStacks", "arn:"+s.Partition+":cloudformation:"+there.Region+":"+there.Account+":stack/"+q.Stack+"/*")
	if there.Region != s.Region {
		s.allow("s3:PutObject DeleteObject", bucket+"/readers/"+place+q.Stack+"/"+s.Account+"/"+s.Region+"/"+s.Name)
	}
}

// parameter names an SSM parameter, which may be given with a version or a label.
func (s *survey) parameter(name string) string {
	if arn.IsARN(name) {
		return name
	}
	name, _, _ = strings.Cut(name, ":")
	if strings.HasPrefix(name, "/aws/") { // A public parameter is in no account.
		return "arn:" + s.Partition + ":ssm:" + s.Region + "::parameter" + name
	}
	return s.arn("ssm:parameter/" + strings.TrimPrefix(name, "/"))
}

// allowSecretsIn is for secure references, which are read at the moment of each call.
func (s *survey) allowSecretsIn(at state.Path, properties map[string]any) {
	eachText(properties, func(_, text string) {
		for _, match := range secureReference().FindAllStringSubmatch(text, -1) {
			service := strings.TrimSuffix(match[1], "-secure")
			name := match[2]
			switch {
			case service == "ssm":
				s.allow("ssm:GetParameters", s.parameter(wildcard(name)))
			case arn.IsARN(name):
				s.allow("secretsmanager:GetSecretValue", wildcard(name), wildcard(name)+secretEnding)
			default:
				s.allow("secretsmanager:GetSecretValue", s.named(at, name, "AWS::SecretsManager::Secret")...)
			}
			viaService := Condition{"StringLike": {"kms:ViaService": service + ".*"}}
			s.allowIf(viaService, "kms:Decrypt", anything)
		}
	})
}

// secureReference captures a reference's service, and the name or the ARN after it. Either may hold unknowns.
var secureReference = lazyregexp.New(`\{\{resolve:(secretsmanager|ssm-secure):(arn:(?:[^:]*:){4}(?:secret:)?(?:\$\{[^}]*\}|[^:}])+|(?:\$\{[^}]*\}|[^:}])+)`)

// eachText visits each string or unknown within a value, with the key that it stands under.
func eachText(v any, visit func(key, text string)) {
	var walk func(key string, v any)
	walk = func(key string, v any) {
		switch v := v.(type) {
		case string:
			visit(key, v)
		case template.Unknown:
			visit(key, v.Text)
		case []any:
			for _, item := range v {
				walk(key, item)
			}
		case map[string]any:
			for _, name := range value.Keys(v) {
				walk(name, v[name])
			}
		}
	}
	walk("", v)
}
