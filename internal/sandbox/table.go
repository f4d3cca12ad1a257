package sandbox

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"iter"
	"maps"
	"strings"
	"time"

	"github.com/unfold/unfold/internal/sandbox/store"
)

// record is a stored resource. A child's name is its parent's, a separator, and its own.
type record struct {
	Name, ARN        string
	Account, Region  string
	Created, Changed time.Time
	Attrs            doc
	Tags             map[string]string
}

// table holds one kind of record for one account and region. Kinds that are named after a
// CloudFormation type appear in the inventory; the others are bookkeeping.
type table struct {
	c            *call
	name, region string
}

// table returns the caller's records of a kind. IAM's belong to no region, and S3's are shared by all accounts.
func (c *call) table(kind string) table {
	switch {
	case strings.Contains(kind, "S3::"):
		return table{c, kind + "||", c.Region}
	case strings.Contains(kind, "IAM::"):
		return table{c, kind + "|" + c.account + "|", ""}
	}
	return table{c, kind + "|" + c.account + "|" + c.Region, c.Region}
}

func load(tx *store.Tx, table, key string) *record {
	b := tx.Get(table, key)
	if b == nil {
		return nil
	}
	var r record
	d := json.NewDecoder(bytes.NewReader(b))
	d.UseNumber()
	if err := d.Decode(&r); err != nil {
		panic(err) // The store holds only what put wrote.
	}
	return &r
}

func (t table) get(name string) *record { return load(t.c.tx, t.name, name) }
func (t table) has(name string) bool    { return t.c.tx.Get(t.name, name) != nil }
func (t table) put(r *record)           { t.c.tx.Put(t.name, r.Name, encode(r)) }

func (t table) delete(name string) bool {
	found := t.has(name)
	if found {
		t.c.tx.Put(t.name, name, nil)
	}
	return found
}

// add stores a new record, in place of any of that name.
func (t table) add(name, arn string, attrs doc, tags map[string]string) *record {
	r := &record{
		Name: name, ARN: arn, Account: t.c.account, Region: t.region, Created: t.c.now, Changed: t.c.now,
		Attrs: attrs.with(nil), Tags: map[string]string{},
	}
	maps.Copy(r.Tags, tags)
	t.put(r)
	return r
}

// scan yields the records whose names have the prefix and are not before from.
func (t table) scan(prefix, from string) iter.Seq[*record] {
	return func(yield func(*record) bool) {
		for key := range t.c.tx.Keys(t.name, max(prefix, from)) {
			if !strings.HasPrefix(key, prefix) || !yield(t.get(key)) {
				return
			}
		}
	}
}

func (t table) all(prefix string) iter.Seq[*record] { return t.scan(prefix, "") }

func (t table) first(prefix string) *record {
	for r := range t.all(prefix) {
		return r
	}
	return nil
}

func (t table) deleteAll(prefix string) {
	for r := range t.all(prefix) {
		t.delete(r.Name)
	}
}

// page lists up to limit records from the place that token marks, leaving out those that show gives nil for.
// The next token is nil after the last page, so that it can go straight into a reply.
func (t table) page(prefix, token string, limit int, show func(*record) doc) (items []doc, next any) {
	from, _ := base64.RawURLEncoding.DecodeString(token)
	items = []doc{}
	for r := range t.scan(prefix, string(from)) {
		if len(items) == limit {
			return items, base64.RawURLEncoding.EncodeToString([]byte(r.Name))
		}
		if item := show(r); item != nil {
			items = append(items, item)
		}
	}
	return items, nil
}

// next returns 1, 2, 3… for each name, and never repeats.
func (c *call) next(name string) int {
	t, n := c.table("counter"), 1
	if r := t.get(name); r != nil {
		n += r.Attrs.num("N")
	}
	t.add(name, "", doc{"N": n}, nil)
	return n
}

// A finder loads the record that a request names, or gives the service's error for its absence.
type finder func(*call) (table, *record, error)

// find makes a finder. missing words the error.
func find(kind string, name func(*call) string, missing func(c *call, name string) error) finder {
	return func(c *call) (table, *record, error) {
		t := c.table(kind)
		if r := t.get(name(c)); r != nil {
			return t, r, nil
		}
		return t, nil, missing(c, name(c))
	}
}

// with makes an operation on the record. Changes to it are not saved.
func (f finder) with(fn func(*call, *record) (doc, error)) operation {
	return func(c *call) (doc, error) {
		_, r, err := f(c)
		if err != nil {
			return nil, err
		}
		return fn(c, r)
	}
}

// show makes an operation that only reads.
func (f finder) show(fn func(*call, *record) doc) operation {
	return f.with(func(c *call, r *record) (doc, error) { return fn(c, r), nil })
}

// edit makes an operation that changes the record.
func (f finder) edit(fn func(*call, *record) (doc, error)) operation {
	return func(c *call) (doc, error) {
		t, r, err := f(c)
		if err != nil {
			return nil, err
		}
		out, err := fn(c, r)
		t.put(r)
		return out, err
	}
}

// remove makes an operation that deletes the record.
func (f finder) remove() operation {
	return func(c *call) (doc, error) {
		t, r, err := f(c)
		if err == nil {
			t.delete(r.Name)
		}
		return nil, err
	}
}

// set makes an operation that copies the named inputs to the record, and clears those that are absent.
func (f finder) set(fields ...string) operation {
	return f.edit(func(c *call, r *record) (doc, error) {
		r.Attrs = r.Attrs.without(fields...).with(c.in.pick(fields...))
		return nil, nil
	})
}

func (f finder) tag(field string) operation {
	return f.edit(func(c *call, r *record) (doc, error) {
		maps.Copy(r.Tags, c.in.tags(field))
		return nil, nil
	})
}

func (f finder) untag(field string) operation {
	return f.edit(func(c *call, r *record) (doc, error) {
		for _, key := range append(c.in.strs(field), c.http.URL.Query()[field]...) {
			delete(r.Tags, key)
		}
		return nil, nil
	})
}

func (f finder) listTags(field string) operation {
	return f.show(func(_ *call, r *record) doc { return doc{field: tagList(r.Tags)} })
}

func (f finder) mapTags(field string) operation {
	return f.show(func(_ *call, r *record) doc { return doc{field: r.Tags} })
}

// input names a record by one of the request's members.
func input(field string) func(*call) string {
	return func(c *call) string { return c.in.str(field) }
}
