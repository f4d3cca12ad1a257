package sandbox

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

// doc is a request, a reply or a stored setting, in the shape that it has on the wire.
// Its readers give the zero value for a member that is absent or of another type.
type doc map[string]any

func asDoc(v any) doc {
	switch v := v.(type) {
	case doc:
		return v
	case map[string]any:
		return v
	}
	return nil
}

func (d doc) has(key string) bool { return d[key] != nil }
func (d doc) doc(key string) doc  { return asDoc(d[key]) }
func (d doc) is(key string) bool  { return d.str(key) == "true" }

func (d doc) str(key string) string {
	switch v := d[key].(type) {
	case string:
		return v
	case json.Number, bool, int, int64:
		return fmt.Sprint(v)
	}
	return ""
}

func (d doc) num(key string) int {
	n, _ := strconv.Atoi(d.str(key))
	return n
}

func (d doc) docs(key string) []doc {
	if list, ok := d[key].([]doc); ok {
		return list
	}
	list, _ := d[key].([]any)
	out := make([]doc, len(list))
	for i, v := range list {
		out[i] = asDoc(v)
	}
	return out
}

func (d doc) strs(key string) []string {
	if list, ok := d[key].([]string); ok {
		return list
	}
	list, _ := d[key].([]any)
	out := make([]string, len(list))
	for i, v := range list {
		out[i], _ = v.(string)
	}
	return out
}

// pick returns those of the named members that are present.
func (d doc) pick(keys ...string) doc {
	out := doc{}
	for _, key := range keys {
		if d.has(key) {
			out[key] = d[key]
		}
	}
	return out
}

// without returns a copy that lacks the named members.
func (d doc) without(keys ...string) doc {
	out := d.with(nil)
	for _, key := range keys {
		delete(out, key)
	}
	return out
}

// with returns a copy that has other's members too.
func (d doc) with(other doc) doc {
	out := make(doc, len(d)+len(other))
	maps.Copy(out, d)
	maps.Copy(out, other)
	return out
}

// tags reads tags given as a map, or as a list of Key and Value.
func (d doc) tags(key string) map[string]string {
	out := map[string]string{}
	for name := range d.doc(key) {
		out[name] = d.doc(key).str(name)
	}
	for _, tag := range d.docs(key) {
		out[tag.str("Key")] = tag.str("Value")
	}
	return out
}

func tagList(tags map[string]string) []doc {
	list := []doc{}
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		list = append(list, doc{"Key": key, "Value": tags[key]})
	}
	return list
}

// encode is for values that we built or decoded ourselves, which always marshal.
func encode(v any) []byte {
	b, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return b
}

// parse returns nil unless text is a JSON object.
func parse(text string) doc {
	var d doc
	dec := json.NewDecoder(strings.NewReader(text))
	dec.UseNumber()
	if dec.Decode(&d) != nil {
		return nil
	}
	return d
}

// epoch is a time as the JSON protocols write it.
func epoch(t time.Time) float64 { return float64(t.UnixMilli()) / 1000 }

// randomID returns n capitals and digits, 26 at most.
func randomID(n int) string { return rand.Text()[:n] }

// validName reports whether name has 1 to limit characters, each a letter, a digit or one of extra.
func validName(name string, limit int, extra string) bool {
	return name != "" && len(name) <= limit && !strings.ContainsFunc(name, func(r rune) bool {
		plain := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
		return !plain && !strings.ContainsRune(extra, r)
	})
}

func after(s, sep string) string { return s[strings.LastIndex(s, sep)+len(sep):] }
