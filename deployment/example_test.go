package deployment_test

import (
	"context"
	"fmt"
	"log"
	"net/http/httptest"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"

	"github.com/unfold/unfold/deployment"
	"github.com/unfold/unfold/internal/sandbox"
	"github.com/unfold/unfold/synthesis"
)

// This deploys a template. A real program gets its configuration from config.LoadDefaultConfig.
func Example() {
	ctx := context.Background()
	cfg, stop := standInForAWS()
	defer stop()

	assembly, err := synthesis.FromTemplate("../examples/walkthrough/template.yaml", "Shop", "")
	if err != nil {
		log.Fatal(err)
	}
	stack := deployment.Stack{Stack: assembly.Stacks[0], Tags: map[string]string{"team": "red"}}

	opts := deployment.NewOptions(cfg)
	opts.Confirm = func(_ context.Context, reports []*deployment.Report) error {
		fmt.Println("allowing the plan of", reports[0].Name)
		return nil
	}
	opts.Events = func(e deployment.Event) {
		if e.Kind == "resource-done" {
			fmt.Println(e.Action, e.Subject)
		}
	}
	deployer := deployment.New(opts)
	defer deployer.Close()

	reports, err := deployer.Deploy(ctx, []deployment.Stack{stack}, "")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(reports[0].Outcome, reports[0].Outputs["JobsUrl"])
	// Output:
	// allowing the plan of Shop
	// create Jobs
	// create Worker
	// deployed https://sqs.us-east-1.amazonaws.com/123456789012/jobs
}

// This plans the stacks of a CDK app. The app here is an assembly's folder, and could be a command.
func ExampleDeployer_Diff() {
	ctx := context.Background()
	cfg, stop := standInForAWS()
	defer stop()
	opts := deployment.NewOptions(cfg)
	opts.Macros.Deploying = false

	assembly, err := synthesis.Open(ctx, synthesis.Options{App: "../examples/cdk-app/cdk.out", Session: opts.AppSession})
	if err != nil {
		log.Fatal(err)
	}
	deployer := deployment.New(opts)
	defer deployer.Close()
	reports, err := deployer.Diff(ctx, []deployment.Stack{{Stack: assembly.Stacks[0]}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(reports[0].Name, "has", len(reports[0].Plan.Steps), "steps")
	// Output: Shop has 14 steps
}

func standInForAWS() (cfg aws.Config, stop func()) {
	box, err := sandbox.New(sandbox.Options{})
	if err != nil {
		log.Fatal(err)
	}
	server := httptest.NewServer(box)
	return aws.Config{Region: "us-east-1", BaseEndpoint: &server.URL, Credentials: credentials.NewStaticCredentialsProvider("sandbox", "sandbox", "")}, server.Close
}
