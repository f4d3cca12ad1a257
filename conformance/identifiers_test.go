//go:build conformance

package conformance

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/route53"
	"github.com/aws/aws-sdk-go-v2/service/scheduler"

	"github.com/unfold/unfold/internal/testkit/planted"
)

// site is a stack of records, an address and schedules, none of which AWS finds by CloudFormation's physical ID.
type site struct {
	*project
	zone string
}

func newSite(t *testing.T) *site {
	a := newAccount(t)
	zone := must(a.dns.CreateHostedZone(t.Context(), &route53.CreateHostedZoneInput{Name: new("shop.test"), CallerReference: new("zone")})).HostedZone.Id
	must(scheduler.NewFromConfig(a.Config).CreateScheduleGroup(t.Context(), &scheduler.CreateScheduleGroupInput{Name: new("reports")}))
	s := &site{a.checkout(t, "testdata/identifiers", "UNFOLD_TEMPLATE=template.yaml", "UNFOLD_STACK_NAME=Site"), path.Base(*zone)}
	s.edit("template.yaml", "{Type: String}", "{Type: String, Default: "+s.zone+"}")
	return s
}

// holdings describes each of the site's resources in a line, as its service has it.
func (s *site) holdings() (lines []string) {
	ctx := s.t.Context()
	for _, r := range must(s.account.dns.ListResourceRecordSets(ctx, &route53.ListResourceRecordSetsInput{HostedZoneId: &s.zone})).ResourceRecordSets {
		if r.Type != "SOA" && r.Type != "NS" {
			lines = append(lines, fmt.Sprintf("%s %s %s TTL: %d", *r.Name, r.Type, *r.ResourceRecords[0].Value, *r.TTL))
		}
	}
	for _, address := range must(ec2.NewFromConfig(s.account.Config).DescribeAddresses(ctx, nil)).Addresses {
		line := *address.PublicIp + " " + *address.AllocationId
		for _, tag := range address.Tags {
			if *tag.Key == "revision" {
				line += " " + *tag.Value
			}
		}
		lines = append(lines, line)
	}
	schedules := scheduler.NewFromConfig(s.account.Config)
	for _, listed := range must(schedules.ListSchedules(ctx, nil)).Schedules {
		schedule := must(schedules.GetSchedule(ctx, &scheduler.GetScheduleInput{GroupName: listed.GroupName, Name: listed.Name}))
		lines = append(lines, *schedule.Arn+" "+*schedule.Description)
	}
	slices.Sort(lines)
	return lines
}

// wantOwned wants a deploy to update every resource in place, and a destroy to delete them all.
func (s *site) wantOwned(outputs map[string]string) {
	s.t.Helper()
	var want []string
	for _, line := range s.holdings() {
		want = append(want, strings.NewReplacer("TTL: 60", "TTL: 90", " first", " second").Replace(line))
	}
	equal(s.t, "the number of resources", len(want), 9)
	s.edit("template.yaml", "TTL: 60", "TTL: 90", " first", " second")
	equal(s.t, "the outputs", s.deploy(), outputs)
	equal(s.t, "the account after an update", s.holdings(), want)
	s.run("destroy", "Site", "--yes")
	equal(s.t, "what is left", s.holdings(), nil)
}

func TestRecordsAddressesAndSchedulesAreAdopted(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	outputs := s.inCloudFormation("Site")
	before := s.holdings()
	kept := s.survivorsOf("Site")
	equal(t, "the records' physical IDs", list{kept.id("Web"), kept.id("Blue"), kept.id("Green")}, list{"www.shop.test", "api.shop.test.", "api.shop.test."})
	s.handOver("adopt", "Site")
	kept.verify("adopt", kept.inState())
	equal(t, "the account", s.holdings(), before)
	s.run("diff", "--fail")
	s.wantOwned(outputs)
}

func TestRecordsAddressesAndSchedulesAreImported(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	outputs := s.deploy("--state-bucket", planted.Bucket)
	ids := map[string]string{}
	for _, r := range s.run("state", "show", "Site", "--state-bucket", planted.Bucket).Resources {
		ids[r.Address] = r.Ref
	}
	const record = "AWS::Route53::RecordSet"
	// With no project, a name is enough only where one record has it.
	elsewhere := s.account.checkout(t, t.TempDir())
	for _, unclear := range []string{ids["Blue"], "absent.shop.test"} {
		contains(t, "the refusal of "+unclear, elsewhere.exits(1, "state", "import", "Site", "Blue", record, unclear).Error.Message, "Name|HostedZoneId|Type|SetIdentifier")
	}
	for _, resource := range [][]string{
		{"Web", record, ids["Web"]},
		{"Wildcard", record, ids["Wildcard"]},
		{"Blue", record, ids["Blue"] + "|" + s.zone + "|A|blue"},
		{"Address", "AWS::EC2::EIP", ids["Address"]},
		{"Daily", "AWS::Scheduler::Schedule", ids["Daily"]},
		{"Grouped", "AWS::Scheduler::Schedule", ids["Grouped"]},
	} {
		elsewhere.run(append([]string{"state", "import", "Site"}, resource...)...)
	}
	s.run("state", "import", "Site", "Green", record, ids["Green"])
	s.run("state", "import", "Site", "Mail", "AWS::Route53::RecordSetGroup", ids["Mail"])
	before := s.holdings()
	equal(t, "the outputs", s.deploy(), outputs)
	equal(t, "the account", s.holdings(), before)
	s.wantOwned(outputs)
}
