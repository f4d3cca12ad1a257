package account

import (
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/route53"
	"github.com/aws/aws-sdk-go-v2/service/ssm"

	"github.com/unfold/unfold/internal/awsx"
	"github.com/unfold/unfold/internal/loader"
	"github.com/unfold/unfold/internal/memo"
	"github.com/unfold/unfold/internal/parallel"
)

// inventory holds things of one AWS-specific parameter type: each one's attributes, by its ID.
type inventory map[string]map[string]string

func (found inventory) add(id *string, tags []ec2types.Tag) map[string]string {
	attrs := map[string]string{}
	for _, tag := range tags {
		attrs["Tags."+aws.ToString(tag.Key)] = aws.ToString(tag.Value)
	}
	found[aws.ToString(id)] = attrs
	return attrs
}

const (
	vpcType    = "AWS::EC2::VPC::Id"
	subnetType = "AWS::EC2::Subnet::Id"
	groupType  = "AWS::EC2::SecurityGroup::Id"
)

// hasAttribute reports whether a rule may read the attribute of a type.
func hasAttribute(typeName, attribute string) bool {
	others, ok := map[string][]string{
		vpcType: {"DefaultNetworkAcl", "DefaultSecurityGroup"}, subnetType: {"AvailabilityZone", "VpcId"}, groupType: {"VpcId"},
	}[typeName]
	return ok && (strings.HasPrefix(attribute, "Tags.") || slices.Contains(others, attribute))
}

// among filters by ID, since naming one that does not exist would fail the whole call. With no IDs it passes everything.
func among(name string, ids []string) []ec2types.Filter {
	if ids == nil {
		return nil
	}
	return []ec2types.Filter{{Name: &name, Values: ids}}
}

// describeAll finds those of the IDs that exist or, for nil, all the account's things of the type.
func describeAll(ctx context.Context, session *awsx.Session, typeName string, ids []string) (found inventory, err error) {
	found = inventory{}
	c := awsx.Client(session, ec2.NewFromConfig)
	switch typeName {
	case vpcType:
		err = awsx.EachPage(ctx, ec2.NewDescribeVpcsPaginator(c, &ec2.DescribeVpcsInput{Filters: among("vpc-id", ids)}), func(page *ec2.DescribeVpcsOutput) {
			for _, v := range page.Vpcs {
				found.add(v.VpcId, v.Tags)
			}
		})
	case subnetType:
		err = awsx.EachPage(ctx, ec2.NewDescribeSubnetsPaginator(c, &ec2.DescribeSubnetsInput{Filters: among("subnet-id", ids)}), func(page *ec2.DescribeSubnetsOutput) {
			for _, s := range page.Subnets {
				attrs := found.add(s.SubnetId, s.Tags)
				attrs["AvailabilityZone"] = aws.ToString(s.AvailabilityZone)
				attrs["VpcId"] = aws.ToString(s.VpcId)
			}
		})
	case groupType:
		err = eachGroup(ctx, c, among("group-id", ids), func(g ec2types.SecurityGroup) { found.add(g.GroupId, g.Tags)["VpcId"] = aws.ToString(g.VpcId) })
	case "AWS::EC2::SecurityGroup::GroupName":
		err = eachGroup(ctx, c, among("group-name", ids), func(g ec2types.SecurityGroup) { found.add(g.GroupName, nil) })
	case "AWS::EC2::Instance::Id":
		err = awsx.EachPage(ctx, ec2.NewDescribeInstancesPaginator(c, &ec2.DescribeInstancesInput{Filters: among("instance-id", ids)}), func(page *ec2.DescribeInstancesOutput) {
			for _, r := range page.Reservations {
				for _, i := range r.Instances {
					found.add(i.InstanceId, nil)
				}
			}
		})
	case "AWS::EC2::Volume::Id":
		err = awsx.EachPage(ctx, ec2.NewDescribeVolumesPaginator(c, &ec2.DescribeVolumesInput{Filters: among("volume-id", ids)}), func(page *ec2.DescribeVolumesOutput) {
			for _, v := range page.Volumes {
				found.add(v.VolumeId, nil)
			}
		})
	case "AWS::EC2::Image::Id":
		in := &ec2.DescribeImagesInput{Filters: among("image-id", ids), IncludeDeprecated: aws.Bool(true)}
		if ids == nil {
			in.Owners = []string{"self"} // not every public image
		}
		err = awsx.EachPage(ctx, ec2.NewDescribeImagesPaginator(c, in), func(page *ec2.DescribeImagesOutput) {
			for _, i := range page.Images {
				found.add(i.ImageId, nil)
			}
		})
	case "AWS::EC2::KeyPair::KeyName":
		var out *ec2.DescribeKeyPairsOutput
		if out, err = c.DescribeKeyPairs(ctx, &ec2.DescribeKeyPairsInput{Filters: among("key-name", ids)}); err == nil {
			for _, k := range out.KeyPairs {
				found.add(k.KeyName, nil)
			}
		}
	case "AWS::EC2::AvailabilityZone::Name":
		var out *ec2.DescribeAvailabilityZonesOutput
		if out, err = c.DescribeAvailabilityZones(ctx, &ec2.DescribeAvailabilityZonesInput{}); err == nil {
			for _, z := range out.AvailabilityZones {
				found.add(z.ZoneName, nil)
			}
		}
	case "AWS::Route53::HostedZone::Id":
		err = found.hostedZones(ctx, awsx.Client(session, route53.NewFromConfig), ids)
	case "AWS::SSM::Parameter::Name":
		err = found.ssmNames(ctx, awsx.Client(session, ssm.NewFromConfig), ids)
	default:
		err = loader.Missing("%s is no AWS-specific parameter type", typeName)
	}
	return found, err
}

func eachGroup(ctx context.Context, c *ec2.Client, filters []ec2types.Filter, visit func(ec2types.SecurityGroup)) error {
	return awsx.EachPage(ctx, ec2.NewDescribeSecurityGroupsPaginator(c, &ec2.DescribeSecurityGroupsInput{Filters: filters}), func(page *ec2.DescribeSecurityGroupsOutput) {
		for _, g := range page.SecurityGroups {
			visit(g)
		}
	})
}

// vpcDefaults finds the DefaultNetworkAcl or the DefaultSecurityGroup of each VPC.
func vpcDefaults(ctx context.Context, session *awsx.Session, attribute string, ids []string) (inventory, error) {
	found := inventory{}
	c := awsx.Client(session, ec2.NewFromConfig)
	filters := among("vpc-id", ids)
	if attribute == "DefaultSecurityGroup" {
		return found, eachGroup(ctx, c, append(filters, among("group-name", []string{"default"})...), func(g ec2types.SecurityGroup) {
			found.add(g.VpcId, nil)[attribute] = aws.ToString(g.GroupId)
		})
	}
	in := &ec2.DescribeNetworkAclsInput{Filters: append(filters, among("default", []string{"true"})...)}
	return found, awsx.EachPage(ctx, ec2.NewDescribeNetworkAclsPaginator(c, in), func(page *ec2.DescribeNetworkAclsOutput) {
		for _, acl := range page.NetworkAcls {
			found.add(acl.VpcId, nil)[attribute] = aws.ToString(acl.NetworkAclId)
		}
	})
}

// probeEach adds the IDs for which exists says so, asking about all at once.
func (found inventory) probeEach(ids []string, exists func(id string) (bool, error)) error {
	var answers memo.Map[string, bool]
	err := parallel.First(parallel.Each(ids, func(id string) error {
		_, err := answers.Get(id, func() (bool, error) { return exists(id) })
		return err
	}))
	for id, ok := range answers.Values() {
		if ok {
			found.add(&id, nil)
		}
	}
	return err
}

func (found inventory) hostedZones(ctx context.Context, c *route53.Client, ids []string) error {
	if ids == nil {
		return awsx.EachPage(ctx, route53.NewListHostedZonesPaginator(c, &route53.ListHostedZonesInput{}), func(page *route53.ListHostedZonesOutput) {
			for _, zone := range page.HostedZones {
				found.add(aws.String(strings.TrimPrefix(aws.ToString(zone.Id), "/hostedzone/")), nil)
			}
		})
	}
	return found.probeEach(ids, func(id string) (bool, error) {
		_, err := c.GetHostedZone(ctx, &route53.GetHostedZoneInput{Id: &id})
		if awsx.Is(err, "NoSuchHostedZone", "InvalidInput") {
			return false, nil
		}
		return err == nil, err
	})
}

func (found inventory) ssmNames(ctx context.Context, c *ssm.Client, names []string) error {
	if names == nil {
		return awsx.EachPage(ctx, ssm.NewDescribeParametersPaginator(c, &ssm.DescribeParametersInput{}), func(page *ssm.DescribeParametersOutput) {
			for _, p := range page.Parameters {
				found.add(p.Name, nil)
			}
		})
	}
	return found.probeEach(names, func(name string) (bool, error) {
		out, err := c.GetParameters(ctx, &ssm.GetParametersInput{Names: []string{name}})
		return err == nil && len(out.Parameters) > 0, err
	})
}
