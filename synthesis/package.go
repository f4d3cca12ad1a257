package synthesis

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/unfold/unfold/synthesis/internal/archive"
	"github.com/unfold/unfold/template"
	"github.com/unfold/unfold/template/expand"
)

// packager turns the local paths of a plain template, and of those nested in it, into assets.
type packager struct {
	ctx    context.Context
	stack  *Stack
	env    template.Env
	packed map[packKey]*asset
	open   []os.FileInfo // the templates in progress, outermost first
}

type packKey struct {
	path    string
	content content
}

// packaging is the work on one template file.
type packaging struct {
	*packager
	*Prepared
	dir    string
	faults template.Diagnostics
}

// A slot is a value in a template that may be a local path.
type slot struct {
	localPath
	node *template.Node
}

func (k *packager) template(path string) (*Prepared, error) {
	root, err := template.Load(path)
	if err != nil {
		return nil, err
	}
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(k.open, func(other os.FileInfo) bool { return os.SameFile(info, other) }) {
		return nil, fmt.Errorf("%s is nested in itself", path)
	}
	k.open = append(k.open, info)
	defer func() { k.open = k.open[:len(k.open)-1] }()

	g := &packaging{packager: k, Prepared: &Prepared{Root: root, stack: k.stack, env: k.env}, dir: filepath.Dir(path)}
	g.unroll(root.Get("Resources"))
	g.defaultCode()
	g.warnOfBuilds()
	slots := append(resourceSlots(root.Get("Resources")), includeSlots(root)...)
	for _, section := range root.Get("Globals").Members() {
		slots = append(slots, typeSlots("AWS::Serverless::"+section.Key, section.Value)...)
	}
	for _, s := range slots {
		if s.node.Is(template.String) && isLocal(s.node.Text) && !g.faults.HasErrors() {
			g.pack(s)
		}
	}
	return g.Prepared, g.faults.Err()
}

func isLocal(value string) bool {
	return !strings.Contains(value, "://") && !strings.Contains(value, "{{resolve:")
}

// eachResource visits the resources of a section, with those in the bodies of its loops.
func eachResource(section *template.Node, visit func(template.Field)) {
	for _, f := range section.Members() {
		if isLoop(f) {
			eachResource(f.Value.Items[2], visit)
		} else {
			visit(f)
		}
	}
}

func resourceSlots(section *template.Node) (slots []slot) {
	eachResource(section, func(r template.Field) {
		resourceType, _ := r.Value.Get("Type").Scalar()
		slots = append(slots, typeSlots(resourceType, r.Value.Get("Properties"))...)
	})
	return slots
}

func typeSlots(resourceType string, properties *template.Node) (slots []slot) {
	for _, path := range localPaths(resourceType) {
		var follow func(n *template.Node, steps []string)
		follow = func(n *template.Node, steps []string) {
			if fn, arg := n.Call(); fn == "Fn::If" && len(arg.Items) == 3 {
				follow(arg.Items[1], steps)
				follow(arg.Items[2], steps)
				return
			}
			if len(steps) == 0 {
				slots = append(slots, slot{path, n})
				return
			}
			for _, f := range n.Members() {
				if steps[0] == "*" || steps[0] == f.Key {
					follow(f.Value, steps[1:])
				}
			}
		}
		follow(properties, strings.Split(path.property, "."))
	}
	return slots
}

func includeSlots(root *template.Node) (slots []slot) {
	macros, _ := expand.Macros(root) // A malformed macro is reported when it is expanded.
	for _, m := range macros {
		if location := m.Parameters.Get("Location"); m.Name == expand.Include && location != nil {
			slots = append(slots, slot{localPath{property: "Location"}, location})
		}
	}
	return slots
}

// defaultCode gives a SAM function that names no code the template's own folder, as SAM's tools do.
func (g *packaging) defaultCode() {
	globals := g.Root.Get("Globals", "Function")
	if len(includeSlots(g.Root.Get("Globals"))) > 0 {
		return // The snippet may name it.
	}
	eachResource(g.Root.Get("Resources"), func(r template.Field) {
		properties := r.Value.Get("Properties")
		given := slices.ContainsFunc([]string{"CodeUri", "InlineCode", "ImageUri", "Fn::Transform"}, func(key string) bool {
			return properties.Get(key) != nil || globals.Get(key) != nil
		})
		packageType, _ := properties.Get("PackageType").Scalar()
		if resourceType, _ := r.Value.Get("Type").Scalar(); resourceType == serverlessFunction && properties.Is(template.Map) && !given && packageType != "Image" {
			properties.Set("CodeUri", template.NewString("."))
		}
	})
}

func (g *packaging) path(written string) string {
	if filepath.IsAbs(written) {
		return written
	}
	return filepath.Join(g.dir, filepath.FromSlash(written))
}

func (g *packaging) pack(s slot) {
	a, err := g.asset(packKey{g.path(s.node.Text), s.content})
	if inner, ok := errors.AsType[template.Diagnostics](err); ok {
		g.faults = append(g.faults, inner...)
		return
	} else if err != nil {
		g.faults.Errorf(s.node.Pos, "%s: %v", s.property, err)
		return
	}
	if !slices.Contains(g.assets, a) {
		if g.assets = append(g.assets, a); a.nested != nil {
			g.assets, g.Warnings = append(g.assets, a.nested.assets...), append(g.Warnings, a.nested.Warnings...)
		}
	}
	value, env := template.NewString("s3://"+a.store+"/"+a.id), g.Prepared.env
	if s.https {
		value.Text = fmt.Sprintf("https://s3.%s.%s/%s/%s", cmp.Or(env.Region, "${AWS::Region}"), cmp.Or(env.URLSuffix, "${AWS::URLSuffix}"), a.store, a.id)
	} else if s.bucket != "" {
		value = template.NewMap(template.Field{Key: s.bucket, Value: template.NewString(a.store)}, template.Field{Key: s.key, Value: template.NewString(a.id)})
	}
	*s.node = *value.At(s.node.Pos)
}

// asset reads a path, once, to name it by its content.
func (k *packager) asset(from packKey) (*asset, error) {
	if a := k.packed[from]; a != nil {
		return a, nil
	}
	info, err := os.Stat(from.path)
	if errors.Is(err, os.ErrNotExist) {
		return nil, fmt.Errorf("%s does not exist", from.path)
	} else if err = cmp.Or(err, k.ctx.Err()); err != nil {
		return nil, err
	}
	a := &asset{place: place{store: storeName(k.env)}, label: from.path, stack: k.stack.Name, region: k.env.Region, ours: true, file: fileSource{Path: from.path}}
	suffix := ".zip"
	switch {
	case info.IsDir() && (from.content == asFile || from.content == asTemplate):
		return nil, fmt.Errorf("%s is a folder, but a file is needed", from.path)
	case from.content == asTemplate:
		if a.nested, err = k.template(from.path); err != nil {
			return nil, err
		}
		a.id, k.packed[from] = fmt.Sprintf("%x.template", sha256.Sum256(a.nested.Root.CompactJSON())), a
		return a, nil
	case info.IsDir() || from.content == asZip && !isZip(from.path):
		// Our own folders change with every run, and would change the code with them.
		a.content, err = archive.Zip(from.path, k.stack.outDir, ".unfold", filepath.Join(from.path, ".unfold"))
		a.file.Packaging = "zip"
	default:
		a.content, err = archive.File(from.path)
		if suffix = filepath.Ext(from.path); notInStackName.MatchString(strings.TrimPrefix(suffix, ".")) {
			suffix = ""
		}
	}
	if err != nil {
		return nil, err
	}
	if a.content.Empty() {
		return nil, fmt.Errorf("%s holds no file", from.path)
	}
	if a.digest, err = a.content.Digest(); err != nil {
		return nil, err
	}
	a.id, k.packed[from] = a.digest+suffix, a
	return a, nil
}

func isZip(path string) bool {
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	magic := make([]byte, 4)
	_, err = io.ReadFull(f, magic)
	return err == nil && string(magic) == "PK\x03\x04"
}
