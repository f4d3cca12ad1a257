// Package quirks holds what is special to a resource type and that no schema says.
// The facts are data, in one table, each with its reason.
package quirks

import (
	"fmt"
	"slices"
	"strings"

	"github.com/unfold/unfold/template"
	"github.com/unfold/unfold/template/catalogue"
)

// Quirk is what is special to one type.
type Quirk struct {
	// Why gives the reason for the other fields.
	Why string
	// Late lists the attributes that a resource made later can change.
	Late []string
	// Ref names the properties or attributes that Ref joins with "|", where the catalogue is wrong or silent.
	Ref []string
	// HoldsData marks a type that the catalogue fails to.
	HoldsData bool
}

// Of returns a type's quirk, which is empty for most.
func Of(typeName string) Quirk { return table[typeName] }

// LateAttributes returns the attributes of a type that must be read again when they are used.
func LateAttributes(typeName string) []string { return Of(typeName).Late }

// HoldsData reports whether replacing or deleting a resource of the type loses data.
func HoldsData(typeName string) bool {
	facts, known := catalogue.Lookup(typeName)
	return Of(typeName).HoldsData || (known && facts.Stateful)
}

// RefWarning returns a warning for a plan that uses the Ref of a resource in the Cloud Control tier, or "" if its value is known.
func RefWarning(typeName string) string {
	facts, known := catalogue.Lookup(typeName)
	if Of(typeName).Ref != nil || (known && len(facts.RefIdentifier) == 1) {
		return ""
	}
	return fmt.Sprintf("AWS does not say what Ref gives for %s, so unfold gives its Cloud Control identifier; "+
		"use Fn::GetAtt, or pass --tier %s=bridge to have CloudFormation make it", typeName, typeName)
}

// Warnings returns what a plan should say of a resource that is to be created or updated. props may hold unknowns.
func Warnings(typeName string, props map[string]any) []string {
	return nil
}

// ReplacedByPolicy returns the changed top-level properties for which a resource's UpdatePolicy asks for a replacement.
func ReplacedByPolicy(typeName string, updatePolicy map[string]any, changed []string) []string {
	policy, _ := updatePolicy["AutoScalingReplacingUpdate"].(map[string]any)
	willReplace, _ := template.Text(policy["WillReplace"])
	if typeName != "AWS::AutoScaling::AutoScalingGroup" || !strings.EqualFold(willReplace, "true") {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(changed), func(name string) bool { return !slices.Contains(LaunchSettings(), name) })
}

// LaunchSettings lists the properties of an Auto Scaling group whose change sets off its UpdatePolicy.
func LaunchSettings() []string {
	return []string{"LaunchConfigurationName", "LaunchTemplate", "MixedInstancesPolicy", "PlacementGroup", "VPCZoneIdentifier", "InstanceId"}
}
