package handover

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/unfold/unfold/deployment/internal/calls"
	"github.com/unfold/unfold/deployment/provider"
	"github.com/unfold/unfold/internal/awsx"
	"github.com/unfold/unfold/internal/cdkbootstrap"
	"github.com/unfold/unfold/internal/loader"
	"github.com/unfold/unfold/internal/parallel"
	"github.com/unfold/unfold/state"
	"github.com/unfold/unfold/synthesis"
	"github.com/unfold/unfold/template"
)

// Supplied holds what CloudFormation does not give back, and the user has.
type Supplied struct {
	// Parameters are the top-level stack's.
	Parameters map[string]string
	// Attributes are by "ADDRESS.NAME", and Identifiers by address.
	Attributes, Identifiers map[string]string
}

// Survey works out the record of a live tree of stacks. It only reads.
type Survey struct {
	Service   CloudFormation
	Providers *calls.Providers
	// Outside answers what the templates read from outside.
	Outside  func(loader.Identity) loader.Outside
	Secrets  *loader.Secrets
	Supplied Supplied
	Texts    *Texts
	// Others holds the records of the account and region.
	Others []*state.Record
	// AlsoAdopted names the CloudFormation stacks, nested ones too, that this run takes over.
	AlsoAdopted []string
}

// Findings are the result of a survey.
type Findings struct {
	// Record is what state should hold. It is whole only if there is no obstacle.
	Record              *state.Record
	Obstacles, Warnings []string
	// Importers names the CloudFormation stacks that import from the tree, and so must be adopted first.
	Importers []string

	// stale holds the resources that bear the owner tag of an earlier life under unfold.
	stale []*state.Resource
}

// RenewMarks replaces the owner tags that an ejection left, by which the resources would pass for another stack's.
func (f *Findings) RenewMarks(ctx context.Context, providers *calls.Providers) error {
	return parallel.First(parallel.Limited(parallelReads, f.stale, func(res *state.Resource) error {
		call, err := providers.Prepare(ctx, loader.IdentityOf(f.Record), res, calls.SecretsIfReadable)
		if err != nil {
			return err
		}
		owner, marks := call.Provider.(provider.Owner)
		if !marks {
			return nil
		}
		marked, err := owner.Mark(ctx, call.Request)
		if err != nil {
			return fmt.Errorf("renewing the tag %s of %s: %w", provider.OwnerTag, res.Address, err)
		}
		res.Private = marked.Private
		return nil
	}))
}

// Names returns the names of the tree's stacks.
func (t Tree) Names() (names []string) {
	for _, path := range t.paths() {
		names = append(names, t[path].name())
	}
	return names
}

// parallelReads bounds the resources that are read at once.
const parallelReads = 20

// surveyor is one run of a Survey.
type surveyor struct {
	survey   Survey
	tree     Tree
	identity loader.Identity
	loader   *loader.Loader
	reading  chan struct{}

	mu       sync.Mutex
	findings Findings
}

func (s *surveyor) obstacle(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.findings.Obstacles = append(s.findings.Obstacles, fmt.Sprintf(format, args...))
}

func (s *surveyor) warn(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.findings.Warnings = append(s.findings.Warnings, fmt.Sprintf(format, args...))
}

// Run lists every obstacle at once. Its error is only that of ctx.
func (survey Survey) Run(ctx context.Context, tree Tree) (*Findings, error) {
	root := tree[state.Root]
	env := survey.Providers.Env
	record := &state.Record{Name: root.name(), Account: env.Account, Region: env.Region, Frames: map[state.Path]*state.Frame{}, StackIDs: map[state.Path]string{}}
	for path, stack := range tree {
		record.StackIDs[path] = stack.id()
	}
	record.Apply(state.Entry{})
	s := &surveyor{survey: survey, tree: tree, identity: loader.IdentityOf(record), reading: make(chan struct{}, parallelReads), findings: Findings{Record: record}}
	s.loader = loader.New(loader.Options{Outside: s.outside(), Secrets: survey.Secrets, Warn: func(template.Diagnostic) {}})

	var checks sync.WaitGroup
	checks.Go(s.checkStacks)
	checks.Go(func() { s.checkExports(ctx) })
	checks.Go(func() { s.checkParameterStore(ctx) })
	s.stack(ctx, s.rootInputs())
	checks.Wait()
	s.checkSupplied()
	if count := len(s.findings.stale); count > 0 {
		s.warn("the tag %s, which %d of the resources still have from an earlier time under unfold, will get a new value", provider.OwnerTag, count)
	}
	if slices.ContainsFunc(tree.paths(), func(path state.Path) bool { return cdkStore.Match(tree[path].Template.CompactJSON()) }) {
		record.Origin = &state.Origin{CDKStores: true}
	}
	for _, list := range []*[]string{&s.findings.Obstacles, &s.findings.Warnings} {
		*list = slices.Compact(slices.Sorted(slices.Values(*list)))
	}
	return &s.findings, context.Cause(ctx)
}

var cdkStore = regexp.MustCompile(`\bcdk-[\w-]{1,10}-(container-)?assets-`)

// outside answers an SSM-backed parameter with the value that CloudFormation used.
func (s *surveyor) outside() loader.Outside {
	used := map[string]string{}
	for _, stack := range s.tree {
		for _, p := range stack.Description.Parameters {
			if p.ResolvedValue != nil && *p.ResolvedValue != hiddenValue {
				used[aws.ToString(p.ParameterValue)] = *p.ResolvedValue
			}
		}
	}
	outside := s.survey.Outside(s.identity)
	current := outside.Answer
	outside.Answer = func(ctx context.Context, q state.Question) (any, error) {
		value, err := current(ctx, q)
		text, _ := value.(string)
		if then, ok := used[q.Name]; ok && q.Kind == state.AskSSM && mangle(text) != then {
			return then, nil
		}
		return value, err
	}
	return outside
}

// hiddenValue is what CloudFormation shows for a NoEcho parameter.
const hiddenValue = "****"

func (s *surveyor) rootInputs() loader.Inputs {
	root := s.tree[state.Root]
	in := loader.Inputs{Parameters: map[string]string{}, Tags: map[string]string{}, Topics: root.Description.NotificationARNs}
	for _, tag := range root.Description.Tags {
		in.Tags[aws.ToString(tag.Key)] = s.survey.Texts.text("", aws.ToString(tag.Value))
	}
	declared, _ := template.DecodeUnexpanded(s.template(state.Root))
	for _, p := range root.Description.Parameters {
		name, shown := aws.ToString(p.ParameterKey), aws.ToString(p.ParameterValue)
		given, isGiven := s.survey.Supplied.Parameters[name]
		switch parameter := declared.Parameter(name); {
		case parameter == nil: // It is the CDK's check of its bootstrap.
		case isGiven && (parameter.NoEcho || mangle(given) == shown):
			in.Parameters[name] = given
		case parameter.NoEcho:
			in.Unknown = append(in.Unknown, name)
			s.obstacle("CloudFormation does not show the NoEcho parameter %[1]s: give the value that is deployed, with --parameters %[1]s=VALUE or in a --parameters-file", name)
		default:
			in.Parameters[name] = s.survey.Texts.text(name, shown)
		}
	}
	return in
}

// template returns a stack's template as state is to hold it.
func (s *surveyor) template(path state.Path) *template.Node {
	root := s.survey.Texts.restore(s.tree[path].Template)
	cdkbootstrap.DropCheck(root)
	return root
}

func (s *surveyor) checkStacks() {
	root := s.tree[state.Root]
	switch {
	case root.Description.ParentId != nil:
		s.obstacle("%s is nested in %s: adopt that stack, which takes this one along", root.name(), aws.ToString(root.Description.RootId))
	case strings.HasPrefix(root.name(), "StackSet-"), strings.HasPrefix(root.name(), "unfold-bridge"):
		s.obstacle("%s belongs to a stack set, or to a resource of another stack", root.name())
	case aws.ToBool(root.Description.EnableTerminationProtection):
		s.obstacle("%[1]s has termination protection: turn it off with `aws cloudformation update-termination-protection --stack-name %[1]s --no-enable-termination-protection`", root.name())
	}
	for _, stack := range s.tree {
		if !stack.atRest() {
			s.obstacle("%s is %s: let it finish, or mend it with CloudFormation, first", stack.name(), stack.Description.StackStatus)
		}
	}
}

func (s *surveyor) checkExports(ctx context.Context) {
	var exports []string
	for _, stack := range s.tree {
		for _, output := range stack.Description.Outputs {
			if output.ExportName != nil {
				exports = append(exports, *output.ExportName)
			}
		}
	}
	own := s.tree.Names()
	parallel.Limited(4, exports, func(export string) error {
		importers, err := s.survey.Service.importers(ctx, export)
		if err != nil {
			s.obstacle("cannot tell whether the export %s is in use: %s", export, awsx.Explain(err))
		}
		for _, importer := range slices.DeleteFunc(importers, func(name string) bool { return slices.Contains(own, name) }) {
			if !slices.Contains(s.survey.AlsoAdopted, importer) {
				s.obstacle("the CloudFormation stack %s imports the export %s: adopt that stack first, or in the same run", importer, export)
			}
			s.mu.Lock()
			s.findings.Importers = append(s.findings.Importers, importer)
			s.mu.Unlock()
		}
		return nil
	})
}

// checkParameterStore finds the SSM-backed parameters that have a new value, which any update of the stack would apply.
func (s *surveyor) checkParameterStore(ctx context.Context) {
	for _, path := range s.tree.paths() {
		declared := s.template(path).Get("Parameters")
		for _, p := range s.tree[path].Description.Parameters {
			if p.ResolvedValue == nil || *p.ResolvedValue == hiddenValue || declared.Get(aws.ToString(p.ParameterKey)) == nil {
				continue
			}
			name := aws.ToString(p.ParameterValue)
			if now, err := s.survey.Providers.Account.Parameter(ctx, name); err != nil {
				s.obstacle("the parameter %s of %s cannot be read again: %s", *p.ParameterKey, s.tree[path].name(), awsx.Explain(err))
			} else if mangle(now) != *p.ResolvedValue {
				s.obstacle("the SSM parameter %s has changed since %s was deployed, and retaining its resources would apply that: deploy it with CloudFormation first",
					name, s.tree[path].name())
			}
		}
	}
}

// checkSupplied refuses a value that was given for nothing, since it would be ignored.
func (s *surveyor) checkSupplied() {
	supplied := s.survey.Supplied
	for _, key := range slices.Concat(slices.Collect(maps.Keys(supplied.Attributes)), slices.Collect(maps.Keys(supplied.Identifiers))) {
		name, _, _ := strings.Cut(key, ".")
		address := state.ParseAddress(name)
		if stack := s.tree[address.Stack]; stack == nil || stack.Resources[address.LogicalID].Type == "" {
			s.obstacle("a value was given for %s, but the stack has no resource %s", key, name)
		}
	}
}

// stack surveys one stack and those nested in it. It returns its outputs, or nil if it met an obstacle.
func (s *surveyor) stack(ctx context.Context, in loader.Inputs) map[string]state.Output {
	live := s.tree[in.Path]
	root := s.template(in.Path)
	if ids := doubtfulResources(root); len(ids) > 0 {
		s.warn("in %s, a ? in %s may stand for text that is not ASCII; if it does, adopt stops before it changes anything", live.name(), strings.Join(ids, ", "))
	}
	loaded, err := s.loader.Load(ctx, &synthesis.Prepared{Root: root}, in)
	if faults, isFaulty := errors.AsType[template.Diagnostics](err); isFaulty {
		for _, fault := range faults {
			s.obstacle("%s", fault)
		}
		return nil
	} else if err != nil {
		s.obstacle("%s cannot be loaded: %s", live.name(), awsx.Explain(err))
		return nil
	}
	outputs := newStackSurvey(s, loaded).run(ctx)
	if outputs == nil {
		return nil
	}
	frame := loaded.Frame(outputs)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.findings.Record.Frames[in.Path] = frame
	return frame.Outputs
}
