package deployment_test

import (
	"testing"

	"github.com/unfold/unfold/deployment"
)

// These tests import what nothing can read back.

func TestAnImportedCustomResourceIsAskedForItsAttributes(t *testing.T) {
	h := newHandlerWorld(t)
	text := bare(h)
	var update customRequest
	h.respondWith(func(req customRequest) any {
		update = req
		response := req.response()
		response["PhysicalResourceId"] = req.PhysicalID
		response["Data"] = object{"Answer": "42"}
		return response
	})
	h.must(h.importByPhysicalID(nil, "Thing", "Custom::Thing", "made-elsewhere"))
	h.got()
	h.deploy(text("Value: 1") + "\nOutputs: {Both: {Value: !Sub '${Thing} ${Thing.Answer}'}}")
	h.got("Update made-elsewhere 1")
	h.equal("the old properties", update.OldResourceProperties, update.ResourceProperties)
	h.equal("the output", h.record().Outputs()["Both"].Value, "made-elsewhere 42")
	h.must(h.destroy())
	h.got("Delete made-elsewhere 1")
}

func TestImportingACustomResourceForgetsNoOtherOfTheSameID(t *testing.T) {
	w := newWorld(t)
	for _, address := range []string{"One", "Two"} {
		w.must(w.importByPhysicalID(nil, address, "Custom::Thing", "same"))
	}
	w.equal("on record", len(w.record().Resources), 2)
}

func TestATypeOfTheBridgeIsImportedFrozen(t *testing.T) {
	w := newWorld(t)
	w.must(w.importByPhysicalID(nil, "Macro", "AWS::CloudFormation::Macro", "Stamp"))
	w.equal("the warning", w.said("neither update nor delete"), true)
	macro := func(props string) string {
		return resources(declare("Macro", "AWS::CloudFormation::Macro", "Name: Stamp, "+props), parameter("P", "!Ref Macro"))
	}
	w.deploy(macro("FunctionName: f"))
	w.equal("its tier, its Ref and the stacks made", []any{w.live("Macro").Tier, w.ssm("P"), w.Calls.Count("cloudformation", "CreateStack")}, "[frozen Stamp 0]")
	w.equal("the next plan is empty", w.diff(w.plain(macro("FunctionName: f")))[0].Plan.Empty(), true)
	_, err := w.try(macro("FunctionName: g"))
	wantError[*deployment.RefusedError](t, err, "existing AWS::CloudFormation::Macro")
}
