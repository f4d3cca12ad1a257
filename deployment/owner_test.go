package deployment_test

import (
	"net/http"
	"slices"
	"testing"

	"github.com/unfold/unfold/deployment"
	"github.com/unfold/unfold/internal/risk"
	"github.com/unfold/unfold/internal/sandbox/fault"
	"github.com/unfold/unfold/state"
)

// newestVersion returns the version that the usual stack's record has now.
func (w *world) newestVersion() string {
	revisions, err := w.stacks().History(w.Context(), stackName, 1)
	w.must(err)
	return revisions[0].Version
}

func (w *world) restore(version string) error {
	return w.run(nil, func(d *deployment.Deployer) error {
		return d.Restore(w.Context(), deployment.Target{Name: stackName}, version)
	})
}

func TestARestoreDoesNotBringBackWhatHasChangedHands(t *testing.T) {
	other := resources(parameter("P", "x"))
	for name, handOver := range map[string]func(w *world, table string){
		"refactored": func(w *world, _ string) {
			_, err := w.refactor(w.assembly(artifact{name: stackName, template: other}, artifact{name: "B", template: resources(keyedTable("id", ""))}))
			w.must(err)
		},
		"imported": func(w *world, table string) {
			w.must(w.orphan("Table"))
			w.must(w.importAs("B", "Table", "AWS::DynamoDB::Table", table))
		},
		"ejected": func(w *world, _ string) { w.must(w.eject(stackName)) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.deploy(resources(keyedTable("id", ""), parameter("P", "x")))
			table := w.plantIn("table", "Table")
			version := w.newestVersion()
			handOver(w, table.id)
			if err := w.restore(version); name == "ejected" {
				wantError[*deployment.RefusedError](t, err, "CloudFormation has the stack")
			} else {
				w.must(err)
			}
			w.must(w.destroy())
			w.equal("the data", table.read(w), "data")
		})
	}
}

func TestARestoreKeepsProtectionAndTrackOfNewerData(t *testing.T) {
	w := newWorld(t)
	w.deploy(resources(parameter("P", "x")))
	version := w.newestVersion()
	w.must(w.protect(resources(parameter("P", "x"), keyedTable("id", "")), "", new(true)))
	w.must(w.restore(version))
	w.equal("what is retained", w.record().Sorted(state.Retained)[0].Address, "Table")
	wantError[*deployment.RefusedError](t, w.destroy(), "termination protection")
}

func TestAnImportKnowsAResourceByAnyOfItsNames(t *testing.T) {
	w := newWorld(t)
	w.deploy(resources(parameter("P", "x"), queue("Q", "QueueName: q"), keyedTable("id", "")))
	for id, typeName := range map[string]string{
		"arn:aws:ssm:us-east-1:123456789012:parameter/P": "AWS::SSM::Parameter",
		"https://queue.amazonaws.com/123456789012/q":     "AWS::SQS::Queue",
		w.live("Table").Attributes["Arn"].(string):       "AWS::DynamoDB::Table",
	} {
		for _, stack := range []string{"B", stackName} {
			wantError[*deployment.RefusedError](t, w.importAs(stack, "Taken", typeName, id), "already belongs to App")
		}
	}
}

func TestATemplateIsNotBelievedAboutWhatAnImportCannotChange(t *testing.T) {
	w := newWorld(t)
	table := dataStore{"table", "orders"}
	table.create(w, table.id)
	table.write(w, "data")
	w.must(w.importAs(stackName, "Table", "AWS::DynamoDB::Table", table.id))
	_, err := w.try(resources(keyedTable("wrong", "")))
	wantError[*deployment.RefusedError](t, err, "the resource that was imported has")

	w.refuse("GetResource")
	_, err = w.try(resources(keyedTable("id", "")))
	wantError[*deployment.RefusedError](t, err, "--accept unverified-import:Table")
	w.inject(nil)
	w.deploy(resources(keyedTable("id", "")))
	w.equal("the table", w.live("Table").ID+" "+table.read(w), "orders data")
}

func TestARollbackDeletesUnaskedOnlyWhatItsOwnRunMade(t *testing.T) {
	w := newWorld(t)
	good := resources(keyedTable("id", ""), parameter("Name", "!Ref Table"))
	_, _ = w.try(good+failsAfter("Name"), noRollback)
	table := w.plantIn("table", "Table")

	_, err := w.try(good + "  " + queue("Own", "", "DependsOn: Name") + "\n" + failsAfter("Own"))
	wantError[*deployment.RolledBackError](t, err, "Last")
	w.equal("the account", w.account(), []string{"AWS::DynamoDB::Table " + table.id})

	_, _ = w.try(good+"  "+queue("Own", "")+"\n"+failsAfter("Own"), noRollback)
	unasked := func(o *deployment.Options) { o.Confirm = nil }
	wantError[*deployment.RefusedError](t, w.run([]option{unasked}, func(d *deployment.Deployer) error {
		_, err := d.Rollback(t.Context(), deployment.Target{Name: stackName})
		return err
	}), "need consent")

	w.deploy(good)
	w.equal("the table", w.live("Table").ID+" "+table.read(w), table.id+" data")
}

// hideTags makes DynamoDB list no tags, as it does for a table that is new.
func (w *world) hideTags() {
	w.inject(func(call fault.Call) fault.Fault {
		if call.Operation != "ListTagsOfResource" {
			return nil
		}
		return func(rw http.ResponseWriter, _ *http.Request, _ http.Handler) { _, _ = rw.Write([]byte(`{"Tags": []}`)) }
	})
}

func TestARollbackIsNotMisledByTagsThatLag(t *testing.T) {
	w := newWorld(t)
	text := resources(keyedTable("id", "TableName: orders")) + failsAfter("Table")
	w.hideTags()
	_, err := w.try(text)
	wantError[*deployment.RolledBackError](t, err, "Last")
	w.equal("the account", w.account(), []string{})

	_, _ = w.try(text, noRollback)
	w.must(w.rollback())
	w.equal("what a later run did", w.did(), []string{"retain Table"})
	w.equal("what it has on record", w.record().Sorted(state.Retained)[0].ID, "orders")
}

func TestARollbackPutsTheTierBack(t *testing.T) {
	w := newWorld(t)
	w.deploy(resources(declare("G", "AWS::Logs::LogGroup", "RetentionInDays: 1")))
	w.refuse("CreateTopic")
	_, err := w.try(resources(declare("G", "AWS::Logs::LogGroup", "RetentionInDays: 3"), parameter("Last", "!Ref G"), failing), viaCloudControl("AWS::Logs::LogGroup"))
	wantError[*deployment.RolledBackError](t, err, "refused by the test")
	w.equal("the tier", w.live("G").Tier, "sdk")
}

func TestSkippingAfterAKillStillFindsTheReplacement(t *testing.T) {
	w := newWorld(t)
	w.deploy(resources(keyedTable("id", "")))
	before := w.account()
	w.killOn("CreateTable")
	_, _ = w.try(resources(keyedTable("other", "")))
	w.inject(nil)
	w.breakLock()
	w.equal("the tables after the kill", len(w.account()), 2)
	w.must(w.rollbackSkipping("Table"))
	w.equal("the account", w.account(), before)
}

func TestAResourceDoesNotMoveOutFromUnderAnExportInUse(t *testing.T) {
	w := newWorld(t)
	w.deployAll(w.assembly(producer("q"), consumer))
	moved := w.assembly(artifact{name: "Producer", template: resources(parameter("P", "x"))}, artifact{name: "Other", template: resources(queue("Q", "QueueName: q"))})
	_, err := w.refactor(moved)
	wantError[*deployment.RefusedError](t, err, "in use by Consumer")
}

func TestAChangeOfTierDoesNotMakeAStrangersResourceOurs(t *testing.T) {
	w := newWorld(t)
	text := resources(declare("G", "AWS::Logs::LogGroup", "LogGroupName: logs"))
	w.deploy(text)
	theirs := dataStore{"logs", "logs"}
	theirs.remove(w)
	theirs.create(w, theirs.id)
	theirs.write(w, "data")
	w.deploy(text, viaCloudControl("AWS::Logs::LogGroup"))
	w.must(w.destroy())
	w.equal("their data", theirs.read(w), "data")
}

func TestRecoveryDoesNotDependOnTheTiersOfTheRunThatMakesIt(t *testing.T) {
	w := newWorld(t)
	text := resources(declare("G", "AWS::Logs::LogGroup", ""))
	w.killOn("CreateLogGroup")
	_, _ = w.try(text)
	w.inject(nil)
	w.breakLock()
	w.deploy(text, viaCloudControl("AWS::Logs::LogGroup"))
	w.equal("the log groups", len(w.account()), 1)
}

func TestAnImportTakesNothingFromALiveCloudFormationStack(t *testing.T) {
	w := newWorld(t)
	w.inCloudFormation(w.plain(resources(declare("Files", "AWS::S3::Bucket", "BucketName: theirs"))), nil)
	importIt := func(options ...option) error {
		return w.run(options, func(d *deployment.Deployer) error {
			_, err := d.Import(t.Context(), deployment.Target{Name: "Other"}, state.ParseAddress("Files"), "AWS::S3::Bucket", "theirs")
			return err
		})
	}
	w.Calls.Reset()
	wantError[*risk.Error](t, importIt(), "a CloudFormation stack has a resource with the physical ID theirs")
	w.equal("its tags were written", slices.Contains(w.writes(), "s3:PutBucketTagging"), false)
	w.deny("DescribeStackResources")
	wantError[*risk.Error](t, importIt(), "CloudFormation cannot be asked")
	w.must(importIt(accept("second-owner")))
}
