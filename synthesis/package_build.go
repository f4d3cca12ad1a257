package synthesis

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/unfold/unfold/template"
)

// warnOfBuilds warns of SAM sources that look as if they need `sam build`, which we do not run.
func (g *packaging) warnOfBuilds() {
	const advice = "unfold builds nothing: run sam build, and deploy .aws-sam/build/template.yaml"
	if strings.Contains(filepath.ToSlash(g.dir), ".aws-sam/") {
		return
	}
	seen := map[string]bool{}
	eachResource(g.Root.Get("Resources"), func(r template.Field) {
		resourceType, _ := r.Value.Get("Type").Scalar()
		if resourceType != serverlessFunction && resourceType != serverlessLayer {
			return
		}
		source := r.Value.Get("Properties", localPaths(resourceType)[0].property)
		if source == nil && resourceType == serverlessFunction && r.Value.Get("Properties", "InlineCode") == nil {
			source = g.Root.Get("Globals", "Function", "CodeUri")
		}
		packageType, _ := r.Value.Get("Properties", "PackageType").Scalar()
		if dockerfile := r.Value.Get("Metadata", "Dockerfile"); dockerfile != nil && packageType == "Image" && r.Value.Get("Properties", "ImageUri") == nil {
			g.faults.Errorf(dockerfile.Pos, "%s is built from a Dockerfile, which unfold does only for CDK assets: push the image and set ImageUri", r.Key)
			return
		}
		if !source.Is(template.String) || !isLocal(source.Text) {
			return
		}
		dir := g.path(source.Text)
		if method := r.Value.Get("Metadata", "BuildMethod"); method != nil {
			g.Warnings.Warnf(method.Pos, "%s has a BuildMethod, but %s", r.Key, advice)
		} else if file := unbuilt(dir); file != "" && !seen[dir] {
			g.Warnings.Warnf(source.Pos, "%s needs a build, by its %s, but %s", source.Text, file, advice)
		} else if len(seen) == 0 && isDir(filepath.Join(g.dir, ".aws-sam", "build")) {
			g.Warnings.Warnf(source.Pos, "the sources are packaged as they are, although .aws-sam/build exists; %s", advice)
		}
		seen[dir] = true
	})
}

// unbuilt returns the file that shows a folder to lack its dependencies or its binary, or "".
func unbuilt(dir string) string {
	entries, _ := os.ReadDir(dir)
	has := func(suffix string) bool {
		return slices.ContainsFunc(entries, func(e os.DirEntry) bool { return strings.HasSuffix(e.Name(), suffix) })
	}
	var npm struct{ Dependencies map[string]string }
	if readJSON(filepath.Join(dir, "package.json"), &npm) == nil && len(npm.Dependencies) > 0 && !has("node_modules") {
		return "package.json"
	}
	requirements, _ := os.ReadFile(filepath.Join(dir, "requirements.txt"))
	for line := range strings.Lines(string(requirements)) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' && !has(".dist-info") {
			return "requirements.txt"
		}
	}
	for _, kind := range [][2]string{
		{"Gemfile", "vendor"}, {"go.mod", "bootstrap"}, {"Cargo.toml", "bootstrap"},
		{"pom.xml", "lib"}, {"build.gradle", "lib"}, {"build.gradle.kts", "lib"}, {".csproj", ".dll"},
	} {
		if source, built := kind[0], kind[1]; has(source) && !has(built) {
			return source
		}
	}
	return ""
}
