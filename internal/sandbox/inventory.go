package sandbox

import (
	"slices"
	"strings"
)

// Item is one resource.
type Item struct {
	Account string
	Region  string // empty for IAM
	Type    string // the CloudFormation type's name
	Name    string // for a part of another resource, the parent's name and then its own
	ARN     string // empty if it has none
}

// Inventory lists every resource in every account and region, sorted by type. Parts that a template
// could declare alone, such as inline policies and permissions, are items too. S3 objects are not.
// It panics if the sandbox's folder cannot be read.
func (s *Sandbox) Inventory() []Item {
	var items []Item
	c := s.as(DefaultAccount, "")
	must(c.update(func() error {
		for _, name := range c.tx.Tables() {
			if kind, _, _ := strings.Cut(name, "|"); strings.Count(kind, "::") == 2 {
				for r := range (table{c: c, name: name}).all("") {
					items = append(items, Item{r.Account, r.Region, kind, r.Name, r.ARN})
				}
			}
		}
		return nil
	}))
	slices.SortStableFunc(items, func(a, b Item) int { return strings.Compare(a.Type, b.Type) })
	return items
}

// Objects lists the keys in a bucket that still have a version with data, whether or not it is current.
// It panics if the sandbox's folder cannot be read.
func (s *Sandbox) Objects(bucket string) []string {
	var keys []string
	c := s.as(DefaultAccount, "")
	must(c.update(func() error {
		for v := range c.versions(bucket).all("") {
			if key := v.Attrs.str("Key"); !v.Attrs.is("Marker") && (keys == nil || keys[len(keys)-1] != key) {
				keys = append(keys, key)
			}
		}
		return nil
	}))
	return keys
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}
