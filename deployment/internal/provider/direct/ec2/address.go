package ec2

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/unfold/unfold/deployment/internal/provider"
	"github.com/unfold/unfold/deployment/internal/provider/kit"
)

type address struct {
	ec2.AllocateAddressInput
	InstanceId string
}

// EIP serves AWS::EC2::EIP.
func EIP() provider.Provider {
	return kit.New(kit.Spec[address]{
		Type:     "AWS::EC2::EIP",
		Identify: identifyAddress,
		Gone:     []string{"InvalidAllocationID.NotFound", "InvalidAddress.NotFound"},
		// An instance must be running, and a deleted NAT gateway is slow to let its address go.
		NotYet:    map[string]time.Duration{"not in a valid state": 5 * time.Minute, "InvalidIPAddress.InUse": 5 * time.Minute},
		Tags:      tagging(),
		Anonymous: true,
		Search: byOwnerTag[address](func(ctx context.Context, c *kit.Call, by []types.Filter) (string, error) {
			live, err := describeAddress(ctx, c, by)
			if err != nil {
				return "", err
			}
			return addressResult(live.PublicIp, live.AllocationId).ID, nil
		}),
		Create: func(ctx context.Context, op *kit.Op[address]) (provider.Result, error) {
			in := op.P.AllocateAddressInput
			in.Domain = cmp.Or(in.Domain, types.DomainTypeVpc)
			in.TagSpecifications = tagsFor(types.ResourceTypeElasticIp, op.NewTags())
			out, err := client(op.Call).AllocateAddress(ctx, &in)
			if err != nil {
				return kit.Fail(err)
			}
			return addressResult(cmp.Or(out.PublicIp, out.CarrierIp), out.AllocationId), nil
		},
		Finish: associate,
		Read: func(ctx context.Context, op *kit.Op[address]) (provider.Result, error) {
			live, err := describeAddress(ctx, op.Call, filters("allocation-id", kit.After(op.Current.ID, "|")))
			if err != nil {
				return kit.Fail(err)
			}
			return addressResult(cmp.Or(live.PublicIp, live.CarrierIp), live.AllocationId), nil
		},
		Update: func(ctx context.Context, op *kit.Op[address]) error {
			switch {
			case op.Changed("PublicIpv4Pool") && op.Was.PublicIpv4Pool != nil && op.P.PublicIpv4Pool != nil && !op.Undoing:
				return errors.New("an address cannot move to another PublicIpv4Pool: give it a new logical ID")
			case op.Was.InstanceId != "" && op.P.InstanceId == "":
				return disassociate(ctx, op.Call, op.Was.InstanceId)
			}
			return associate(ctx, op)
		},
		Delete: releaseAddress,
		Needs: kit.Needs{
			ARN:         "ec2:elastic-ip/%",
			IDAttribute: "AllocationId",
			Always:      tagActions,
			Life:        "ec2:ReleaseAddress",
			Unscoped:    "ec2:DescribeTags DescribeAddresses AssociateAddress DisassociateAddress",
			Making:      "ec2:AllocateAddress",
		},
	})
}

func addressResult(ip, allocation *string) provider.Result {
	return kit.Made(aws.ToString(ip)+"|"+aws.ToString(allocation), aws.ToString(ip), "PublicIp", aws.ToString(ip), "AllocationId", aws.ToString(allocation))
}

func describeAddress(ctx context.Context, c *kit.Call, by []types.Filter) (*types.Address, error) {
	out, err := client(c).DescribeAddresses(ctx, &ec2.DescribeAddressesInput{Filters: by})
	if err != nil {
		return nil, err
	}
	return first(out.Addresses)
}

func associate(ctx context.Context, op *kit.Op[address]) error {
	if op.P.InstanceId == "" || !op.Changed("InstanceId") {
		return nil
	}
	return kit.Err(write(ctx, op.Call, func() (*ec2.AssociateAddressOutput, error) {
		return client(op.Call).AssociateAddress(ctx, &ec2.AssociateAddressInput{AllocationId: op.Part(1), InstanceId: &op.P.InstanceId, AllowReassociation: new(true)})
	}))
}

// disassociate leaves an association with anything but the instance.
func disassociate(ctx context.Context, c *kit.Call, instanceID string) error {
	live, err := describeAddress(ctx, c, filters("allocation-id", *c.Part(1)))
	if err != nil || live.AssociationId == nil || aws.ToString(live.InstanceId) != instanceID {
		return err
	}
	return kit.Ignore(kit.Err(client(c).DisassociateAddress(ctx, &ec2.DisassociateAddressInput{AssociationId: live.AssociationId})), "InvalidAssociationID.NotFound")
}

func releaseAddress(ctx context.Context, op *kit.Op[address]) error {
	if op.P.InstanceId != "" {
		if err := disassociate(ctx, op.Call, op.P.InstanceId); err != nil {
			return err
		}
	}
	// EC2 answers so while an interface of AWS's own holds the address. A lack of permission is UnauthorizedOperation.
	heldByAWS := map[string]time.Duration{"AuthFailure: You do not have permission": 10 * time.Minute}
	return op.Retry(ctx, heldByAWS, func() error {
		return remove(ctx, op.Call, func() (*ec2.ReleaseAddressOutput, error) {
			return client(op.Call).ReleaseAddress(ctx, &ec2.ReleaseAddressInput{AllocationId: op.Part(1), NetworkBorderGroup: op.P.NetworkBorderGroup})
		})
	})
}

// identifyAddress finds the allocation of an address, which CloudFormation knows by its IP alone.
func identifyAddress(ctx context.Context, c *kit.Call, ip string) (found []string, err error) {
	if strings.Contains(ip, "|") {
		return nil, errors.ErrUnsupported
	}
	out, err := client(c).DescribeAddresses(ctx, &ec2.DescribeAddressesInput{Filters: []types.Filter{{Name: new("public-ip"), Values: []string{ip}}}})
	if err != nil {
		return nil, err
	}
	for _, a := range out.Addresses {
		if aws.ToString(a.PublicIp) == ip {
			found = append(found, ip+"|"+aws.ToString(a.AllocationId))
		}
	}
	return found, nil
}
