package sandbox

func ec2Operations() operations {
	return operations{"DescribeAvailabilityZones": func(c *call) (doc, error) {
		var zones flat
		for _, letter := range []string{"a", "b", "c"} {
			zones = append(zones, doc{
				"zoneName": c.Region + letter, "zoneId": c.Region + "-az" + letter, "regionName": c.Region,
				"zoneState": "available", "zoneType": "availability-zone", "optInStatus": "opt-in-not-required",
			})
		}
		return doc{"availabilityZoneInfo": doc{"item": zones}}, nil
	}, "DescribeSubnets": func(*call) (doc, error) { // The sandbox has no VPC, not even a default one.
		return doc{"subnetSet": doc{}}, nil
	}}
}
