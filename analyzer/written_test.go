package analyzer_test

import (
	"encoding/json"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/unfold/unfold/analyzer"
	"github.com/unfold/unfold/template"
	"github.com/unfold/unfold/template/expand"
)

const aQueue = "\nResources: {Q: {Type: AWS::SQS::Queue}}\n"

func queueWith(properties string) string {
	return "\nResources: {Q: {Type: AWS::SQS::Queue, Properties: {" + properties + "}}}\n"
}

func TestTemplatesAsPeopleWriteThem(t *testing.T) {
	const list = "Parameters: {P: {Type: CommaDelimitedList, Default: 'a, b', %s}}" + aQueue + "Outputs: {O: {Value: !Join ['|', !Ref P]}}"
	const rule = "Parameters: {P: {Type: String, Default: a}}\nRules: {R: {Assertions: [%s]}}" + aQueue
	for name, c := range map[string]struct{ text, rendered, warning string }{
		"a list allowed whole":      {fmt.Sprintf(list, "AllowedValues: [a, 'a,b']"), `"O":"a|b"`, ""},
		"a list that matches whole": {fmt.Sprintf(list, "AllowedPattern: '.+,.+', MinLength: 3, MaxLength: 1"), `"O":"a|b"`, ""},
		"a duplicate key":           {"Outputs:\n  O: {Value: first}\n  O: {Value: last}" + aQueue, `"O":"last"`, `duplicate key "O": it is on line 2 and again on line 3`},
		"a duplicate key in JSON": {`{"Resources": {"Q": {"Type": "AWS::SQS::Queue", "Properties": {"DelaySeconds": 1,` + "\n" + `"DelaySeconds": 2}}}}`,
			`{"DelaySeconds":2}`, "on line 1 and again on line 2"},
		"a duplicate in a large map": {"Mappings: {M: {k: {a: 1, b: 1, c: 1, d: 1, e: 1, f: 1, g: 1, h: 1, i: 1, b: 2}}}" +
			queueWith("DelaySeconds: !FindInMap [M, k, b]"), `{"DelaySeconds":2}`, `duplicate key "b"`},
		"a directive":                       {"# why\n%YAML 1.2\n---" + aQueue, `"Q"`, ""},
		"octal":                             {queueWith("DelaySeconds: 010, QueueName: 010"), `{"DelaySeconds":8,"QueueName":"010"}`, "010 as the number 8"},
		"octal in quotes":                   {queueWith("DelaySeconds: '010'"), `"010"`, ""},
		"base 60 in a branch":               {"Conditions: {C: !Equals [a, a]}" + queueWith("DelaySeconds: !If [C, 1:30, 0]"), `:90}`, "1:30 as the number 90"},
		"other integers":                    {queueWith("DelaySeconds: 0x1F, MaximumMessageSize: 2_048, VisibilityTimeout: 007"), `:31,"MaximumMessageSize":2048,"VisibilityTimeout":7}`, ""},
		"an octal default":                  {"Parameters: {P: {Type: Number, Default: 010}}" + aQueue, `"Q"`, "plain decimal"},
		"a spaced reference":                {queueWith("QueueName: '{{ resolve:ssm:/a }}'"), `"Q"`, "remove the spaces"},
		"one through a parameter":           {"Parameters: {P: {Type: String, Default: '{{resolve :ssm:/a}}'}}" + queueWith("QueueName: !Ref P"), `"Q"`, "remove the spaces"},
		"one in an output":                  {aQueue + "Outputs: {O: {Value: !Sub '{{ resolve:ssm:/${Q} }}'}}", `"Q"`, "remove the spaces"},
		"a space after the name":            {queueWith("QueueName: '{{resolve:ssm:/a }}'"), `"Q"`, "spaces in its name"},
		"an open reference":                 {queueWith("QueueName: '{{resolve:ssm:/a}'"), `"Q"`, "no closing }}"},
		"a stage and a version":             {queueWith("QueueName: '{{resolve:secretsmanager:login:::AWSCURRENT:1111}}'"), `"Q"`, ""},
		"a secret in an output":             {aQueue + "Outputs: {O: {Value: '{{resolve:secretsmanager:a}}'}}", `"Q"`, "never resolved in an output"},
		"a misspelt key in a rule":          {fmt.Sprintf(rule, "{Assert: true, AssertDescripton: x}"), `"Q"`, `did you mean "AssertDescription"`},
		"a rule that defaults break":        {fmt.Sprintf(rule, "{Assert: !Equals [!Ref P, b]}"), `"Q"`, "must override the default of P"},
		"a default that must be overridden": {"Parameters: {P: {Type: String, Default: '', MinLength: 1}}" + aQueue, `"Q"`, "must override the default of P"},
	} {
		stack, diags := validateText(t, c.text, analyzer.ValidateOptions{})
		if stack == nil || len(diags) != min(1, len(c.warning)) || !strings.Contains(diags.Error(), c.warning) {
			t.Errorf("%s: %v\nwant %q", name, diags, c.warning)
			continue
		}
		rendering, err := analyzer.Render(stack.Scope)
		if text, _ := json.Marshal(rendering); err != nil || !strings.Contains(string(text), c.rendered) {
			t.Errorf("%s: %s, %v\nwant %s", name, text, err, c.rendered)
		}
	}
}

func TestWhatCloudFormationRefuses(t *testing.T) {
	const parameters = "Parameters: {Empty: {Type: CommaDelimitedList, Default: ''}, Open: {Type: List<Number>}, P: {Type: String}}\n"
	for text, want := range map[string]string{
		"Conditions: {C: !Not [!Equals [!Ref Empty, '']]}" + aQueue:          "This one is a list",
		"Conditions: {C: !Equals ['', !Ref Open]}" + aQueue:                  "This one is a list",
		"Conditions: {C: !Equals [[a], [a]]}" + aQueue:                       "This one is a list",
		"Conditions: {C: !Equals [{a: b}, a]}" + aQueue:                      "This one is a map",
		queueWith("QueueName: '{{resolve: ssm:/a}}'"):                        "remove the spaces",
		aQueue + "Outputs: {O: {Value: '{{resolve:ssn:/a}}'}}":               "is malformed",
		"Rules: {R: {Assertions: [{Assert: !Equals [!Ref P, b]}]}}" + aQueue: "rule R does not hold",
	} {
		given := analyzer.ValidateOptions{Inputs: template.Inputs{Values: map[string]string{"P": "a"}}}
		if stack, diags := validateText(t, parameters+text, given); stack != nil || !strings.Contains(diags.Error(), want) {
			t.Errorf("%s: %v\nwant %s", text, diags, want)
		}
	}
}

func TestAnErrorSaysThatAValueWasKept(t *testing.T) {
	const plain = "Parameters: {P: {Type: String}, Other: {Type: String, Default: x}}\nMappings: {M: {info: {k: 1}}}\n"
	const note = "the previous value of P was kept"
	for text, blamed := range map[string]bool{
		"Parameters: {P: {Type: String, AllowedValues: [info]}}" + aQueue:                   true,
		plain + "Rules: {R: {Assertions: [{Assert: !Equals [!Ref P, info]}]}}" + aQueue:     true,
		plain + queueWith("QueueName: !Join ['', [!FindInMap [M, !Ref P, k]]]"):             true,
		plain + queueWith("DelaySeconds: !Sub '${P}'"):                                      true,
		plain + queueWith("QueueName: !Join ['', [!Ref P, !FindInMap [M, !Ref Other, k]]]"): false,
	} {
		in := template.Inputs{Values: map[string]string{"P": "debug"}, Kept: []string{"P"}}
		stack, diags := validateText(t, text, analyzer.ValidateOptions{Inputs: in})
		if notes := strings.Count(diags.Error(), note); stack != nil || notes > 1 || (notes == 1) != blamed {
			t.Errorf("%s: %v", text, diags)
		}
	}
}

func TestParserWarningsSurviveMacros(t *testing.T) {
	root, err := template.Parse("t", []byte(`Transform: AWS::LanguageExtensions
Description: a
Description: b
Resources:
  Fn::Transform: {Name: AWS::Include, Parameters: {Location: s3://b/k}}
  Fn::ForEach::L: [X, [A], {"Q${X}": {Type: AWS::SQS::Queue, Properties: {DelaySeconds: 010}}}]`))
	if err != nil {
		t.Fatal(err)
	}
	include := func(string) ([]byte, error) { return []byte("T: {}\nT: {Type: AWS::SNS::Topic}"), nil }
	if root, err = expand.Template(root, expand.Options{Include: include}); err != nil {
		t.Fatal(err)
	}
	stack, diags := analyzer.Validate(root, analyzer.ValidateOptions{})
	if stack == nil || len(diags) != 3 || root.Get("Resources", "QA", "Properties", "DelaySeconds").Text != "8" {
		t.Error(diags)
	}
}

func TestManyLargeResourcesAreRefusedCheaply(t *testing.T) {
	for _, value := range []string{"!Sub '" + strings.Repeat("${Big}", 10) + "'", "!Ref Big", "!FindInMap [M, a, b]"} {
		big := strings.Repeat("x", 1<<20)
		text := "Parameters: {Big: {Type: String, Default: " + big + "}}\nMappings: {M: {a: {b: " + big + "}}}\nResources:\n"
		var resources strings.Builder
		for i := range 1000 {
			fmt.Fprintf(&resources, "  Q%d: {Type: AWS::SQS::Queue, Properties: {QueueName: %s}}\n", i, value)
		}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		stack, diags := validateText(t, text+resources.String(), analyzer.ValidateOptions{})
		runtime.ReadMemStats(&after)
		if stack != nil || len(diags) != 1 || !strings.Contains(diags.Error(), "more than the limit of 100 MiB") {
			t.Errorf("%.20s: %.300v", value, diags)
		}
		if used := (after.TotalAlloc - before.TotalAlloc) >> 20; used > 300 {
			t.Errorf("%.20s: refusing took %d MiB", value, used)
		}
	}
}
