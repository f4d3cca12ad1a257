package ec2

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/unfold/unfold/deployment/internal/provider"
	"github.com/unfold/unfold/deployment/internal/provider/kit"
)

const tableGone = "InvalidRouteTableID.NotFound"

func describeTable(ctx context.Context, c *kit.Call, by []types.Filter) (*types.RouteTable, error) {
	out, err := client(c).DescribeRouteTables(ctx, &ec2.DescribeRouteTablesInput{Filters: by})
	if err != nil {
		return nil, err
	}
	return first(out.RouteTables)
}

type routeTable struct{ VpcId *string }

// RouteTable serves AWS::EC2::RouteTable.
func RouteTable() provider.Provider {
	result := func(id string) provider.Result { return kit.Made(id, id, "RouteTableId", id) }
	find := func(ctx context.Context, c *kit.Call, by []types.Filter) (string, error) {
		live, err := describeTable(ctx, c, by)
		if err != nil {
			return "", err
		}
		return aws.ToString(live.RouteTableId), nil
	}
	return kit.New(kit.Spec[routeTable]{
		Type:      "AWS::EC2::RouteTable",
		Gone:      []string{tableGone},
		NotYet:    lingering(),
		Tags:      tagging(),
		Anonymous: true,
		Search:    byOwnerTag[routeTable](find),
		Create: func(ctx context.Context, op *kit.Op[routeTable]) (provider.Result, error) {
			in := &ec2.CreateRouteTableInput{VpcId: op.P.VpcId, ClientToken: &op.Token, TagSpecifications: tagsFor(types.ResourceTypeRouteTable, op.NewTags())}
			out, err := write(ctx, op.Call, func() (*ec2.CreateRouteTableOutput, error) { return client(op.Call).CreateRouteTable(ctx, in) })
			if err != nil {
				return kit.Fail(err)
			}
			return result(aws.ToString(out.RouteTable.RouteTableId)), nil
		},
		Read: func(ctx context.Context, op *kit.Op[routeTable]) (provider.Result, error) {
			id, err := find(ctx, op.Call, filters("route-table-id", op.Current.ID))
			return result(id), err
		},
		Delete: func(ctx context.Context, op *kit.Op[routeTable]) error {
			return remove(ctx, op.Call, func() (*ec2.DeleteRouteTableOutput, error) {
				return client(op.Call).DeleteRouteTable(ctx, &ec2.DeleteRouteTableInput{RouteTableId: op.ID()})
			})
		},
		Needs: kit.Needs{
			ARN:         "ec2:route-table/%",
			IDAttribute: "RouteTableId",
			Always:      tagActions,
			Life:        "ec2:DeleteRouteTable",
			Unscoped:    "ec2:DescribeTags DescribeRouteTables",
			Making:      "ec2:CreateRouteTable",
		},
	})
}

type route struct{ ec2.CreateRouteInput }

func (r route) id() string {
	return aws.ToString(r.RouteTableId) + "|" + aws.ToString(cmp.Or(r.DestinationCidrBlock, r.DestinationIpv6CidrBlock, r.DestinationPrefixListId))
}

// Route serves AWS::EC2::Route.
func Route() provider.Provider {
	result := func(id string) provider.Result { return kit.Made(id, id, "CidrBlock", kit.After(id, "|")) }
	return kit.New(kit.Spec[route]{
		Type:   "AWS::EC2::Route",
		Parent: "RouteTableId",
		Gone:   []string{"InvalidRoute.NotFound", tableGone},
		Taken:  []string{"RouteAlreadyExists"},
		Claims: func(props provider.Props) []string {
			return slices.Concat(kit.Key("", props, "RouteTableId", "DestinationCidrBlock"),
				kit.Key("", props, "RouteTableId", "DestinationIpv6CidrBlock"), kit.Key("", props, "RouteTableId", "DestinationPrefixListId"))
		},
		ID: func(op *kit.Op[route]) string { return op.P.id() },
		Create: func(ctx context.Context, op *kit.Op[route]) (provider.Result, error) {
			if _, err := write(ctx, op.Call, func() (*ec2.CreateRouteOutput, error) {
				return client(op.Call).CreateRoute(ctx, &op.P.CreateRouteInput)
			}); err != nil {
				return kit.Fail(err)
			}
			return result(op.P.id()), nil
		},
		Read: func(ctx context.Context, op *kit.Op[route]) (provider.Result, error) {
			live, err := describeTable(ctx, op.Call, filters("route-table-id", *op.Part(0)))
			if err == nil && !slices.ContainsFunc(live.Routes, func(r types.Route) bool {
				destination := cmp.Or(r.DestinationCidrBlock, r.DestinationIpv6CidrBlock, r.DestinationPrefixListId)
				return r.Origin != types.RouteOriginEnableVgwRoutePropagation && sameBlock(destination, op.Part(1))
			}) {
				err = provider.ErrNotFound
			}
			return result(op.Current.ID), err
		},
		Update: func(ctx context.Context, op *kit.Op[route]) error {
			return kit.Err(write(ctx, op.Call, func() (*ec2.ReplaceRouteOutput, error) {
				return client(op.Call).ReplaceRoute(ctx, kit.As[ec2.ReplaceRouteInput](op.P))
			}))
		},
		Delete: func(ctx context.Context, op *kit.Op[route]) error {
			in := &ec2.DeleteRouteInput{RouteTableId: op.Part(0)}
			switch destination := op.Part(1); {
			case strings.HasPrefix(*destination, "pl-"):
				in.DestinationPrefixListId = destination
			case strings.Contains(*destination, ":"):
				in.DestinationIpv6CidrBlock = destination
			default:
				in.DestinationCidrBlock = destination
			}
			return remove(ctx, op.Call, func() (*ec2.DeleteRouteOutput, error) { return client(op.Call).DeleteRoute(ctx, in) })
		},
		Needs: kit.Needs{
			On:       map[string]string{"RouteTableId": "AWS::EC2::RouteTable"},
			Life:     "ec2:CreateRoute DeleteRoute",
			Update:   "ec2:ReplaceRoute",
			Unscoped: "ec2:DescribeRouteTables",
		},
	})
}

type association struct{ RouteTableId, SubnetId string }

// TableAssociation serves AWS::EC2::SubnetRouteTableAssociation.
func TableAssociation() provider.Provider {
	result := func(id string) provider.Result { return kit.Made(id, id, "Id", id) }
	return kit.New(kit.Spec[association]{
		Type:        "AWS::EC2::SubnetRouteTableAssociation",
		Parent:      "SubnetId",
		DeleteFirst: true,
		Gone:        []string{"InvalidAssociationID.NotFound"},
		Taken:       []string{taken},
		Claims:      func(props provider.Props) []string { return kit.Key("", props, "SubnetId") }, // A subnet has one table.
		Search:      searchAssociation,
		Create: func(ctx context.Context, op *kit.Op[association]) (provider.Result, error) {
			out, err := write(ctx, op.Call, func() (*ec2.AssociateRouteTableOutput, error) {
				return client(op.Call).AssociateRouteTable(ctx, &ec2.AssociateRouteTableInput{RouteTableId: &op.P.RouteTableId, SubnetId: &op.P.SubnetId})
			})
			if err != nil {
				return kit.Fail(err)
			}
			return result(aws.ToString(out.AssociationId)), nil
		},
		Read: func(ctx context.Context, op *kit.Op[association]) (provider.Result, error) {
			return result(op.Current.ID), kit.Err(describeTable(ctx, op.Call, filters("association.route-table-association-id", op.Current.ID)))
		},
		Delete: func(ctx context.Context, op *kit.Op[association]) error {
			return remove(ctx, op.Call, func() (*ec2.DisassociateRouteTableOutput, error) {
				return client(op.Call).DisassociateRouteTable(ctx, &ec2.DisassociateRouteTableInput{AssociationId: op.ID()})
			})
		},
		Needs: kit.Needs{
			Unscoped: "ec2:DescribeRouteTables DisassociateRouteTable",
			Making:   "ec2:AssociateRouteTable",
		},
	})
}

// searchAssociation leaves an association with another table for AWS to refuse, since one that was just deleted may still show.
func searchAssociation(ctx context.Context, op *kit.Op[association]) (string, error) {
	live, err := describeTable(ctx, op.Call, filters("route-table-id", op.P.RouteTableId))
	if err != nil {
		return "", err
	}
	for _, a := range live.Associations {
		if aws.ToString(a.SubnetId) == op.P.SubnetId && (a.AssociationState == nil || standing(a.AssociationState.State)) {
			return aws.ToString(a.RouteTableAssociationId), nil
		}
	}
	return "", nil
}
