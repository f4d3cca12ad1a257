package main

import (
	"github.com/urfave/cli/v2"

	"github.com/unfold/unfold/deployment"
	"github.com/unfold/unfold/internal/lazyregexp"
	"github.com/unfold/unfold/synthesis"
)

var environmentForm = lazyregexp.New(`^(?:aws://)?(?:unknown-account|(\d{12}))/(?:unknown-region|([a-z]+(?:-[a-z]+)+-\d+))$`)

// bootstrapped is an account and region that are ready, in JSON.
type bootstrapped struct {
	Account     string `json:"account"`
	Region      string `json:"region"`
	StateBucket string `json:"stateBucket"`
	AssetStore  string `json:"assetStore"`
}

// environments reads arguments of the form aws://ACCOUNT/REGION. With none, it gives the default account and region.
func (p *program) environments(c *cli.Context) (*deployment.Deployer, []deployment.Target, error) {
	var targets []deployment.Target
	for _, environment := range c.Args().Slice() {
		match := environmentForm().FindStringSubmatch(environment)
		if match == nil {
			return nil, nil, usagef("%q does not read aws://ACCOUNT/REGION, such as aws://123456789012/eu-west-1", environment)
		}
		targets = append(targets, deployment.Target{Name: environment, Account: match[1], Region: match[2]})
	}
	if len(targets) == 0 {
		targets = []deployment.Target{{}}
	}
	d, err := p.deployer(c, "", nil)
	return d, targets, err
}

func (p *program) bootstrap(c *cli.Context) error {
	d, targets, err := p.environments(c)
	if err != nil {
		return err
	}
	// Every account's credentials are checked before anything is made.
	for _, target := range targets {
		if _, err := locate(c.Context, d, target); err != nil {
			return err
		}
	}
	var ready []bootstrapped
	for _, target := range targets {
		where, bucket, err := d.Bootstrap(c.Context, target)
		if err != nil {
			return err
		}
		made := bootstrapped{where.Account, where.Region, bucket, synthesis.StoreName(where.Account, where.Region)}
		ready = append(ready, made)
		p.result("bootstrap", ready[0], nil)
		p.result("environments", ready, func() {
			p.out.Printf("account %s is ready in %s\n  state bucket: %s\n  asset bucket and repository: %s\n", made.Account, made.Region, made.StateBucket, made.AssetStore)
		})
	}
	return nil
}
