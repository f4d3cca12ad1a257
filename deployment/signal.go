package deployment

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/unfold/unfold/analyzer"
	"github.com/unfold/unfold/internal/awsx"
	"github.com/unfold/unfold/state"
	"github.com/unfold/unfold/template"
)

// Signal is what a resource's CreationPolicy waits for.
type Signal struct {
	UniqueID string `json:"uniqueId"`
	Success  bool   `json:"success"`
	Reason   string `json:"reason,omitempty"`
	Data     string `json:"data,omitempty"`
}

// Each sender has a key of its own, so signals sent at one moment all count.
func (s *site) signalPrefix(stack string, address state.Address) string {
	return fmt.Sprintf("exchange/signals/%s/%s/%s/%s/", s.account, s.region, url.PathEscape(stack), url.PathEscape(address.String()))
}

// Signal tells a deploy in progress that a resource is ready, or has failed.
func (d *Deployer) Signal(ctx context.Context, t Target, address state.Address, signal Signal) error {
	record, err := d.Read(ctx, t)
	if err != nil {
		return err
	}
	s, err := d.site(ctx, t)
	if err != nil {
		return err
	}
	if record.Change == nil || record.Change.Planned[address] == "" && !slices.ContainsFunc(record.Sorted(), func(res *state.Resource) bool {
		return res.Address == address && (res.Incomplete || res.Phase == state.Creating)
	}) {
		return refuse("%s is not creating %s, so nothing waits for a signal", t.Name, address)
	}
	data, err := json.Marshal(signal)
	if err == nil {
		_, err = s.store.Put(ctx, s.signalPrefix(t.Name, address)+url.QueryEscape(signal.UniqueID), data, state.Whatever)
	}
	return err
}

// signals is a resolved CreationPolicy.
type signals struct {
	prefix        string
	count, needed int
	timeout       time.Duration
}

var isoDuration = regexp.MustCompile(`^PT(?:(\d+)H)?(?:(\d+)M)?(?:(\d+)S)?$`)

// parseCreationPolicy returns nil for a policy that waits for nothing. An unknown takes the default.
func parseCreationPolicy(policy map[string]any) (*signals, error) {
	for _, key := range slices.Sorted(maps.Keys(policy)) {
		if text, _ := template.Text(policy[key]); key != "ResourceSignal" && key != "AutoScalingCreationPolicy" && text != "false" {
			return nil, fmt.Errorf("CreationPolicy %s is not supported", key)
		}
	}
	signal, waits := policy["ResourceSignal"].(map[string]any)
	scaling, _ := policy["AutoScalingCreationPolicy"].(map[string]any)
	if !waits {
		return nil, nil
	}
	s, percent := &signals{count: 1, timeout: 5 * time.Minute}, 100
	for _, number := range []struct {
		name  string
		value any
		into  *int
	}{{"Count", signal["Count"], &s.count}, {"MinSuccessfulInstancesPercent", scaling["MinSuccessfulInstancesPercent"], &percent}} {
		if text, ok := template.Text(number.value); ok {
			var err error
			if *number.into, err = strconv.Atoi(text); err != nil || *number.into < 0 {
				return nil, fmt.Errorf("CreationPolicy %s must be a whole number, not %q", number.name, text)
			}
		}
	}
	if text, ok := template.Text(signal["Timeout"]); ok {
		parts := isoDuration.FindStringSubmatch(text)
		s.timeout = 0
		for i, unit := range []time.Duration{time.Hour, time.Minute, time.Second} {
			if parts != nil {
				n, _ := strconv.Atoi(parts[i+1])
				s.timeout += time.Duration(n) * unit
			}
		}
		if s.timeout <= 0 || s.timeout > 12*time.Hour {
			return nil, fmt.Errorf("CreationPolicy Timeout must be a duration such as PT15M, of at most 12 hours, not %q", text)
		}
	}
	s.needed = (s.count*percent + 50) / 100
	return s, nil
}

// checkSignals says, before the deploy starts, what cannot work without a real stack.
func (j *job) checkSignals(u *unit, plan *analyzer.Plan) error {
	for _, s := range plan.Steps {
		if s.Action != analyzer.Create && s.Action != analyzer.Replace {
			continue
		}
		decl := u.Scope.Resource(s.Address.LogicalID)
		if decl.Metadata.Get("AWS::CloudFormation::Init") != nil {
			j.warn(fmt.Sprintf("%s: %s has AWS::CloudFormation::Init metadata, which cfn-init can read only from a real CloudFormation stack: it will not run", s.Pos, s.Address))
		}
		value, _ := u.Scope.Resolve(decl.CreationPolicy, template.Offline)
		policy, _ := value.(map[string]any)
		signals, err := parseCreationPolicy(policy)
		if err != nil {
			return fmt.Errorf("%s: %s: %w", s.Pos, s.Address, err)
		}
		if s.Type == waitCondition && s.Properties["Handle"] == nil && decl.CreationPolicy == nil {
			return fmt.Errorf("%s: %s: a wait condition needs a Handle or a CreationPolicy", s.Pos, s.Address)
		}
		if signals != nil && signals.count > 0 {
			j.warn(fmt.Sprintf("%s: %s waits for `unfold signal %s %[2]s`; cfn-signal needs a real CloudFormation stack, and will not reach it", s.Pos, s.Address, j.Name))
		}
	}
	return nil
}

func (a *applying) signalsFor(u *unit, s *analyzer.Step) (*signals, error) {
	policy, err := a.resolver(u, nil, nil).Object(u.Scope.Resource(s.Address.LogicalID).CreationPolicy)
	if err != nil {
		return nil, err
	}
	signals, err := parseCreationPolicy(policy)
	if signals != nil {
		signals.prefix = a.site.signalPrefix(a.Name, s.Address)
	}
	return signals, err
}

func (s *signals) clear(r *run) error {
	listed, err := r.store.List(r.calls, s.prefix)
	if err != nil {
		return err
	}
	return firstOf(each(listed, func(l state.Listed) error { return r.store.Delete(r.calls, l.Key, state.Whatever) }))
}

// await returns once enough signals have come. Those that came are kept if we are only interrupted.
func (s *signals) await(r *run, waits context.Context, res *state.Resource) (*state.Resource, error) {
	ctx := awsx.Interruptible(r.calls, waits)
	got, err := s.collect(ctx, r)
	if !cutShort(err) {
		_ = s.clear(r) // the next create clears them too
	}
	if err == nil && res.Type == waitCondition {
		data, _ := json.Marshal(got)
		res = edited(res, func(res *state.Resource) { res.Attributes = map[string]any{"Data": string(data)} })
	}
	return res, err
}

// collect returns the data of each successful signal, by its sender.
func (s *signals) collect(ctx context.Context, r *run) (map[string]string, error) {
	deadline := time.Now().Add(r.env.AWS.Scaled(s.timeout))
	good, seen := map[string]string{}, map[string]bool{}
	for pause := 200 * time.Millisecond; len(seen) < s.count; pause = min(pause*3/2, 5*time.Second) {
		if time.Now().After(deadline) {
			if len(good) >= s.needed {
				break
			}
			return nil, fmt.Errorf("Failed to receive %d resource signal(s) within the specified duration (%s)", s.count-len(seen), s.timeout)
		}
		if err := r.env.AWS.Sleep(ctx, pause); err != nil {
			return nil, err
		}
		listed, err := r.store.List(ctx, s.prefix)
		if err != nil {
			return nil, err
		}
		for _, l := range slices.DeleteFunc(listed, func(l state.Listed) bool { return seen[l.Key] }) {
			obj, err := r.store.Get(ctx, l.Key)
			if err != nil {
				return nil, err
			}
			var signal Signal
			if err := json.Unmarshal(obj.Data, &signal); err != nil {
				return nil, fmt.Errorf("%s is no signal: %w", r.store.Location(l.Key), err)
			}
			if seen[l.Key] = true; signal.Success {
				good[signal.UniqueID] = signal.Data
			} else if s.count-(len(seen)-len(good)) < s.needed {
				return nil, fmt.Errorf("Received FAILURE signal with UniqueId %s: %s", signal.UniqueID, signal.Reason)
			}
		}
	}
	return good, nil
}
