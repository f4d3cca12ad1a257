package quirks

// table lists every quirk. Two more kinds follow from a schema, and so are not here: a write-only property
// that is conditionally create-only is never sent again, and one that no patch can carry calls for the bridge.
func table() []row {
	const (
		recorded   = "A recording from AWS shows it."
		documented = "The template reference says so."
	)
	ref := func(types, format, why string) row { return row{types, why, Quirk{Ref: format}} }
	skip := func(types, why string) row { return row{types, why, Quirk{SkipCloudControl: why}} }
	return []row{
		skip("Scheduler::Schedule", "Cloud Control looks for a schedule in the default group only"),
		skip("RDS::DBProxyTargetGroup CloudFront::CloudFrontOriginAccessIdentity", "Cloud Control has been seen to fail to delete it"),

		{"DynamoDB::Table", "CreateTable returns the ARNs of the table and of its stream.", Quirk{KnownEarly: true}},

		{"EC2::VPC", "VPCCidrBlock resources add its blocks, and the CDK's dual-stack subnets read them afterwards.",
			Quirk{Late: []string{"CidrBlockAssociations", "Ipv6CidrBlocks"}}},
		{"EC2::Subnet", "A SubnetCidrBlock or a SubnetNetworkAclAssociation changes them.",
			Quirk{Late: []string{"Ipv6CidrBlocks", "NetworkAclAssociationId"}}},
		{"EC2::Instance", "An Elastic IP takes the place of its first address.", Quirk{Late: []string{"PublicDnsName", "PublicIp"}}},
		{"ElasticLoadBalancingV2::TargetGroup", "A listener joins it to its load balancer.", Quirk{Late: []string{"LoadBalancerArns"}}},
		{"Events::EventBus", "EventBusPolicy resources add statements.", Quirk{Late: []string{"Policy"}}},
		{"IAM::ManagedPolicy", "Roles, users and groups attach it.", Quirk{Late: []string{"AttachmentCount", "PermissionsBoundaryUsageCount"}}},

		{"RDS::DBInstance RDS::DBCluster DocDB::DBCluster Redshift::Cluster", "A password that is sent again is set again, which undoes a rotation.",
			Quirk{Managed: []string{"MasterUserPassword"}}},
		{"RedshiftServerless::Namespace", "A password that is sent again is set again.", Quirk{Managed: []string{"AdminUserPassword"}}},
		{"RDS::DBInstance RDS::DBCluster Neptune::DBCluster DocDB::DBCluster ElastiCache::CacheCluster", "AWS upgrades minor versions, and refuses to go back.",
			Quirk{Managed: []string{"EngineVersion"}}},
		{"RDS::DBInstance", "Storage grows by itself, and cannot shrink.", Quirk{Managed: []string{"AllocatedStorage"}}},
		{"EKS::Cluster EKS::Nodegroup", "AWS upgrades versions whose support has ended, and refuses to go back.", Quirk{Managed: []string{"Version"}}},
		{"EKS::Nodegroup", "A cluster autoscaler sets its size.", Quirk{Managed: []string{"ScalingConfig"}}},
		{"AutoScaling::AutoScalingGroup", "Scaling policies and scheduled actions set its size, and services attach their target groups.",
			Quirk{Managed: []string{"DesiredCapacity", "MaxSize", "MinSize", "LoadBalancerNames", "TargetGroupARNs"}}},
		{"ECS::Service", "Auto scaling sets its count, and CodeDeploy its task and target group.",
			Quirk{Managed: []string{"DesiredCount", "LoadBalancers", "TaskDefinition"}}},
		{"ElasticLoadBalancingV2::Listener", "A blue-green release moves its traffic.", Quirk{Managed: []string{"DefaultActions"}}},
		{"ElasticLoadBalancingV2::ListenerRule", "A blue-green release moves its traffic.", Quirk{Managed: []string{"Actions"}}},
		{"ElasticLoadBalancingV2::TargetGroup", "Services and groups register their own targets.", Quirk{Managed: []string{"Targets"}}},
		{"DynamoDB::Table", "Auto scaling sets its capacity, and that of its indexes.",
			Quirk{Managed: []string{"GlobalSecondaryIndexes", "ProvisionedThroughput"}}},
		{"S3::Bucket", "The CDK adds notifications through a custom resource.", Quirk{Managed: []string{"NotificationConfiguration"}}},
		{"Cognito::UserPool", "A read lists the standard attributes too, and none can be removed.", Quirk{Managed: []string{"Schema"}}},
		{"SSM::Document", "A new version has only the attachments that are sent with it.", Quirk{Resent: []string{"Attachments"}}},

		{"Glue::Job", "A read gives the capacity in every form, and an update takes only one.",
			Quirk{Derived: []string{"AllocatedCapacity", "MaxCapacity", "NumberOfWorkers", "WorkerType"}}},
		{"OpenSearchService::Domain", "A read adds an option that updates refuse.", Quirk{Derived: []string{"AdvancedOptions/override_main_response_version"}}},
		{"AutoScaling::AutoScalingGroup", "A read names a launch template by both ID and name, and an update takes only one.",
			Quirk{Derived: []string{
				"LaunchTemplate/LaunchTemplateId", "MixedInstancesPolicy/LaunchTemplate/LaunchTemplateSpecification/LaunchTemplateId",
				"LaunchTemplate/LaunchTemplateName", "MixedInstancesPolicy/LaunchTemplate/LaunchTemplateSpecification/LaunchTemplateName",
			}}},
		{"EC2::Route", "A read gives an internet gateway as an endpoint too, and a route has one target.", Quirk{Derived: []string{"VpcEndpointId"}}},

		{"RDS::DBCluster RDS::DBClusterParameterGroup RDS::DBInstance RDS::DBParameterGroup RDS::DBShardGroup RDS::GlobalCluster Neptune::DBCluster Neptune::GlobalCluster",
			"The service keeps a name in lower case but returns it as given, so an ARN that is built from Ref would match nothing.",
			Quirk{Naming: Naming{Lower: true}}},
		{"ApiGateway::Model IoT::TopicRule Glue::Database", "The service, or Athena, takes no hyphen, though the schema has no pattern.",
			Quirk{Naming: Naming{NoHyphens: true}}},
		{"ECS::CapacityProvider", `A name may not begin with "aws", "ecs" or "fargate", as a stack's might.`, Quirk{Naming: Naming{Prefix: "cp"}}},
		{"S3::Bucket", "With either, S3 completes the name itself.", Quirk{Naming: Naming{Unless: []string{"BucketNamePrefix", "BucketNamespace"}}}},

		ref("AppConfig::Deployment", "{DeploymentNumber}", recorded),
		ref("ApplicationAutoScaling::ScalingPolicy", "{Arn}", recorded),
		ref("AutoScaling::LifecycleHook", "{LifecycleHookName}", recorded),
		ref("AutoScaling::ScheduledAction", "{ScheduledActionName}", recorded),
		ref("EC2::ClientVpnTargetNetworkAssociation", "{AssociationId}", recorded),
		ref("EC2::TransitGatewayRouteTablePropagation", "{TransitGatewayAttachmentId}_{TransitGatewayRouteTableId}", recorded),
		ref("EC2::VPCCidrBlock GuardDuty::IPSet GuardDuty::PublishingDestination GuardDuty::ThreatIntelSet Lambda::Permission SES::ConfigurationSetEventDestination", "{Id}", recorded),
		ref("ElastiCache::User", "{UserId}", recorded),
		ref("ElasticBeanstalk::ConfigurationTemplate", "{TemplateName}", recorded),
		ref("Glue::Connection Glue::Table", "{Name}", recorded),
		ref("Logs::MetricFilter", "{FilterName}", recorded),
		ref("SES::ReceiptRule", "{RuleName}", recorded),
		ref(`ApiGateway::BasePathMapping ApiGateway::DocumentationVersion ApiGateway::Method ApplicationAutoScaling::ScalableTarget
			Cassandra::Table Cognito::UserPoolUICustomizationAttachment EC2::Route EC2::SecurityGroupVpcAssociation EC2::TransitGatewayRoute
			EC2::VPCGatewayAttachment EC2::VPNConnectionRoute EC2::VolumeAttachment ECS::TaskSet EKS::AccessEntry EKS::Addon
			ElasticLoadBalancingV2::TrustStoreRevocation Events::EventBusPolicy GuardDuty::ThreatEntitySet GuardDuty::TrustedEntitySet
			IAM::RolePolicy IAM::UserPolicy LakeFormation::PrincipalPermissions Lambda::EventInvokeConfig Lex::BotAlias Logs::AccountPolicy
			NetworkManager::Device NetworkManager::Link NetworkManager::Site OpenSearchServerless::SecurityPolicy
			ServiceCatalog::PortfolioPrincipalAssociation ServiceCatalog::PortfolioProductAssociation ServiceCatalog::TagOptionAssociation
			ServiceCatalogAppRegistry::AttributeGroupAssociation WAFv2::IPSet WAFv2::RegexPatternSet WAFv2::RuleGroup WAFv2::WebACL
			WAFv2::WebACLAssociation`, Identifier, recorded),

		ref("Config::AggregationAuthorization", "{AggregationAuthorizationArn}", documented),
		ref("EMR::InstanceFleetConfig", "{InstanceFleetId}", documented),
		ref("EMR::InstanceGroupConfig", "{InstanceGroupId}", documented),
		ref("ElasticBeanstalk::ApplicationVersion", "{Id}", documented),
		ref("GuardDuty::Filter", "{Name}", documented),
		ref("GuardDuty::Master", "{MasterId}", documented),
		ref("GuardDuty::Member", "{MemberId}", documented),
		ref("ServiceDiscovery::Instance", "{InstanceId}", documented),
		ref(`AppStream::ApplicationEntitlementAssociation AppStream::ApplicationFleetAssociation AppStream::Entitlement Bedrock::AgentAlias
			Bedrock::DataSource Bedrock::FlowAlias Bedrock::FlowVersion Bedrock::GuardrailVersion BedrockAgentCore::GatewayTarget
			CleanRooms::ConfiguredTableAssociation Cognito::IdentityPoolPrincipalTag ControlTower::EnabledControl CustomerProfiles::Integration
			CustomerProfiles::ObjectType DataZone::Environment DataZone::Project Detective::MemberInvitation EC2::IPAMAllocation EC2::IPAMPoolCidr
			EC2::NetworkPerformanceMetricSubscription IdentityStore::Group IoTTwinMaker::ComponentType IoTTwinMaker::Entity IoTTwinMaker::Scene
			IoTTwinMaker::SyncJob Kendra::DataSource Kendra::Faq LakeFormation::DataCellsFilter LakeFormation::TagAssociation
			MediaConnect::BridgeOutput MediaConnect::BridgeSource MediaConnect::FlowVpcInterface NetworkManager::CustomerGatewayAssociation
			NetworkManager::LinkAssociation NetworkManager::TransitGatewayRegistration OpenSearchServerless::LifecyclePolicy QBusiness::Index
			RefactorSpaces::Application RefactorSpaces::Route RefactorSpaces::Service Route53::KeySigningKey SSO::ApplicationAssignment
			SSO::Assignment SageMaker::App SageMaker::UserProfile Signer::ProfilePermission Timestream::Table`, Identifier, documented),
		// The reference says of many newer types that Ref is one part of the identifier, yet says so too of some, such as
		// OpenSearchServerless::SecurityPolicy, whose recordings show the whole. Those types are left unknown.
	}
}
