package sandbox

import (
	"maps"
	"slices"
)

// The records of a network hold Cloud Control's models, under its identifiers, so that both APIs see one resource.
const (
	vpcKind         = "AWS::EC2::VPC"
	vpcBlockKind    = "AWS::EC2::VPCCidrBlock"
	subnetKind      = "AWS::EC2::Subnet"
	gatewayKind     = "AWS::EC2::InternetGateway"
	attachmentKind  = "AWS::EC2::VPCGatewayAttachment"
	routeTableKind  = "AWS::EC2::RouteTable"
	routeKind       = "AWS::EC2::Route"
	associationKind = "AWS::EC2::SubnetRouteTableAssociation"
	addressKind     = "AWS::EC2::EIP"
	natKind         = "AWS::EC2::NatGateway"
	// deletedNATKind holds a gateway from its delete on, since EC2 goes on listing it.
	deletedNATKind = "EC2::DeletedNatGateway"
)

func networkOperations() operations {
	all := operations{"CreateTags": changeTags(false), "DeleteTags": changeTags(true), "DescribeTags": describeTags}
	for _, more := range []operations{vpcOperations(), routingOperations(), natOperations(), groupOperations()} {
		maps.Copy(all, more)
	}
	return all
}

// network loads a record by its ID, or gives EC2's error for its absence.
func (c *call) network(kind, id string) (*record, error) {
	if r := c.table(kind).get(id); r != nil {
		return r, nil
	}
	if kind == addressKind { // Its identifier begins with the address.
		if found := c.having(kind, "AllocationId", id); len(found) > 0 {
			return found[0], nil
		}
	}
	code := map[string]string{
		vpcKind: "InvalidVpcID.NotFound", subnetKind: "InvalidSubnetID.NotFound", gatewayKind: "InvalidInternetGatewayID.NotFound",
		routeTableKind: "InvalidRouteTableID.NotFound", associationKind: "InvalidAssociationID.NotFound", addressKind: "InvalidAllocationID.NotFound",
		natKind: "NatGatewayNotFound", securityGroupKind: "InvalidGroup.NotFound",
	}[kind]
	return nil, fail(400, code, "The ID '%s' does not exist", id)
}

// networkFinder makes a finder of the record whose ID is in one of the request's members.
func networkFinder(kind, field string) finder {
	return func(c *call) (table, *record, error) {
		r, err := c.network(kind, c.in.str(field))
		return c.table(kind), r, err
	}
}

// having returns the records of a kind in which a property has the value.
func (c *call) having(kind, property, value string) (found []*record) {
	for r := range c.table(kind).all("") {
		if r.Attrs.str(property) == value {
			found = append(found, r)
		}
	}
	return found
}

// unused refuses while a record of any of the kinds names the ID in the property.
func (c *call) unused(property, id string, kinds ...string) error {
	for _, kind := range kinds {
		if len(c.having(kind, property, id)) > 0 {
			return fail(400, "DependencyViolation", "The resource '%s' has dependencies and cannot be deleted.", id)
		}
	}
	return nil
}

// storeModel saves a new resource, with the tags that the request gives it.
func (c *call) storeModel(kind, id string, model doc) *record {
	tags := doc{"Tags": membersOf(c.in.doc("TagSpecification").doc("1")["Tag"])}.tags("Tags")
	if len(tags) > 0 {
		model["Tags"] = tagList(tags)
	}
	return c.table(kind).add(id, "", model, nil)
}

func newID(prefix string) string { return minting{}.id(prefix) }

// repeated returns what an earlier request with the same client token made, if it is still there.
func (c *call) repeated(kind string) *record {
	if first := c.table("EC2::ClientToken").get(c.in.str("ClientToken")); first != nil {
		return c.table(kind).get(first.Attrs.str("Id"))
	}
	return nil
}

func (c *call) rememberToken(r *record) *record {
	if c.in.has("ClientToken") {
		c.table("EC2::ClientToken").add(c.in.str("ClientToken"), "", doc{"Id": r.Name}, nil)
	}
	return r
}

func itemSet(list flat) doc { return doc{"item": list} }

func tagSet(r *record) doc {
	var list flat
	for _, tag := range r.Attrs.docs("Tags") {
		list = append(list, doc{"key": tag["Key"], "value": tag["Value"]})
	}
	return itemSet(list)
}

// A view gives a record as EC2 describes it, and the facts that filters go by.
type view func(*call, *record) (shown, facts doc)

// describeNetwork makes a Describe operation, which takes filters and a list of IDs.
func describeNetwork(kind, idField, set string, show view) operation {
	return func(c *call) (doc, error) {
		ids := numbered(c.in, idField)
		for _, id := range ids {
			if _, err := c.network(kind, id); err != nil {
				return nil, err
			}
		}
		var list flat
		for r := range c.table(kind).all("") {
			shown, facts := show(c, r)
			if (ids == nil || slices.Contains(ids, after(r.Name, "|"))) && c.filtered(facts, r.Attrs.tags("Tags")) {
				list = append(list, shown.with(doc{"tagSet": tagSet(r)}))
			}
		}
		return doc{set: itemSet(list)}, nil
	}
}

// readiness is "pending" until a new resource has settled.
func (c *call) readiness(kind string, r *record) string {
	if c.finished("CREATE", kind, r.Created) {
		return "available"
	}
	return "pending"
}

func (c *call) taggable(id string) (table, *record) {
	for _, kind := range []string{vpcKind, subnetKind, gatewayKind, routeTableKind, natKind, securityGroupKind, addressKind} {
		if r, err := c.network(kind, id); err == nil {
			return c.table(kind), r
		}
	}
	return table{}, nil
}

func changeTags(removing bool) operation {
	return func(c *call) (doc, error) {
		for _, id := range numbered(c.in, "ResourceId") {
			t, r := c.taggable(id)
			if r == nil {
				return nil, fail(400, "InvalidID", "The ID '%s' is not valid", id)
			}
			tags := r.Attrs.tags("Tags")
			for key, value := range (doc{"Tags": membersOf(c.in["Tag"])}).tags("Tags") {
				if tags[key] = value; removing {
					delete(tags, key)
				}
			}
			r.Attrs["Tags"] = tagList(tags)
			t.put(r)
		}
		return nil, nil
	}
}

func describeTags(c *call) (doc, error) {
	for _, filter := range membersOf(c.in["Filter"]) {
		if ids := numbered(asDoc(filter), "Value"); asDoc(filter).str("Name") == "resource-id" && len(ids) == 1 {
			if _, r := c.taggable(ids[0]); r != nil {
				return doc{"tagSet": tagSet(r)}, nil
			}
			return nil, nil
		}
	}
	return nil, c.unsupported("DescribeTags of anything but one resource")
}
