package deployment_test

import (
	"testing"

	"github.com/unfold/unfold/deployment"
	"github.com/unfold/unfold/internal/sandbox"
	"github.com/unfold/unfold/internal/testkit/planted"
	"github.com/unfold/unfold/state"
)

// importByPhysicalID imports as the command does. project may be nil.
func (w *world) importByPhysicalID(project []deployment.Stack, address, typeName, physicalID string) error {
	var declaring func() (deployment.Stack, error)
	if project != nil {
		declaring = func() (deployment.Stack, error) { return project[0], nil }
	}
	return w.run(nil, func(d *deployment.Deployer) error {
		target := deployment.Target{Name: stackName}
		id, err := d.Identify(w.Context(), target, state.ParseAddress(address), typeName, physicalID, declaring)
		if err == nil {
			_, err = d.Import(w.Context(), target, state.ParseAddress(address), typeName, id)
		}
		return err
	})
}

func TestTheTemplateGivesTheOtherPartsOfAnIdentifier(t *testing.T) {
	const groupType = "AWS::Cognito::UserPoolGroup"
	w := newWorld(t)
	w.write("child.yaml", "Parameters: {Pool: {Type: String}}\n"+resources("Staff: {Type: "+groupType+", Properties: {UserPoolId: !Ref Pool, GroupName: staff}}"))
	project := w.plain(resources("Pool: {Type: AWS::Cognito::UserPool}", "Admins: {Type: "+groupType+", Properties: {UserPoolId: !Ref Pool, GroupName: admins}}",
		nested("Child", "TemplateURL: child.yaml, Parameters: {Pool: !Ref Pool}")))
	w.deployAll(project, func(o *deployment.Options) { o.StateBucket = planted.Bucket })
	before := w.account()
	pool := w.plantedRecord(stackName).Live(state.ParseAddress("Pool")).Ref

	w.equal("with no project, it fails", w.importByPhysicalID(nil, "Admins", groupType, "admins") != nil, true)
	w.equal("and gives the form", w.said("is UserPoolId|GroupName: give that"), true)
	w.equal("before the pool, it fails", w.importByPhysicalID(project, "Admins", groupType, "admins") != nil, true)
	w.equal("and says so", w.said("import what Admins refers to first"), true)
	w.must(w.importByPhysicalID(project, "Pool", "AWS::Cognito::UserPool", pool))
	w.equal("a mistyped ID fails", w.importByPhysicalID(project, "Admins", groupType, "admin") != nil, true)
	w.must(w.importByPhysicalID(project, "Admins", groupType, "admins"))
	w.must(w.importByPhysicalID(project, "Child/Staff", groupType, "staff"))
	w.equal("the identifiers", []string{w.live("Admins").ID, w.live("Child/Staff").ID}, []string{pool + "|admins", pool + "|staff"})
	w.deployAll(project)
	w.equal("the account", w.account(), before)
}

// The catalogue has only Name for this type's identifier.
func TestAHandoverGoesByTheRegionsIdentifier(t *testing.T) {
	const modelType = "AWS::ApiGateway::Model"
	const schema = `{
	 "properties": {"RestApiId": {"type": "string"}, "Name": {"type": "string"}}, "createOnlyProperties": ["/properties/RestApiId", "/properties/Name"],
	 "primaryIdentifier": ["/properties/RestApiId", "/properties/Name"], "handlers": {"create": {}, "read": {}, "update": {}, "delete": {}, "list": {}}
	}`
	w := newWorldWith(t, sandbox.Options{Schema: func(name string) string { return map[string]string{modelType: schema}[name] }})
	text := resources("Model: {Type: " + modelType + ", Properties: {RestApiId: shop, Name: Order}}")
	w.inCloudFormation(w.plain(text), nil)
	w.must(w.adopt(withoutProject(stackName)))
	w.equal("its IDs", []string{w.live("Model").ID, w.live("Model").Ref}, "[shop|Order Order]")
	w.must(w.eject(stackName))
}
