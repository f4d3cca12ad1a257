package deployment

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"

	"github.com/unfold/unfold/internal/awsx"
	"github.com/unfold/unfold/internal/tree"
	"github.com/unfold/unfold/state"
	"github.com/unfold/unfold/template"
)

// distinctive is the length from which a value found inside another is unlikely to be there by chance.
const distinctive = 8

// revealed maps the secure references of one request to their values.
type revealed map[string]string

// reveal resolves secure references. They are read at the moment of use, since
// this very run may have made the secret. Unless strict, one that AWS refuses stays as it is.
func (s *site) reveal(ctx context.Context, props map[string]any, into revealed, strict bool) (map[string]any, error) {
	found := false
	tree.EachString(props, func(text string) { found = found || strings.Contains(text, "{{resolve:") })
	if !found {
		return props, nil
	}
	resolved, err := template.ReplaceDynamic(props, func(ref template.DynamicRef) (string, bool, error) {
		if value, known := into[ref.Text]; known || !ref.Secure() {
			return value, known, nil
		}
		value, err := s.readSecret(ctx, ref)
		if err != nil && (strict || unsettled(err)) {
			return "", false, fmt.Errorf("reading %s: %w", ref.Text, err)
		} else if err != nil {
			return "", false, nil
		}
		s.opts.Secrets.Add(value)
		into[ref.Text] = value
		return value, true, nil
	})
	if err != nil {
		return nil, err
	}
	return resolved.(map[string]any), nil
}

func (s *site) readSecret(ctx context.Context, ref template.DynamicRef) (string, error) {
	if ref.Service == template.ServiceSSMSecure {
		return s.readSSM(ctx, strings.TrimSuffix(ref.Name+":"+ref.Version, ":"), true)
	}
	in := &secretsmanager.GetSecretValueInput{SecretId: &ref.Name}
	if ref.Stage != "" {
		in.VersionStage = &ref.Stage
	}
	if ref.VersionID != "" {
		in.VersionId = &ref.VersionID
	}
	out, err := awsx.Client(s.env.AWS, secretsmanager.NewFromConfig).GetSecretValue(ctx, in)
	if err != nil {
		return "", err
	}
	if out.SecretString == nil {
		return "", fmt.Errorf("the secret holds no SecretString")
	}
	if ref.JSONKey == "" {
		return aws.ToString(out.SecretString), nil
	}
	var members map[string]json.RawMessage
	if json.Unmarshal([]byte(*out.SecretString), &members) != nil { // the parser's message would quote the secret
		return "", fmt.Errorf("the secret is not a JSON object")
	}
	raw, ok := members[ref.JSONKey]
	if !ok {
		return "", fmt.Errorf("the secret has no key %s", ref.JSONKey)
	}
	var text string
	if json.Unmarshal(raw, &text) != nil {
		text = string(raw)
	}
	return text, nil
}

// conceal puts each reference back where an attribute echoes its value, so that
// state never holds it, and a dependent resolves it afresh. A value that is
// part of the resource's ID is public already, and must be kept to find it.
func (r revealed) conceal(attrs map[string]any, id string) map[string]any {
	if len(r) == 0 || attrs == nil {
		return attrs
	}
	return tree.MapStrings(attrs, func(text string) string {
		for ref, value := range r {
			if value != "" && (text == value || len(value) >= distinctive) && !strings.Contains(id, value) {
				text = strings.ReplaceAll(text, value, ref)
			}
		}
		return text
	}).(map[string]any)
}

// learnSecrets has everything masked that an earlier run recorded as secret.
func (s *site) learnSecrets(record *state.Record) {
	var known []string
	for _, frame := range record.AllFrames() {
		known = append(known, frame.Secrets...)
	}
	for _, res := range record.Resources {
		known = append(known, res.Secrets...)
		if res.Attempted != nil {
			known = append(known, res.Attempted.Secrets...)
		}
		if res.NoEcho {
			tree.EachString(res.Attributes, s.opts.Secrets.Add)
		}
	}
	for _, secret := range known {
		s.opts.Secrets.Add(secret)
	}
}

// noEcho collects the NoEcho values of one tree of stacks.
type noEcho struct {
	mu     sync.Mutex
	values []string
}

func (n *noEcho) add(value string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if at, found := slices.BinarySearch(n.values, value); !found && value != "" {
		n.values = slices.Insert(n.values, at, value)
	}
}

func (n *noEcho) all() []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(n.values)
}

// within returns those that occur in a template value.
func (n *noEcho) within(v any) []string {
	return slices.DeleteFunc(n.all(), func(secret string) bool {
		found := false
		tree.EachString(v, func(text string) { found = found || strings.Contains(text, secret) })
		return !found
	})
}
