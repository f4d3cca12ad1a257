package sandbox

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
)

const (
	securityGroupKind = "AWS::EC2::SecurityGroup"
	// defaultGroupKind holds the default group of a VPC, once its rules have been changed.
	defaultGroupKind = "EC2::DefaultSecurityGroup"
)

// A ruleSide is "Ingress" or "Egress". A rule that was given tags is a record of its own, as
// is one that Cloud Control made. The others are in their group's model.
type ruleSide string

func (s ruleSide) property() string { return "SecurityGroup" + string(s) }
func (s ruleSide) kind() string     { return securityGroupKind + string(s) }

func (s ruleSide) peer() string {
	if s == "Egress" {
		return "Destination"
	}
	return "Source"
}

func ruleSides() []ruleSide { return []ruleSide{"Ingress", "Egress"} }

func groupOperations() operations {
	group := finder(findSecurityGroup)
	all := operations{
		"CreateSecurityGroup":        createSecurityGroup,
		"DescribeSecurityGroups":     describeSecurityGroups,
		"DescribeSecurityGroupRules": describeRules,
		"DeleteSecurityGroup":        networkFinder(securityGroupKind, "GroupId").with(deleteSecurityGroup),
	}
	for _, side := range ruleSides() {
		all["AuthorizeSecurityGroup"+string(side)] = group.edit(side.authorize)
		all["RevokeSecurityGroup"+string(side)] = group.edit(side.revoke)
		all["UpdateSecurityGroupRuleDescriptions"+string(side)] = group.edit(side.redescribe)
	}
	return all
}

// securityGroups lists the VPCs' default groups too.
func (c *call) securityGroups() []*record {
	groups := slices.Collect(c.table(securityGroupKind).all(""))
	for v := range c.table(vpcKind).all("") {
		id := v.Attrs.str("DefaultSecurityGroup")
		own := []any{doc{"IpProtocol": "-1", "SourceSecurityGroupId": id}}
		untouched := &record{Name: id, Attrs: doc{"GroupName": "default", "VpcId": v.Name, "SecurityGroupIngress": own}}
		groups = append(groups, cmp.Or(c.table(defaultGroupKind).get(id), untouched))
	}
	return groups
}

func findSecurityGroup(c *call) (table, *record, error) {
	if g := c.table(securityGroupKind).get(c.in.str("GroupId")); g != nil {
		return c.table(securityGroupKind), g, nil
	}
	for _, g := range c.securityGroups() {
		if g.Name == c.in.str("GroupId") {
			return c.table(defaultGroupKind), g, nil
		} else if !c.in.has("GroupId") && g.Attrs.str("GroupName") == c.in.str("GroupName") {
			return c.table(securityGroupKind), g, nil
		}
	}
	_, err := c.network(securityGroupKind, c.in.str("GroupId"))
	return table{}, nil, err
}

// createSecurityGroup takes any VPC's ID, so that an app which looks its network up can be tried.
func createSecurityGroup(c *call) (doc, error) {
	name, vpc := c.in.str("GroupName"), cmp.Or(c.in.str("VpcId"), "vpc-default")
	if strings.HasPrefix(name, "sg-") {
		return nil, fail(400, "InvalidParameterValue", "Value (%s) for parameter GroupName is invalid. Group names may not be in the format sg-*.", name)
	}
	if slices.ContainsFunc(c.having(securityGroupKind, "VpcId", vpc), func(g *record) bool { return g.Attrs.str("GroupName") == name }) {
		return nil, fail(400, "InvalidGroup.Duplicate", "The security group '%s' already exists for VPC '%s'", name, vpc)
	}
	id := newID("sg")
	c.storeModel(securityGroupKind, id, c.in.pick("GroupName", "GroupDescription").with(doc{"Id": id, "GroupId": id, "VpcId": vpc}))
	return doc{"groupId": id}, nil
}

func deleteSecurityGroup(c *call, g *record) (doc, error) {
	c.table(securityGroupKind).delete(g.Name)
	for _, side := range ruleSides() {
		for _, rule := range c.having(side.kind(), "GroupId", g.Name) {
			c.table(side.kind()).delete(rule.Name)
		}
		for other := range c.table(securityGroupKind).all("") {
			if slices.ContainsFunc(side.rules(c, other), func(rule doc) bool { return rule.str(side.peer()+"SecurityGroupId") == g.Name }) {
				return nil, fail(400, "DependencyViolation", "resource %s has a dependent object", g.Name)
			}
		}
	}
	return nil, nil
}

func describeSecurityGroups(c *call) (doc, error) {
	var list flat
	ids := numbered(c.in, "GroupId")
	for _, g := range c.securityGroups() {
		facts := doc{"group-id": g.Name, "group-name": g.Attrs["GroupName"], "vpc-id": g.Attrs["VpcId"]}
		if (ids == nil || slices.Contains(ids, g.Name)) && c.filtered(facts, g.Attrs.tags("Tags")) {
			list = append(list, doc{"groupId": g.Name, "groupName": g.Attrs["GroupName"], "groupDescription": g.Attrs["GroupDescription"], "vpcId": g.Attrs["VpcId"], "tagSet": tagSet(g)})
		}
	}
	if len(list) < len(ids) {
		return nil, fail(400, "InvalidGroup.NotFound", "The security groups %v do not all exist", ids)
	}
	return doc{"securityGroupInfo": itemSet(list)}, nil
}

func describeRules(c *call) (doc, error) {
	var list flat
	for _, g := range c.securityGroups() {
		for _, side := range ruleSides() {
			for _, rule := range side.rules(c, g) {
				shown := side.view(g, rule)
				var tags map[string]string
				if own := c.table(side.kind()).get(rule.str("Id")); own != nil {
					tags = own.Tags
					shown["tagSet"] = tagSet(&record{Attrs: doc{"Tags": tagList(tags)}})
				}
				if c.filtered(doc{"group-id": g.Name, "security-group-rule-id": shown["securityGroupRuleId"]}, tags) {
					list = append(list, shown)
				}
			}
		}
	}
	return doc{"securityGroupRuleSet": itemSet(list)}, nil
}

// inline returns the rules in a group's model. One that has never listed its outbound rules has EC2's own.
func (s ruleSide) inline(g *record) []doc {
	if s == "Egress" && !g.Attrs.has(s.property()) {
		return []doc{{"IpProtocol": "-1", "CidrIp": "0.0.0.0/0"}}
	}
	return g.Attrs.docs(s.property())
}

func (s ruleSide) rules(c *call, g *record) []doc {
	rules := slices.Clone(s.inline(g))
	for _, own := range c.having(s.kind(), "GroupId", g.Name) {
		rules = append(rules, own.Attrs)
	}
	return rules
}

func (s ruleSide) key(rule doc) string {
	key := rule.pick("IpProtocol", "CidrIp", "CidrIpv6", s.peer()+"PrefixListId", s.peer()+"SecurityGroupId")
	if rule.str("IpProtocol") != "-1" {
		key = key.with(doc{"FromPort": rule.num("FromPort"), "ToPort": rule.num("ToPort")})
	}
	return string(encode(key))
}

func (s ruleSide) id(g *record, rule doc) string {
	sum := sha256.Sum256([]byte(g.Name + string(s) + s.key(rule)))
	return cmp.Or(rule.str("Id"), fmt.Sprintf("sgr-%x", sum[:8]))
}

func (s ruleSide) view(g *record, rule doc) doc {
	shown := doc{"securityGroupRuleId": s.id(g, rule), "groupId": g.Name, "isEgress": s == "Egress", "ipProtocol": rule["IpProtocol"],
		"fromPort": rule["FromPort"], "toPort": rule["ToPort"], "cidrIpv4": rule["CidrIp"], "cidrIpv6": rule["CidrIpv6"],
		"prefixListId": rule[s.peer()+"PrefixListId"], "description": rule["Description"]}
	if peer := rule[s.peer()+"SecurityGroupId"]; peer != nil {
		shown["referencedGroupInfo"] = doc{"groupId": peer}
	}
	return shown
}

// requested reads a request's permissions as a template would write them.
func (s ruleSide) requested(c *call) (rules []doc) {
	for _, member := range membersOf(c.in["IpPermissions"]) {
		permission := asDoc(member)
		base := permission.pick("IpProtocol")
		for port := range permission.pick("FromPort", "ToPort") {
			base[port] = permission.num(port)
		}
		for _, peers := range [][3]string{{"IpRanges", "CidrIp", "CidrIp"}, {"Ipv6Ranges", "CidrIpv6", "CidrIpv6"},
			{"PrefixListIds", "PrefixListId", s.peer() + "PrefixListId"}, {"Groups", "GroupId", s.peer() + "SecurityGroupId"}} {
			for _, peer := range membersOf(permission[peers[0]]) {
				rules = append(rules, base.with(asDoc(peer).pick("Description")).with(doc{peers[2]: cmp.Or(asDoc(peer).str(peers[1]), asDoc(peer).str("GroupName"))}))
			}
		}
	}
	return rules
}

func (s ruleSide) matching(c *call, g *record, wanted doc) doc {
	for _, rule := range s.rules(c, g) {
		if s.key(rule) == s.key(wanted) {
			return rule
		}
	}
	return nil
}

func (s ruleSide) authorize(c *call, g *record) (doc, error) {
	var made flat
	tags := doc{"Tags": membersOf(c.in.doc("TagSpecification").doc("1")["Tag"])}.tags("Tags")
	for _, rule := range s.requested(c) {
		if s.matching(c, g, rule) != nil {
			return nil, fail(400, "InvalidPermission.Duplicate", "the specified rule %s already exists", s.key(rule))
		}
		if len(tags) > 0 {
			rule = rule.with(doc{"Id": newID("sgr"), "GroupId": g.Name})
			c.table(s.kind()).add(rule.str("Id"), "", rule, tags)
		} else {
			g.Attrs[s.property()] = append(s.inline(g), rule)
		}
		made = append(made, s.view(g, rule))
	}
	return doc{"return": true, "securityGroupRuleSet": itemSet(made)}, nil
}

func ruleMissing() error {
	return fail(400, "InvalidPermission.NotFound", "The specified rule does not exist in this security group.")
}

func (s ruleSide) revoke(c *call, g *record) (doc, error) {
	doomed := s.requested(c)
	for _, id := range numbered(c.in, "SecurityGroupRuleId") {
		rules := s.rules(c, g)
		i := slices.IndexFunc(rules, func(rule doc) bool { return s.id(g, rule) == id })
		if i < 0 {
			return nil, fail(400, "InvalidSecurityGroupRuleId.NotFound", "The security group rule ID '%s' does not exist", id)
		}
		doomed = append(doomed, rules[i])
	}
	for _, wanted := range doomed {
		rule := s.matching(c, g, wanted)
		if rule == nil {
			return nil, ruleMissing()
		}
		if !c.table(s.kind()).delete(rule.str("Id")) {
			g.Attrs[s.property()] = slices.DeleteFunc(s.inline(g), func(other doc) bool { return s.key(other) == s.key(rule) })
		}
	}
	return doc{"return": true}, nil
}

func (s ruleSide) redescribe(c *call, g *record) (doc, error) {
	for _, wanted := range s.requested(c) {
		rule := s.matching(c, g, wanted)
		if rule == nil {
			return nil, ruleMissing()
		}
		rule = rule.without("Description").with(wanted.pick("Description"))
		if own := c.table(s.kind()).get(rule.str("Id")); own != nil {
			own.Attrs = rule
			c.table(s.kind()).put(own)
			continue
		}
		inline := s.inline(g)
		inline[slices.IndexFunc(inline, func(other doc) bool { return s.key(other) == s.key(rule) })] = rule
		g.Attrs[s.property()] = inline
	}
	return doc{"return": true}, nil
}
