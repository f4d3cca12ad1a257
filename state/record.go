package state

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"time"
)

// Record is all that is known of a stack and the stacks nested in it. They
// share one record so that a deploy commits, or rolls back, as a whole.
type Record struct {
	Version int    `json:"version"`
	Nonce   string `json:"nonce"`
	Name    string `json:"name"`
	Account string `json:"account"`
	Region  string `json:"region"`

	// These describe the last write.
	Operation string    `json:"operation"`
	UpdatedBy string    `json:"updatedBy"`
	Updated   time.Time `json:"updated"`
	// Principal is the ARN of the AWS identity that wrote it.
	Principal string `json:"principal,omitempty"`
	// Outcome is how the run ended. It is empty in a write that the run went on from.
	Outcome string `json:"outcome,omitempty"`
	// Accepted lists the risks that the run went on regardless of, each as NAME or NAME:ADDRESS.
	Accepted []string `json:"acceptedRisks,omitempty"`

	// Commit is the git commit that the run deployed, where that is known. It ends in "-dirty" if files differed from it.
	Commit string `json:"commit,omitempty"`

	// Approval is the plan that a digest approved for the last deploy to begin.
	Approval *Approval `json:"approval,omitempty"`
	// Digest is that of the approved plan that the last commit applied, if it had one.
	Digest string `json:"planDigest,omitempty"`
	// StackIDs holds the IDs that stacks had in CloudFormation, and keep. Any other stack's is derived.
	StackIDs map[Path]string `json:"stackIds,omitempty"`
	// Seed makes those derived IDs random. A stack that was first deployed in an earlier format has none.
	Seed string `json:"seed,omitempty"`
	// Origin says where the assets of a stack that came from CloudFormation are kept.
	Origin *Origin `json:"origin,omitempty"`
	// Handover is set while the stack is on its way from or to CloudFormation, or a resource to another stack.
	Handover *Handover `json:"handover,omitempty"`

	Protection
	// DependsOn names the stacks that the app deploys first, so that destroy can order them without it.
	DependsOn []string `json:"dependsOn,omitempty"`
	// Frames is the last good form of each stack in the tree.
	Frames map[Path]*Frame `json:"stacks,omitempty"`
	// Resources holds every physical resource, by token.
	Resources map[string]*Resource `json:"resources,omitempty"`
	// Lingering holds exports that the template has dropped while another stack
	// still imports them. Obsolete resources are kept until those have gone.
	Lingering map[string]string `json:"lingeringExports,omitempty"`
	// Withdrawing names the exports that a run is about to change or remove. No stack may begin to import them.
	Withdrawing []string `json:"withdrawingExports,omitempty"`
	// HeldImports names the exports that obsolete resources may still use, although no template imports them.
	HeldImports []string `json:"heldImports,omitempty"`
	// OnceInOutputs holds the tokens of the resources that an output's former value named. A stack that read it then may still use them.
	OnceInOutputs []string `json:"onceInOutputs,omitempty"`
	// Change is set from the start of a deploy until it commits or is rolled back.
	Change *Change `json:"change,omitempty"`
	// Journal names the journal that continues this record. It is set while a
	// run is at work, and after one was killed.
	Journal string `json:"journal,omitempty"`

	live map[Address]*Resource
}

// Protection is what guards a stack against changes, whatever consent they have.
type Protection struct {
	// Protected is termination protection. OutranksApp says that it stays on whatever an app's own setting is.
	Protected   bool `json:"terminationProtection,omitempty"`
	OutranksApp bool `json:"protectionOutranksApp,omitempty"`
	// StackPolicy is in CloudFormation's form.
	StackPolicy json.RawMessage `json:"stackPolicy,omitempty"`
}

// Frame is one stack's template with all that went into resolving it.
type Frame struct {
	Name string `json:"name"`
	ID   string `json:"id"`
	// Template is the expanded form.
	Template   json.RawMessage   `json:"template"`
	Parameters map[string]string `json:"parameters,omitempty"`
	// NotificationARNs is the value of AWS::NotificationARNs.
	NotificationARNs []string          `json:"notificationArns,omitempty"`
	Tags             map[string]string `json:"tags,omitempty"`
	// Lookups holds the answers to what the template reads from outside.
	Lookups []Lookup          `json:"lookups,omitempty"`
	Outputs map[string]Output `json:"outputs,omitempty"`
	// Secrets holds NoEcho values and what was derived from them, so that later runs can mask them.
	Secrets []string `json:"secrets,omitempty"`
	// Assets holds the hashes of the assets that the template and its parameters name.
	Assets []string `json:"assets,omitempty"`
}

// Question is something that a template reads from outside its stack.
type Question struct {
	Kind    QuestionKind `json:"kind"`
	Name    string       `json:"name,omitempty"`
	Stack   string       `json:"stack,omitempty"`
	Region  string       `json:"region,omitempty"`
	RoleARN string       `json:"roleArn,omitempty"`
}

// QuestionKind says where a Question is answered.
type QuestionKind string

const (
	AskExport QuestionKind = "export"
	AskOutput QuestionKind = "output"
	AskSSM    QuestionKind = "ssm"
	AskZones  QuestionKind = "zones" // answered as a comma-separated list
)

// Lookup is a Question with its answer.
type Lookup struct {
	Question
	Value string `json:"value"`
}

// Output is one of a stack's outputs.
type Output struct {
	Value       string `json:"value"`
	Export      string `json:"export,omitempty"`
	Description string `json:"description,omitempty"`
}

// Change is a deploy that has not yet committed.
type Change struct {
	// Frames is what is being deployed.
	Frames map[Path]*Frame `json:"stacks,omitempty"`
	// Planned announces the steps that may have started, each with the token that
	// a new resource would get. Their properties follow from Frames.
	Planned map[Address]string `json:"planned,omitempty"`
	// Before holds the last good form of each resource that was touched, by
	// token, and nil for each that the change made.
	Before map[string]*Resource `json:"before,omitempty"`
	// Remade says that a rollback has put a new resource in the place of a last good
	// one, so that others may hold values that no longer exist.
	Remade bool `json:"remade,omitempty"`
}

// Phase is where a physical resource stands in its life.
type Phase string

const (
	// Creating resources may or may not exist.
	Creating Phase = "creating"
	// Live resources are what their address refers to.
	Live Phase = "live"
	// Displaced resources have lost their address in a change that may yet be rolled back.
	Displaced Phase = "displaced"
	// Obsolete resources await their Disposal.
	Obsolete Phase = "obsolete"
	// Retained resources were left in place by a policy, and can be taken back.
	Retained Phase = "retained"
)

// Resource is one physical resource. Once in a Record it is never changed: an Entry replaces it.
type Resource struct {
	Token   string  `json:"token"`
	Address Address `json:"address"`
	Type    string  `json:"type"`
	Tier    string  `json:"tier"`
	Phase   Phase   `json:"phase"`

	ID         string            `json:"id,omitempty"`
	Ref        string            `json:"ref,omitempty"`
	Attributes map[string]any    `json:"attributes,omitempty"`
	Private    map[string]string `json:"private,omitempty"`
	Notes      map[string]string `json:"notes,omitempty"`
	NoEcho     bool              `json:"noEcho,omitempty"`
	// Withheld names the credentials that were left out of Attributes, since no template used them.
	Withheld []string `json:"withheld,omitempty"`

	// Config is what was last applied in full.
	Config
	// Attempted is an update that may have been applied in part.
	Attempted *Config `json:"attempted,omitempty"`

	DependsOn           []Address `json:"dependsOn,omitempty"`
	DeletionPolicy      string    `json:"deletionPolicy,omitempty"`
	UpdateReplacePolicy string    `json:"updateReplacePolicy,omitempty"`
	// UpdatePolicy is the resolved attribute, which a rollback follows too.
	UpdatePolicy map[string]any `json:"updatePolicy,omitempty"`
	// Disposal is the policy that applies to a displaced or obsolete resource.
	Disposal string `json:"disposal,omitempty"`

	// LetGo lists the resources that this one acts on, and that the stack has forgotten. Its deletion must not reach them.
	LetGo []Host `json:"letGo,omitempty"`

	// Incomplete resources exist, but their set-up did not finish.
	Incomplete bool `json:"incomplete,omitempty"`
	// Broken resources exist, and can only be deleted.
	Broken bool `json:"broken,omitempty"`
	// Adopted resources were made by someone else, so they lack our tag. They are
	// Imported until a deploy has applied the template's properties.
	Adopted  bool `json:"adopted,omitempty"`
	Imported bool `json:"imported,omitempty"`
	// Purge says that an obsolete resource is to be emptied, where its deletion needs that.
	Purge bool `json:"purge,omitempty"`
	// Deleting resources have a delete in flight.
	Deleting bool `json:"deleting,omitempty"`
}

// Config is what a provider is asked to apply. Secure dynamic references stay unresolved in it.
type Config struct {
	Properties map[string]any    `json:"properties,omitempty"`
	Tags       map[string]string `json:"stackTags,omitempty"`
	// Secrets holds the NoEcho values within Properties, so that later runs can mask them.
	Secrets []string `json:"secrets,omitempty"`
	// Unchecked says that one of the Secrets was given to adopt, and may not be what the resource has.
	Unchecked bool `json:"unchecked,omitempty"`
	// Assets holds the hashes of the assets that the resource uses, even where Properties does not show them.
	Assets []string `json:"assets,omitempty"`
}

// LastGood returns a resource as it stood at the last commit, or nil if the change in progress made it.
func (r *Record) LastGood(token string) *Resource {
	if r.Change != nil {
		if before, touched := r.Change.Before[token]; touched {
			return before
		}
	}
	return r.Resources[token]
}

// Live returns the resource that an address refers to, or nil.
func (r *Record) Live(a Address) *Resource { return r.live[a] }

// Sorted returns the resources in any of the phases, or all of them, ordered by address.
func (r *Record) Sorted(phases ...Phase) []*Resource {
	var list []*Resource
	for _, res := range r.Resources {
		if len(phases) == 0 || slices.Contains(phases, res.Phase) {
			list = append(list, res)
		}
	}
	slices.SortFunc(list, (*Resource).Compare)
	return list
}

// Compare orders resources by address, then by token.
func (r *Resource) Compare(other *Resource) int {
	return cmp.Or(r.Address.Compare(other.Address), cmp.Compare(r.Token, other.Token))
}

// Clone returns a copy that later entries do not affect.
func (r *Record) Clone() *Record {
	c := *r
	c.Frames = maps.Clone(r.Frames)
	c.Resources = maps.Clone(r.Resources)
	c.Lingering = maps.Clone(r.Lingering)
	c.StackIDs = maps.Clone(r.StackIDs)
	c.live = maps.Clone(r.live)
	if change := r.Change; change != nil {
		c.Change = &Change{Frames: maps.Clone(change.Frames), Planned: maps.Clone(change.Planned), Before: maps.Clone(change.Before), Remade: change.Remade}
	}
	return &c
}

// Part is Clone for the plan of one nested stack. It leaves out the frames and the live resources of
// the rest of the tree, and all that a change has announced. It is for reading only.
func (r *Record) Part(path Path) *Record {
	part := *r
	part.Frames = map[Path]*Frame{}
	part.Resources = map[string]*Resource{}
	part.live = map[Address]*Resource{}
	part.Lingering = nil
	part.StackIDs = nil
	if r.Change != nil {
		part.Change = &Change{Before: map[string]*Resource{}}
	}
	for at, frame := range r.Frames {
		if at.Within(path) {
			part.Frames[at] = frame
		}
	}
	for token, res := range r.Resources {
		isInUse := res.Phase == Live || res.Phase == Creating
		if isInUse && !res.Address.Stack.Within(path) {
			continue
		}
		part.Resources[token] = res
		if res.Phase == Live {
			part.live[res.Address] = res
		}
		if part.Change != nil {
			part.Change.Before[token] = r.LastGood(token)
		}
	}
	return &part
}

// Empty reports whether the record holds nothing worth keeping.
func (r *Record) Empty() bool { return len(r.Frames) == 0 && len(r.Resources) == 0 && r.Change == nil }

// Status sums a record up in a word.
type Status string

const (
	StatusComplete Status = "complete"
	// StatusInProgress means that a run is at work, or was killed.
	StatusInProgress Status = "in-progress"
	// StatusPartial means that a deploy stopped midway: deploy goes on, rollback goes back.
	StatusPartial Status = "partial"
	// StatusLeftovers means that old resources are still to be deleted.
	StatusLeftovers Status = "leftovers"
	// StatusDestroyed means that only retained resources remain.
	StatusDestroyed Status = "destroyed"
)

// Status sums the record up.
func (r *Record) Status() Status {
	switch {
	case r.Journal != "":
		return StatusInProgress
	case r.Change != nil:
		return StatusPartial
	case len(r.Sorted(Obsolete)) > 0:
		return StatusLeftovers
	case len(r.Frames) == 0 && len(r.live) == 0:
		return StatusDestroyed
	}
	return StatusComplete
}

// Outputs returns the top-level stack's last good outputs.
func (r *Record) Outputs() map[string]Output {
	if root := r.Frames[Root]; root != nil {
		return root.Outputs
	}
	return nil
}

// AllFrames returns the last good frames, then those of a change in progress.
func (r *Record) AllFrames() []*Frame {
	frames := slices.Collect(maps.Values(r.Frames))
	if r.Change != nil {
		frames = slices.AppendSeq(frames, maps.Values(r.Change.Frames))
	}
	return frames
}
