package quirks

// table is never changed.
var table = map[string]Quirk{
	"AWS::EC2::VPC": {
		Why:  "Its IPv6 blocks are added by VPCCidrBlock resources, and the CDK's dual-stack subnets read them afterwards.",
		Late: []string{"CidrBlockAssociations", "Ipv6CidrBlocks"},
	},
}
