package template

import (
	"errors"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
)

const fixture = `
Parameters:
  Count: {Type: Number, Default: 8888}
  Ports: {Type: List<Number>, Default: "80,20"}
  Names: {Type: CommaDelimitedList, Default: " a , b ,c"}
  Secret: {Type: String, NoEcho: true, Default: 'hun"ter:2x'}
  Later: {Type: String}
Mappings:
  Sizes: {dev: {Disk: 10, Zones: [a, b]}}
Conditions:
  Never: !Not [!Condition Always]
  Always: !Equals [true, "true"]
  Open: !Equals [!Ref Later, x]
  Either: !Or [!Condition Open, !Condition Always]
  Both: !And [!Condition Open, !Condition Never]
Resources:
  Queue: {Type: AWS::SQS::Queue}
  Gone: {Type: AWS::SQS::Queue, Condition: Both}
`

func bind(t testing.TB, text string, in Inputs) (*Scope, Diagnostics) {
	t.Helper()
	decoded, diags := Decode(parse(t, text))
	scope, more := Bind(decoded, NewEnv("111111111111", "cn-north-1", "app"), in)
	return scope, append(diags, more...)
}

func fixtureScope(t testing.TB, onSecret func(string)) *Scope {
	t.Helper()
	scope, diags := bind(t, fixture, Inputs{AllowMissing: true, OnSecret: onSecret})
	if len(diags) > 0 {
		t.Fatal(diags)
	}
	return scope
}

func TestFunctions(t *testing.T) {
	scope := fixtureScope(t, nil)
	for expression, want := range map[string]string{
		`[!Ref Count, !Ref Ports, !Ref Names]`:                           `["8888",["80","20"],["a","b","c"]]`,
		`!Sub "${AWS::Partition} ${AWS::URLSuffix} ${ AWS::Region }"`:    `"aws-cn amazonaws.com.cn cn-north-1"`,
		`!Ref AWS::NotificationARNs`:                                     `[]`,
		`!Sub "${!Literal} ${!${Count}} $ ${open"`:                       `"${Literal} ${8888} $ ${open"`,
		`!Sub ["${Count}-${a.b}", {Count: !Ref Count, a.b: true}]`:       `"8888-true"`,
		`!Sub "arn:${Queue}/${Queue.Arn}"`:                               `"arn:${Queue}/${Queue.Arn}"`,
		`!Select [1, !Split [",", "x,y,z"]]`:                             `"y"`,
		`!Select [1, [!Ref Queue, b]]`:                                   `"b"`,
		`!Join ["-", [a, 1.10, !Ref AWS::NoValue, !Ref Queue]]`:          `"a-1.10-${Queue}"`,
		`{a: !Ref AWS::NoValue, b: [!If [Never, 1, !Ref AWS::NoValue]]}`: `{"b":[]}`,
		`!If [Always, !If [Never, !Ref Gone, x], !Select [9, []]]`:       `"x"`,
		`[!If [Either, 1, 2], !If [Both, 1, 2], !If [Open, 1, 2]]`:       `[1,2,"${Fn::If(Open, 1, 2)}"]`,
		`!FindInMap [Sizes, dev, Zones]`:                                 `["a","b"]`,
		`!FindInMap [Sizes, prod, Disk, {DefaultValue: !Ref Count}]`:     `"8888"`,
		`!FindInMap [Sizes, dev, Disk, {DefaultValue: !Ref Nowhere}]`:    `10`,
		`!Base64 é`:                                                     `"w6k="`,
		`!Cidr [192.168.0.9/24, 3, 5]`:                                  `["192.168.0.0/27","192.168.0.32/27","192.168.0.64/27"]`,
		`!Cidr ["2001:db8:0:ff00::/56", 2, 64]`:                         `["2001:db8:0:ff00:0:0:0:0/64","2001:db8:0:ff01:0:0:0:0/64"]`,
		`!Cidr [255.255.255.0/24, 1, 8]`:                                `["255.255.255.0/24"]`,
		`!Select [0, !GetAZs ""]`:                                       `"${Fn::Select(0, ${Fn::GetAZs(cn-north-1)})}"`,
		`{Fn::GetAtt: Queue.A.B}`:                                       `"${Queue.A.B}"`,
		`!Length [a, !Ref AWS::NoValue, !Ref Queue]`:                    `2`,
		`!ToJsonString {z: [!Ref AWS::NoValue, {y: 1, b: "<"}], a: on}`: `"{\"z\":[{\"y\":1,\"b\":\"<\"}],\"a\":true}"`,
		`{Condition: Never}`:                                            `{"Condition":"Never"}`,
	} {
		v, err := scope.Resolve(parse(t, expression), Offline)
		if got := string(FromValue(v).CompactJSON()); err != nil || got != want {
			t.Errorf("%s\n got %s, %v\nwant %s", expression, got, err, want)
		}
	}
	if v, _ := scope.Resolve(parse(t, `!Sub "a${Queue}"`), Offline); v != (Unknown{"a${Queue}"}) {
		t.Errorf("%#v is not a typed unknown", v)
	}
}

func TestFunctionErrors(t *testing.T) {
	scope := fixtureScope(t, nil)
	doubling := "x"
	for range 40 {
		doubling = `!Sub ["${a}${a}", {a: ` + doubling + `}]`
	}
	for expression, want := range map[string]string{
		`!Ref Qeueu`:                        `t.yaml:1:1: Template format error: Unresolved resource dependencies [Qeueu] in the Resources block of the template; did you mean "Queue"?`,
		`!Sub "${AWS::AccountID}"`:          `did you mean "AWS::AccountId"?`,
		`!Sub "${HOME:-/}"`:                 `write ${!HOME:-/}`,
		`!GetAtt Count.Arn`:                 `it is a parameter`,
		`!Ref Gone`:                         `its condition Both is false`,
		`!Sub "${Names}"`:                   `variable Names in Fn::Sub expression does not resolve to a string`,
		`!Select [3, !Ref Names]`:           `index 3 is out of range for a list of 3`,
		`!Select [-1, !Ref Names]`:          `-1 is not an index`,
		`!Join ["", [[a]]]`:                 `every Fn::Join object`,
		`!Join ["", !Ref Count]`:            `every Fn::Join object`,
		`!FindInMap [Sizes, dev, Disc]`:     `Unable to get mapping for Sizes::dev::Disc; did you mean "Disk"?`,
		`!FindInMap [Sizes, !Ref Later, X]`: `Unable to get mapping`,
		`!FindInMap [Size, dev, Disk]`:      `did you mean "Sizes"?`,
		`!Cidr [10.0.0.0/24, 3, 7]`:         `no room for 3 blocks`,
		`!Cidr [10.0.0.0/8, 257, 1]`:        `a count from 1 to 256`,
		`!ImportValue {Ref: Queue}`:         `Cannot reference resources`,
		`!Jion ["", []]`:                    `unsupported function: Fn::Jion; did you mean "Fn::Join"?`,
		`!ref Queue`:                        `did you mean "Ref"?`,
		doubling:                            `functions build more than the limit`,
	} {
		_, err := scope.Resolve(parse(t, expression), Offline)
		wantError(t, err, want)
	}
}

// account answers with the question, so that a test sees what was asked.
type account struct{ err error }

func (a account) Ref(id string) (any, error)           { return "ref-" + id, a.err }
func (a account) GetAtt(id, attr string) (any, error)  { return id + "/" + attr, a.err }
func (a account) ImportValue(name string) (any, error) { return "import-" + name, a.err }
func (a account) AZs(region string) (any, error)       { return []any{region + "a"}, a.err }
func (a account) StackOutput(r StackOutputRef) (any, error) {
	return strings.Join([]string{r.StackName, r.OutputName, r.Region, r.RoleARN}, "|"), a.err
}

func TestSource(t *testing.T) {
	scope := fixtureScope(t, nil)
	n := parse(t, `[!Sub "${Queue} ${Queue.Arn}", !ImportValue {Ref: Count}, !GetAZs "",
  !GetStackOutput {StackName: s, OutputName: o, Region: !Ref AWS::NoValue, RoleArn: r}, !Base64 {Ref: Secret}]`)
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			v, err := scope.Resolve(n, account{})
			if got := describe(v); err != nil || got != `["ref-Queue Queue/Arn","import-8888",["cn-north-1a"],"s|o||r","aHVuInRlcjoyeA=="]` {
				t.Error(got, err)
			}
		})
	}
	group.Wait()
	failure := errors.New("no such export")
	_, err := scope.Resolve(n, account{failure})
	if _, isFault := errors.AsType[Diagnostics](err); !errors.Is(err, failure) || isFault {
		t.Errorf("error = %#v", err)
	}
}

func TestSecrets(t *testing.T) {
	var heard []string
	scope := fixtureScope(t, func(s string) { heard = append(heard, s) })
	scope.AddSecret("ref-Queue")
	n := parse(t, `[!Split [":", !Sub "https://${Secret}@host"], !ToJsonString [!Ref Secret], !Base64 {Ref: Queue}, !Base64 public]`)
	if _, err := scope.Resolve(n, account{}); err != nil {
		t.Fatal(err)
	}
	if want := []string{`hun"ter:2x`, "ref-Queue", `hun"ter`, "2x", `hun\"ter:2x`, `hun\"ter`, "cmVmLVF1ZXVl"}; !slices.Equal(heard, want) {
		t.Errorf("heard %q\n want %q", heard, want)
	}
	for _, expression := range []string{`!Select [!Ref Secret, []]`, `!FindInMap [Sizes, !Ref Secret, a]`, `!Cidr [!Ref Secret, 1, 1]`} {
		if _, err := scope.Resolve(parse(t, expression), Offline); err == nil || strings.Contains(err.Error(), "hun") {
			t.Errorf("%s: %v", expression, err)
		}
	}
}

const oneResource = "\nResources: {R: {Type: AWS::SQS::Queue}}\n"

func TestParameterConstraints(t *testing.T) {
	for _, c := range []struct{ decl, good, bad, want string }{
		{"Type: Number", "-1.5e3", "abc", "Parameter 'P' must be a number"},
		{"Type: Number", "0", "NaN", "must be a number"},
		{"Type: List<Number>", "80, 20", "80,x", "must be a number"},
		{"Type: String, AllowedPattern: '[A-Za-z0-9]+'", "abc", "abc-123", "Malformed input-Parameter P must match pattern [A-Za-z0-9]+"},
		{"Type: String, AllowedPattern: abc123", "abc123", "xxabc123yy", "must match pattern"},
		{"Type: String, AllowedPattern: a, ConstraintDescription: must be an a", "a", "b", "Malformed input-Parameter P must be an a"},
		{"Type: CommaDelimitedList, AllowedPattern: '[a-c]'", " a , b", "a,d", "must match pattern"},
		{"Type: CommaDelimitedList, AllowedValues: [a, b]", "b,a", "a,c", "AllowedValues"},
		{"Type: Number, AllowedValues: [1, 2]", "2.0", "3", "AllowedValues"},
		{"Type: String, MinLength: 2", "😀", "é", "MinLength"},
		{"Type: String, MaxLength: '2', NoEcho: true", "éé", "hunter2", "MaxLength"},
		{"Type: Number, MinValue: 1", "1", "0.99", "MinValue"},
		{"Type: Number, MaxValue: 9007199254740992", "9007199254740992", "9007199254740993", "MaxValue"},
		{"Type: String, AllowedPattern: '(a+)+b|c'", "c", strings.Repeat("a", 60), "takes too long"},
	} {
		text := "Parameters: {P: {" + c.decl + "}}" + oneResource
		if _, diags := bind(t, text, Inputs{Values: map[string]string{"P": c.good}}); len(diags) > 0 {
			t.Errorf("%s refuses %q: %v", c.decl, c.good, diags)
		}
		_, diags := bind(t, text, Inputs{Values: map[string]string{"P": c.bad}})
		if wantError(t, diags.Err(), c.want); strings.Contains(diags.Error(), "hunter2") {
			t.Errorf("a secret is shown: %v", diags)
		}
	}
}

func TestSSMParameters(t *testing.T) {
	text := `Parameters:
  Image: {Type: "AWS::SSM::Parameter::Value<AWS::EC2::Image::Id>", Default: /image, AllowedPattern: /.*}
  Hosts: {Type: "AWS::SSM::Parameter::Value<List<String>>", NoEcho: true}
  Name: {Type: "AWS::SSM::Parameter::Name", Default: /name}` + oneResource
	store, values := map[string]string{"/image": "ami-1", "/hosts": "a,b"}, map[string]string{"Hosts": "/hosts"}
	var heard []string
	in := Inputs{Values: values, OnSecret: func(s string) { heard = append(heard, s) }, SSM: func(name string) (string, error) {
		if store[name] == "" {
			return "", errors.New("not found")
		}
		return store[name], nil
	}}
	all := parse(t, "[!Ref Image, !Ref Hosts, !Ref Name]")
	scope, diags := bind(t, text, in)
	if v, _ := scope.Resolve(all, Offline); len(diags) > 0 || describe(v) != `["ami-1",["a","b"],"/name"]` || !slices.Contains(heard, "b") {
		t.Error(v, diags, heard)
	}
	if names := scope.Template().SSMNames(values); !slices.Equal(names, []string{"/hosts", "/image"}) {
		t.Error(names)
	}
	scope, _ = bind(t, text, Inputs{Unknown: []string{"Hosts", "Name"}})
	if v, _ := scope.Resolve(all, Offline); describe(v) != `["${Image}","${Hosts}","${Name}"]` {
		t.Error(v)
	}
	delete(store, "/image")
	_, diags = bind(t, text, in)
	wantError(t, diags.Err(), "Unable to fetch parameters [/image]")
}

func TestRules(t *testing.T) {
	lookup := func(q AccountQuery) ([]string, error) {
		if q.Attribute == "VpcId" && q.Type == "AWS::EC2::Subnet::Id" && slices.Equal(q.IDs, []string{"s1", "s2"}) {
			return []string{"vpc-1", "vpc-1"}, nil
		}
		return []string{q.Type + q.Attribute}, nil
	}
	for assertion, holds := range map[string]bool{
		`!Contains [[dev, prod], !Ref Env]`:                      true,
		`!Not [!Contains [[dev], !Ref Env]]`:                     false,
		`!EachMemberIn [!Ref Subnets, [s1, s2, s3]]`:             true,
		`!EachMemberIn [!Ref Subnets, [s1]]`:                     false,
		`!EachMemberEquals [!ValueOf [Subnets, VpcId], vpc-1]`:   true,
		`!EachMemberEquals [!Ref Subnets, s1]`:                   false,
		`!And [!Contains [!RefAll T, T], !Equals [!Ref Env, x]]`: false,
		`!Or [!Contains [!ValueOfAll [T, A], TA], false]`:        true,
	} {
		text := `Parameters: {Env: {Type: String, Default: dev}, Subnets: {Type: "List<AWS::EC2::Subnet::Id>", Default: "s1,s2"}}
Rules:
  Skipped: {RuleCondition: !Equals [!Ref Env, prod], Assertions: [{Assert: false}]}
  Checked: {Assertions: [{AssertDescription: so it says, Assert: ` + assertion + `}]}` + oneResource
		if _, diags := bind(t, text, Inputs{Account: lookup}); holds && len(diags) > 0 {
			t.Errorf("%s: %v", assertion, diags)
		} else if !holds {
			wantError(t, diags.Err(), "rule Checked does not hold: so it says")
		}
		if _, diags := bind(t, text, Inputs{}); strings.Contains(assertion, "ValueOf") && (len(diags) != 1 || diags.HasErrors()) {
			t.Errorf("%s with no account: %v", assertion, diags)
		}
	}
}

func TestTemplateFaults(t *testing.T) {
	eleven := strings.Repeat("true, ", 10) + "true"
	for text, want := range map[string]string{
		"Parameters: {B: {Type: String}, A: {Type: String}}":         "Parameters: [B, A] must have values",
		"Parameters: {P: {Type: Strng}}":                             `Unrecognized parameter type: Strng; did you mean "String"?`,
		"Parameters: {P: {Type: String, Dfault: a}}":                 `did you mean "Default"?`,
		"Parameters: {R: {Type: String, Default: a}}":                "names both this resource and the parameter",
		"Parameters: {P: {Type: String, AllowedValues: [Yes, No]}}":  "warning: YAML reads the unquoted Yes as the boolean true; quote it",
		"Conditions: {C: !And [true]}":                               "at least 2 and at most 10",
		"Conditions: {C: !Or [" + eleven + "]}":                      "at least 2 and at most 10",
		"Conditions: {A: !Not [!Condition B], B: !Condition A}":      "Circular dependency between conditions: A -> B -> A",
		"Conditions: {Prod: true, C: !Not [!Condition Prd]}":         `did you mean "Prod"?`,
		"Conditions: {C: !Equals [!Ref R, a]}":                       "Cannot reference resources in the Conditions block",
		"Conditions: {C: !Equals [!ImportValue e, a]}":               "Cannot use Fn::ImportValue in Conditions",
		"Conditions: {C: hello}":                                     "can only be boolean operations",
		"Conditions: {C: !Contains [[a], a]}":                        "only be used in the Rules section",
		"Ouputs: {}":                                                 `did you mean "Outputs"?`,
		"AWSTemplateFormatVersion: 2012-10-17":                       "not a supported value",
		"Transform: AWS::Serverless-2016-10-31":                      "has not been expanded",
		"Outputs: {O: {Value: !Length [a]}}":                         "needs the transform AWS::LanguageExtensions",
		"Outputs: {'Fn::ForEach::L': [a, [b], {}]}":                  "needs the transform AWS::LanguageExtensions",
		"Outputs: {O: {Value: [a]}}":                                 "must evaluate to a String",
		"Outputs: {O: {Value: a, Export: {Name: !Ref R}}}":           "Cannot reference resources",
		"Outputs: {O: &o {Value: a, Export: {Name: n}}, Second: *o}": "both export the name n",
	} {
		scope, diags := bind(t, text+oneResource, Inputs{})
		_, more := scope.InspectOutputs()
		wantError(t, append(diags, more...), want)
	}
	_, diags := bind(t, "Parameters: {Stage: {Type: String, Default: a}}"+oneResource, Inputs{Values: map[string]string{"stage": "b"}})
	wantError(t, diags.Err(), `Parameters: [stage] do not exist in the template; did you mean "Stage"?`)
}

func TestPolicies(t *testing.T) {
	for decl, want := range map[string]string{
		"Type: AWS::SQS::Queue":      "Delete Delete",
		"Type: AWS::RDS::DBCluster":  "Snapshot Delete",
		"Type: AWS::RDS::DBInstance": "Snapshot Delete",
		"Type: AWS::RDS::DBInstance, Properties: {DBClusterIdentifier: !Ref Queue}":                          "Delete Delete",
		"Type: AWS::RDS::DBInstance, Properties: {DBClusterIdentifier: !Ref AWS::NoValue}":                   "Snapshot Delete",
		"Type: X, DeletionPolicy: !If [Always, RetainExceptOnCreate, Delete], UpdateReplacePolicy: Snapshot": "RetainExceptOnCreate Snapshot",
		"Type: X, DeletionPolicy: !Ref Later, UpdateReplacePolicy: !If [Never, Retain, !Ref AWS::NoValue]":   "Retain Delete",
		"Type: X, DeletionPolicy: retain":                    "Unrecognized DeletionPolicy retain",
		"Type: X, UpdateReplacePolicy: RetainExceptOnCreate": "Unrecognized UpdateReplacePolicy",
		"Type: X, DeletionPolicy: !Ref Queue":                "Cannot reference resources",
	} {
		scope, _ := bind(t, fixture+"  R: {"+decl+"}", Inputs{AllowMissing: true})
		deletion, replace, err := scope.Policies(scope.Resource("R"))
		if err != nil {
			wantError(t, err, want)
		} else if deletion+" "+replace != want {
			t.Errorf("%s: %s %s", decl, deletion, replace)
		}
	}
}

func TestEnv(t *testing.T) {
	env := NewEnv("111111111111", "us-gov-west-1", "app")
	if !strings.HasPrefix(env.StackID, "arn:aws-us-gov:cloudformation:us-gov-west-1:111111111111:stack/app/") || env.URLSuffix != "amazonaws.com" ||
		env.StackID != NewEnv("111111111111", "us-gov-west-1", "app").StackID {
		t.Errorf("%+v", env)
	}
	if v := NewEnv("", "", "app").pseudo()["AWS::Partition"]; v != UnknownRef("AWS::Partition") {
		t.Errorf("with no region, the partition is %#v", v)
	}
}

func TestDynamicReferences(t *testing.T) {
	const secret, parameter = "arn:aws:secretsmanager:us-east-1:111111111111:secret:db-AbCdEf", "arn:aws:ssm:us-east-1:111111111111:parameter/a"
	for body, want := range map[string]DynamicRef{
		"ssm:/a/b":                           {Service: "ssm", Name: "/a/b"},
		"ssm:" + parameter + ":2":            {Service: "ssm", Name: parameter, Version: "2"},
		"ssm-secure:pw:10":                   {Service: "ssm-secure", Name: "pw", Version: "10"},
		"secretsmanager:db::::":              {Service: "secretsmanager", Name: "db"},
		"secretsmanager:db:SecretString:k:S": {Service: "secretsmanager", Name: "db", JSONKey: "k", Stage: "S"},
		"secretsmanager:" + secret + "::::v": {Service: "secretsmanager", Name: secret, VersionID: "v"},
	} {
		want.Text = "{{resolve:" + body + "}}"
		got, err := ReplaceDynamic(map[string]any{"k": []any{"<" + want.Text + want.Text + "}"}}, func(ref DynamicRef) (string, bool, error) {
			if ref != want {
				t.Errorf("%+v\nwant %+v", ref, want)
			}
			return "{{resolve:x}}", !ref.Secure(), nil
		})
		each := want.Text
		if want.Service == ServiceSSM {
			each = "{{resolve:x}}"
		}
		if err != nil || !reflect.DeepEqual(got, map[string]any{"k": []any{"<" + each + each + "}"}}) {
			t.Error(got, err)
		}
	}
	for _, body := range []string{"vault:a", "ssm:", "ssm:a:latest", "secretsmanager:a:password", "secretsmanager:a:::stage:id:more"} {
		_, err := ReplaceDynamic("{{resolve:"+body+"}}", nil)
		wantError(t, err, "is malformed")
	}
}

func FuzzParseSub(f *testing.F) {
	for _, seed := range []string{"a${B.C}${!D}", "${", "$${ !a }{", "${!${a}}", "${}"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		parts := ParseSub(text)
		if again := ParseSub(FormatSub(parts)); !slices.Equal(again, parts) {
			t.Errorf("%q gives %+v, and then %+v", text, parts, again)
		}
	})
}
