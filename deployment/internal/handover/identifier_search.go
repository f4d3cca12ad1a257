package handover

import (
	"context"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/route53"
	"github.com/aws/aws-sdk-go-v2/service/scheduler"

	"github.com/unfold/unfold/deployment/provider"
	"github.com/unfold/unfold/internal/awsx"
)

// unambiguous keeps what a search found only if it is one thing, since an import has no template to choose by.
func unambiguous(found []string, err error) ([]string, error) {
	if err != nil || len(found) != 1 {
		return nil, err
	}
	return found, nil
}

// recordsNamed returns the identifiers of the records with a name, in every zone that could hold it.
func recordsNamed(ctx context.Context, env provider.Env, name string) (found []string, err error) {
	client := awsx.Client(env.AWS, route53.NewFromConfig)
	for suffix := plainName(name); suffix != ""; _, suffix, _ = strings.Cut(suffix, ".") {
		if strings.HasPrefix(suffix, "*") { // No zone's name is a wildcard.
			continue
		}
		zones, err := hostedZones(ctx, env, provider.Props{"HostedZoneName": suffix + "."})
		if err != nil {
			return nil, err
		}
		for _, zone := range zones {
			// A name's records are listed together, so one page shows whether there are several.
			out, err := client.ListResourceRecordSets(ctx, &route53.ListResourceRecordSetsInput{HostedZoneId: &zone, StartRecordName: &name})
			if err != nil {
				return nil, err
			}
			for _, record := range out.ResourceRecordSets {
				if plainName(aws.ToString(record.Name)) == plainName(name) {
					found = append(found, strings.Join([]string{name, zone, string(record.Type), aws.ToString(record.SetIdentifier)}, "|"))
				}
			}
		}
	}
	return found, nil
}

// plainName is a domain name in lower case, without its last dot or Route 53's escape for a wildcard.
func plainName(name string) string {
	return strings.ReplaceAll(strings.TrimSuffix(strings.ToLower(name), "."), `\052`, "*")
}

// schedulesNamed returns the identifiers of the schedules with a name, in every group.
func schedulesNamed(ctx context.Context, env provider.Env, name string) (found []string, err error) {
	pages := scheduler.NewListSchedulesPaginator(awsx.Client(env.AWS, scheduler.NewFromConfig), &scheduler.ListSchedulesInput{NamePrefix: &name})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, schedule := range page.Schedules {
			if aws.ToString(schedule.Name) == name {
				found = append(found, strings.TrimPrefix(aws.ToString(schedule.GroupName)+"/"+name, "default/"))
			}
		}
	}
	return found, nil
}
