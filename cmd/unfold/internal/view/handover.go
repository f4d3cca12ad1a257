package view

import (
	"context"
	"strings"

	"github.com/unfold/unfold/deployment"
	"github.com/unfold/unfold/state"
)

// Handover is a report of adopt or eject as it may be shown.
type Handover struct {
	Name        string             `json:"name"`
	Account     string             `json:"account"`
	Region      string             `json:"region"`
	Outcome     deployment.Outcome `json:"outcome"`
	Resources   []resourceHandover `json:"resources"`
	Obstacles   []string           `json:"obstacles"`
	Warnings    []string           `json:"warnings"`
	FirstDeploy *Stack             `json:"firstDeploy,omitempty"`
}

type resourceHandover struct {
	Address    state.Address `json:"address"`
	Type       string        `json:"type"`
	PhysicalID string        `json:"physicalId"`
	Fate       string        `json:"fate"`
}

// Handovers masks the reports of adopt or eject.
func (d *Describer) Handovers(ctx context.Context, reports []*deployment.HandoverReport) []Handover {
	masked := func(texts []string) []string {
		shown := []string{}
		for _, text := range texts {
			shown = append(shown, d.Console.Secrets.Text(text))
		}
		return shown
	}
	stacks := []Handover{}
	for _, r := range reports {
		stack := Handover{Name: r.Name, Account: r.Account, Region: r.Region, Outcome: r.Outcome,
			Resources: []resourceHandover{}, Obstacles: masked(r.Obstacles), Warnings: masked(r.Warnings)}
		for _, step := range r.Resources {
			stack.Resources = append(stack.Resources, resourceHandover{
				Address: step.Address, Type: step.Type, PhysicalID: d.Console.Secrets.Text(step.PhysicalID), Fate: step.Fate,
			})
		}
		if r.FirstDeploy != nil {
			stack.FirstDeploy = &d.Plans(ctx, []*deployment.Report{r.FirstDeploy})[0]
		}
		stacks = append(stacks, stack)
	}
	return stacks
}

// HandoverResult makes the result the plans of a dry run, and otherwise only how each stack fared.
func (c *Console) HandoverResult(stacks []Handover, dryRun bool) {
	c.Result("stacks", stacks, func() {
		if dryRun {
			c.Out.Handovers(stacks)
		}
		for _, s := range stacks {
			switch s.Outcome {
			case deployment.Adopted, deployment.Ejected:
				c.Out.Printf("%s: %s\n", s.Name, s.Outcome)
			case deployment.Unchanged:
				c.Out.Printf("%s: nothing to %s\n", s.Name, c.Command)
			}
		}
	})
}

// Handovers writes what becomes of each resource.
func (s Screen) Handovers(stacks []Handover) {
	for _, stack := range stacks {
		if len(stack.Resources)+len(stack.Warnings) == 0 {
			continue
		}
		s.Printf("%stack\n", deployment.Target{Name: stack.Name, Account: stack.Account, Region: stack.Region}.WithPlace())
		var rows [][]string
		for _, r := range stack.Resources {
			rows = append(rows, []string{r.Address.String(), r.Type, r.PhysicalID, r.Fate})
		}
		if len(rows) > 0 {
			s.Table([]string{"RESOURCE", "TYPE", "PHYSICAL ID", "WILL BE"}, rows)
		}
		for _, warning := range stack.Warnings {
			s.Printf("warning: %stack\n", warning)
		}
		if stack.FirstDeploy != nil {
			s.Printf("\nThe first deploy after that:\n")
			s.Plan([]Stack{*stack.FirstDeploy})
		}
	}
}

// ConfirmHandover returns a function that shows handovers and gets consent. Its question is action and then the stacks.
func (d *Describer) ConfirmHandover(action string) func(context.Context, []*deployment.HandoverReport) error {
	return func(ctx context.Context, reports []*deployment.HandoverReport) error {
		var places []string
		for _, r := range reports {
			if r.Outcome == deployment.Planned {
				places = append(places, r.WithPlace())
			}
		}
		d.Console.Live.Pause(func() { d.Console.Log.Handovers(d.Handovers(ctx, reports)) })
		return d.Console.Confirm(ctx, action+strings.Join(places, ", "), nil)
	}
}
