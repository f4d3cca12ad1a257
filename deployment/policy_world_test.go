package deployment_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/unfold/unfold/internal/sandbox/fault"
	"github.com/unfold/unfold/internal/sandbox/wire"
	"github.com/unfold/unfold/internal/testkit"
	"github.com/unfold/unfold/internal/value"
)

// access is what IAM is asked about.
type access struct {
	action, resource string
	// principal is "Kind value", for a trust policy.
	principal string
	keys      map[string]string
}

// statements are those of some IAM policies.
type statements []map[string]any

func statementsOf(policies ...any) (all statements) {
	for _, policy := range policies {
		text, _ := json.Marshal(policy)
		var document struct{ Statement statements }
		if err := json.Unmarshal(text, &document); err != nil {
			panic(err)
		}
		all = append(all, document.Statement...)
	}
	return all
}

// fits reports whether a text fits one of IAM's patterns, or one of a list of them.
func fits(patterns any, text string) bool {
	list, isList := patterns.([]any)
	if !isList {
		list = []any{patterns}
	}
	return slices.ContainsFunc(list, func(pattern any) bool {
		expression := strings.NewReplacer(`\*`, ".*", `\?`, ".").Replace(regexp.QuoteMeta(fmt.Sprint(pattern)))
		return regexp.MustCompile("^" + expression + "$").MatchString(text)
	})
}

func (all statements) allow(a access) (allowed bool) {
	for _, s := range all {
		kind, who, _ := strings.Cut(a.principal, " ")
		applies := fits(s["Action"], a.action) && (fits(s["Resource"], a.resource) || fits(value.At(s, "Principal", kind), who))
		for operator, conditions := range value.Object(s["Condition"]) {
			for key, patterns := range value.Object(conditions) {
				given, has := a.keys[key]
				applies = applies && (has && fits(patterns, given)) != strings.Contains(operator, "Not")
			}
		}
		if applies && s["Effect"] == "Deny" {
			return false
		}
		allowed = allowed || applies
	}
	return allowed
}

// authority denies every call that its policy does not allow.
type authority struct {
	mu sync.Mutex
	// policy is nil while all is allowed.
	policy statements
	denied []string
}

// impose returns what was denied under the last policy.
func (a *authority) impose(policy statements) (denied []string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	denied = slices.Compact(slices.Sorted(slices.Values(a.denied)))
	a.policy = policy
	a.denied = nil
	return denied
}

func (a *authority) enforce(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if refused := a.refuses(r); refused != "" {
			fault.Error(403, "AccessDenied", "not authorized to perform: "+refused)(w, r, next)
		} else {
			next.ServeHTTP(w, r)
		}
	})
}

func (a *authority) refuses(r *http.Request) string {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, asked := range accessesOf(r) {
		if a.policy != nil && !a.policy.allow(asked) {
			a.denied = append(a.denied, asked.action+" "+asked.resource)
			return asked.action
		}
	}
	return ""
}

// accessesOf says what a call needs, as AWS's Service Authorization Reference has it.
func accessesOf(r *http.Request) []access {
	call, _ := wire.Read(r)
	input := func(path ...string) string {
		text, _ := value.At(call.Input, path...).(string)
		return text
	}
	target := call.Target()
	last := target[strings.LastIndex(target, "/")+1:]
	local := func(resource string) string {
		if strings.HasPrefix(target, "arn:") {
			return target
		}
		return "arn:aws:" + call.Service + ":" + call.Region + ":" + testkit.Account + ":" + resource
	}
	inIAM := func(resource string) string { return "arn:aws:iam::" + testkit.Account + ":" + resource }
	own := access{action: testkit.ActionOf(call.Service, call.Operation), resource: "*"}
	var implied []access

	switch call.Service {
	case "sts":
		if call.Operation == "GetCallerIdentity" {
			return nil
		}
		own.resource = target
	case "s3":
		if r.URL.Query().Has("versionId") {
			own.action += "Version"
		}
		if target != "" {
			own.resource = "arn:aws:s3:::" + target
		}
	case "cloudcontrolapi":
		own.action = "cloudformation:" + call.Operation
	case "cloudformation":
		if strings.Contains(target, ":changeSet/") {
			own.resource = "arn:aws:cloudformation:" + call.Region + ":" + testkit.Account + ":stack/cdkd-macro-expand-of-the-change-set/id"
		} else if input("StackName") != "" {
			own.resource = local("stack/" + target + "/id")
		}
	case "iam":
		switch {
		case input("InstanceProfileName") != "":
			own.resource = inIAM("instance-profile/" + target)
		case input("RoleName") != "":
			own.resource = inIAM("role" + cmp.Or(input("Path"), "/") + target)
		default:
			own.resource = cmp.Or(input("PolicyArn"), inIAM("policy/"+target))
		}
	case "lambda":
		target, _, _ = strings.Cut(target, "/")
		own.resource = local("function:" + target)
		if qualifier := r.URL.Query().Get("Qualifier"); qualifier != "" {
			own.resource += ":" + qualifier
		}
		if strings.Contains(call.Operation, "EventSourceMapping") {
			own.resource = local("event-source-mapping:" + target)
		}
		if role := input("Role"); role != "" {
			implied = append(implied, access{action: "iam:PassRole", resource: role})
		}
		if bucket := cmp.Or(input("Code", "S3Bucket"), input("S3Bucket")); bucket != "" {
			implied = append(implied, access{action: "s3:GetObject", resource: "arn:aws:s3:::" + bucket + "/" + cmp.Or(input("Code", "S3Key"), input("S3Key"))})
		}
	case "kms":
		own.resource = local("key/" + cmp.Or(input("KeyId"), "id"))
		if call.Operation == "CreateKey" || call.Operation == "ListKeys" {
			own.resource = "*"
		}
		own.keys = map[string]string{"kms:EncryptionContext:unfold:stack": input("EncryptionContext", "unfold:stack")}
		if call.Operation == "CreateAlias" {
			implied = append(implied, access{action: own.action, resource: local(target)})
		}
	case "ssm":
		for _, name := range value.List(call.Input["Names"]) {
			target = name.(string)
		}
		own.resource = local("parameter/" + strings.TrimPrefix(target, "/"))
	case "logs":
		own.resource = local("log-group:" + target)
	case "dynamodb":
		own.resource = local("table/" + target)
	case "secretsmanager":
		own.resource = local("secret:" + target + "-AbCdEf")
	case "sqs", "sns":
		own.resource = local(last)
	case "apigateway":
		own = access{action: "apigateway:" + r.Method, resource: "arn:aws:apigateway:" + call.Region + "::" + strings.TrimPrefix(r.URL.Path, "/v2")}
	case "route53":
		if len(call.Labels) > 0 {
			own.resource = "arn:aws:route53:::" + strings.Join(strings.Split(r.URL.Path, "/")[2:4], "/")
		}
	case "cloudfront":
		own = inCloudFront(r)
	case "ec2", "ecs", "elasticloadbalancing":
		if name := subjectOf(call); strings.HasPrefix(name, "arn:") {
			own.resource = name
		} else if name != "" {
			own.resource = "arn:aws:" + call.Service + ":" + call.Region + ":" + testkit.Account + ":" + name
		}
	}
	return append(implied, own)
}

// ec2Types holds the type of resource that an ID's prefix stands for.
var ec2Types = map[string]string{
	"eipalloc": "elastic-ip", "i": "instance", "igw": "internet-gateway", "lt": "launch-template", "nat": "natgateway",
	"rtb": "route-table", "sg": "security-group", "sgr": "security-group-rule", "subnet": "subnet", "vpc": "vpc",
}

// subjectOf returns the ARN, or its last part, of what a call to EC2, ECS or a load balancer acts on. It is empty for one that is allowed only on all.
func subjectOf(call wire.Request) string {
	first := func(fields ...string) string {
		for _, field := range fields {
			for _, given := range append(value.List(call.Input[field]), value.At(call.Input, field, "1")) {
				if text, isText := given.(string); isText {
					return text
				}
			}
		}
		return ""
	}
	inCluster := func(service string) string {
		if strings.HasPrefix(service, "arn:") {
			return service
		}
		return "service/" + first("cluster") + "/" + service
	}
	switch call.Operation {
	case "CreateCluster", "DeleteCluster", "DescribeClusters":
		return "cluster/" + first("clusterName", "cluster", "clusters")
	case "CreateService", "UpdateService", "DeleteService", "DescribeServices":
		return inCluster(first("serviceName", "service", "services"))
	case "RegisterTaskDefinition":
		return "task-definition/" + first("family") + ":*"
	case "CreateLoadBalancer":
		return "loadbalancer/app/" + first("Name") + "/*"
	case "CreateTargetGroup":
		return "targetgroup/" + first("Name") + "/*"
	case "CreateRoute":
		return "route-table/" + first("RouteTableId")
	}
	if call.Service != "ec2" && !strings.HasPrefix(call.Operation, "Describe") {
		return first("resourceArn", "ResourceArns", "ListenerArn", "LoadBalancerArn", "TargetGroupArn")
	}
	actsOnOne := regexp.MustCompile("^(Delete|Modify|Release|Terminate|Authorize|Revoke|Update|Replace|CreateTags)").MatchString(call.Operation)
	if !actsOnOne {
		return ""
	}
	id := first("ResourceId", "RouteTableId", "GroupId", "InstanceId", "LaunchTemplateId", "NatGatewayId", "AllocationId", "SubnetId", "InternetGatewayId", "VpcId")
	prefix, _, _ := strings.Cut(id, "-")
	return ec2Types[prefix] + "/" + id
}

// inCloudFront reads the action from a request's method and path.
func inCloudFront(r *http.Request) access {
	if r.URL.Query().Has("Resource") {
		return access{action: "cloudfront:" + cmp.Or(r.URL.Query().Get("Operation"), "ListTagsFor") + "Resource", resource: r.URL.Query().Get("Resource")}
	}
	parts := strings.Split(r.URL.Path, "/")[2:]
	kind := map[string]string{"distribution": "Distribution", "origin-access-control": "OriginAccessControl"}[parts[0]]
	if len(parts) == 1 {
		return access{action: "cloudfront:" + map[string]string{"GET": "List" + kind + "s", "POST": "Create" + kind}[r.Method], resource: "*"}
	}
	verb := map[string]string{"GET": "Get", "PUT": "Update", "DELETE": "Delete"}[r.Method]
	return access{action: "cloudfront:" + verb + kind, resource: "arn:aws:cloudfront::" + testkit.Account + ":" + parts[0] + "/" + parts[1]}
}
