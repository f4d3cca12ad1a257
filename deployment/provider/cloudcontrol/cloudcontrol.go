// Package cloudcontrol is the second tier: any type that the Cloud Control API can provision, driven by its schema.
package cloudcontrol

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	cc "github.com/aws/aws-sdk-go-v2/service/cloudcontrol"

	"github.com/unfold/unfold/deployment/provider"
	"github.com/unfold/unfold/deployment/provider/internal/kit"
	"github.com/unfold/unfold/deployment/provider/internal/registry"
	"github.com/unfold/unfold/internal/awsx"
)

// New returns the provider of a type. It makes no call.
func New(planner registry.Planner) provider.Provider { return resource{planner} }

type resource struct{ registry.Planner }

// model is a resource's properties as Cloud Control takes and gives them.
type model = map[string]any

// op is one operation on one resource.
type op struct {
	*kit.Call
	schema *registry.Schema
	client *cc.Client
}

func (p resource) op(ctx context.Context, r *provider.Request) (*op, error) {
	schema, err := p.Registry.Get(ctx, p.Type)
	return &op{&kit.Call{Request: *r}, schema, awsx.Client(r.AWS, cc.NewFromConfig)}, err
}

// get reads a resource. The result lacks its write-only properties.
func (o *op) get(ctx context.Context, id string) (model, error) {
	out, err := o.client.GetResource(ctx, &cc.GetResourceInput{TypeName: &o.Type, Identifier: &id})
	if awsx.Is(err, "ResourceNotFoundException") {
		return nil, provider.ErrNotFound
	} else if err != nil {
		return nil, err
	}
	if out.ResourceDescription != nil {
		if live := parseModel(out.ResourceDescription.Properties); live != nil {
			return live, nil
		}
	}
	return nil, fmt.Errorf("the description that Cloud Control gave of %s is not a JSON object", id)
}

func parseModel(text *string) model {
	value, _ := kit.Parse(aws.ToString(text))
	parsed, _ := value.(model)
	return parsed
}

func (p resource) Read(ctx context.Context, r *provider.Request) (provider.Result, error) {
	o, err := p.op(ctx, r)
	if err != nil {
		return kit.Fail(err)
	}
	live, err := o.get(ctx, r.Current.ID)
	if err != nil {
		return kit.Fail(err)
	}
	return o.result(r.Current, live), nil
}

func (p resource) Finish(ctx context.Context, r *provider.Request) (provider.Result, error) {
	o, err := p.op(ctx, r)
	if err != nil {
		return kit.Fail(err)
	}
	return o.refreshed(ctx)
}

// refreshed reads the resource after a change, unless its identifier says all that there is to know.
func (o *op) refreshed(ctx context.Context) (provider.Result, error) {
	if o.identifierSuffices() {
		return o.result(o.Current, nil), nil
	}
	var live model
	// A new resource is not seen everywhere at once.
	err := o.Retry(ctx, map[string]time.Duration{provider.ErrNotFound.Error(): 10 * time.Second}, func() (err error) {
		live, err = o.get(ctx, o.Current.ID)
		return err
	})
	if err != nil {
		return kit.Fail(err)
	}
	return o.result(o.Current, live), nil
}

func (p resource) Delete(ctx context.Context, r *provider.Request) error {
	// A delete needs no schema, so it works even where DescribeType does not.
	o := &op{&kit.Call{Request: *r}, p.Registry.Loaded(p.Type), awsx.Client(r.AWS, cc.NewFromConfig)}
	if slices.ContainsFunc(p.Claims(r.Props), o.Holds) {
		return nil
	}
	return o.remove(ctx, r.Current.ID)
}

func (o *op) remove(ctx context.Context, id string) error {
	err := o.persist(ctx, stillInUse, func() error {
		out, err := o.client.DeleteResource(ctx, &cc.DeleteResourceInput{TypeName: &o.Type, Identifier: &id})
		if err == nil {
			_, err = o.follow(ctx, out.ProgressEvent, nil)
		}
		return err
	})
	if errors.Is(err, provider.ErrNotFound) || awsx.Is(err, "ResourceNotFoundException") || failedWith(err, "NotFound") {
		return nil
	}
	return err
}
