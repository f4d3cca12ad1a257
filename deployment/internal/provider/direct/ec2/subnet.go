package ec2

import (
	"cmp"
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/unfold/unfold/deployment/internal/facts"
	"github.com/unfold/unfold/deployment/internal/provider"
	"github.com/unfold/unfold/deployment/internal/provider/kit"
)

const subnetGone = "InvalidSubnetID.NotFound"

type subnet struct {
	ec2.CreateSubnetInput
	AssignIpv6AddressOnCreation, EnableDns64, MapPublicIpOnLaunch bool
	EnableLniAtDeviceIndex                                        *int32
	PrivateDnsNameOptionsOnLaunch                                 types.PrivateDnsNameOptionsOnLaunch
}

// Subnet serves AWS::EC2::Subnet.
func Subnet() provider.Provider {
	return kit.New(kit.Spec[subnet]{
		Type:      "AWS::EC2::Subnet",
		Gone:      []string{subnetGone},
		NotYet:    lingering(),
		Tags:      tagging(),
		Anonymous: true,
		Search: byOwnerTag[subnet](func(ctx context.Context, c *kit.Call, by []types.Filter) (string, error) {
			live, err := describeSubnet(ctx, c, &ec2.DescribeSubnetsInput{Filters: by})
			if err != nil {
				return "", err
			}
			return aws.ToString(live.SubnetId), nil
		}),
		Create: func(ctx context.Context, op *kit.Op[subnet]) (provider.Result, error) {
			in := op.P.CreateSubnetInput
			in.TagSpecifications = tagsFor(types.ResourceTypeSubnet, op.NewTags())
			out, err := write(ctx, op.Call, func() (*ec2.CreateSubnetOutput, error) { return client(op.Call).CreateSubnet(ctx, &in) })
			if err != nil {
				return kit.Fail(err)
			}
			return subnetResult(out.Subnet), nil
		},
		Finish: finishSubnet,
		Read:   readSubnet,
		Update: updateSubnet,
		Delete: func(ctx context.Context, op *kit.Op[subnet]) error {
			return remove(ctx, op.Call, func() (*ec2.DeleteSubnetOutput, error) {
				return client(op.Call).DeleteSubnet(ctx, &ec2.DeleteSubnetInput{SubnetId: op.ID()})
			})
		},
		Needs: kit.Needs{
			ARN:          "ec2:subnet/%",
			IDAttribute:  "SubnetId",
			Always:       tagActions + " ModifySubnetAttribute",
			Life:         "ec2:DeleteSubnet",
			With:         map[string]string{"Ipv6CidrBlock": "ec2:DisassociateSubnetCidrBlock"},
			Unscoped:     "ec2:DescribeTags DescribeSubnets DescribeNetworkAcls",
			UnscopedWith: map[string]string{"Ipv6CidrBlock": "ec2:AssociateSubnetCidrBlock"},
			Making:       "ec2:CreateSubnet",
		},
	})
}

func describeSubnet(ctx context.Context, c *kit.Call, in *ec2.DescribeSubnetsInput) (*types.Subnet, error) {
	out, err := client(c).DescribeSubnets(ctx, in)
	if err != nil {
		return nil, err
	}
	return first(out.Subnets)
}

func subnetResult(s *types.Subnet) provider.Result {
	id := aws.ToString(s.SubnetId)
	result := kit.Made(id, id, "SubnetId", id, "VpcId", aws.ToString(s.VpcId), "CidrBlock", aws.ToString(s.CidrBlock), "OutpostArn", aws.ToString(s.OutpostArn),
		"AvailabilityZone", aws.ToString(s.AvailabilityZone), "AvailabilityZoneId", aws.ToString(s.AvailabilityZoneId))
	pending := s.State == types.SubnetStatePending
	blocks := []any{}
	for _, a := range s.Ipv6CidrBlockAssociationSet {
		state := cmp.Or(a.Ipv6CidrBlockState, &types.SubnetCidrBlockState{State: types.SubnetCidrBlockStateCodeAssociated}).State
		if standing(state) {
			blocks = append(blocks, aws.ToString(a.Ipv6CidrBlock))
		}
		pending = pending || state == types.SubnetCidrBlockStateCodeAssociating || state == types.SubnetCidrBlockStateCodeDisassociating
	}
	result.Attrs["Ipv6CidrBlocks"] = blocks
	if states := s.BlockPublicAccessStates; states != nil {
		result.Attrs["BlockPublicAccessStates.InternetGatewayBlockMode"] = string(states.InternetGatewayBlockMode)
	}
	return kit.Pending(result, pending)
}

// readSubnet makes its two calls at once. A subnet counts as pending until its ACL can be seen.
func readSubnet(ctx context.Context, op *kit.Op[subnet]) (provider.Result, error) {
	var live *types.Subnet
	var acls *ec2.DescribeNetworkAclsOutput
	err := kit.Steps{func() (err error) {
		live, err = describeSubnet(ctx, op.Call, &ec2.DescribeSubnetsInput{SubnetIds: []string{op.Current.ID}})
		return err
	}, func() (err error) {
		acls, err = client(op.Call).DescribeNetworkAcls(ctx, &ec2.DescribeNetworkAclsInput{Filters: filters("association.subnet-id", op.Current.ID)})
		return err
	}}.Together()
	if err != nil {
		return kit.Fail(err)
	}
	result := subnetResult(live)
	for _, acl := range acls.NetworkAcls {
		for _, a := range acl.Associations {
			if aws.ToString(a.SubnetId) == op.Current.ID {
				result.Attrs["NetworkAclAssociationId"] = aws.ToString(a.NetworkAclAssociationId)
				return result, nil
			}
		}
	}
	return kit.Pending(result, true), nil
}

func settledSubnet(ctx context.Context, op *kit.Op[subnet]) (ready provider.Result, err error) {
	err = appear(ctx, op.Call, quick(), "the subnet to be available", func() (bool, error) {
		ready, err = readSubnet(ctx, op)
		return !ready.Pending(), err
	})
	return ready, err
}

func finishSubnet(ctx context.Context, op *kit.Op[subnet]) error {
	var ready provider.Result
	steps := kit.Steps{func() (err error) {
		ready, err = settledSubnet(ctx, op)
		return err
	}, subnetSettings(ctx, op).Together}
	run := steps.Together
	if op.Changed("Ipv6CidrBlock", "Ipv6IpamPoolId") { // Some settings need the block to be there.
		run = steps.InOrder
	}
	if err := run(); err != nil {
		return err
	}
	op.Current = ready
	return nil
}

// subnetSettings takes one attribute to a call, as the API does. A new subnet has them all off.
func subnetSettings(ctx context.Context, op *kit.Op[subnet]) (steps kit.Steps) {
	set := func(property string, on bool, in ec2.ModifySubnetAttributeInput) {
		in.SubnetId = op.ID()
		steps.If(op.Changed(property) && (on || op.Old != nil), func() error {
			return kit.Err(write(ctx, op.Call, func() (*ec2.ModifySubnetAttributeOutput, error) {
				return client(op.Call).ModifySubnetAttribute(ctx, &in)
			}))
		})
	}
	p := op.P
	set("MapPublicIpOnLaunch", p.MapPublicIpOnLaunch, ec2.ModifySubnetAttributeInput{MapPublicIpOnLaunch: flag(p.MapPublicIpOnLaunch)})
	set("AssignIpv6AddressOnCreation", p.AssignIpv6AddressOnCreation, ec2.ModifySubnetAttributeInput{AssignIpv6AddressOnCreation: flag(p.AssignIpv6AddressOnCreation)})
	set("EnableDns64", p.EnableDns64, ec2.ModifySubnetAttributeInput{EnableDns64: flag(p.EnableDns64)})
	if p.EnableLniAtDeviceIndex == nil {
		set("EnableLniAtDeviceIndex", false, ec2.ModifySubnetAttributeInput{DisableLniAtDeviceIndex: flag(true)})
	} else {
		set("EnableLniAtDeviceIndex", true, ec2.ModifySubnetAttributeInput{EnableLniAtDeviceIndex: p.EnableLniAtDeviceIndex})
	}

	const options = "PrivateDnsNameOptionsOnLaunch"
	was, names := op.Was.PrivateDnsNameOptionsOnLaunch, p.PrivateDnsNameOptionsOnLaunch
	ipv6Only := aws.ToBool(p.Ipv6Native) // Such a subnet has other defaults.
	if on := names.EnableResourceNameDnsARecord; on != nil || was.EnableResourceNameDnsARecord != nil {
		set(options, true, ec2.ModifySubnetAttributeInput{EnableResourceNameDnsARecordOnLaunch: flag(aws.ToBool(on))})
	}
	if on := names.EnableResourceNameDnsAAAARecord; on != nil || was.EnableResourceNameDnsAAAARecord != nil {
		set(options, true, ec2.ModifySubnetAttributeInput{EnableResourceNameDnsAAAARecordOnLaunch: flag(*cmp.Or(on, &ipv6Only))})
	}
	if names.HostnameType != "" || was.HostnameType != "" {
		usual := types.HostnameTypeIpName
		if ipv6Only {
			usual = types.HostnameTypeResourceName
		}
		set(options, true, ec2.ModifySubnetAttributeInput{PrivateDnsHostnameTypeOnLaunch: cmp.Or(names.HostnameType, usual)})
	}
	return steps
}

func updateSubnet(ctx context.Context, op *kit.Op[subnet]) error {
	steps := kit.Steps{subnetSettings(ctx, op).Together}
	switch move := func() error { return moveIPv6(ctx, op) }; {
	case op.Removed("Ipv6CidrBlock"): // The settings that need the block go first.
		steps = append(steps, move)
	case op.Changed("Ipv6CidrBlock"):
		steps = append(kit.Steps{move}, steps...)
	}
	return steps.InOrder()
}

// moveIPv6 gives the subnet its new block in place of the one that it had.
func moveIPv6(ctx context.Context, op *kit.Op[subnet]) error {
	c := client(op.Call)
	live, err := describeSubnet(ctx, op.Call, &ec2.DescribeSubnetsInput{SubnetIds: []string{op.Current.ID}})
	if err != nil {
		return err
	}
	settle := func() error {
		ready, err := settledSubnet(ctx, op)
		if err == nil {
			op.Current = ready
		}
		return err
	}
	var steps kit.Steps
	needed := op.P.Ipv6CidrBlock != nil
	for _, a := range live.Ipv6CidrBlockAssociationSet {
		switch {
		case a.Ipv6CidrBlockState != nil && !standing(a.Ipv6CidrBlockState.State):
		case sameBlock(a.Ipv6CidrBlock, op.P.Ipv6CidrBlock):
			needed = false
		case sameBlock(a.Ipv6CidrBlock, op.Was.Ipv6CidrBlock):
			steps.Add(func() error {
				return kit.Err(c.DisassociateSubnetCidrBlock(ctx, &ec2.DisassociateSubnetCidrBlockInput{AssociationId: a.AssociationId}))
			})
		}
	}
	steps.If(needed && len(steps) > 0, settle)
	steps.If(needed, func() error {
		return kit.Err(c.AssociateSubnetCidrBlock(ctx, &ec2.AssociateSubnetCidrBlockInput{SubnetId: op.ID(), Ipv6CidrBlock: op.P.Ipv6CidrBlock}))
	})
	return append(steps, settle).InOrder()
}

// sameBlock compares two CIDR blocks as EC2 normalises them.
func sameBlock(a, b *string) bool {
	return a != nil && b != nil && facts.Block(*a) == facts.Block(*b)
}
