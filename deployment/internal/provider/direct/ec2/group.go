package ec2

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/unfold/unfold/deployment/internal/provider"
	"github.com/unfold/unfold/deployment/internal/provider/kit"
)

const (
	groupGone = "InvalidGroup.NotFound"
	// closedKey marks a group that has lost all of its outbound rules, which does not bring EC2's own back.
	closedKey = "closed"
)

type group struct {
	GroupName                                 string
	GroupDescription, VpcId                   *string
	SecurityGroupIngress, SecurityGroupEgress []rule
}

// SecurityGroup serves AWS::EC2::SecurityGroup.
func SecurityGroup() provider.Provider {
	return kit.New(kit.Spec[group]{
		Type:     "AWS::EC2::SecurityGroup",
		Name:     kit.Naming{Property: "GroupName", Max: 254},
		Identify: identifyGroup,
		Gone:     []string{groupGone},
		Taken:    []string{"InvalidGroup.Duplicate"},
		NotYet:   lingering(),
		Tags:     tagging(),
		Claims: func(props provider.Props) []string {
			if props["VpcId"] == nil {
				return kit.Key("", props, "GroupName")
			}
			return kit.Key("", props, "VpcId", "GroupName")
		},
		Search: func(ctx context.Context, op *kit.Op[group]) (string, error) {
			by := filters("group-name", groupName(op))
			if op.P.VpcId != nil {
				by = append(by, filters("vpc-id", *op.P.VpcId)...)
			} else if op.P.GroupName != "" { // Another VPC may have a group of that name.
				by = append(by, filters("tag:"+provider.OwnerTag, op.Token)...)
			}
			live, err := describeGroup(ctx, op.Call, by)
			if err != nil {
				return "", err
			}
			return aws.ToString(live.GroupId), nil
		},
		Create: createGroup,
		Finish: func(ctx context.Context, op *kit.Op[group]) error {
			if err := changeRules(ctx, op); err != nil || op.Current.Attrs["VpcId"] != nil {
				return err
			}
			return appear(ctx, op.Call, quick(), "the group to be seen", func() (bool, error) {
				live, err := readGroup(ctx, op)
				if err == nil {
					op.Current = live
				}
				return true, err
			})
		},
		Read:   readGroup,
		Update: changeRules,
		Delete: func(ctx context.Context, op *kit.Op[group]) error {
			return remove(ctx, op.Call, func() (*ec2.DeleteSecurityGroupOutput, error) {
				return client(op.Call).DeleteSecurityGroup(ctx, &ec2.DeleteSecurityGroupInput{GroupId: op.ID()})
			})
		},
		Needs: kit.Needs{
			ARN:         "ec2:security-group/% ec2:security-group-rule/*",
			IDAttribute: "GroupId",
			Always:      tagActions + " " + ruleActions,
			Life:        "ec2:DeleteSecurityGroup",
			Unscoped:    ruleReadActions,
			Making:      "ec2:CreateSecurityGroup",
		},
	})
}

// groupName keeps a generated name from beginning as an ID does, which EC2 refuses.
func groupName(op *kit.Op[group]) string {
	if op.P.GroupName == "" && strings.HasPrefix(strings.ToLower(op.Name), "sg-") {
		return "x" + op.Name
	}
	return op.Name
}

func createGroup(ctx context.Context, op *kit.Op[group]) (provider.Result, error) {
	if err := checkPeers(slices.Concat(op.P.SecurityGroupIngress, op.P.SecurityGroupEgress)...); err != nil {
		return kit.Fail(err)
	}
	in := &ec2.CreateSecurityGroupInput{GroupName: new(groupName(op)), Description: op.P.GroupDescription, VpcId: op.P.VpcId,
		TagSpecifications: tagsFor(types.ResourceTypeSecurityGroup, op.NewTags())}
	out, err := write(ctx, op.Call, func() (*ec2.CreateSecurityGroupOutput, error) { return client(op.Call).CreateSecurityGroup(ctx, in) })
	if err != nil {
		return kit.Fail(err)
	}
	return groupResult(op, &types.SecurityGroup{GroupId: out.GroupId, GroupName: in.GroupName, VpcId: in.VpcId}), nil
}

// groupResult gives the name as Ref where the template names no VPC, as CloudFormation does.
func groupResult(op *kit.Op[group], g *types.SecurityGroup) provider.Result {
	id := aws.ToString(g.GroupId)
	result := kit.Made(id, id, "GroupId", id, "Id", id)
	if len(op.Props) > 0 && op.P.VpcId == nil {
		result.Ref = aws.ToString(g.GroupName)
	}
	if g.VpcId != nil {
		result.Attrs["VpcId"] = *g.VpcId
	}
	return result
}

func describeGroup(ctx context.Context, c *kit.Call, by []types.Filter) (*types.SecurityGroup, error) {
	out, err := client(c).DescribeSecurityGroups(ctx, &ec2.DescribeSecurityGroupsInput{Filters: by})
	if err != nil {
		return nil, err
	}
	return first(out.SecurityGroups)
}

func readGroup(ctx context.Context, op *kit.Op[group]) (provider.Result, error) {
	live, err := describeGroup(ctx, op.Call, filters("group-id", op.Current.ID))
	if err != nil {
		return kit.Fail(err)
	}
	return groupResult(op, live), nil
}

// changeRules follows CloudFormation: EC2's own outbound rules give way to the first that
// the template declares, and do not come back when the last is removed.
func changeRules(ctx context.Context, op *kit.Op[group]) error {
	wasOut, nowOut := op.Was.SecurityGroupEgress, op.P.SecurityGroupEgress
	closed := op.Current.Private[closedKey] != ""
	switch {
	case len(wasOut) == 0 && len(nowOut) > 0 && !closed && op.Old == nil:
		// A new group has the first for sure, so it need not be added. The second is added or revoked as any other.
		wasOut = append(allOut()[:1], withoutKeys(allOut()[1:], nowOut)...)
	case len(wasOut) == 0 && len(nowOut) > 0 && !closed:
		wasOut = withoutKeys(allOut(), nowOut)
	case len(wasOut) > 0 && len(nowOut) == 0 && !closed && (op.RollingBack || op.Undoing):
		nowOut = allOut()[:1]
	case len(wasOut) > 0 && len(nowOut) == 0:
		op.Current = kit.Remember(op.Current, closedKey, "yes")
	}
	return kit.Steps{
		func() error {
			return side{call: op.Call, id: op.ID()}.change(ctx, op.Was.SecurityGroupIngress, op.P.SecurityGroupIngress)
		},
		func() error { return side{call: op.Call, id: op.ID(), egress: true}.change(ctx, wasOut, nowOut) },
	}.Together()
}

// withoutKeys returns those of the rules that are not among the others.
func withoutKeys(rules, others []rule) []rule {
	keys := kit.Map(others, rule.key)
	return slices.DeleteFunc(rules, func(r rule) bool { return slices.Contains(keys, r.key()) })
}

// identifyGroup finds a group of the default VPC, which CloudFormation knows by its name.
func identifyGroup(ctx context.Context, c *kit.Call, name string) (found []string, err error) {
	if strings.HasPrefix(name, "sg-") {
		return nil, errors.ErrUnsupported
	}
	out, err := client(c).DescribeSecurityGroups(ctx, &ec2.DescribeSecurityGroupsInput{GroupNames: []string{name}})
	if err != nil {
		return nil, err
	}
	for _, g := range out.SecurityGroups {
		if aws.ToString(g.GroupName) == name {
			found = append(found, aws.ToString(g.GroupId))
		}
	}
	return found, nil
}
