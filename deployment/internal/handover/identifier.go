package handover

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/route53"

	"github.com/unfold/unfold/deployment/provider"
	"github.com/unfold/unfold/internal/awsx"
	"github.com/unfold/unfold/template"
	"github.com/unfold/unfold/template/catalogue"
)

// Identifiers returns, likeliest first, the IDs that providers may have for what CloudFormation
// knows by a physical ID. A read tells which is right. props may be nil.
func Identifiers(ctx context.Context, env provider.Env, typeName, physicalID string, props provider.Props) ([]string, error) {
	text := func(name string) string {
		value, _ := template.Text(props[name])
		return value
	}
	switch typeName {
	case "AWS::IAM::Policy", "AWS::SQS::QueuePolicy", "AWS::SNS::TopicPolicy": // These are known by their targets.
		return []string{physicalID}, nil
	case "AWS::Route53::RecordSet", "AWS::Route53::RecordSetGroup":
		if props == nil && typeName == "AWS::Route53::RecordSet" && !strings.Contains(physicalID, "|") {
			return unambiguous(recordsNamed(ctx, env, physicalID))
		}
		if props == nil {
			return []string{physicalID}, nil
		}
		zones, err := hostedZones(ctx, env, props)
		for i, zone := range zones {
			if zones[i] = physicalID + "|" + zone; props["RecordSets"] == nil {
				zones[i] += "|" + text("Type") + "|" + text("SetIdentifier")
			}
		}
		return zones, err
	case "AWS::Scheduler::Schedule":
		if props == nil && !strings.Contains(physicalID, "/") {
			return unambiguous(schedulesNamed(ctx, env, physicalID))
		}
		if group := text("GroupName"); group != "" && group != "default" && !strings.Contains(physicalID, "/") {
			return []string{group + "/" + physicalID}, nil
		}
		return []string{physicalID}, nil
	case "AWS::EC2::EIP":
		if !strings.Contains(physicalID, "|") {
			return addressIdentifier(ctx, env, physicalID)
		}
	case "AWS::EC2::SecurityGroup":
		if !strings.HasPrefix(physicalID, "sg-") {
			return groupIdentifier(ctx, env, physicalID)
		}
	}
	return derivedIdentifiers(env, typeName, physicalID, text), nil
}

// derivedIdentifiers puts an identifier together from the physical ID and the declared properties.
func derivedIdentifiers(env provider.Env, typeName, physicalID string, declared func(name string) string) []string {
	if typeName == "AWS::Events::Rule" && !strings.HasPrefix(physicalID, "arn:") {
		bus, name, custom := strings.Cut(physicalID, "|")
		if name = bus[strings.LastIndexByte(bus, '/')+1:] + "/" + name; !custom {
			name = physicalID
		}
		return []string{"arn:" + env.Partition + ":events:" + env.Region + ":" + env.Account + ":rule/" + strings.TrimPrefix(name, "default/")}
	}
	facts, known := catalogue.Lookup(typeName)
	if !known || len(facts.PrimaryIdentifier) == 0 {
		return []string{physicalID}
	}
	var parts []string
	var undeclared []int
	for i, name := range facts.PrimaryIdentifier {
		parts = append(parts, cmp.Or(declared(name), impliedPart(typeName, name, declared)))
		if parts[i] == "" {
			undeclared = append(undeclared, i)
		}
	}
	var found []string
	if strings.Count(physicalID, "|") == len(parts)-1 && (len(parts) > 1 || parts[0] == "" || strings.EqualFold(parts[0], physicalID)) {
		found = append(found, physicalID)
	}
	switch len(undeclared) {
	case 0:
		found = append(found, strings.Join(parts, "|"))
	case 1:
		own := []string{physicalID}
		if strings.HasPrefix(physicalID, "arn:") {
			last := physicalID[strings.LastIndexByte(physicalID, '/')+1:]
			name, _, _ := strings.Cut(last, ":") // A revision may follow the name.
			own = append(own, last[strings.LastIndexByte(last, ':')+1:], name)
		}
		for _, part := range own {
			parts[undeclared[0]] = part
			found = append(found, strings.Join(parts, "|"))
		}
	}
	found = append(found, physicalID)
	var distinct []string
	for _, id := range found {
		if !slices.Contains(distinct, id) && id != "arn" {
			distinct = append(distinct, id)
		}
	}
	return distinct
}

// impliedPart returns a part of an identifier that follows from other properties.
func impliedPart(typeName, part string, declared func(name string) string) string {
	switch typeName + " " + part {
	case "AWS::EC2::Route CidrBlock":
		return cmp.Or(declared("DestinationCidrBlock"), declared("DestinationIpv6CidrBlock"), declared("DestinationPrefixListId"))
	case "AWS::EC2::VPCGatewayAttachment AttachmentType":
		if declared("VpnGatewayId") != "" {
			return "VGW"
		}
		return "IGW"
	case "AWS::ECS::Service Cluster":
		return "default"
	case "AWS::ApplicationAutoScaling::ScalingPolicy ScalableDimension":
		if target := strings.Split(declared("ScalingTargetId"), "|"); len(target) == 3 {
			return target[1]
		}
	}
	return ""
}

func addressIdentifier(ctx context.Context, env provider.Env, ip string) (found []string, err error) {
	out, err := awsx.Client(env.AWS, ec2.NewFromConfig).DescribeAddresses(ctx,
		&ec2.DescribeAddressesInput{Filters: []ec2types.Filter{{Name: aws.String("public-ip"), Values: []string{ip}}}})
	if err != nil {
		return nil, err
	}
	for _, address := range out.Addresses {
		if aws.ToString(address.PublicIp) == ip {
			found = append(found, ip+"|"+aws.ToString(address.AllocationId))
		}
	}
	return found, nil
}

// groupIdentifier finds a group of the default VPC, which CloudFormation knows by its name.
func groupIdentifier(ctx context.Context, env provider.Env, name string) (found []string, err error) {
	out, err := awsx.Client(env.AWS, ec2.NewFromConfig).DescribeSecurityGroups(ctx, &ec2.DescribeSecurityGroupsInput{GroupNames: []string{name}})
	if err != nil {
		return nil, err
	}
	for _, group := range out.SecurityGroups {
		if aws.ToString(group.GroupName) == name {
			found = append(found, aws.ToString(group.GroupId))
		}
	}
	return found, nil
}

// hostedZones returns the zone that a record or a group of records names, by its ID or by its name.
func hostedZones(ctx context.Context, env provider.Env, props provider.Props) (ids []string, err error) {
	if members, _ := props["RecordSets"].([]any); props["HostedZoneId"] == nil && props["HostedZoneName"] == nil && len(members) > 0 {
		props, _ = members[0].(map[string]any)
	}
	if id, given := template.Text(props["HostedZoneId"]); given {
		return []string{strings.TrimPrefix(id, "/hostedzone/")}, nil
	}
	name, _ := template.Text(props["HostedZoneName"])
	out, err := awsx.Client(env.AWS, route53.NewFromConfig).ListHostedZonesByName(ctx, &route53.ListHostedZonesByNameInput{DNSName: &name})
	if err != nil {
		return nil, err
	}
	for _, zone := range out.HostedZones {
		if strings.EqualFold(strings.TrimSuffix(aws.ToString(zone.Name), "."), strings.TrimSuffix(name, ".")) {
			ids = append(ids, strings.TrimPrefix(aws.ToString(zone.Id), "/hostedzone/"))
		}
	}
	return ids, nil
}
