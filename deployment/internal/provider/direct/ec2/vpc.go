package ec2

import (
	"cmp"
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/unfold/unfold/deployment/internal/provider"
	"github.com/unfold/unfold/deployment/internal/provider/kit"
)

const vpcGone = "InvalidVpcID.NotFound"

type vpc struct {
	ec2.CreateVpcInput
	VpcEncryptionControl kit.Elsewhere
	EnableDnsHostnames   bool
	EnableDnsSupport     *bool
}

func (v vpc) resolves() bool { return v.EnableDnsSupport == nil || *v.EnableDnsSupport }

// VPC serves AWS::EC2::VPC.
func VPC() provider.Provider {
	return kit.New(kit.Spec[vpc]{
		Type:      "AWS::EC2::VPC",
		Implied:   `{"InstanceTenancy": "default"}`,
		Gone:      []string{vpcGone},
		NotYet:    lingering(),
		Tags:      tagging(),
		Anonymous: true,
		Search: byOwnerTag[vpc](func(ctx context.Context, c *kit.Call, by []types.Filter) (string, error) {
			live, err := describeVPC(ctx, c, &ec2.DescribeVpcsInput{Filters: by})
			if err != nil {
				return "", err
			}
			return aws.ToString(live.VpcId), nil
		}),
		Create: func(ctx context.Context, op *kit.Op[vpc]) (provider.Result, error) {
			in := op.P.CreateVpcInput
			in.TagSpecifications = tagsFor(types.ResourceTypeVpc, op.NewTags())
			out, err := client(op.Call).CreateVpc(ctx, &in)
			if err != nil {
				return kit.Fail(err)
			}
			return vpcResult(out.Vpc), nil
		},
		Finish: func(ctx context.Context, op *kit.Op[vpc]) error {
			var ready provider.Result
			err := kit.Steps{dnsSettings(ctx, op).InOrder, func() error {
				return appear(ctx, op.Call, quick(), "the VPC to be available", func() (done bool, err error) {
					ready, err = readVPC(ctx, op)
					return !ready.Pending(), err
				})
			}}.Together()
			if err == nil {
				op.Current = ready
			}
			return err
		},
		Read:   readVPC,
		Update: updateVPC,
		Delete: func(ctx context.Context, op *kit.Op[vpc]) error {
			return remove(ctx, op.Call, func() (*ec2.DeleteVpcOutput, error) {
				return client(op.Call).DeleteVpc(ctx, &ec2.DeleteVpcInput{VpcId: op.ID()})
			})
		},
		Needs: kit.Needs{
			ARN:         "ec2:vpc/%",
			IDAttribute: "VpcId",
			Always:      tagActions + " ModifyVpcAttribute",
			Life:        "ec2:DeleteVpc",
			Update:      "ec2:ModifyVpcTenancy",
			Unscoped:    "ec2:DescribeTags DescribeVpcs DescribeNetworkAcls DescribeSecurityGroups",
			Making:      "ec2:CreateVpc",
		},
	})
}

func describeVPC(ctx context.Context, c *kit.Call, in *ec2.DescribeVpcsInput) (*types.Vpc, error) {
	out, err := client(c).DescribeVpcs(ctx, in)
	if err != nil {
		return nil, err
	}
	return first(out.Vpcs)
}

func vpcResult(v *types.Vpc) provider.Result {
	id := aws.ToString(v.VpcId)
	result := kit.Made(id, id, "VpcId", id, "CidrBlock", aws.ToString(v.CidrBlock))
	associations, blocks := []any{}, []any{}
	for _, a := range v.CidrBlockAssociationSet {
		if a.CidrBlockState == nil || standing(a.CidrBlockState.State) {
			associations = append(associations, aws.ToString(a.AssociationId))
		}
	}
	for _, a := range v.Ipv6CidrBlockAssociationSet {
		if a.Ipv6CidrBlockState == nil || standing(a.Ipv6CidrBlockState.State) {
			blocks = append(blocks, aws.ToString(a.Ipv6CidrBlock))
		}
	}
	result.Attrs["CidrBlockAssociations"] = associations
	result.Attrs["Ipv6CidrBlocks"] = blocks
	return kit.Pending(result, v.State == types.VpcStatePending)
}

// readVPC makes its three calls at once. A VPC counts as pending until its default group and ACL can be seen.
func readVPC(ctx context.Context, op *kit.Op[vpc]) (provider.Result, error) {
	var live *types.Vpc
	var groups *ec2.DescribeSecurityGroupsOutput
	var acls *ec2.DescribeNetworkAclsOutput
	err := kit.Steps{func() (err error) {
		live, err = describeVPC(ctx, op.Call, &ec2.DescribeVpcsInput{VpcIds: []string{op.Current.ID}})
		return err
	}, func() (err error) {
		groups, err = client(op.Call).DescribeSecurityGroups(ctx, &ec2.DescribeSecurityGroupsInput{Filters: filters("vpc-id", op.Current.ID, "group-name", "default")})
		return err
	}, func() (err error) {
		acls, err = client(op.Call).DescribeNetworkAcls(ctx, &ec2.DescribeNetworkAclsInput{Filters: filters("vpc-id", op.Current.ID, "default", "true")})
		return err
	}}.Together()
	if err != nil {
		return kit.Fail(err)
	}
	result := vpcResult(live)
	if len(groups.SecurityGroups) == 0 || len(acls.NetworkAcls) == 0 {
		return kit.Pending(result, true), nil
	}
	result.Attrs["DefaultSecurityGroup"] = aws.ToString(groups.SecurityGroups[0].GroupId)
	result.Attrs["DefaultNetworkAcl"] = aws.ToString(acls.NetworkAcls[0].NetworkAclId)
	return result, nil
}

// dnsSettings takes one attribute to a call, as the API does. Host names need resolution to be on.
func dnsSettings(ctx context.Context, op *kit.Op[vpc]) (steps kit.Steps) {
	set := func(change kit.Change, in *ec2.ModifyVpcAttributeInput) {
		in.VpcId = op.ID()
		steps.Apply(change, func() error {
			return kit.Err(write(ctx, op.Call, func() (*ec2.ModifyVpcAttributeOutput, error) { return client(op.Call).ModifyVpcAttribute(ctx, in) }))
		})
	}
	isNew := op.Old == nil
	set(op.Change("EnableDnsSupport").If(op.P.resolves() && !isNew), &ec2.ModifyVpcAttributeInput{EnableDnsSupport: flag(true)})
	set(op.Change("EnableDnsHostnames").If(op.P.EnableDnsHostnames || !isNew), &ec2.ModifyVpcAttributeInput{EnableDnsHostnames: flag(op.P.EnableDnsHostnames)})
	set(op.Change("EnableDnsSupport").If(!op.P.resolves()), &ec2.ModifyVpcAttributeInput{EnableDnsSupport: flag(false)})
	return steps
}

func updateVPC(ctx context.Context, op *kit.Op[vpc]) error {
	was := cmp.Or(op.Was.InstanceTenancy, types.TenancyDefault)
	want := cmp.Or(op.P.InstanceTenancy, types.TenancyDefault)
	steps := dnsSettings(ctx, op)
	switch {
	case was == want:
	case want == types.TenancyDefault:
		steps.Apply(op.Change("InstanceTenancy"), func() error {
			return kit.Err(client(op.Call).ModifyVpcTenancy(ctx, &ec2.ModifyVpcTenancyInput{VpcId: op.ID(), InstanceTenancy: types.VpcTenancyDefault}))
		})
	case op.RollingBack || op.Undoing:
		op.Warn("a VPC cannot go back to the tenancy " + string(want))
	default:
		return fmt.Errorf("InstanceTenancy can change only to default: %w", provider.ErrNeedsReplacement)
	}
	return steps.InOrder()
}
