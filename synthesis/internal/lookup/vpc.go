package lookup

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/unfold/unfold/internal/awsx"
)

type subnetGroup struct {
	Name    string   `json:"name"`
	Type    string   `json:"type"`
	Subnets []subnet `json:"subnets"`
}

type subnet struct {
	ID         string `json:"subnetId"`
	CIDR       string `json:"cidr"`
	Zone       string `json:"availabilityZone"`
	RouteTable string `json:"routeTableId"`
}

func vpc(ctx context.Context, s *awsx.Session, q query) (any, error) {
	client := awsx.Client(s, ec2.NewFromConfig)
	in := &ec2.DescribeVpcsInput{}
	for _, name := range slices.Sorted(maps.Keys(q.Filter)) {
		in.Filters = append(in.Filters, filter(name, q.Filter[name]))
	}
	vpcs, err := collect(ctx, ec2.NewDescribeVpcsPaginator(client, in), func(page *ec2.DescribeVpcsOutput) []types.Vpc { return page.Vpcs })
	if err != nil {
		return nil, err
	}
	found, err := only(vpcs, "VPC")
	if err != nil {
		return nil, err
	}
	id := aws.ToString(found.VpcId)
	groups, err := subnetGroups(ctx, client, id, q.SubnetGroupNameTag)
	if err != nil {
		return nil, err
	}
	answer := map[string]any{"vpcId": id, "vpcCidrBlock": found.CidrBlock, "ownerAccountId": found.OwnerId, "availabilityZones": []string{}}
	if q.ReturnVpnGateways == nil || *q.ReturnVpnGateways {
		out, err := client.DescribeVpnGateways(ctx, &ec2.DescribeVpnGatewaysInput{Filters: []types.Filter{
			filter("attachment.vpc-id", id), filter("attachment.state", "attached"), filter("state", "available"),
		}})
		if err != nil {
			return nil, err
		}
		if len(out.VpnGateways) == 1 {
			answer["vpnGatewayId"] = out.VpnGateways[0].VpnGatewayId
		}
	}
	if q.ReturnAsymmetricSubnets {
		answer["subnetGroups"] = groups
		return answer, nil
	}
	return answer, addSymmetric(answer, groups)
}

// addSymmetric writes the older form, in which every group spans the same zones.
func addSymmetric(answer map[string]any, groups []*subnetGroup) error {
	add := func(key, value string) {
		list, _ := answer[key].([]string)
		answer[key] = append(list, value)
	}
	sameZone := func(a, b subnet) bool { return a.Zone == b.Zone }
	for i, group := range groups {
		if !slices.EqualFunc(group.Subnets, groups[0].Subnets, sameZone) {
			return fmt.Errorf("the subnet groups %s and %s are not in the same availability zones", groups[0].Name, group.Name)
		}
		prefix := strings.ToLower(group.Type) + "Subnet"
		add(prefix+"Names", group.Name)
		for _, s := range group.Subnets {
			add(prefix+"Ids", s.ID)
			add(prefix+"RouteTableIds", s.RouteTable)
			if i == 0 {
				add("availabilityZones", s.Zone)
			}
		}
	}
	return nil
}

func subnetGroups(ctx context.Context, client *ec2.Client, vpcID, nameTag string) ([]*subnetGroup, error) {
	inVPC := []types.Filter{filter("vpc-id", vpcID)}
	subnets, err := collect(ctx, ec2.NewDescribeSubnetsPaginator(client, &ec2.DescribeSubnetsInput{Filters: inVPC}),
		func(page *ec2.DescribeSubnetsOutput) []types.Subnet { return page.Subnets })
	if err != nil {
		return nil, err
	}
	tables, err := collect(ctx, ec2.NewDescribeRouteTablesPaginator(client, &ec2.DescribeRouteTablesInput{Filters: inVPC}),
		func(page *ec2.DescribeRouteTablesOutput) []types.RouteTable { return page.RouteTables })
	if err != nil {
		return nil, err
	}
	var main *types.RouteTable
	associated := map[string]*types.RouteTable{}
	for _, table := range tables {
		for _, a := range table.Associations {
			if associated[aws.ToString(a.SubnetId)] = &table; aws.ToBool(a.Main) {
				main = &table
			}
		}
	}
	groups := []*subnetGroup{}
	for _, s := range subnets {
		id := aws.ToString(s.SubnetId)
		tags := map[string]string{}
		for _, tag := range s.Tags {
			tags[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
		}
		table := cmp.Or(associated[id], main)
		if table == nil {
			return nil, fmt.Errorf("subnet %s has no route table, and its VPC has no main one", id)
		}
		kind := cmp.Or(tags["aws-cdk:subnet-type"], classify(s, table))
		if kind != "Public" && kind != "Private" && kind != "Isolated" {
			return nil, fmt.Errorf("subnet %s is tagged as %q, which is not Public, Private or Isolated", id, kind)
		}
		if nameTag != "" && tags[nameTag] == "" {
			return nil, fmt.Errorf("subnet %s lacks the tag %q that is to name its group", id, nameTag)
		}
		name := cmp.Or(tags[cmp.Or(nameTag, "aws-cdk:subnet-name")], kind)
		i := slices.IndexFunc(groups, func(g *subnetGroup) bool { return g.Name == name && g.Type == kind })
		if i < 0 {
			i = len(groups)
			groups = append(groups, &subnetGroup{Name: name, Type: kind})
		}
		groups[i].Subnets = append(groups[i].Subnets, subnet{id, aws.ToString(s.CidrBlock), aws.ToString(s.AvailabilityZone), aws.ToString(table.RouteTableId)})
	}
	for _, group := range groups {
		slices.SortStableFunc(group.Subnets, func(a, b subnet) int { return cmp.Compare(a.Zone, b.Zone) })
	}
	return groups, nil
}

// classify judges an untagged subnet by its way out to the internet.
func classify(s types.Subnet, table *types.RouteTable) string {
	direct := func(r types.Route) bool { return strings.HasPrefix(aws.ToString(r.GatewayId), "igw-") }
	indirect := func(r types.Route) bool {
		return aws.ToString(r.DestinationCidrBlock) == "0.0.0.0/0" && (r.NatGatewayId != nil || r.TransitGatewayId != nil)
	}
	switch {
	case aws.ToBool(s.MapPublicIpOnLaunch) || slices.ContainsFunc(table.Routes, direct):
		return "Public"
	case slices.ContainsFunc(table.Routes, indirect):
		return "Private"
	}
	return "Isolated"
}
