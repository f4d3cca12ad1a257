package sandbox

import "github.com/google/uuid"

const (
	scalingGroupKind = "AWS::AutoScaling::AutoScalingGroup"
	// refreshKind holds each group's last instance refresh.
	refreshKind = "AutoScaling::Refresh"
)

// autoScalingOperations act on the groups that Cloud Control made. A group has no instances, so a refresh only takes time.
func autoScalingOperations() operations {
	group := find(scalingGroupKind, input("AutoScalingGroupName"), func(_ *call, name string) error {
		return fail(400, "ValidationError", "AutoScalingGroup name not found - AutoScalingGroup %s not found", name)
	})
	running := func(c *call, name string) bool {
		last := c.table(refreshKind).get(name)
		return last != nil && !c.settled(last.Created)
	}
	return operations{
		"DescribeAutoScalingGroups": func(c *call) (doc, error) {
			var groups []doc
			for _, name := range c.in.strs("AutoScalingGroupNames") {
				if g := c.table(scalingGroupKind).get(name); g != nil {
					size := max(g.Attrs.num("DesiredCapacity"), g.Attrs.num("MinSize"))
					groups = append(groups, g.Attrs.pick("MinSize", "MaxSize").with(doc{"AutoScalingGroupName": name, "DesiredCapacity": size}))
				}
			}
			return doc{"AutoScalingGroups": groups}, nil
		},
		"StartInstanceRefresh": group.with(func(c *call, g *record) (doc, error) {
			if running(c, g.Name) {
				return nil, fail(400, "InstanceRefreshInProgress", "An Instance Refresh is already in progress and blocks the execution of this Instance Refresh.")
			}
			started := doc{"InstanceRefreshId": uuid.NewString()}
			c.table(refreshKind).add(g.Name, "", started.with(c.in.pick("Preferences")), nil)
			return started, nil
		}),
		"CancelInstanceRefresh": group.with(func(c *call, g *record) (doc, error) {
			if !running(c, g.Name) {
				return nil, fail(400, "ActiveInstanceRefreshNotFound", "No in progress or pending Instance Refresh found for Auto Scaling group %s", g.Name)
			}
			c.table(refreshKind).delete(g.Name)
			return nil, nil
		}),
		"DescribeInstanceRefreshes": group.show(func(c *call, g *record) doc {
			last := c.table(refreshKind).get(g.Name)
			if last == nil {
				return nil
			}
			status := "Successful"
			if running(c, g.Name) {
				status = "InProgress"
			}
			return doc{"InstanceRefreshes": []doc{last.Attrs.with(doc{"Status": status})}}
		}),
	}
}
