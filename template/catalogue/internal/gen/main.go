// Command gen writes the catalogue's table from the npm package
// @aws-cdk/aws-service-spec. It needs npm, unless -db names the package's
// db.json.gz.
package main

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/unfold/unfold/template/catalogue/internal/row"
)

const npmPackage = "@aws-cdk/aws-service-spec"

type database struct {
	Schema struct {
		Resource       struct{ Entities []entity }
		TypeDefinition struct{ Entities []entity }
	}
}

type entity struct {
	ID                              string `json:"$id"`
	Name                            string
	CloudFormationType              string
	CloudFormationTransform         string
	Properties, Attributes          map[string]property
	PrimaryIdentifier               []string
	CfnRefIdentifier                []string
	TagInformation                  struct{ TagPropertyName, Variant string }
	IsStateful                      bool
	Scrutinizable                   string
	AdditionalReplacementProperties [][]string
}

type property struct {
	Type                             shape
	Required                         bool
	CausesReplacement, Scrutinizable string
}

type shape struct {
	Type      string
	Element   *shape
	Types     []shape
	Reference struct {
		ID string `json:"$ref"`
	}
}

func main() {
	version := flag.String("version", "latest", "version of "+npmPackage)
	db := flag.String("db", "", "read this db.json.gz and do not run npm")
	out := flag.String("o", "types.tsv", "file to write")
	flag.Parse()
	if err := run(*version, *db, *out); err != nil {
		log.Fatal(err)
	}
}

func run(version, path, out string) error {
	if path == "" {
		dir, err := os.MkdirTemp("", "catalogue")
		if err != nil {
			return err
		}
		defer func() { _ = os.RemoveAll(dir) }()
		npm := exec.Command("npm", "install", "--ignore-scripts", "--no-audit", "--prefix", dir, npmPackage+"@"+version)
		if output, err := npm.CombinedOutput(); err != nil {
			return fmt.Errorf("npm install: %w\n%s", err, output)
		}
		path = filepath.Join(dir, "node_modules", npmPackage, "db.json.gz")
	}
	db, err := read(path)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	defs := map[string]entity{}
	for _, def := range db.Schema.TypeDefinition.Entities {
		defs[def.ID] = def
	}
	var lines []string
	for _, resource := range db.Schema.Resource.Entities {
		if resource.CloudFormationTransform != "" {
			continue // SAM's types are gone once the template is expanded
		}
		data, err := json.Marshal(convert(resource, defs))
		if err != nil {
			return err
		}
		lines = append(lines, resource.CloudFormationType+"\t"+string(data)+"\n")
	}
	slices.Sort(lines)
	return os.WriteFile(out, []byte(strings.Join(lines, "")), 0o644)
}

func read(path string) (*database, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	unzipped, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	var db database
	return &db, json.NewDecoder(unzipped).Decode(&db)
}

func convert(e entity, defs map[string]entity) row.Row {
	w := writer{defs: defs, ids: map[string]string{}, used: map[string]map[string]string{}}
	r := row.Row{
		Properties:       w.properties(e.Properties),
		Attributes:       map[string]string{},
		Definitions:      w.used,
		Primary:          e.PrimaryIdentifier,
		Ref:              e.CfnRefIdentifier,
		TagProperty:      e.TagInformation.TagPropertyName,
		TagVariant:       e.TagInformation.Variant,
		Stateful:         e.IsStateful,
		Scrutiny:         strings.TrimPrefix(e.Scrutinizable, "None"),
		PropertyScrutiny: map[string]string{},
	}
	slices.SortFunc(e.AdditionalReplacementProperties, slices.Compare)
	r.Replacement = slices.CompactFunc(e.AdditionalReplacementProperties, slices.Equal)
	for name, attr := range e.Attributes {
		r.Attributes[name] = w.shape(attr.Type)
	}
	for name, p := range e.Properties {
		if p.Scrutinizable != "" && p.Scrutinizable != "None" {
			r.PropertyScrutiny[name] = p.Scrutinizable
		}
	}
	return r
}

// writer encodes the shapes of one type and gathers the definitions they use.
type writer struct {
	defs map[string]entity
	ids  map[string]string
	used map[string]map[string]string
}

func (w writer) properties(properties map[string]property) map[string]string {
	out := map[string]string{}
	for name, p := range properties {
		flags := ""
		if p.Required {
			flags = row.Required
		}
		switch p.CausesReplacement {
		case "yes":
			flags += row.Replaces
		case "maybe":
			flags += row.MaybeReplaces
		}
		out[name] = flags + w.shape(p.Type)
	}
	return out
}

func (w writer) shape(s shape) string {
	switch s.Type {
	case "string", "integer", "number", "boolean", "json", "tag":
		return s.Type[:1]
	case "date-time":
		return "s"
	case "array":
		return "[" + w.shape(*s.Element)
	case "map":
		return "{" + w.shape(*s.Element)
	case "union":
		code := "("
		for _, option := range s.Types {
			code += w.shape(option)
		}
		return code + ")"
	case "ref":
		def := w.defs[s.Reference.ID]
		if id, seen := w.ids[def.Name]; !seen {
			w.ids[def.Name] = def.ID
			w.used[def.Name] = w.properties(def.Properties)
		} else if id != def.ID {
			log.Fatalf("one type has two definitions named %s", def.Name)
		}
		return "#" + def.Name + ";"
	}
	log.Fatalf("unknown kind of shape %q", s.Type)
	return ""
}
