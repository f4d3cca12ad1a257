package permissions

import (
	"cmp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"github.com/unfold/unfold/analyzer"
	"github.com/unfold/unfold/deployment/internal/provider"
	"github.com/unfold/unfold/deployment/internal/provider/direct"
	"github.com/unfold/unfold/deployment/internal/provider/kit"
	"github.com/unfold/unfold/internal/lazyregexp"
	"github.com/unfold/unfold/state"
	"github.com/unfold/unfold/template"
)

// secretEnding stands for the six characters that Secrets Manager adds to a name.
const secretEnding = "-??????"

var (
	unknownPart = lazyregexp.New(`\$\{.*\}`)
	// reference captures the logical ID of an unknown that is one Ref or one Fn::GetAtt.
	reference = lazyregexp.New(`^\$\{([A-Za-z0-9]+)(?:\.[\w.]+)?\}$`)
)

// wildcard turns the description of a value that is not known yet into a pattern for it.
func wildcard(text string) string { return unknownPart().ReplaceAllString(text, "*") }

// withName returns the ARNs of the resource of a type that has a name, which may be a pattern.
func (s *survey) withName(typeName, name string) (arns []string) {
	for form := range strings.FieldsSeq(directNeeds()[typeName].ARN) {
		if strings.Contains(form, "/%") {
			name = strings.TrimPrefix(name, "/")
		}
		arns = append(arns, s.arn(strings.ReplaceAll(form, "%", name)))
	}
	return arns
}

// subjects returns the ARNs that a step's calls act on.
func (s *survey) subjects(step *analyzer.Step) []string {
	return slices.Concat(s.own(step), s.hosts(step))
}

// own returns the ARNs that a step's resource has or may get.
func (s *survey) own(step *analyzer.Step) (arns []string) {
	row := directNeeds()[step.Type]
	if row.ARN == "" {
		return nil
	}
	if row.IDAttribute != "" {
		return s.ownByID(step, row.IDAttribute)
	}
	for _, properties := range propertiesOf(step) {
		name := s.nameOf(step, properties)
		// An IAM name follows its path.
		if path, _ := template.Text(properties["Path"]); strings.HasPrefix(row.ARN, "iam:") && properties["Path"] != nil {
			arns = append(arns, s.withName(step.Type, cmp.Or(path, "*")+name)...)
		}
		// Until it exists, IAM takes it to have none.
		arns = append(arns, s.withName(step.Type, name)...)
	}
	// One that was adopted or moved has a name that its address would not give.
	for _, res := range recordedOf(step) {
		if res.Type == step.Type && res.ID != "" && strings.Contains(row.ARN, "%") {
			arns = append(arns, s.recorded(res)...)
		}
	}
	return arns
}

// ownByID is own for a type whose ARN holds an ID that AWS gives. A resource that has yet to be made may get any.
func (s *survey) ownByID(step *analyzer.Step, attribute string) (arns []string) {
	if s.workOf(step).Makes {
		return s.withName(step.Type, "*")
	}
	for _, res := range recordedOf(step) {
		if id, _ := res.Attributes[attribute].(string); res.Type == step.Type {
			arns = append(arns, s.named(res.Address.Stack, cmp.Or(id, "*"), res.Type)...)
		}
	}
	return arns
}

func (s *survey) recorded(res *state.Resource) []string {
	if strings.HasPrefix(res.ID, res.Ref+"|") && arn.IsARN(res.Ref) {
		return []string{res.Ref}
	}
	if own, _ := res.Attributes["Arn"].(string); strings.HasPrefix(own, "arn:"+s.Partition+":iam:") {
		return []string{own}
	}
	return s.named(res.Address.Stack, res.ID, res.Type)
}

// nameOf returns a resource's custom name, or a pattern for the names that it would be given.
func (s *survey) nameOf(step *analyzer.Step, properties map[string]any) string {
	p, _ := direct.Lookup(step.Type)
	naming, isNamed := kit.NamingOf(p)
	if unknown, isUnknown := properties[naming.Property].(template.Unknown); isUnknown {
		return wildcard(unknown.Text)
	}
	if !isNamed || (step.Tier != string(provider.SDK) && properties[naming.Property] == nil) {
		return "*"
	}
	name := naming.Pattern(&provider.Request{StackName: s.Env(step.Address.Stack).StackName, LogicalID: step.Address.LogicalID, Props: properties})
	// Neither a secure reference nor a secret may be printed.
	if name == "" || strings.Contains(name, "{{") || s.HoldsSecret(name) {
		return "*"
	}
	return name
}

// referredTo returns the step of a stack to which a text is one Ref or one Fn::GetAtt, or nil.
func (s *survey) referredTo(at state.Path, text string) *analyzer.Step {
	match := reference().FindStringSubmatch(text)
	if match == nil {
		return nil
	}
	return s.steps[state.Address{Stack: at, LogicalID: match[1]}]
}

// named returns the ARNs of the resource of a type that a text names: by its ARN, its name or its URL, or as a reference to a step.
func (s *survey) named(at state.Path, text, typeName string) []string {
	switch step := s.referredTo(at, text); {
	case step == nil:
	case step.Type == typeName:
		return s.own(step)
	case typeName == function && (step.Type == alias || step.Type == version):
		return s.hosts(step)
	}
	text = wildcard(text)
	switch {
	case strings.Contains(text, "{{") || s.HoldsSecret(text):
		return s.withName(typeName, "*")
	case arn.IsARN(text) && strings.HasSuffix(directNeeds()[typeName].ARN, "%:*"):
		return []string{text, text + ":*"}
	case arn.IsARN(text):
		return []string{text}
	case strings.HasPrefix(text, "http"), typeName == zone:
		return s.withName(typeName, text[strings.LastIndex(text, "/")+1:])
	case typeName == role || typeName == user || typeName == group: // The name does not give the path.
		return slices.Concat(s.withName(typeName, text), s.withName(typeName, "*/"+text))
	}
	return s.withName(typeName, text)
}

// hosts returns the ARNs of the resources that a step's own is set on.
func (s *survey) hosts(step *analyzer.Step) (arns []string) {
	on := directNeeds()[step.Type].On
	for property, typeName := range on {
		for _, properties := range propertiesOf(step) {
			isNamedOtherwise := len(on) == 1 && properties[property] == nil
			mayGetAnotherID := s.Lifetime && s.types[typeName] && directNeeds()[typeName].IDAttribute != ""
			if isNamedOtherwise || mayGetAnotherID {
				arns = append(arns, s.withName(typeName, "*")...)
			}
			eachText(properties[property], func(_, text string) { arns = append(arns, s.named(step.Address.Stack, text, typeName)...) })
		}
	}
	return arns
}

// recordedOf returns the resources on record that a step, or its rollback, may touch.
func recordedOf(step *analyzer.Step) []*state.Resource {
	all := []*state.Resource{step.Prior, step.LastGood, step.Displaces, step.Clears}
	return slices.DeleteFunc(all, func(res *state.Resource) bool { return res == nil })
}

// propertiesOf returns each set of properties that a step, or its rollback, may send.
func propertiesOf(step *analyzer.Step) (all []map[string]any) {
	if !step.Removes() {
		all = append(all, step.Properties)
	}
	for _, res := range recordedOf(step) {
		all = append(all, res.Properties)
		if res.Attempted != nil {
			all = append(all, res.Attempted.Properties)
		}
	}
	return all
}
