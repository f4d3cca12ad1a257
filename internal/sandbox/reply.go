package sandbox

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/unfold/unfold/internal/sandbox/wire"
)

// In XML, a list's members are wrapped in <member> and a doc's members are elements. These types differ.
type (
	entries doc    // a map of <entry> elements
	flat    []doc  // a list whose members each repeat the list's own element
	rawXML  string // written as it is
)

func (c *call) reply(w http.ResponseWriter, out doc) {
	if c.body != nil {
		w.WriteHeader(c.status)
		_, _ = io.Copy(w, c.body) // The caller has gone, or will see a short body.
		return
	}
	var b bytes.Buffer
	kind := "text/xml"
	switch c.Protocol {
	case wire.Query:
		writeXML(&b, c.Operation+"Response", doc{c.Operation + "Result": out})
	case wire.EC2:
		writeXML(&b, c.Operation+"Response", out)
	case wire.S3, wire.RESTXML:
		for root, content := range out {
			writeXML(&b, root, content)
		}
	default:
		kind = "application/json"
		b.Write(encode(out.with(nil)))
	}
	if b.Len() > 0 {
		c.header.Set("Content-Type", kind)
	}
	w.WriteHeader(c.status)
	_, _ = w.Write(b.Bytes())
}

func (c *call) send(body []byte) { c.body = io.NopCloser(bytes.NewReader(body)) }

func writeXML(b *bytes.Buffer, name string, value any) {
	switch v := value.(type) {
	case nil:
		return
	case flat:
		for _, member := range v {
			writeXML(b, name, member)
		}
		return
	}
	b.WriteString("<" + name + ">")
	switch v := value.(type) {
	case doc, map[string]any:
		for _, key := range slices.Sorted(maps.Keys(asDoc(v))) {
			writeXML(b, key, asDoc(v)[key])
		}
	case entries:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			writeXML(b, "entry", doc{"key": key, "value": v[key]})
		}
	case []doc:
		writeMembers(b, v)
	case []string:
		writeMembers(b, v)
	case []any:
		writeMembers(b, v)
	case rawXML:
		b.WriteString(string(v))
	case time.Time:
		b.WriteString(v.UTC().Format("2006-01-02T15:04:05.000Z"))
	default:
		_ = xml.EscapeText(b, fmt.Append(nil, v)) // A bytes.Buffer does not fail.
	}
	b.WriteString("</" + name + ">")
}

func writeMembers[T any](b *bytes.Buffer, list []T) {
	for _, member := range list {
		writeXML(b, "member", member)
	}
}
