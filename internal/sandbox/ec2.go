package sandbox

import (
	"maps"
	"path"
	"slices"
	"strings"
)

const (
	volumeKind   = "AWS::EC2::Volume"
	snapshotKind = "AWS::EC2::Snapshot"
)

// Volumes are those that Cloud Control made.
func ec2Operations() operations {
	volumeMissing := func(_ *call, id string) error {
		return fail(400, "InvalidVolume.NotFound", "The volume '%s' does not exist.", id)
	}
	all := operations{
		"DescribeAvailabilityZones": func(c *call) (doc, error) {
			var zones flat
			for _, letter := range []string{"a", "b", "c"} {
				zones = append(zones, doc{
					"zoneName": c.Region + letter, "zoneId": c.Region + "-az" + letter, "regionName": c.Region,
					"zoneState": "available", "zoneType": "availability-zone", "optInStatus": "opt-in-not-required",
				})
			}
			return doc{"availabilityZoneInfo": doc{"item": zones}}, nil
		},
		"DescribeImages": func(c *call) (doc, error) { // Any image that is asked for by its ID exists.
			var list flat
			ids := numbered(c.in, "ImageId")
			for _, filter := range membersOf(c.in["Filter"]) {
				if asDoc(filter).str("Name") == "image-id" {
					ids = append(ids, numbered(asDoc(filter), "Value")...)
				}
			}
			for _, id := range ids {
				if strings.HasPrefix(id, "ami-") {
					list = append(list, doc{"imageId": id, "imageState": "available"})
				}
			}
			return doc{"imagesSet": doc{"item": list}}, nil
		},
		"DescribeNetworkInterfaces": describeNetworkInterfaces,
		"DescribeVolumes": func(c *call) (doc, error) {
			var list flat
			for _, id := range numbered(c.in, "VolumeId") {
				if !c.table(volumeKind).has(id) {
					return nil, volumeMissing(c, id)
				}
			}
			for v := range c.table(volumeKind).all("") {
				if ids := numbered(c.in, "VolumeId"); ids == nil || slices.Contains(ids, v.Name) {
					list = append(list, doc{"volumeId": v.Name, "status": "available"})
				}
			}
			return doc{"volumeSet": doc{"item": list}}, nil
		},
		"CreateSnapshot": find(volumeKind, input("VolumeId"), volumeMissing).show(func(c *call, v *record) doc {
			tags := doc{"Tags": membersOf(c.in.doc("TagSpecification").doc("1")["Tag"])}.tags("Tags")
			return c.describeSnapshot(c.table(snapshotKind).add(minting{}.id("snap"), "", doc{"volumeId": v.Name}, tags))
		}),
		"DescribeSnapshots": func(c *call) (doc, error) {
			var list flat
			ids := numbered(c.in, "SnapshotId")
			for s := range c.table(snapshotKind).all("") {
				if (ids == nil || slices.Contains(ids, s.Name)) && c.filtered(doc{"volume-id": s.Attrs["volumeId"]}, s.Tags) {
					list = append(list, c.describeSnapshot(s))
				}
			}
			if len(list) < len(ids) {
				return nil, fail(400, "InvalidSnapshot.NotFound", "The snapshots %v do not all exist.", ids)
			}
			return doc{"snapshotSet": doc{"item": list}}, nil
		},
	}
	maps.Copy(all, networkOperations())
	return all
}

func (c *call) describeSnapshot(s *record) doc {
	out := s.Attrs.with(doc{"snapshotId": s.Name, "startTime": s.Created, "status": "pending"})
	if c.settled(s.Created) {
		out["status"] = "completed"
	}
	return out
}

// describeNetworkInterfaces shows one for each subnet of each function. They go with their function.
func describeNetworkInterfaces(c *call) (doc, error) {
	var list flat
	for f := range c.table(functionKind).all("") {
		vpc, description := f.Attrs.doc("VpcConfig"), "AWS Lambda VPC ENI-"+f.Name
		var groups flat
		for _, id := range vpc.strs("SecurityGroupIds") {
			groups = append(groups, doc{"groupId": id})
		}
		for _, subnet := range vpc.strs("SubnetIds") {
			if c.filtered(doc{"description": description, "subnet-id": subnet, "group-id": vpc["SecurityGroupIds"]}, nil) {
				list = append(list, doc{"description": description, "subnetId": subnet, "interfaceType": "lambda", "status": "in-use",
					"groupSet": doc{"item": groups}})
			}
		}
	}
	return doc{"networkInterfaceSet": doc{"item": list}}, nil
}

// numbered reads a list as EC2 writes it: Name.1, Name.2.
func numbered(in doc, name string) []string {
	if !in.has(name) {
		return nil
	}
	return doc{name: membersOf(in[name])}.strs(name)
}

// filtered reports whether a thing with these facts and tags passes the request's filters.
func (c *call) filtered(facts doc, tags map[string]string) bool {
	for key, value := range tags {
		facts["tag:"+key] = value
	}
	return !slices.ContainsFunc(membersOf(c.in["Filter"]), func(filter any) bool {
		name := asDoc(filter).str("Name")
		return !slices.ContainsFunc(numbered(asDoc(filter), "Value"), func(pattern string) bool {
			return facts.has(name) && slices.ContainsFunc(append(facts.strs(name), facts.str(name)), func(value string) bool {
				matched, _ := path.Match(pattern, value)
				return matched
			})
		})
	})
}
