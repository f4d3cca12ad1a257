package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/unfold/unfold/deployment"
	"github.com/unfold/unfold/internal/awsx"
	"github.com/unfold/unfold/state"
)

// recordedStack sums a record up, in JSON.
type recordedStack struct {
	Name      string       `json:"name"`
	Account   string       `json:"account"`
	Region    string       `json:"region"`
	Status    state.Status `json:"status"`
	Resources int          `json:"resources"`
	Retained  int          `json:"retained"`
	Operation string       `json:"operation"`
	Updated   time.Time    `json:"updated"`
	UpdatedBy string       `json:"updatedBy"`
	// Outcome is how the last run ended, where that is known.
	Outcome   string `json:"outcome,omitempty"`
	Principal string `json:"principal,omitempty"`
	Digest    string `json:"digest,omitempty"`
}

func summary(r *state.Record) recordedStack {
	return recordedStack{r.Name, r.Account, r.Region, r.Status(), len(r.Sorted(state.Live)), len(r.Sorted(state.Retained)), r.Operation, r.Updated, r.UpdatedBy,
		r.Outcome, r.Principal, r.Digest}
}

// recordedResource is a resource with its secrets masked, in JSON.
type recordedResource struct {
	Address        state.Address `json:"address"`
	Type           string        `json:"type"`
	Tier           string        `json:"tier"`
	Phase          state.Phase   `json:"phase"`
	Unfinished     bool          `json:"unfinished,omitempty"`
	PhysicalID     string        `json:"physicalId"`
	Ref            string        `json:"ref"`
	Attributes     any           `json:"attributes"`
	Properties     any           `json:"properties"`
	DeletionPolicy string        `json:"deletionPolicy"`
}

func (p *program) resources(list []*state.Resource) ([]recordedResource, func()) {
	shown := []recordedResource{}
	var rows [][]string
	for _, res := range list {
		r := recordedResource{res.Address, res.Type, res.Tier, res.Phase, res.Incomplete || res.Broken || res.Attempted != nil,
			p.secrets.Text(res.ID), p.secrets.Text(res.Ref), p.secrets.Value(res.Attributes), p.secrets.Value(res.Properties), res.DeletionPolicy}
		phase := string(r.Phase)
		if r.Unfinished {
			phase += ", unfinished"
		}
		shown = append(shown, r)
		rows = append(rows, []string{r.Address.String(), r.Type, r.Tier, phase, r.PhysicalID})
	}
	return shown, func() { p.out.Table([]string{"RESOURCE", "TYPE", "TIER", "PHASE", "PHYSICAL ID"}, rows) }
}

// placesToList returns the default account and region, and the others that the app's stacks name.
func (p *program) placesToList(c *cli.Context, d *deployment.Deployer) (places []state.Stacks, err error) {
	targets := []deployment.Target{{}}
	if hasApp(c) {
		if assembly, err := p.projectStacks(c); err == nil {
			targets = append(targets, targetsOf(assembly.Stacks)...)
		} else if err := p.goOnWithoutApp(c, err); err != nil {
			return nil, err
		}
	}
	var failures []error
	asked := map[deployment.Target]bool{}
	for _, target := range targets {
		place := deployment.Target{Account: target.Account, Region: target.Region}
		if asked[place] {
			continue
		}
		asked[place] = true
		stacks, err := d.State(c.Context, target)
		isListed := func(other state.Stacks) bool { return other.Account == stacks.Account && other.Region == stacks.Region }
		if err != nil {
			failures = append(failures, err)
		} else if !slices.ContainsFunc(places, isListed) {
			places = append(places, stacks)
		}
	}
	if len(places) == 0 {
		return nil, failures[0]
	}
	for _, failure := range failures {
		if !errors.Is(failure, awsx.ErrNoRegion) {
			p.events.Warnf("", "some of the app's stacks are not listed: %s", awsx.Explain(failure))
		}
	}
	return places, nil
}

func (p *program) stateList(c *cli.Context) error {
	d, err := p.plainDeployer(c, 0, 0)
	if err != nil {
		return err
	}
	places, err := p.placesToList(c, d)
	if err != nil {
		return err
	}
	list := []recordedStack{}
	var rows [][]string
	var searched []string
	for _, stacks := range places {
		records, failure := stacks.All(c.Context) // Those that can be read are listed beside the error.
		err = errors.Join(err, failure)
		searched = append(searched, fmt.Sprintf("account %s, region %s", stacks.Account, stacks.Region))
		for _, record := range records {
			s := summary(record)
			list = append(list, s)
			rows = append(rows, []string{s.Name, string(s.Status), strconv.Itoa(s.Resources), strconv.Itoa(s.Retained), s.Updated.Format(time.RFC3339), s.Account, s.Region})
		}
	}
	p.result("stacks", list, func() {
		if len(rows) > 0 {
			p.out.Table([]string{"STACK", "STATUS", "RESOURCES", "RETAINED", "UPDATED", "ACCOUNT", "REGION"}, rows)
		} else if err == nil {
			p.log.Printf("no stacks in %s\n", strings.Join(searched, "; "))
		}
	})
	return err
}

// readTree reads the record that a STACK[/NESTED] argument names, and returns the path within it.
func (p *program) readTree(c *cli.Context, mostArgs int) (*state.Record, state.Path, error) {
	d, err := p.plainDeployer(c, 0, mostArgs)
	if err != nil {
		return nil, "", err
	}
	name, nested := p.splitNested(c, c.Args().First())
	target, err := p.target(c, d, name)
	if err != nil {
		return nil, "", err
	}
	record, err := d.Read(c.Context, target)
	if err == nil {
		record, err = d.Owned(c.Context, target, record)
	}
	if err == nil && nested != "" && record.Frames[state.Path(nested)] == nil {
		err = usagef("%s has no nested stack at %s", name, nested)
	}
	return record, state.Path(nested), err
}

func outputsAt(record *state.Record, path state.Path) map[string]string {
	outputs := map[string]string{}
	if frame := record.Frames[path]; frame != nil {
		for name, out := range frame.Outputs {
			outputs[name] = out.Value
		}
	}
	return outputs
}

func (p *program) printOutputs(outputs map[string]string) {
	for _, name := range slices.Sorted(maps.Keys(outputs)) {
		p.out.Printf("%s = %s\n", name, outputs[name])
	}
}

func (p *program) stateShow(c *cli.Context) error {
	record, path, err := p.readTree(c, 1)
	if err != nil {
		return err
	}
	s := summary(record)
	outputs := outputsAt(record, path)
	parameters := map[string]string{}
	id := ""
	if frame := record.Frames[path]; frame != nil {
		id = frame.ID
		for name, value := range frame.Parameters {
			parameters[name] = p.secrets.Text(value)
		}
	}
	shown, table := p.resources(slices.DeleteFunc(record.Sorted(), func(res *state.Resource) bool { return !res.Address.Stack.Within(path) }))
	p.result("stack", s, func() {
		p.out.Printf("%s (%s, %s): %s\nlast %s by %s at %s\n\n", strings.TrimSuffix(s.Name+"/"+string(path), "/"), s.Account, s.Region, s.Status, s.Operation, s.UpdatedBy, s.Updated.Format(time.RFC3339))
	})
	p.result("stackId", id, nil)
	p.result("parameters", parameters, nil)
	p.result("resources", shown, table)
	p.result("outputs", outputs, func() {
		if len(outputs) > 0 {
			p.out.Printf("\n")
			p.printOutputs(outputs)
		}
	})
	return nil
}

func (p *program) stateOutputs(c *cli.Context) error {
	record, path, err := p.readTree(c, 2)
	if err != nil {
		return err
	}
	outputs := outputsAt(record, path)
	name := c.Args().Get(1)
	if name == "" {
		p.result("outputs", outputs, func() { p.printOutputs(outputs) })
		return nil
	}
	value, ok := outputs[name]
	if !ok {
		return usagef("%s has no output %s", c.Args().First(), name)
	}
	p.result("outputs", map[string]string{name: value}, func() { p.out.Printf("%s\n", value) })
	return nil
}
