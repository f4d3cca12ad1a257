package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/unfold/unfold/cmd/unfold/internal/project"
	"github.com/unfold/unfold/cmd/unfold/internal/view"
	"github.com/unfold/unfold/deployment"
	"github.com/unfold/unfold/state"
)

var stateUnlockCommand = command{
	name:    "unlock",
	args:    "STACK",
	usage:   "remove the lock of a run that has died",
	example: "unfold state unlock Api",
	setup: func(f *flags) action {
		f.yes()
		return runStateUnlock
	},
}

func runStateUnlock(ctx context.Context, p *project.Project, out *view.Console, args []string) error {
	d, target, err := p.Deployed(ctx, args)
	if err != nil {
		return err
	}
	stacks, err := d.State(ctx, target)
	if err != nil {
		return err
	}
	where := deployment.Target{Name: target.Name, Account: stacks.Account, Region: stacks.Region}
	holder, remove, err := stacks.Holder(ctx, target.Name)
	if errors.Is(err, state.ErrNotFound) {
		out.Result("unlocked", false, func() { out.Out.Printf("%s is not locked\n", where.WithPlace()) })
		return nil
	}
	if err == nil {
		out.Announce(where)
		err = out.Confirm(ctx, fmt.Sprintf("this removes from %s the lock of %s, which is unsafe if that run is still at work", where.WithPlace(), holder), nil)
	}
	if err == nil {
		err = remove(ctx)
	}
	if err == nil {
		out.Result("unlocked", true, func() { out.Out.Printf("removed the lock of %s\n", holder) })
	}
	return err
}

var stateOrphanCommand = command{
	name:    "orphan",
	args:    "STACK RESOURCE…",
	usage:   "forget resources, and leave them in the account",
	example: "unfold state orphan Api OldBucket",
	setup: func(f *flags) action {
		f.changesState()
		return runStateOrphan
	},
}

func runStateOrphan(ctx context.Context, p *project.Project, out *view.Console, args []string) error {
	d, target, err := p.Deployed(ctx, args)
	if err != nil {
		return err
	}
	where, err := project.Locate(ctx, d, target)
	if err != nil {
		return err
	}
	var addresses []state.Address
	for _, text := range args[1:] {
		addresses = append(addresses, state.ParseAddress(text))
	}
	forgotten, err := d.Orphan(ctx, target, addresses, func(list []*state.Resource) error {
		return out.Confirm(ctx, "this forgets "+strings.Join(args[1:], ", ")+" of "+where.WithPlace()+", which unfold will then never delete", func() {
			for _, res := range list {
				out.Log.Printf("%s (%s, %s): %s\n", res.Address, res.Type, res.Phase, out.Secrets.Text(res.ID))
			}
		})
	})
	if err == nil {
		shown, _ := maskedResources(out, forgotten)
		out.Result("resources", shown, func() {
			for _, res := range shown {
				out.Out.Printf("forgot %s; %s stays in the account\n", res.Address, res.PhysicalID)
			}
		})
	}
	return err
}

var stateImportCommand = command{
	name:    "import",
	args:    "STACK RESOURCE TYPE ID",
	usage:   "adopt an existing resource",
	example: "unfold state import Api Files AWS::S3::Bucket my-bucket",
	setup: func(f *flags) action {
		f.changesState()
		return runStateImport
	},
}

func runStateImport(ctx context.Context, p *project.Project, out *view.Console, args []string) error {
	d, target, err := p.Deployed(ctx, args)
	if err != nil {
		return err
	}
	address := state.ParseAddress(args[1])
	typeName := args[2]
	var declared func() (deployment.Stack, error)
	if p.Exists() {
		declared = func() (deployment.Stack, error) { return p.Unbuilt(ctx, target.Name) }
	}
	// The ID may be CloudFormation's physical ID.
	identifier, err := d.Identify(ctx, target, address, typeName, args[3], declared)
	if err != nil {
		return err
	}
	res, err := d.Import(ctx, target, address, typeName, identifier)
	if err == nil {
		shown, _ := maskedResources(out, []*state.Resource{res})
		out.Result("resources", shown, func() {
			out.Out.Printf("imported %s as %s; the next deploy applies the template's properties to it\n", res.ID, res.Address)
		})
	}
	return err
}

var stateMoveCommand = command{
	name:    "mv",
	args:    "STACK FROM TO",
	usage:   "rename a logical ID, with no call to the resource",
	example: "unfold state mv Api Queue Jobs",
	setup: func(f *flags) action {
		f.changesState()
		return runStateMove
	},
}

func runStateMove(ctx context.Context, p *project.Project, out *view.Console, args []string) error {
	d, target, err := p.Deployed(ctx, args)
	if err != nil {
		return err
	}
	from := state.ParseAddress(args[1])
	to := state.ParseAddress(args[2])
	if err = d.Move(ctx, target, from, to); err == nil {
		out.Result("moved", map[string]state.Address{"from": from, "to": to}, func() { out.Out.Printf("moved %s to %s\n", from, to) })
	}
	return err
}
