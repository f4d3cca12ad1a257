package synthesis

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/unfold/unfold/internal/archive"
	"github.com/unfold/unfold/internal/awsx"
	"github.com/unfold/unfold/internal/lazyregexp"
	"github.com/unfold/unfold/internal/projectfile"
	"github.com/unfold/unfold/synthesis/internal/role"
	"github.com/unfold/unfold/template"
)

// asset is one file or image, bound for one place.
type asset struct {
	place
	label, stack string
	region       string // empty for the session's own
	ours         bool   // the bucket or repository is unfold's
	role         string
	roleOptions  awsx.RoleOptions

	dir  string // what the source's paths are relative to
	file fileSource
	img  imageSource
	// localImage names an image that the Docker engine already holds.
	localImage string
	// noRegistry says that the account is a stand-in to which no image can be pushed.
	noRegistry bool

	// A plain template's asset has been read already, to make its key.
	content *archive.Source
	digest  string
	// nested is set if the asset is a packaged template.
	nested *Prepared
}

// place is a bucket and a key, or a repository and a tag.
type place struct {
	image     bool
	store, id string
}

type fileSource struct {
	Path, Packaging string
	Executable      []string
}

type imageSource struct {
	Directory, DockerFile, DockerBuildTarget, DockerBuildSSH, NetworkMode, Platform string
	Executable, DockerOutputs                                                       []string
	DockerBuildArgs, DockerBuildContexts, DockerBuildSecrets                        map[string]string
	CacheFrom                                                                       []cacheOption
	CacheTo                                                                         *cacheOption
	CacheDisabled                                                                   bool
}

type cacheOption struct {
	Type   string
	Params map[string]string
}

type assetEntry struct {
	DisplayName  string
	Source       json.RawMessage
	Destinations map[string]struct {
		BucketName, ObjectKey, RepositoryName, ImageTag string
		Region, AssumeRoleARN, AssumeRoleExternalID     string
		AssumeRoleAdditionalOptions                     json.RawMessage
	}
}

// storeName is the name of both our bucket and our repository. It has placeholders where env is unknown.
func storeName(env template.Env) string {
	return role.Substitute(ourPrefix+"${AWS::AccountId}-${AWS::Region}", env)
}

const ourPrefix = "unfold-assets-"

// defaultStore matches the name that CDK's bootstrap gives its bucket or repository, under any qualifier.
var defaultStore = lazyregexp.New(`^cdk-([A-Za-z0-9_-]{1,10}?)-(?:container-)?assets-(.+)$`)

// readAssets adds the assets of one manifest, other than the stack's own template, and returns the
// qualifiers of the CDK buckets and repositories that ours stand in for.
func (p *Prepared) readAssets(path string) (qualifiers []string, err error) {
	var m struct{ Files, DockerImages map[string]assetEntry }
	if err := projectfile.ReadJSON(path, &m); err != nil {
		return nil, err
	}
	for i, entries := range []map[string]assetEntry{m.Files, m.DockerImages} {
		for _, id := range slices.Sorted(maps.Keys(entries)) {
			entry := entries[id]
			source := asset{place: place{image: i == 1}, label: cmp.Or(entry.DisplayName, id), stack: p.stack.Name, dir: filepath.Dir(path),
				noRegistry: p.stack.Packaging.NoRegistry}
			if err := source.readSource(entry.Source); err != nil {
				return nil, fmt.Errorf("%s: asset %q: %w", path, source.label, err)
			}
			for _, name := range slices.Sorted(maps.Keys(entry.Destinations)) {
				a := source
				to := entry.Destinations[name]
				a.store = role.Substitute(to.BucketName+to.RepositoryName, p.env)
				a.id = role.Substitute(to.ObjectKey+to.ImageTag, p.env)
				if a.store == "" || a.id == "" {
					return nil, fmt.Errorf("%s: asset %q: its destination %q is incomplete", path, a.label, name)
				}
				a.region = cmp.Or(to.Region, p.env.Region)
				if match := defaultStore().FindStringSubmatch(a.store); match != nil && ourPrefix+match[2] == storeName(p.env) {
					a.ours = true
					a.store = storeName(p.env)
					qualifiers = append(qualifiers, match[1])
				} else {
					a.role = role.Substitute(to.AssumeRoleARN, p.env)
					if a.roleOptions, err = role.Options(to.AssumeRoleExternalID, to.AssumeRoleAdditionalOptions); err != nil {
						return nil, fmt.Errorf("%s: asset %q: %w", path, a.label, err)
					}
				}
				if a.image || a.resolve(a.file.Path) != p.stack.TemplateFile {
					p.assets = append(p.assets, &a)
				}
			}
		}
	}
	return qualifiers, nil
}

// readSource refuses a field that it does not know, since the asset would be built without it.
func (a *asset) readSource(source json.RawMessage) error {
	var into any = &a.file
	if a.image {
		into = &a.img
	}
	d := json.NewDecoder(bytes.NewReader(source))
	d.DisallowUnknownFields()
	switch err := d.Decode(into); {
	case err != nil:
		return fmt.Errorf("this version of unfold cannot read its source: %w", err)
	case a.file.Packaging != "" && a.file.Packaging != "file" && a.file.Packaging != "zip":
		return fmt.Errorf("this version of unfold does not know the packaging %q", a.file.Packaging)
	case a.file.Path+a.img.Directory == "" && len(a.file.Executable)+len(a.img.Executable) == 0:
		return fmt.Errorf("its source has neither a path nor an executable")
	}
	return nil
}

// resolve finds a source, which is only read, and may lie outside the assembly if it was not staged.
func (a *asset) resolve(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(a.dir, filepath.FromSlash(path))
}
