package sandbox

// LackingServices names, as resource types spell them, the services that have direct providers but whose own
// APIs the sandbox does not serve. Their resources can go through its Cloud Control or its stacks instead.
func LackingServices() []string {
	return []string{"ApiGateway", "ApiGatewayV2", "CloudWatch", "ECS", "ElasticLoadBalancingV2", "Events", "KMS", "Pipes", "Route53", "Scheduler", "StepFunctions"}
}
