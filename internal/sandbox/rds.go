package sandbox

import (
	"maps"
	"strings"
)

const (
	dbInstanceKind = "AWS::RDS::DBInstance"
	dbClusterKind  = "AWS::RDS::DBCluster"
)

// rdsOperations delete the databases that Cloud Control made, and keep their final snapshots.
func rdsOperations() operations {
	ops := databaseOperations("DBInstance", "DBSnapshot", "", dbInstanceKind)
	maps.Copy(ops, databaseOperations("DBCluster", "DBClusterSnapshot", "Fault", dbClusterKind, "AWS::DocDB::DBCluster", "AWS::Neptune::DBCluster"))
	return ops
}

// databaseOperations serves instances or clusters, whose error codes differ by an ending.
func databaseOperations(noun, snapshot, ending string, kinds ...string) operations {
	database := finder(func(c *call) (table, *record, error) {
		id := strings.ToLower(c.in.str(noun + "Identifier"))
		if id == "" {
			return table{}, nil, c.unsupported("a listing of databases")
		}
		for _, kind := range kinds {
			if r := c.table(kind).get(id); r != nil {
				return c.table(kind), r, nil
			}
		}
		return table{}, nil, fail(404, noun+"NotFound"+ending, "%s %s not found.", noun, id)
	})
	snapshots := find("AWS::RDS::"+snapshot, input(snapshot+"Identifier"), func(_ *call, name string) error {
		return fail(404, snapshot+"NotFound"+ending, "%s %s not found.", snapshot, name)
	})
	describe := func(db *record, status string) doc {
		return db.Attrs.pick("DBClusterIdentifier", "Engine", "DeletionProtection").with(doc{
			noun + "Identifier": db.Name, "Status": status, "DBInstanceStatus": status, "ReadReplicaSourceDBInstanceIdentifier": db.Attrs["SourceDBInstanceIdentifier"]})
	}
	return operations{
		"Describe" + noun + "s":     database.show(func(_ *call, db *record) doc { return doc{noun + "s": doc{noun: describe(db, "available")}} }),
		"Describe" + snapshot + "s": snapshots.show(func(_ *call, s *record) doc { return doc{snapshot + "s": doc{snapshot: s.Attrs}} }),
		"Delete" + noun: func(c *call) (doc, error) {
			t, db, err := database(c)
			if err != nil {
				return nil, err
			}
			final, taken := c.in.str("FinalDBSnapshotIdentifier"), c.table("AWS::RDS::"+snapshot)
			member := noun == "DBInstance" && db.Attrs.has("DBClusterIdentifier")
			switch {
			case db.Attrs.is("DeletionProtection"):
				return nil, fail(400, "InvalidParameterCombination", "Cannot delete protected %s, please disable deletion protection and try again.", noun)
			case member && final != "":
				return nil, fail(400, "InvalidParameterCombination", "FinalDBSnapshotIdentifier can not be specified when deleting a cluster instance")
			case !member && c.in.is("SkipFinalSnapshot") == (final != ""):
				return nil, fail(400, "InvalidParameterCombination", "FinalDBSnapshotIdentifier is required unless SkipFinalSnapshot is specified, and not allowed with it.")
			case taken.has(final):
				return nil, fail(400, snapshot+"AlreadyExists"+ending, "Cannot create the snapshot because a snapshot with the identifier %s already exists.", final)
			case final != "":
				taken.add(final, "", doc{snapshot + "Identifier": final, noun + "Identifier": db.Name, "Status": "available"}, nil)
			}
			for instance := range c.table(dbInstanceKind).all("") {
				if noun == "DBCluster" && strings.EqualFold(instance.Attrs.str("DBClusterIdentifier"), db.Name) {
					return nil, fail(400, "InvalidDBClusterStateFault", "Cluster cannot be deleted, it still contains DB instances in non-deleting state.")
				}
			}
			t.delete(db.Name)
			return doc{noun: describe(db, "deleting")}, nil
		},
	}
}
