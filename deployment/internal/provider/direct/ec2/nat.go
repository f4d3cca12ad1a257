package ec2

import (
	"context"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/unfold/unfold/deployment/internal/provider"
	"github.com/unfold/unfold/deployment/internal/provider/kit"
)

// nat is a gateway in one zone, with one address.
type nat struct {
	AllocationId, PrivateIpAddress, SubnetId *string
	ConnectivityType                         types.ConnectivityType
}

// natPace is for a create or a delete, each of which takes a minute or two.
func natPace() kit.Pace {
	return kit.Pace{First: 2 * time.Second, Usual: 100 * time.Second, Limit: 30 * time.Minute}
}

// NatGateway serves AWS::EC2::NatGateway.
func NatGateway() provider.Provider {
	return kit.New(kit.Spec[nat]{
		Type:      "AWS::EC2::NatGateway",
		Implied:   `{"ConnectivityType": "public"}`,
		Gone:      []string{"NatGatewayNotFound", "InvalidNatGatewayID.NotFound"},
		Tags:      tagging(),
		Anonymous: true,
		Search: byOwnerTag[nat](func(ctx context.Context, c *kit.Call, by []types.Filter) (string, error) {
			live, err := describeNAT(ctx, c, &ec2.DescribeNatGatewaysInput{Filter: by})
			if err != nil {
				return "", err
			}
			return aws.ToString(live.NatGatewayId), nil
		}),
		Create: func(ctx context.Context, op *kit.Op[nat]) (provider.Result, error) {
			in := kit.As[ec2.CreateNatGatewayInput](op.P)
			in.ClientToken = &op.Token
			in.TagSpecifications = tagsFor(types.ResourceTypeNatgateway, op.NewTags())
			out, err := write(ctx, op.Call, func() (*ec2.CreateNatGatewayOutput, error) { return client(op.Call).CreateNatGateway(ctx, in) })
			if err != nil {
				return kit.Fail(err)
			}
			return natResult(out.NatGateway), nil
		},
		Finish: natAvailable,
		Read: func(ctx context.Context, op *kit.Op[nat]) (provider.Result, error) {
			live, err := currentNAT(ctx, op.Call)
			if err != nil {
				return kit.Fail(err)
			}
			if live.State == types.NatGatewayStateDeleting || live.State == types.NatGatewayStateDeleted {
				return kit.Fail(provider.ErrNotFound)
			}
			result := natResult(live)
			result.Failure = natFailure(live)
			return result, nil
		},
		Delete: deleteNAT,
		Needs: kit.Needs{
			ARN:         "ec2:natgateway/%",
			IDAttribute: "NatGatewayId",
			Always:      tagActions,
			Life:        "ec2:DeleteNatGateway",
			Unscoped:    "ec2:DescribeTags DescribeNatGateways",
			Making:      "ec2:CreateNatGateway",
		},
	})
}

func describeNAT(ctx context.Context, c *kit.Call, in *ec2.DescribeNatGatewaysInput) (*types.NatGateway, error) {
	out, err := client(c).DescribeNatGateways(ctx, in)
	if err != nil {
		return nil, err
	}
	return first(out.NatGateways)
}

func currentNAT(ctx context.Context, c *kit.Call) (*types.NatGateway, error) {
	return describeNAT(ctx, c, &ec2.DescribeNatGatewaysInput{NatGatewayIds: []string{c.Current.ID}})
}

func natResult(n *types.NatGateway) provider.Result {
	id := aws.ToString(n.NatGatewayId)
	result := kit.Made(id, id, "NatGatewayId", id)
	for _, address := range n.NatGatewayAddresses {
		if address.NetworkInterfaceId != nil {
			result.Attrs["EniId"] = *address.NetworkInterfaceId
		}
	}
	return kit.Pending(result, n.State != types.NatGatewayStateAvailable)
}

func natFailure(n *types.NatGateway) error {
	if n.State == types.NatGatewayStatePending || n.State == types.NatGatewayStateAvailable {
		return nil
	}
	return provider.Broken(fmt.Errorf("the NAT gateway is %s: %s: %s", n.State, aws.ToString(n.FailureCode), aws.ToString(n.FailureMessage)))
}

func natAvailable(ctx context.Context, op *kit.Op[nat]) error {
	if !op.Pending() {
		return nil
	}
	return appear(ctx, op.Call, natPace(), "the NAT gateway to be available", func() (bool, error) {
		live, err := currentNAT(ctx, op.Call)
		if err != nil {
			return false, err
		}
		if err := natFailure(live); err != nil {
			return false, err
		}
		op.Current = natResult(live)
		return !op.Pending() || (op.NoWait && op.Current.Attrs["EniId"] != nil), nil
	})
}

// deleteNAT waits, since the gateway holds its address and its subnet until it has gone.
func deleteNAT(ctx context.Context, op *kit.Op[nat]) error {
	err := remove(ctx, op.Call, func() (*ec2.DeleteNatGatewayOutput, error) {
		return client(op.Call).DeleteNatGateway(ctx, &ec2.DeleteNatGatewayInput{NatGatewayId: op.ID()})
	})
	if err != nil {
		return err
	}
	return op.Wait(ctx, natPace(), "the NAT gateway to go", func() (bool, error) {
		live, err := currentNAT(ctx, op.Call)
		return err == nil && (live.State == types.NatGatewayStateDeleted || live.State == types.NatGatewayStateFailed), err
	})
}
