package template

// Reference is one mention of a resource: by Ref, Fn::GetAtt, Fn::Sub or DependsOn.
type Reference struct {
	ID string
	// Attribute is empty unless a known attribute is read.
	Attribute string
	Pos       Pos
	Reach     Reach
}

// Inspect evaluates all of a resource offline, and returns its references and
// every fault. It also enters [Dead] parts, the resource itself included, where
// a name that is defined nowhere is a warning and nothing is an error.
func (s *Scope) Inspect(r *Resource) ([]Reference, Diagnostics) {
	e := s.evaluator(Offline, "Resources", r.Condition)
	e.inspect = true
	for _, n := range r.dependsOn {
		if other := s.t.resources[n.Text]; other == nil || s.Reach(other.Condition) != Dead {
			e.resource(n.Text, "", n.Pos)
		} else if e.reach == Live { // no value hangs on it, and no record shows that AWS refuses it
			e.diags.Warnf(n.Pos, "%s depends on %s, whose condition %s is false; the dependency is dropped", r.ID, other.ID, other.Condition)
		}
	}
	e.properties(r)
	e.policies(r)
	for _, n := range []*Node{r.Metadata, r.CreationPolicy, r.UpdatePolicy} {
		e.eval(n)
	}
	if fault := s.budget.charge(r, e.built+e.copied); fault != nil {
		e.diags = append(e.diags, *fault)
	}
	return e.references, e.diags
}

// InspectOutputs is [Scope.Inspect] for the Outputs section.
func (s *Scope) InspectOutputs() ([]Reference, Diagnostics) {
	e := s.evaluator(Offline, "Outputs", "")
	e.inspect = true
	e.outputs()
	return e.references, e.diags
}
