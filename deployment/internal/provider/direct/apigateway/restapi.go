package apigateway

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/apigateway"
	"github.com/aws/aws-sdk-go-v2/service/apigateway/types"

	"github.com/unfold/unfold/deployment/internal/provider"
	"github.com/unfold/unfold/deployment/internal/provider/kit"
)

type restAPI struct {
	apigateway.CreateRestApiInput
	Policy, Body   *string `cfn:"json"`
	BodyS3Location *kit.Object
	FailOnWarnings bool
	Mode           types.PutMode
	Parameters     map[string]string
}

// RestAPI serves AWS::ApiGateway::RestApi.
//
// ImportRestApi takes no tag by which a lost reply could be traced, so an API
// with a definition is made empty, and the definition is put afterwards.
func RestAPI() provider.Provider {
	return kit.New(kit.Spec[restAPI]{
		Type:      "AWS::ApiGateway::RestApi",
		Renames:   map[string]string{"ApiKeySourceType": "ApiKeySource"},
		Defaults:  `{"ApiKeySourceType": "HEADER", "EndpointConfiguration": {"Types": ["EDGE"]}}`,
		Gone:      []string{notFound},
		NotYet:    notYet(),
		Tags:      tagsAt(func(c *kit.Call) string { return c.Current.ID }),
		Anonymous: true,
		Search: func(ctx context.Context, op *kit.Op[restAPI]) (string, error) {
			apis, err := kit.All(ctx, apigateway.NewGetRestApisPaginator(client(op.Call), &apigateway.GetRestApisInput{Limit: new(pageSize)}),
				func(page *apigateway.GetRestApisOutput) []types.RestApi { return page.Items })
			if i := slices.IndexFunc(apis, func(api types.RestApi) bool { return op.Owns(api.Tags) }); i >= 0 {
				return aws.ToString(apis[i].Id), nil
			}
			return "", err
		},
		Create: func(ctx context.Context, op *kit.Op[restAPI]) (provider.Result, error) {
			op.P.takeEndpointType(op.Props)
			in := kit.As[apigateway.CreateRestApiInput](op.P)
			in.Tags, in.BinaryMediaTypes = op.NewTags(), op.P.mediaTypes()
			if op.P.defined() { // the definition's title takes over
				in.Name = cmp.Or(in.Name, &op.LogicalID)
			}
			out, err := client(op.Call).CreateRestApi(ctx, in)
			if err != nil {
				return kit.Fail(err)
			}
			return apiResult(kit.As[types.RestApi](out)), nil
		},
		Finish: define,
		Read: func(ctx context.Context, op *kit.Op[restAPI]) (provider.Result, error) {
			live, err := getAPI(ctx, op.Call)
			if err != nil {
				return kit.Fail(err)
			}
			return apiResult(live), nil
		},
		Update: func(ctx context.Context, op *kit.Op[restAPI]) error {
			moved := op.P.takeEndpointType(op.Props) && op.Changed("Parameters")
			live, err := getAPI(ctx, op.Call)
			if err == nil {
				err = patchAPI(ctx, op, live, func(names ...string) bool {
					return op.Changed(names...) || (moved && names[0] == "EndpointConfiguration")
				})
			}
			if err != nil || !op.Changed("Body", "BodyS3Location", "Parameters", "Mode", "FailOnWarnings") {
				return err
			}
			return define(ctx, op)
		},
		Delete: func(ctx context.Context, op *kit.Op[restAPI]) error {
			return kit.Err(client(op.Call).DeleteRestApi(ctx, &apigateway.DeleteRestApiInput{RestApiId: op.ID()}))
		},
		Needs: kit.Needs{
			ARN:         "apigateway:/restapis apigateway:/restapis/% apigateway:/restapis/%/* apigateway:/tags/*",
			IDAttribute: "RestApiId",
			Always:      httpMethods,
			PassesRoles: true,
			With:        map[string]string{"Policy": "apigateway:UpdateRestApiPolicy", "Body": "apigateway:UpdateRestApiPolicy", "BodyS3Location": "apigateway:UpdateRestApiPolicy"},
		},
	})
}

func (p restAPI) defined() bool { return p.Body != nil || p.BodyS3Location != nil }

// takeEndpointType reports whether Parameters alone gives the endpoint's type, and puts it where it is heeded.
// Only ImportRestApi is documented to read it there, so a private API might otherwise come out public.
func (p *restAPI) takeEndpointType(props provider.Props) bool {
	declared, _ := props["EndpointConfiguration"].(map[string]any)
	kind := p.Parameters["endpointConfigurationTypes"]
	if kind == "" || declared["Types"] != nil {
		return false
	}
	p.EndpointConfiguration = cmp.Or(p.EndpointConfiguration, &types.EndpointConfiguration{})
	p.EndpointConfiguration.Types = []types.EndpointType{types.EndpointType(kind)}
	return true
}

// mediaTypes undoes the escaping that templates use.
func (p restAPI) mediaTypes() []string {
	return kit.Map(p.BinaryMediaTypes, func(t string) string { return strings.ReplaceAll(t, "~1", "/") })
}

func apiResult(api *types.RestApi) provider.Result {
	id := aws.ToString(api.Id)
	return kit.Made(id, id, "RestApiId", id, "RootResourceId", aws.ToString(api.RootResourceId))
}

func getAPI(ctx context.Context, c *kit.Call) (*types.RestApi, error) {
	out, err := client(c).GetRestApi(ctx, &apigateway.GetRestApiInput{RestApiId: c.ID()})
	if err != nil {
		return nil, err
	}
	return kit.As[types.RestApi](out), nil
}

// define puts the definition, and then puts back the properties that it overwrote.
func define(ctx context.Context, op *kit.Op[restAPI]) (err error) {
	if !op.P.defined() {
		return nil
	}
	in := &apigateway.PutRestApiInput{RestApiId: op.ID(), Body: []byte(aws.ToString(op.P.Body)),
		Mode: cmp.Or(op.P.Mode, types.PutModeOverwrite), FailOnWarnings: op.P.FailOnWarnings, Parameters: op.P.Parameters}
	if op.P.Body == nil {
		if in.Body, err = op.Fetch(ctx, op.P.BodyS3Location); err != nil {
			return err
		}
	}
	out, err := client(op.Call).PutRestApi(ctx, in)
	if err != nil {
		return err
	}
	for _, warning := range out.Warnings {
		op.Warn(warning)
	}
	if out.RootResourceId != nil {
		op.Current.Attrs["RootResourceId"] = *out.RootResourceId
	}
	return patchAPI(ctx, op, kit.As[types.RestApi](out), func(names ...string) bool { return op.Props[names[0]] != nil })
}

// patchAPI brings the properties that are due from their live values to the wanted ones.
func patchAPI(ctx context.Context, op *kit.Op[restAPI], live *types.RestApi, due func(...string) bool) error {
	var all patches
	p := op.P
	set := func(property, path, has, want string) {
		if due(property) && has != want {
			all.replace(path, want)
		}
	}
	set("Name", "/name", text(live.Name), cmp.Or(text(p.Name), text(live.Name)))
	set("Description", "/description", text(live.Description), text(p.Description))
	set("Version", "/version", text(live.Version), text(p.Version))
	set("Policy", "/policy", text(live.Policy), text(p.Policy))
	set("ApiKeySourceType", "/apiKeySource", string(live.ApiKeySource), string(p.ApiKeySource))
	set("DisableExecuteApiEndpoint", "/disableExecuteApiEndpoint", text(&live.DisableExecuteApiEndpoint), text(&p.DisableExecuteApiEndpoint))
	set("MinimumCompressionSize", "/minimumCompressionSize", text(live.MinimumCompressionSize), text(p.MinimumCompressionSize))
	set("EndpointAccessMode", "/endpointAccessMode", string(live.EndpointAccessMode), string(p.EndpointAccessMode))

	none := &types.EndpointConfiguration{}
	has, was, want := cmp.Or(live.EndpointConfiguration, none), cmp.Or(op.Was.EndpointConfiguration, none), cmp.Or(p.EndpointConfiguration, none)
	security, addresses := types.SecurityPolicyTls10, types.IpAddressTypeIpv4
	if slices.Contains(want.Types, types.EndpointTypePrivate) {
		security, addresses = types.SecurityPolicyTls12, types.IpAddressTypeDualstack
	}
	set("SecurityPolicy", "/securityPolicy", string(live.SecurityPolicy), string(cmp.Or(p.SecurityPolicy, security)))
	if len(has.Types) > 0 && len(want.Types) > 0 {
		set("EndpointConfiguration", "/endpointConfiguration/types/"+string(has.Types[0]), string(has.Types[0]), string(want.Types[0]))
	}
	if want.IpAddressType != "" || was.IpAddressType != "" {
		set("EndpointConfiguration", "/endpointConfiguration/ipAddressType", string(has.IpAddressType), string(cmp.Or(want.IpAddressType, addresses)))
	}
	// Lists keep the members that the definition added.
	members := func(has, was, want []string, change func(types.Op, string)) {
		for _, member := range kit.Missing(was, want) {
			if slices.Contains(has, member) {
				change(types.OpRemove, member)
			}
		}
		for _, member := range kit.Missing(want, has) {
			change(types.OpAdd, member)
		}
	}
	members(has.VpcEndpointIds, was.VpcEndpointIds, want.VpcEndpointIds, func(op types.Op, id string) { all.do(op, "/endpointConfiguration/vpcEndpointIds", &id) })
	members(live.BinaryMediaTypes, op.Was.mediaTypes(), p.mediaTypes(), func(op types.Op, t string) { all.do(op, "/binaryMediaTypes/"+escape(t), nil) })
	if len(all) == 0 {
		return nil
	}
	return kit.Err(client(op.Call).UpdateRestApi(ctx, &apigateway.UpdateRestApiInput{RestApiId: op.ID(), PatchOperations: all}))
}
