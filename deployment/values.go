package deployment

// eachString visits the strings in a template value.
func eachString(v any, visit func(string)) {
	switch v := v.(type) {
	case string:
		visit(v)
	case []any:
		for _, member := range v {
			eachString(member, visit)
		}
	case map[string]any:
		for _, member := range v {
			eachString(member, visit)
		}
	}
}

// mapStrings returns a copy of a template value with its strings changed.
func mapStrings(v any, change func(string) string) any {
	switch v := v.(type) {
	case string:
		return change(v)
	case []any:
		list := make([]any, len(v))
		for i, member := range v {
			list[i] = mapStrings(member, change)
		}
		return list
	case map[string]any:
		object := make(map[string]any, len(v))
		for key, member := range v {
			object[key] = mapStrings(member, change)
		}
		return object
	}
	return v
}
