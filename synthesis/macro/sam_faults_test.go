package macro

import (
	"errors"
	"strings"
	"testing"

	"github.com/unfold/unfold/template"
)

func TestEachSAMFaultIsAtItsOwnResource(t *testing.T) {
	root := request(t, `Transform: AWS::Serverless-2016-10-31
Globals: {Funktion: {}}
Resources:
  A:
    Properties:
      Colour: red
  B:
    Properties:
      Events:
        Get: {Type: Api}
  C: {}`).Root
	refusal := errors.New("Transform AWS::Serverless-2016-10-31 failed with: Invalid Serverless Application Specification document. " +
		"Number of errors found: 5. 'Globals' section is invalid. 'Funktion' is not supported. " +
		"Resource with id [A] is invalid. property Colour not defined for resource of type AWS::Serverless::Function " +
		"Resource with id [B] is invalid. Event with id [Get] is invalid. Path is required. " +
		"Resource with id [C] is invalid. Runtime is missing. Resource with id [CRole] is invalid. Made from C.")
	faults, _ := errors.AsType[template.Diagnostics](placeSAMFaults(refusal, root))
	want := []struct {
		line int
		ends string
	}{{2, "is not supported."}, {6, "AWS::Serverless::Function"}, {10, "Path is required."}, {11, "Made from C."}, {11, "Runtime is missing."}}
	if len(faults) != len(want) {
		t.Fatal(faults)
	}
	for i, fault := range faults {
		if fault.Pos.Line != want[i].line || !strings.HasSuffix(fault.Message, want[i].ends) {
			t.Errorf("%s\nwant line %d: %s", fault, want[i].line, want[i].ends)
		}
	}
}
