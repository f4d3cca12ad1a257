// Package route53 serves Route 53's record types.
package route53

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/route53"
	"github.com/aws/aws-sdk-go-v2/service/route53/types"

	"github.com/unfold/unfold/deployment/internal/provider"
	"github.com/unfold/unfold/deployment/internal/provider/kit"
	"github.com/unfold/unfold/internal/awsx"
	"github.com/unfold/unfold/template"
)

const noSuchZone = "NoSuchHostedZone"

func client(c *kit.Call) *route53.Client { return awsx.Client(c.AWS, route53.NewFromConfig) }

type zone struct{ HostedZoneId, HostedZoneName string }

type record struct {
	types.ResourceRecordSet
	zone
	ResourceRecords []string
}

type recordSet struct {
	record
	GeoProximityLocation *types.GeoProximityLocation
	Comment              *string
}

type recordSetGroup struct {
	zone
	Comment    *string
	RecordSets []record
}

// RecordSet serves AWS::Route53::RecordSet.
func RecordSet() provider.Provider {
	return records("AWS::Route53::RecordSet", func(props provider.Props) []any { return []any{props} },
		func(p recordSet) recordSetGroup {
			p.record.GeoProximityLocation = p.GeoProximityLocation
			return recordSetGroup{zone: p.zone, Comment: p.Comment, RecordSets: []record{p.record}}
		},
		func(id string, p recordSet) provider.Result {
			name, _, _ := strings.Cut(id, "|")
			return kit.Made(id, cmp.Or(aws.ToString(p.Name), name))
		})
}

// RecordSetGroup serves AWS::Route53::RecordSetGroup.
func RecordSetGroup() provider.Provider {
	return records(groupType,
		func(props provider.Props) []any {
			list, _ := props["RecordSets"].([]any)
			return list
		},
		func(p recordSetGroup) recordSetGroup { return p },
		func(id string, _ recordSetGroup) provider.Result {
			name, _, _ := strings.Cut(id, "|")
			return kit.Made(id, name, "Id", name)
		})
}

// noteZone says that the records were free in this zone.
const noteZone = "zone"

// records serves a type as a group of records. A record's type can change in
// place, so the ID is a generated name and the zone. An import gives
// Name|HostedZoneId|Type|SetIdentifier instead, which has the zone in the same place.
func records[P any](typeName string, members func(provider.Props) []any, group func(P) recordSetGroup, result func(id string, p P) provider.Result) provider.Provider {
	return kit.New(kit.Spec[P]{
		Type:      typeName,
		Name:      kit.Naming{Max: 128},
		Gone:      []string{noSuchZone},
		Claims:    func(props provider.Props) []string { return claims(props, members(props)) },
		Divisible: true,
		ID: func(op *kit.Op[P]) string {
			if op.Notes[noteZone] == "" {
				return ""
			}
			return op.Name + "|" + op.Notes[noteZone]
		},
		Create: func(ctx context.Context, op *kit.Op[P]) (provider.Result, error) {
			ctx = awsx.Repeatable(ctx)
			want := group(op.P)
			zoneID, err := want.resolve(ctx, op.Call)
			if err == nil && op.Notes[noteZone] == "" {
				if err = vacant(ctx, op.Call, zoneID, want, want.RecordSets, false); err == nil {
					err = op.Note(ctx, noteZone, zoneID)
				}
			}
			if err != nil {
				return kit.Fail(err)
			}
			return result(op.Name+"|"+zoneID, op.P), nil
		},
		Finish: func(ctx context.Context, op *kit.Op[P]) error {
			return finish(ctx, op.Call, group(op.P))
		},
		Read: func(ctx context.Context, op *kit.Op[P]) (provider.Result, error) {
			want := group(op.P).RecordSets
			if len(op.Props) == 0 {
				if *op.Part(2) == "" {
					return kit.Fail(errors.New("only a record set can be imported, as Name|HostedZoneId|Type|SetIdentifier"))
				}
				want = []record{{ResourceRecordSet: types.ResourceRecordSet{Name: op.Part(0), Type: types.RRType(*op.Part(2)), SetIdentifier: op.Part(3)}}}
			}
			live, err := lookUp(ctx, op.Call, *op.Part(1), want)
			if err == nil && len(live) == 0 && len(want) > 0 {
				err = provider.ErrNotFound
			}
			if err != nil {
				return kit.Fail(err)
			}
			read := result(op.Current.ID, op.P)
			if op.Pending() {
				spread, err := inSync(ctx, op.Call, op.Current.Private[provider.PendingKey])
				return kit.Pending(read, !spread), err
			}
			return read, nil
		},
		Identify: identify,
		Describe: func(ctx context.Context, op *kit.Op[P]) (provider.Props, error) {
			return describe(ctx, op.Call, group(op.P).RecordSets)
		},
		Update: func(ctx context.Context, op *kit.Op[P]) error {
			was, want := group(op.Was), group(op.P)
			zoneID, err := want.resolve(ctx, op.Call)
			if err != nil {
				return err
			}
			if zoneID != *op.Part(1) {
				return provider.ErrNeedsReplacement
			}
			if err := vacant(ctx, op.Call, zoneID, want, want.besides(was), true); err != nil {
				return err
			}
			return occupy(ctx, op.Call, was, want)
		},
		Delete: func(ctx context.Context, op *kit.Op[P]) error {
			op.NoWait = true // nothing waits for a name to stop resolving
			return write(ctx, op.Call, group(op.P), recordSetGroup{})
		},
		Needs: kit.Needs{
			ARN:      "route53:change/*",
			On:       map[string]string{"HostedZoneId": "AWS::Route53::HostedZone"},
			Always:   "route53:ChangeResourceRecordSets ListResourceRecordSets GetChange",
			Unscoped: "route53:ListHostedZonesByName",
		},
	})
}

func claims(props provider.Props, members []any) (all []string) {
	var group recordSetGroup
	_, _ = kit.Decode(props, &group.zone, nil) // only the zone is wanted; Create reports any fault
	for _, member := range members {
		fields, _ := member.(map[string]any)
		var r record
		_, _ = kit.Decode(fields, &r, nil)
		if r.Name != nil && r.Type != "" && !template.HasUnknown(fields["SetIdentifier"]) && cmp.Or(group.zone, r.zone) != (zone{}) {
			all = append(all, group.claim(r))
		}
	}
	return all
}

func (g recordSetGroup) claim(r record) string {
	return cmp.Or(g.zone, r.zone).String() + "|" + key(r.ResourceRecordSet)
}

func (z zone) String() string {
	if z.HostedZoneId != "" {
		return kit.After(z.HostedZoneId, "/")
	}
	return canonical(z.HostedZoneName)
}

// besides returns the records whose place is not in the other group.
func (g recordSetGroup) besides(other recordSetGroup) []record {
	return slices.DeleteFunc(slices.Clone(g.RecordSets), func(r record) bool {
		return slices.ContainsFunc(other.RecordSets, func(o record) bool { return key(o.ResourceRecordSet) == key(r.ResourceRecordSet) })
	})
}

// resolve returns the ID of the one zone that the group and its records name.
func (g recordSetGroup) resolve(ctx context.Context, c *kit.Call) (string, error) {
	var ids []string
	for _, z := range kit.Missing(append(kit.Map(g.RecordSets, func(r record) zone { return r.zone }), g.zone), []zone{{}}) {
		id, err := z.resolve(ctx, c)
		if err != nil {
			return "", err
		}
		ids = append(ids, id)
	}
	if ids = kit.Missing(ids, nil); len(ids) != 1 {
		return "", errors.New("HostedZoneId or HostedZoneName must name one zone for all the records")
	}
	return ids[0], nil
}

func (z zone) resolve(ctx context.Context, c *kit.Call) (string, error) {
	if z.HostedZoneId != "" && z.HostedZoneName != "" {
		return "", errors.New("give HostedZoneId or HostedZoneName, not both")
	}
	found, err := z.candidates(ctx, c)
	if err != nil {
		return "", err
	}
	switch len(found) {
	case 0:
		return "", fmt.Errorf("no hosted zone is named %s", z)
	case 1:
		return found[0], nil
	}
	return "", fmt.Errorf("several hosted zones are named %s: use HostedZoneId", z)
}
