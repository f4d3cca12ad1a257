package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/unfold/unfold/cmd/unfold/internal/argv"
	"github.com/unfold/unfold/cmd/unfold/internal/project"
	"github.com/unfold/unfold/cmd/unfold/internal/view"
	"github.com/unfold/unfold/deployment"
	"github.com/unfold/unfold/state"
)

var refactorCommand = command{
	name:    "refactor",
	group:   argv.LookAfter,
	args:    "[STACK…]",
	usage:   "record that resources only moved, so that a deploy keeps them",
	example: "unfold refactor --dry-run",
	setup: func(f *flags) action {
		var o refactorOptions
		argv.Values(f.Flags, &o.Choices, "move", "say where a resource went, as `[STACK:]FROM=[STACK:]TO`; with no TO, that it did not move", parseMove)
		f.selection()
		f.loading()
		f.noPreviousParameters()
		f.tags()
		f.changesState()
		f.dryRun(&o.DryRun)
		return o.run
	},
}

type refactorOptions struct{ deployment.RefactorOptions }

func parseMove(text string) (deployment.MoveChoice, error) {
	from, to, hasBoth := strings.Cut(text, "=")
	if !hasBoth || from == "" {
		return deployment.MoveChoice{}, fmt.Errorf("must be FROM=TO, such as Old:Queue=New:Jobs, not %q", text)
	}
	return deployment.MoveChoice{From: state.ParseLocation(from), To: state.ParseLocation(to)}, nil
}

func (o *refactorOptions) run(ctx context.Context, p *project.Project, out *view.Console, args []string) error {
	opts := o.RefactorOptions
	opts.Confirm = func(ctx context.Context, moves []deployment.MovedResource) error {
		return out.Confirm(ctx, "this records moves in "+placesOfMoves(moves), func() { moveTable(out.Log, moves) })
	}
	d, stacks, err := p.ForDeployer(ctx, project.Choice{Patterns: args, AllByDefault: true})
	if err != nil {
		return err
	}
	moves, err := d.Refactor(ctx, stacks, opts)
	if err != nil {
		return err
	}
	for i := range moves {
		moves[i].PhysicalID = out.Secrets.Text(moves[i].PhysicalID)
	}
	out.Result("moves", append([]deployment.MovedResource{}, moves...), func() {
		if len(moves) == 0 {
			out.Out.Printf("no resource has moved\n")
			return
		}
		moveTable(out.Out, moves)
		if !opts.DryRun {
			out.Out.Printf("\nmoves recorded: %d; deploy these stacks next, to bring their templates up to date\n", len(moves))
		}
	})
	return nil
}

func moveTable(screen view.Screen, moves []deployment.MovedResource) {
	var rows [][]string
	for _, m := range moves {
		rows = append(rows, []string{m.From.String(), m.To.String(), m.Type, screen.Secrets.Text(m.PhysicalID)})
	}
	screen.Table([]string{"FROM", "TO", "TYPE", "PHYSICAL ID"}, rows)
}

func placesOfMoves(moves []deployment.MovedResource) string {
	var places []string
	for _, m := range moves {
		for _, stack := range []string{m.From.Stack, m.To.Stack} {
			places = append(places, deployment.Target{Name: stack, Account: m.Account, Region: m.Region}.WithPlace())
		}
	}
	slices.Sort(places)
	return strings.Join(slices.Compact(places), ", ")
}
