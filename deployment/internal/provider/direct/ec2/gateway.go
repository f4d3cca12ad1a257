package ec2

import (
	"context"
	"errors"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/unfold/unfold/deployment/internal/provider"
	"github.com/unfold/unfold/deployment/internal/provider/kit"
)

const (
	gatewayGone = "InvalidInternetGatewayID.NotFound"
	notAttached = "Gateway.NotAttached"
	taken       = "Resource.AlreadyAssociated"
)

type gateway struct{}

// InternetGateway serves AWS::EC2::InternetGateway.
func InternetGateway() provider.Provider {
	result := func(id string) provider.Result { return kit.Made(id, id, "InternetGatewayId", id) }
	return kit.New(kit.Spec[gateway]{
		Type:      "AWS::EC2::InternetGateway",
		Gone:      []string{gatewayGone},
		NotYet:    lingering(),
		Tags:      tagging(),
		Anonymous: true,
		Search:    byOwnerTag[gateway](findGateway),
		Create: func(ctx context.Context, op *kit.Op[gateway]) (provider.Result, error) {
			out, err := client(op.Call).CreateInternetGateway(ctx, &ec2.CreateInternetGatewayInput{TagSpecifications: tagsFor(types.ResourceTypeInternetGateway, op.NewTags())})
			if err != nil {
				return kit.Fail(err)
			}
			return result(aws.ToString(out.InternetGateway.InternetGatewayId)), nil
		},
		Read: func(ctx context.Context, op *kit.Op[gateway]) (provider.Result, error) {
			id, err := findGateway(ctx, op.Call, filters("internet-gateway-id", op.Current.ID))
			return result(id), err
		},
		Delete: func(ctx context.Context, op *kit.Op[gateway]) error {
			return remove(ctx, op.Call, func() (*ec2.DeleteInternetGatewayOutput, error) {
				return client(op.Call).DeleteInternetGateway(ctx, &ec2.DeleteInternetGatewayInput{InternetGatewayId: op.ID()})
			})
		},
		Needs: kit.Needs{
			ARN:         "ec2:internet-gateway/%",
			IDAttribute: "InternetGatewayId",
			Always:      tagActions,
			Life:        "ec2:DeleteInternetGateway",
			Unscoped:    "ec2:DescribeTags DescribeInternetGateways",
			Making:      "ec2:CreateInternetGateway",
		},
	})
}

func findGateway(ctx context.Context, c *kit.Call, by []types.Filter) (string, error) {
	out, err := client(c).DescribeInternetGateways(ctx, &ec2.DescribeInternetGatewaysInput{Filters: by})
	if err != nil {
		return "", err
	}
	live, err := first(out.InternetGateways)
	if err != nil {
		return "", err
	}
	return aws.ToString(live.InternetGatewayId), nil
}

type attachment struct{ InternetGatewayId, VpcId string }

// GatewayAttachment serves AWS::EC2::VPCGatewayAttachment, for an internet gateway.
func GatewayAttachment() provider.Provider {
	result := func(vpcID string) provider.Result {
		return kit.Made("IGW|"+vpcID, "IGW|"+vpcID, "AttachmentType", "IGW")
	}
	return kit.New(kit.Spec[attachment]{
		Type:        "AWS::EC2::VPCGatewayAttachment",
		Parent:      "VpcId",
		DeleteFirst: true,
		Gone:        []string{notAttached, gatewayGone, vpcGone},
		Taken:       []string{taken},
		NotYet:      lingering(), // A gateway cannot be detached while the VPC has a public address in use.
		Claims: func(props provider.Props) []string {
			if props["InternetGatewayId"] == nil {
				return nil
			}
			return kit.Key("IGW|", props, "VpcId")
		},
		ID: func(op *kit.Op[attachment]) string { return result(op.P.VpcId).ID },
		Create: func(ctx context.Context, op *kit.Op[attachment]) (provider.Result, error) {
			if err := attach(ctx, op); err != nil {
				return kit.Fail(err)
			}
			return result(op.P.VpcId), nil
		},
		Read: func(ctx context.Context, op *kit.Op[attachment]) (provider.Result, error) {
			if *op.Part(0) != "IGW" {
				return kit.Fail(errors.New("only an internet gateway's attachment, IGW|vpc-…, can be read directly: pass --tier AWS::EC2::VPCGatewayAttachment=cloudcontrol"))
			}
			return result(*op.Part(1)), kit.Err(attachedTo(ctx, op.Call, *op.Part(1)))
		},
		Update: func(ctx context.Context, op *kit.Op[attachment]) error {
			has, err := attachedTo(ctx, op.Call, op.P.VpcId)
			if has == op.P.InternetGatewayId || (err != nil && !errors.Is(err, provider.ErrNotFound)) {
				return err
			}
			var steps kit.Steps
			steps.If(has != "" && has == op.Was.InternetGatewayId, func() error { return kit.Ignore(detach(ctx, op.Call, op.Was), notAttached) })
			steps.Add(func() error { return attach(ctx, op) })
			return steps.InOrder()
		},
		Delete: func(ctx context.Context, op *kit.Op[attachment]) (err error) {
			if op.P.InternetGatewayId == "" { // It was imported.
				op.P.VpcId = *op.Part(1)
				if op.P.InternetGatewayId, err = attachedTo(ctx, op.Call, op.P.VpcId); err != nil {
					return err
				}
			}
			return detach(ctx, op.Call, op.P)
		},
		Needs: kit.Needs{
			// It detaches whichever gateway the VPC has.
			Unscoped: "ec2:DescribeInternetGateways AttachInternetGateway DetachInternetGateway",
		},
	})
}

func attachedTo(ctx context.Context, c *kit.Call, vpcID string) (gatewayID string, err error) {
	return findGateway(ctx, c, filters("attachment.vpc-id", vpcID))
}

func attach(ctx context.Context, op *kit.Op[attachment]) error {
	return kit.Err(write(ctx, op.Call, func() (*ec2.AttachInternetGatewayOutput, error) {
		return client(op.Call).AttachInternetGateway(ctx, &ec2.AttachInternetGatewayInput{InternetGatewayId: &op.P.InternetGatewayId, VpcId: &op.P.VpcId})
	}))
}

func detach(ctx context.Context, c *kit.Call, a attachment) error {
	return kit.Err(client(c).DetachInternetGateway(ctx, &ec2.DetachInternetGatewayInput{InternetGatewayId: &a.InternetGatewayId, VpcId: &a.VpcId}))
}
