package sandbox

import (
	"cmp"
	"fmt"
	"net/netip"
	"strings"
)

// withBlocks is a VPC's model, with the blocks that have been added to it since it was made.
func (c *call) withBlocks(v *record) doc {
	associations, ipv6 := []any{"vpc-cidr-assoc-" + after(v.Name, "-")}, []any{}
	for _, block := range c.having(vpcBlockKind, "VpcId", v.Name) {
		if block.Attrs.has("CidrBlock") {
			associations = append(associations, block.Attrs["Id"])
		} else {
			ipv6 = append(ipv6, block.Attrs["Ipv6CidrBlock"])
		}
	}
	return v.Attrs.with(doc{"CidrBlockAssociations": associations, "Ipv6CidrBlocks": ipv6})
}

// flags copies the request's attributes, such as EnableDnsSupport.Value, to a model.
func (c *call) flags(model doc, names ...string) {
	for _, name := range names {
		if c.in.has(name) {
			model[name] = c.in.doc(name).is("Value")
		}
	}
}

func vpcOperations() operations {
	vpc, subnet := networkFinder(vpcKind, "VpcId"), networkFinder(subnetKind, "SubnetId")
	return operations{
		"CreateVpc": func(c *call) (doc, error) {
			id := newID("vpc")
			defaults := doc{"InstanceTenancy": "default", "EnableDnsSupport": true, "EnableDnsHostnames": false,
				"VpcId": id, "DefaultSecurityGroup": newID("sg"), "DefaultNetworkAcl": newID("acl")}
			shown, _ := viewVPC(c, c.storeModel(vpcKind, id, defaults.with(c.in.pick("CidrBlock", "InstanceTenancy"))))
			return doc{"vpc": shown.with(doc{"state": "pending"})}, nil
		},
		"DescribeVpcs": describeNetwork(vpcKind, "VpcId", "vpcSet", viewVPC),
		"ModifyVpcAttribute": vpc.edit(func(c *call, v *record) (doc, error) {
			if c.in.has("EnableDnsSupport") && c.in.has("EnableDnsHostnames") {
				return nil, fail(400, "InvalidParameterCombination", "Fields for multiple attribute types specified")
			}
			c.flags(v.Attrs, "EnableDnsSupport", "EnableDnsHostnames")
			return nil, nil
		}),
		"DescribeVpcAttribute": vpc.show(func(_ *call, v *record) doc {
			return doc{"enableDnsSupport": doc{"value": v.Attrs["EnableDnsSupport"]}, "enableDnsHostnames": doc{"value": v.Attrs["EnableDnsHostnames"]}}
		}),
		"ModifyVpcTenancy": vpc.set("InstanceTenancy"),
		"DeleteVpc": vpc.with(func(c *call, v *record) (doc, error) {
			c.table(vpcKind).delete(v.Name)
			return nil, c.unused("VpcId", v.Name, subnetKind, routeTableKind, attachmentKind, securityGroupKind)
		}),
		"DescribeNetworkAcls": describeNetwork(vpcKind, "", "networkAclSet", viewDefaultACL),

		"CreateSubnet":    vpc.with(createSubnet),
		"DescribeSubnets": describeNetwork(subnetKind, "SubnetId", "subnetSet", viewSubnet),
		"ModifySubnetAttribute": subnet.edit(func(c *call, s *record) (doc, error) {
			c.flags(s.Attrs, "MapPublicIpOnLaunch", "AssignIpv6AddressOnCreation", "EnableDns64")
			if s.Attrs.is("AssignIpv6AddressOnCreation") && !s.Attrs.has("Ipv6CidrBlock") {
				return nil, fail(400, "InvalidParameterValue", "Cannot set assign-ipv6-address-on-creation to true for a subnet with no IPv6 CIDR block.")
			}
			return nil, nil
		}),
		"AssociateSubnetCidrBlock": subnet.set("Ipv6CidrBlock"),
		"DisassociateSubnetCidrBlock": func(c *call) (doc, error) {
			c.in["SubnetId"] = "subnet-" + after(c.in.str("AssociationId"), "-")
			return subnet.set("Ipv6CidrBlock")(c)
		},
		"DeleteSubnet": subnet.with(func(c *call, s *record) (doc, error) {
			c.table(subnetKind).delete(s.Name)
			for _, a := range c.having(associationKind, "SubnetId", s.Name) {
				c.table(associationKind).delete(a.Name)
			}
			if c.heldByNAT("SubnetId", s.Name) {
				return nil, fail(400, "DependencyViolation", "The subnet '%s' has dependencies and cannot be deleted.", s.Name)
			}
			return nil, nil
		}),
	}
}

func viewVPC(c *call, v *record) (shown, facts doc) {
	model, associated := c.withBlocks(v), doc{"state": "associated"}
	var ipv4, ipv6 flat
	for _, id := range model.strs("CidrBlockAssociations") {
		ipv4 = append(ipv4, doc{"associationId": id, "cidrBlockState": associated})
	}
	for _, block := range model.strs("Ipv6CidrBlocks") {
		ipv6 = append(ipv6, doc{"ipv6CidrBlock": block, "ipv6CidrBlockState": associated})
	}
	shown = doc{"vpcId": v.Name, "cidrBlock": model["CidrBlock"], "instanceTenancy": model["InstanceTenancy"], "state": c.readiness(vpcKind, v), "isDefault": false,
		"ownerId": c.account, "cidrBlockAssociationSet": itemSet(ipv4), "ipv6CidrBlockAssociationSet": itemSet(ipv6)}
	return shown, doc{"vpc-id": v.Name, "isDefault": "false", "is-default": "false"}
}

// viewDefaultACL shows a VPC's one ACL, which all of its subnets use.
func viewDefaultACL(c *call, v *record) (shown, facts doc) {
	var associations flat
	var subnets []string
	for _, s := range c.having(subnetKind, "VpcId", v.Name) {
		subnets = append(subnets, s.Name)
		associations = append(associations, doc{"subnetId": s.Name, "networkAclAssociationId": s.Attrs["NetworkAclAssociationId"]})
	}
	shown = doc{"networkAclId": v.Attrs["DefaultNetworkAcl"], "vpcId": v.Name, "default": true, "associationSet": itemSet(associations)}
	return shown, doc{"vpc-id": v.Name, "default": "true", "association.subnet-id": subnets}
}

func createSubnet(c *call, v *record) (doc, error) {
	block, err := netip.ParsePrefix(c.in.str("CidrBlock"))
	if c.in.has("CidrBlock") && err != nil {
		return nil, fail(400, "InvalidParameterValue", "Value (%s) for parameter cidrBlock is invalid. This is not a valid CIDR block.", c.in.str("CidrBlock"))
	}
	for _, other := range c.having(subnetKind, "VpcId", v.Name) {
		if taken, _ := netip.ParsePrefix(other.Attrs.str("CidrBlock")); taken.Overlaps(block) {
			return nil, fail(400, "InvalidSubnet.Conflict", "The CIDR '%s' conflicts with another subnet", block)
		}
	}
	id, zone := newID("subnet"), cmp.Or(c.in.str("AvailabilityZone"), c.Region+"a")
	model := c.in.pick("VpcId", "CidrBlock", "Ipv6CidrBlock").with(doc{
		"SubnetId": id, "AvailabilityZone": zone, "AvailabilityZoneId": fmt.Sprint(c.Region, "-az", strings.TrimPrefix(zone, c.Region)),
		"NetworkAclAssociationId": newID("aclassoc"), "MapPublicIpOnLaunch": false,
	})
	shown, _ := viewSubnet(c, c.storeModel(subnetKind, id, model))
	return doc{"subnet": shown}, nil
}

func viewSubnet(c *call, s *record) (shown, facts doc) {
	var ipv6 flat
	if s.Attrs.has("Ipv6CidrBlock") {
		ipv6 = flat{{"associationId": "subnet-cidr-assoc-" + after(s.Name, "-"), "ipv6CidrBlock": s.Attrs["Ipv6CidrBlock"], "ipv6CidrBlockState": doc{"state": "associated"}}}
	}
	shown = doc{"subnetId": s.Name, "vpcId": s.Attrs["VpcId"], "cidrBlock": s.Attrs["CidrBlock"], "state": c.readiness(subnetKind, s),
		"availabilityZone": s.Attrs["AvailabilityZone"], "availabilityZoneId": s.Attrs["AvailabilityZoneId"], "ipv6CidrBlockAssociationSet": itemSet(ipv6),
		"mapPublicIpOnLaunch": s.Attrs.is("MapPublicIpOnLaunch"), "assignIpv6AddressOnCreation": s.Attrs.is("AssignIpv6AddressOnCreation")}
	return shown, doc{"default-for-az": "false", "vpc-id": s.Attrs["VpcId"], "subnet-id": s.Name} // There is no default VPC.
}
