package main

import (
	"errors"

	"github.com/urfave/cli/v2"

	"github.com/unfold/unfold/internal/loader"
	"github.com/unfold/unfold/template"
	"github.com/unfold/unfold/template/expand"
)

func (p *program) validate(c *cli.Context) error {
	var found loader.Findings
	if err := collectFaults(&found, p.validateStacks(c, &found)); err != nil {
		return err
	}
	if c.Bool("strict") {
		for i := range found.Faults {
			found.Faults[i].Severity = template.Error
		}
	}
	faults := p.masked(found.Faults.Sorted())
	errs, _ := errors.AsType[template.Diagnostics](faults.Err())
	p.result("unchecked", p.masked(found.Unchecked.Sorted()), nil)
	p.result("diagnostics", faults, func() {
		for _, fault := range faults {
			p.out.Printf("%s\n", fault)
		}
		switch {
		case len(errs) > 0:
			p.log.Printf("faults: %d\n", len(errs))
		case len(found.Unchecked) > 0:
			p.log.Printf("no faults in what was checked; not checked, as the warnings say: %d\n", len(found.Unchecked))
		default:
			p.log.Printf("no faults\n")
		}
	})
	if len(errs) > 0 {
		return reported{faults.Err()}
	}
	return nil
}

func (p *program) validateStacks(c *cli.Context, found *loader.Findings) error {
	assembly, err := p.assembly(c, false)
	if err != nil {
		return err
	}
	stacks, err := p.choose(c, assembly, c.Bool("all") || c.NArg() == 0, c.Bool("exclusively"))
	if err != nil {
		return err
	}
	for _, stack := range stacks {
		offline, err := p.offline(c, stack, true)
		if err == nil {
			err = offline.loader.Validate(c.Context, offline.source, offline.inputs, found)
		}
		if err := collectFaults(found, err); err != nil {
			return err
		}
	}
	return nil
}

// collectFaults adds an error to the findings if it is a template's fault, and otherwise returns it.
func collectFaults(found *loader.Findings, err error) error {
	if faults, ok := errors.AsType[template.Diagnostics](err); ok {
		found.Faults = append(found.Faults, faults...)
	} else if failed, ok := errors.AsType[*expand.Error](err); ok {
		found.Faults.Errorf(failed.Pos, "%s", failed.Reason())
	} else {
		return err
	}
	return nil
}
