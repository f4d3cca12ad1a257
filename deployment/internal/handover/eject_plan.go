package handover

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"github.com/unfold/unfold/analyzer"
	"github.com/unfold/unfold/deployment/internal/calls"
	"github.com/unfold/unfold/deployment/provider"
	"github.com/unfold/unfold/internal/loader"
	"github.com/unfold/unfold/state"
	"github.com/unfold/unfold/template"
	"github.com/unfold/unfold/template/catalogue"
)

// Fate is what becomes of a resource that is handed to CloudFormation.
type Fate string

// The fates. All but Imported are for types that CloudFormation cannot import.
const (
	Imported Fate = "imported"
	// Rewritten resources are policies, which CloudFormation writes again with the same content.
	Rewritten Fate = "written again"
	// CreatedAgain resources get a new physical ID. A custom resource's handler is sent a Create, and no Delete.
	CreatedAgain Fate = "created again"
	// Refused resources stand in the way.
	Refused Fate = "refused"
)

// Ejection is the plan for handing a stack to CloudFormation.
type Ejection struct {
	Fates               map[state.Address]Fate
	Obstacles, Warnings []string

	record  *state.Record
	stack   *loader.Stack
	imports []types.ResourceToImport
}

func (e *Ejection) obstacle(format string, args ...any) {
	e.Obstacles = append(e.Obstacles, fmt.Sprintf(format, args...))
}

// PlanEjection reads only the schemas of types that the catalogue lacks. inUnfold reports whether unfold's state, and not CloudFormation, answers what the template reads.
func PlanEjection(ctx context.Context, record *state.Record, providers *calls.Providers, inUnfold func(state.Question) bool) (*Ejection, error) {
	frame := record.Frames[state.Root]
	stack, err := loader.Recorded(state.Root, frame, loader.IdentityOf(record).Env(state.Root), loader.NewSecrets(providers.Secrets))
	if err != nil {
		return nil, err
	}
	e := &Ejection{Fates: map[state.Address]Fate{}, record: record, stack: stack}
	for _, res := range record.Sorted(state.Live) {
		if res.Address.Stack != state.Root {
			continue
		}
		names, err := identifierNames(ctx, providers, res)
		if err != nil {
			return nil, err
		}
		e.Fates[res.Address] = e.fateOf(res, names)
	}
	for _, in := range e.imports {
		e.checkDependencies(ctx, record.Live(state.Address{LogicalID: *in.LogicalResourceId}), providers)
	}
	if len(e.imports) == 0 {
		e.obstacle("CloudFormation can import none of the stack's resources")
	}
	for _, res := range record.Sorted(state.Obsolete, state.Displaced, state.Creating) {
		e.obstacle("an old %s is still to be deleted: deploy again first", res.Address)
	}
	for _, lookup := range frame.Lookups {
		if inUnfold(lookup.Question) {
			e.obstacle("the template reads %s from a stack that unfold manages, which CloudFormation cannot see: eject that stack first", lookup.Name)
		}
	}
	if strings.Contains(string(frame.Template), "AWS::StackId") {
		e.Warnings = append(e.Warnings, "the template uses AWS::StackId, which will have a new value; resources keep what they have until they are next updated")
	}
	if strings.Contains(string(frame.Template), "unfold-assets-") {
		e.Warnings = append(e.Warnings, "the stack's assets are in unfold's stores, which must stay until it is deployed with its own tool. "+
			"That moves the assets, so it updates the functions, and publishes new versions of them and of the layers")
	}
	return e, nil
}

// identifierNames returns the properties that make up a resource's identifier, if they are known.
func identifierNames(ctx context.Context, providers *calls.Providers, res *state.Resource) ([]string, error) {
	if facts, known := catalogue.Lookup(res.Type); known {
		return facts.PrimaryIdentifier, nil
	}
	if res.Tier != string(provider.CloudControl) {
		return nil, nil
	}
	text, err := providers.Tiers.Schema(ctx, res.Type)
	if err != nil {
		return nil, err
	}
	var schema struct{ PrimaryIdentifier []string }
	err = json.Unmarshal(text, &schema)
	for i, pointer := range schema.PrimaryIdentifier {
		schema.PrimaryIdentifier[i] = strings.TrimPrefix(pointer, "/properties/")
	}
	return schema.PrimaryIdentifier, err
}

// fateOf is given the properties that make up the resource's identifier.
func (e *Ejection) fateOf(res *state.Resource, identifierNames []string) Fate {
	refuse := func(reason string) Fate {
		e.obstacle("%s (%s) %s", res.Address, res.Type, reason)
		return Refused
	}
	const wayOut = "; to go on without it, take it out of the template with DeletionPolicy Retain"
	switch res.Type {
	case analyzer.NestedStack:
		return refuse("is a nested stack, which CloudFormation cannot import in one step with its parent")
	case "AWS::Route53::RecordSet", "AWS::Route53::RecordSetGroup":
		return refuse("cannot be imported, and CloudFormation cannot create a record that exists" + wayOut)
	case analyzer.WaitCondition:
		return refuse("cannot be imported, and would wait for its signals again" + wayOut)
	case "AWS::IAM::Policy", "AWS::SQS::QueuePolicy", "AWS::SNS::TopicPolicy":
		return Rewritten
	case "AWS::CDK::Metadata", "AWS::CloudFormation::WaitConditionHandle":
		return CreatedAgain
	}
	switch {
	case analyzer.IsCustom(res.Type):
		e.Warnings = append(e.Warnings, fmt.Sprintf("the handler of %s will be sent a Create, though what it made exists already", res.Address))
		return CreatedAgain
	case res.Tier == string(provider.Bridge) || res.Tier == frozenTier:
		return refuse("is of a type that CloudFormation cannot import, or is in a stack of the bridge" + wayOut)
	case res.Incomplete || res.Broken || res.Imported || res.Attempted != nil || e.stack.Scope.Resource(res.Address.LogicalID) == nil:
		return refuse("has not been deployed in full: deploy first")
	case res.Type == "AWS::Scheduler::Schedule" && strings.Contains(res.ID, "/"):
		return refuse("is outside the default group, where an import cannot name it" + wayOut)
	case len(identifierNames) == 0:
		return refuse("is of a type whose identifier unfold does not know" + wayOut)
	}
	parts := strings.SplitN(res.ID, "|", len(identifierNames))
	if len(parts) < len(identifierNames) {
		return refuse("has an ID that is not CloudFormation's " + strings.Join(identifierNames, "|"))
	}
	identifier := map[string]string{}
	for i, name := range identifierNames {
		identifier[name] = parts[i]
	}
	e.imports = append(e.imports, types.ResourceToImport{LogicalResourceId: aws.String(res.Address.LogicalID), ResourceType: aws.String(res.Type), ResourceIdentifier: identifier})
	return Imported
}

func (e *Ejection) fate(id string) Fate { return e.Fates[state.Address{LogicalID: id}] }

// checkDependencies refuses an imported resource that the new values of those made again could replace.
func (e *Ejection) checkDependencies(ctx context.Context, res *state.Resource, providers *calls.Providers) {
	var remade []string
	value := func(id, attribute string) (any, error) {
		other := e.record.Live(state.Address{LogicalID: id})
		if other == nil {
			return nil, fmt.Errorf("%s is not on record", id)
		}
		if e.fate(id) == Imported || e.fate(id) == Refused {
			return analyzer.ValueOf(other, attribute)
		}
		if other.NoEcho && attribute != "" {
			e.obstacle("%s uses the secret %s.%s, which would have to be written into the template", res.Address, id, attribute)
		}
		remade = append(remade, id)
		return template.UnknownRef(id), nil
	}
	ask := func(q state.Question) (any, error) { return e.stack.Ask(ctx, q) }
	step, err := e.stack.Resolver(ask, value).Step(res.Address.LogicalID)
	var server analyzer.Server
	if err == nil && len(remade) > 0 {
		server, err = providers.ServerOf(res)
	}
	if err != nil {
		e.obstacle("%s cannot be resolved: %v", res.Address, err)
	}
	if err != nil || len(remade) == 0 {
		return
	}
	if always, maybe := server.Replacement(res.Properties, step.Properties); len(always)+len(maybe) > 0 {
		e.obstacle("%s could be replaced, since its %s comes from %s, which CloudFormation must make again",
			res.Address, strings.Join(slices.Concat(always, maybe), ", "), strings.Join(slices.Compact(remade), ", "))
	}
}

// unfinishedMark is a member of Metadata that shows a template to be a step of an ejection.
const unfinishedMark = "UnfoldEjection"

// retainingTemplate is the whole template with every resource retained. A rollback of the update
// that adds the policies would otherwise delete them, although they were in force before.
func (e *Ejection) retainingTemplate() *template.Node {
	root := e.stack.Root.Clone()
	for _, r := range root.Get("Resources").Members() {
		r.Value.Set("DeletionPolicy", template.NewString(template.PolicyRetain))
	}
	if !root.Get("Metadata").Is(template.Map) {
		root.Set("Metadata", template.NewMap())
	}
	root.Get("Metadata").Set(unfinishedMark, template.NewString("unfinished"))
	return root
}

// importTemplate holds only what is imported, since an import may do nothing else. Values of the other resources are written out.
func (e *Ejection) importTemplate() *template.Node {
	root := e.retainingTemplate()
	root.Delete("Outputs")
	resources := root.Get("Resources")
	leftOut := func(id string) bool { return e.stack.Scope.Template().Resource(id) != nil && e.fate(id) != Imported }
	resources.Fields = slices.DeleteFunc(resources.Fields, func(f template.Field) bool { return leftOut(f.Key) })
	recorded := func(id, attribute string) *template.Node {
		if res := e.record.Live(state.Address{LogicalID: id}); res != nil && (!res.NoEcho || attribute == "") {
			if value, err := analyzer.ValueOf(res, attribute); err == nil {
				return template.FromValue(value)
			}
		}
		return template.NewString("") // It is in a branch that is not taken.
	}
	for _, r := range resources.Fields {
		dependsOn := slices.DeleteFunc(slices.Clone(e.stack.Scope.Template().Resource(r.Key).DependsOn), leftOut)
		if r.Value.Delete("DependsOn"); len(dependsOn) > 0 {
			r.Value.Set("DependsOn", template.FromValue(dependsOn))
		}
		r.Value.Walk(func(n *template.Node) bool {
			writeOut(n, leftOut, recorded)
			return true
		})
	}
	return root
}

// writeOut replaces what one function reads of the resources that are left out by their values.
func writeOut(n *template.Node, leftOut func(id string) bool, value func(id, attribute string) *template.Node) {
	switch function, arg := n.Call(); function {
	case "Ref":
		if leftOut(arg.Text) {
			*n = *value(arg.Text, "")
		}
	case "Fn::GetAtt":
		id, attribute, _ := strings.Cut(arg.Text, ".")
		if len(arg.Items) == 2 {
			id = arg.Items[0].Text
			attribute = arg.Items[1].Text
		}
		if leftOut(id) {
			*n = *value(id, attribute)
		}
	case "Fn::Sub":
		var own *template.Node
		if len(arg.Items) == 2 {
			own = arg.Items[1]
		}
		if len(arg.Items) > 0 {
			arg = arg.Items[0]
		}
		parts := template.ParseSub(arg.Text)
		for i, part := range parts {
			if id, attribute, _ := strings.Cut(part.Text, "."); part.Variable && own.Get(part.Text) == nil && leftOut(id) {
				parts[i] = template.SubPart{Text: value(id, attribute).Text}
				arg.Text = template.FormatSub(parts)
			}
		}
	}
}

func (e *Ejection) parameters() (list []types.Parameter) {
	values := e.record.Frames[state.Root].Parameters
	for _, name := range slices.Sorted(maps.Keys(values)) {
		list = append(list, types.Parameter{ParameterKey: aws.String(name), ParameterValue: aws.String(values[name])})
	}
	return list
}
