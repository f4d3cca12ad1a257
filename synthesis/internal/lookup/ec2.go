package lookup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/unfold/unfold/internal/awsx"
)

func filter(name string, values ...string) types.Filter {
	return types.Filter{Name: &name, Values: values}
}

func availabilityZones(ctx context.Context, s *awsx.Session, _ query) (any, error) {
	out, err := awsx.Client(s, ec2.NewFromConfig).DescribeAvailabilityZones(ctx, &ec2.DescribeAvailabilityZonesInput{})
	if err != nil {
		return nil, err
	}
	names := []string{}
	for _, zone := range out.AvailabilityZones {
		if zone.State == types.AvailabilityZoneStateAvailable {
			names = append(names, aws.ToString(zone.ZoneName))
		}
	}
	return names, nil
}

func endpointServiceZones(ctx context.Context, s *awsx.Session, q query) (any, error) {
	out, err := awsx.Client(s, ec2.NewFromConfig).DescribeVpcEndpointServices(ctx, &ec2.DescribeVpcEndpointServicesInput{ServiceNames: []string{q.ServiceName}})
	if err != nil {
		return nil, err
	}
	service, err := only(out.ServiceDetails, "endpoint service")
	return service.AvailabilityZones, err
}

// image returns the ID of the newest AMI that matches.
func image(ctx context.Context, s *awsx.Session, q query) (any, error) {
	in := &ec2.DescribeImagesInput{Owners: q.Owners}
	for _, name := range slices.Sorted(maps.Keys(q.Filters)) {
		in.Filters = append(in.Filters, filter(name, q.Filters[name]...))
	}
	images, err := collect(ctx, ec2.NewDescribeImagesPaginator(awsx.Client(s, ec2.NewFromConfig), in),
		func(page *ec2.DescribeImagesOutput) []types.Image { return page.Images })
	if err != nil {
		return nil, err
	}
	if len(images) == 0 {
		return nil, fmt.Errorf("%w AMI that matches", errNone)
	}
	return slices.MaxFunc(images, func(a, b types.Image) int {
		return cmp.Compare(aws.ToString(a.CreationDate), aws.ToString(b.CreationDate))
	}).ImageId, nil
}

func securityGroup(ctx context.Context, s *awsx.Session, q query) (any, error) {
	if (q.SecurityGroupID == "") == (q.SecurityGroupName == "") {
		return nil, errors.New("a security group is looked up by exactly one of its ID and its name")
	}
	in := &ec2.DescribeSecurityGroupsInput{Filters: []types.Filter{filter("group-name", q.SecurityGroupName)}}
	if q.SecurityGroupID != "" {
		in = &ec2.DescribeSecurityGroupsInput{GroupIds: []string{q.SecurityGroupID}}
	}
	if q.VpcID != "" {
		in.Filters = append(in.Filters, filter("vpc-id", q.VpcID))
	}
	groups, err := collect(ctx, ec2.NewDescribeSecurityGroupsPaginator(awsx.Client(s, ec2.NewFromConfig), in),
		func(page *ec2.DescribeSecurityGroupsOutput) []types.SecurityGroup { return page.SecurityGroups })
	if err != nil {
		return nil, err
	}
	group, err := only(groups, "security group")
	var v4, v6 bool
	for _, rule := range group.IpPermissionsEgress {
		if aws.ToString(rule.IpProtocol) == "-1" {
			v4 = v4 || slices.ContainsFunc(rule.IpRanges, func(r types.IpRange) bool { return aws.ToString(r.CidrIp) == "0.0.0.0/0" })
			v6 = v6 || slices.ContainsFunc(rule.Ipv6Ranges, func(r types.Ipv6Range) bool { return aws.ToString(r.CidrIpv6) == "::/0" })
		}
	}
	return map[string]any{"securityGroupId": group.GroupId, "allowAllOutbound": v4 && v6}, err
}
