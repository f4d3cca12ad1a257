package sandbox

import "strings"

func functionView() modelView {
	return modelView{readFunction, []string{"Code", "FunctionScalingConfig", "PublishToLatestPublished", "SnapStart"}}
}

func readFunction(c *call, f *record) doc {
	model := f.Attrs.without("Layers").with(f.Attrs.doc("ImageConfigResponse"))
	for _, layer := range f.Attrs.docs("Layers") {
		model["Layers"] = append(model.strs("Layers"), layer.str("Arn"))
	}
	for _, kind := range []string{concurrencyKind, codeSigningKind, recursionKind} {
		model = model.with(c.attrsOf(kind, f.Name+":"))
	}
	if management := c.attrsOf(runtimeKind, f.Name+":"); management != nil {
		model["RuntimeManagementConfig"] = management
	}
	return model
}

// functionPartName returns the name of the record that belongs to a function, or to one of its versions or aliases.
func functionPartName(c *call, function string) string {
	name, qualifier := c.splitFunction(function)
	return name + ":" + strings.TrimPrefix(qualifier, latest)
}

// eventInvokeName reads FUNCTION|QUALIFIER.
func eventInvokeName(c *call, id string) string {
	return functionPartName(c, strings.Replace(id, "|", ":", 1))
}

// permissionName reads FUNCTION|STATEMENT.
func permissionName(c *call, id string) string {
	function, statement, _ := strings.Cut(id, "|")
	return functionPartName(c, function) + "/" + statement
}

func readPermission(_ *call, p *record) doc {
	model := doc{"Action": p.Attrs["Action"], "FunctionName": p.Attrs["Resource"], "Principal": p.Attrs["Principal"]}
	for _, principal := range p.Attrs.doc("Principal") {
		model["Principal"] = principal
	}
	for _, tests := range p.Attrs.doc("Condition") {
		for key, value := range asDoc(tests) {
			model[after(key, ":")] = value
		}
	}
	return model
}

func readMapping(_ *call, m *record) doc {
	return m.Attrs.with(doc{"FunctionName": m.Attrs["FunctionArn"], "Enabled": m.Attrs.str("State") == "Enabled", "Tags": tagsOf(m)})
}

func readAlias(_ *call, a *record) doc {
	function, _, _ := strings.Cut(a.Name, ":")
	return a.Attrs.with(doc{"FunctionName": function})
}

func readLayer(_ *call, l *record) doc {
	name, _, _ := strings.Cut(l.Name, ":")
	return l.Attrs.with(doc{"LayerName": name})
}
