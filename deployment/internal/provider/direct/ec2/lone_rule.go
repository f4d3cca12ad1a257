package ec2

import (
	"context"
	"errors"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/unfold/unfold/deployment/internal/provider"
	"github.com/unfold/unfold/deployment/internal/provider/kit"
	"github.com/unfold/unfold/internal/awsx"
)

// loneRule is a rule that is a resource of its own.
type loneRule struct {
	rule
	GroupId, GroupName *string
}

// Ingress serves AWS::EC2::SecurityGroupIngress.
func Ingress() provider.Provider { return direction(false).provider("AWS::EC2::SecurityGroupIngress") }

// Egress serves AWS::EC2::SecurityGroupEgress.
func Egress() provider.Provider { return direction(true).provider("AWS::EC2::SecurityGroupEgress") }

// direction is true for outbound rules.
type direction bool

func (d direction) of(op *kit.Op[loneRule]) side {
	s := side{call: op.Call, id: op.P.GroupId, egress: bool(d)}
	if s.id == nil {
		s.name = op.P.GroupName
	}
	return s
}

func (d direction) provider(typeName string) provider.Provider {
	return kit.New(kit.Spec[loneRule]{
		Type:      typeName,
		Gone:      []string{"InvalidSecurityGroupRuleId.NotFound", noRule, groupGone},
		Taken:     []string{duplicate},
		Anonymous: true,
		Divisible: true,
		Search: byOwnerTag[loneRule](func(ctx context.Context, c *kit.Call, by []types.Filter) (string, error) {
			live, err := firstRule(ctx, c, by)
			if err != nil {
				return "", err
			}
			return aws.ToString(live.SecurityGroupRuleId), nil
		}),
		Create: d.create,
		Finish: d.finish,
		Read: func(ctx context.Context, op *kit.Op[loneRule]) (provider.Result, error) {
			return ruleResult(op.ID()), kit.Err(firstRule(ctx, op.Call, filters("security-group-rule-id", op.Current.ID)))
		},
		Update: func(ctx context.Context, op *kit.Op[loneRule]) error { return d.of(op).describe(ctx, op.P.rule) },
		Delete: d.delete,
		Needs: kit.Needs{
			On:       map[string]string{"GroupId": "AWS::EC2::SecurityGroup"},
			Always:   tagActions + " " + ruleActions,
			Unscoped: ruleReadActions,
		},
	})
}

func ruleResult(id *string) provider.Result {
	return kit.Made(aws.ToString(id), aws.ToString(id), "Id", aws.ToString(id))
}

func listRules(ctx context.Context, c *kit.Call, by []types.Filter) ([]types.SecurityGroupRule, error) {
	return kit.All(ctx, ec2.NewDescribeSecurityGroupRulesPaginator(client(c), &ec2.DescribeSecurityGroupRulesInput{Filters: by}),
		func(page *ec2.DescribeSecurityGroupRulesOutput) []types.SecurityGroupRule {
			return page.SecurityGroupRules
		})
}

func firstRule(ctx context.Context, c *kit.Call, by []types.Filter) (*types.SecurityGroupRule, error) {
	rules, err := listRules(ctx, c, by)
	if err != nil {
		return nil, err
	}
	return first(rules)
}

func (d direction) create(ctx context.Context, op *kit.Op[loneRule]) (provider.Result, error) {
	if err := checkPeers(op.P.rule); err != nil {
		return kit.Fail(err)
	}
	s := d.of(op)
	made, err := s.authorize(ctx, tagsFor(types.ResourceTypeSecurityGroupRule, map[string]string{provider.OwnerTag: op.Token}), op.P.rule)
	isDefault := s.egress && len(withoutKeys([]rule{op.P.rule}, allOut())) == 0
	if awsx.Is(err, duplicate) {
		return s.takeOver(awsx.Repeatable(ctx), op.P.rule, isDefault || op.SharesSlot(s.slot(op.P.rule)), err)
	} else if err != nil {
		return kit.Fail(err)
	}
	live, err := first(made)
	if err != nil {
		return kit.Fail(errors.New("EC2 accepted the rule, and did not say what its ID is"))
	}
	return ruleResult(live.SecurityGroupRuleId), nil
}

// takeOver returns the rule that is there already, if an earlier try made it or it is free for the taking: EC2's own, or the stack's.
func (s side) takeOver(ctx context.Context, wanted rule, free bool, clash error) (provider.Result, error) {
	if s.id == nil {
		return kit.Fail(clash)
	}
	rules, err := listRules(ctx, s.call, filters("group-id", *s.id))
	if err != nil {
		return kit.Fail(err)
	}
	for _, live := range rules {
		found := rule{IpProtocol: live.IpProtocol, FromPort: live.FromPort, ToPort: live.ToPort, CidrIp: live.CidrIpv4, CidrIpv6: live.CidrIpv6, SourcePrefixListId: live.PrefixListId}
		if live.ReferencedGroupInfo != nil {
			found.SourceSecurityGroupId = live.ReferencedGroupInfo.GroupId
		}
		tags := kit.TagMap(live.Tags, func(t types.Tag) (k, v *string) { return t.Key, t.Value })
		if aws.ToBool(live.IsEgress) == s.egress && found.key() == wanted.key() && (free || s.call.Owns(tags)) {
			return kit.Remember(ruleResult(live.SecurityGroupRuleId), foundKey, "yes"), s.describe(ctx, wanted)
		}
	}
	return kit.Fail(clash)
}

// What a lone rule keeps in Result.Private.
const (
	// foundKey marks a rule that was there before the resource.
	foundKey = "found"
	// displacedKey, with an index into allOut, marks each of EC2's own rules that the resource removed.
	displacedKey = "displaced"
)

// finish removes EC2's own outbound rules, as CloudFormation does for any outbound rule, unless the stack declares them.
func (d direction) finish(ctx context.Context, op *kit.Op[loneRule]) error {
	s := d.of(op)
	if !s.egress {
		return nil
	}
	defaults := allOut()
	revoked := make([]bool, len(defaults))
	var steps kit.Steps
	for i, r := range defaults {
		steps.If(r.key() != op.P.key() && !s.inherited(r), func() (err error) {
			revoked[i], err = s.revoke(ctx, r)
			return err
		})
	}
	err := steps.Together()
	for i := range defaults {
		if revoked[i] {
			op.Current = kit.Remember(op.Current, displacedKey+strconv.Itoa(i), "yes")
		}
	}
	return err
}

func (d direction) delete(ctx context.Context, op *kit.Op[loneRule]) error {
	s := d.of(op)
	if heir, declared := op.Heir(s.slot(op.P.rule)); declared {
		return RestoreRule(ctx, &op.Request, heir)
	}
	if op.RollingBack { // The group gets back the way out that it had.
		if op.Current.Private[foundKey] != "" {
			return nil
		}
		for i, r := range allOut() {
			if op.Current.Private[displacedKey+strconv.Itoa(i)] != "" {
				if err := s.allow(ctx, r); err != nil {
					return err
				}
			}
		}
	}
	if s.id == nil {
		live, err := firstRule(ctx, op.Call, filters("security-group-rule-id", op.Current.ID))
		if err != nil {
			return err
		}
		s.id = live.GroupId
	}
	return remove(ctx, op.Call, func() (any, error) {
		if s.egress {
			return client(op.Call).RevokeSecurityGroupEgress(ctx, &ec2.RevokeSecurityGroupEgressInput{GroupId: s.id, SecurityGroupRuleIds: []string{op.Current.ID}})
		}
		return client(op.Call).RevokeSecurityGroupIngress(ctx, &ec2.RevokeSecurityGroupIngressInput{GroupId: s.id, SecurityGroupRuleIds: []string{op.Current.ID}})
	})
}
