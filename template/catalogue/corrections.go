package catalogue

// alsoStateful marks the stores of data that AWS's specification does not.
func alsoStateful(name string) bool {
	switch name {
	case "AWS::AmazonMQ::Broker", "AWS::Cassandra::Table", "AWS::CodeCommit::Repository", "AWS::DSQL::Cluster",
		"AWS::DocDBElastic::Cluster", "AWS::ElastiCache::ServerlessCache", "AWS::FSx::Volume", "AWS::Lightsail::Database",
		"AWS::MSK::Cluster", "AWS::MSK::ServerlessCluster", "AWS::MemoryDB::Cluster", "AWS::NeptuneGraph::Graph",
		"AWS::OpenSearchServerless::Collection", "AWS::RedshiftServerless::Namespace", "AWS::S3Express::DirectoryBucket",
		"AWS::S3Tables::Table", "AWS::Timestream::InfluxDBInstance", "AWS::Timestream::Table":
		return true
	}
	return false
}

// notReplacing lists the properties that AWS's specification says replace a resource, although the registry's schema does not.
func notReplacing(name string) []string {
	switch name {
	case "AWS::Events::EventBus":
		return []string{"EventSourceName"}
	case "AWS::Lambda::EventSourceMapping":
		return []string{"AmazonManagedKafkaEventSourceConfig", "SelfManagedKafkaEventSourceConfig"}
	case "AWS::S3::Bucket":
		return []string{"ObjectLockEnabled"}
	case "AWS::EC2::EIP":
		return []string{"Domain"}
	}
	return nil
}

// changesInPlace clears the marks of a property and of all that it holds.
func changesInPlace(p *Property) {
	if p.Replacement == Never {
		return
	}
	p.Replacement = Never
	for _, inner := range p.Shape.Properties {
		changesInPlace(inner)
	}
	if p.Shape.Element != nil {
		for _, inner := range p.Shape.Element.Properties {
			changesInPlace(inner)
		}
	}
}
