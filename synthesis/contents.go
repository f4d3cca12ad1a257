package synthesis

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/unfold/unfold/internal/archive"
)

// lastPrepare is what a stack remembers of its last [Stack.Prepare]. A stack that was made by hand has none.
type lastPrepare struct {
	prepared atomic.Pointer[Prepared]
	sources  atomic.Pointer[[]string]
}

// Sources returns the local paths that a plain template named at its last [Stack.Prepare], even if
// that failed: nested templates, snippets, and folders of code as they are before any build.
func (s *Stack) Sources() []string {
	if s.latest == nil || s.latest.sources.Load() == nil {
		return nil
	}
	return slices.Clone(*s.latest.sources.Load())
}

func (s *Stack) latestAssets() []*asset {
	if s.latest == nil || s.latest.prepared.Load() == nil {
		return nil
	}
	return s.latest.prepared.Load().assets
}

// AssetSource says where the asset whose key or tag a text mentions comes from: a plain template's
// local path, or the name that an app gave it. It knows the assets of the last [Stack.Prepare].
func (s *Stack) AssetSource(text string) (source string, found bool) {
	for _, a := range s.latestAssets() {
		if strings.Contains(text, a.id) {
			return a.label, true
		}
	}
	return "", false
}

// ReadAsset is [Prepared.ReadLocal] for the last [Stack.Prepare].
func (s *Stack) ReadAsset(bucket, key string) ([]byte, bool) {
	if len(s.latestAssets()) == 0 {
		return nil, false
	}
	return s.latest.prepared.Load().ReadLocal(bucket, key)
}

// Unpack writes into dir the files of the zip that is bound for a bucket and key, over any of the
// same names. It reports false if no asset is bound there.
func (p *Prepared) Unpack(ctx context.Context, bucket, key, dir string) (found bool, err error) {
	a := p.find(bucket, key)
	if a == nil {
		return false, nil
	}
	content, err := a.source(ctx)
	if err != nil {
		return true, err
	}
	if a.file.Packaging == "zip" && len(a.file.Executable) == 0 {
		return true, content.CopyTo(dir)
	}
	var data bytes.Buffer
	if _, err := content.Write(&data); err != nil {
		return true, err
	}
	if err := archive.Unzip(data.Bytes(), dir); err != nil {
		return true, fmt.Errorf("unpacking %s: %w", a.label, err)
	}
	return true, nil
}
