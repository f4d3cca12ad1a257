package analyzer

import (
	"errors"

	"github.com/unfold/unfold/template"
)

// Rendering is what a template becomes for one set of parameters. As JSON, an
// unknown reads ${Id} or ${Id.Attr}.
type Rendering struct {
	Resources map[string]RenderedResource
	Outputs   map[string]any
}

// RenderedResource is a live resource with its functions resolved.
type RenderedResource struct {
	Type       string
	Properties map[string]any
}

// Render resolves every live resource and output offline. NoEcho values are in
// the result, for the caller to mask. Its error is a [template.Diagnostics].
func Render(scope *template.Scope) (*Rendering, error) {
	out := &Rendering{Resources: map[string]RenderedResource{}, Outputs: map[string]any{}}
	var diags template.Diagnostics
	collect := func(err error) {
		faults, _ := errors.AsType[template.Diagnostics](err) // offline, there is no other kind
		diags = append(diags, faults...)
	}
	for _, r := range scope.Resources() {
		properties, err := scope.Properties(r, template.Offline)
		collect(err)
		out.Resources[r.ID] = RenderedResource{r.Type, properties}
	}
	outputs, err := scope.Outputs(template.Offline)
	collect(err)
	for _, o := range outputs {
		out.Outputs[o.Name] = o.Value
	}
	if err := diags.Err(); err != nil {
		return nil, err
	}
	return out, nil
}
