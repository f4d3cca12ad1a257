package macro

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/unfold/unfold/internal/awsx"
	"github.com/unfold/unfold/internal/parallel"
	"github.com/unfold/unfold/template"
	"github.com/unfold/unfold/template/expand"
)

// snippet is a file that AWS::Include names. Both routes read it: the cache key
// covers its content, and the round trip must know whether its text would survive.
type snippet struct {
	bucket, key string // empty for a file beside the template
	asset       bool
	data        []byte
	err         error
	// tree is nil if the file could not be read or parsed.
	tree *template.Node
}

// location returns where an AWS::Include points, or "" if that is not known.
func (j *job) location(m expand.Macro) string {
	if m.Name != expand.Include {
		return ""
	}
	v, _ := j.scope.Resolve(m.Parameters.Get("Location"), template.Offline)
	location, _ := v.(string)
	return location
}

// readSnippets fails only if S3 could not be asked. A refusal is kept with its
// snippet, since CloudFormation's own words for it are the ones to show.
func (j *job) readSnippets(ctx context.Context) error {
	j.snippets = map[string]*snippet{}
	var reads []func() error
	for _, m := range j.macros {
		location := j.location(m)
		if location == "" || j.snippets[location] != nil {
			continue
		}
		s := &snippet{}
		j.snippets[location] = s
		if path, ok := strings.CutPrefix(location, "s3://"); ok {
			s.bucket, s.key, _ = strings.Cut(path, "/")
			if j.req.ReadLocal != nil {
				s.data, s.asset = j.req.ReadLocal(s.bucket, s.key)
			}
		}
		reads = append(reads, func() error {
			if !s.asset {
				s.data, s.err = j.fetch(ctx, s, location, m.Pos)
			}
			if s.err == nil {
				s.tree, _ = template.Parse(location, s.data)
			} else if awsx.Passing(s.err) || errors.Is(s.err, context.DeadlineExceeded) {
				return fmt.Errorf("reading %s: %w", location, s.err)
			}
			return nil
		})
	}
	return parallel.First(parallel.Limited(16, reads, func(read func() error) error { return read() }))
}

func (j *job) fetch(ctx context.Context, s *snippet, location string, from template.Pos) ([]byte, error) {
	switch {
	case s.bucket == "" && strings.Contains(location, "://"):
		return nil, fmt.Errorf("the location %s is not of the form s3://bucket/key", location)
	case s.bucket == "":
		if !filepath.IsAbs(location) {
			location = filepath.Join(filepath.Dir(from.File), location)
		}
		f, err := os.Open(location)
		if err != nil {
			return nil, err
		}
		return readAndClose(f)
	case j.expander.opts.Session == nil:
		return nil, fmt.Errorf("%w: %s cannot be read offline", expand.ErrUnavailable, location)
	}
	ctx, cancel := context.WithTimeout(ctx, j.expander.opts.Timeout)
	defer cancel()
	out, err := awsx.GetObject(ctx, j.expander.opts.Session, &s3.GetObjectInput{Bucket: &s.bucket, Key: &s.key})
	switch awsx.Code(err) {
	case "NoSuchBucket":
		return nil, fmt.Errorf("S3 bucket [%s] does not exist.", s.bucket)
	case "NoSuchKey":
		return nil, fmt.Errorf("%s does not exist.", location)
	}
	if err != nil {
		return nil, err
	}
	return readAndClose(out.Body)
}

// readAndClose reads enough for the parser to refuse a file that is too large.
func readAndClose(r io.ReadCloser) ([]byte, error) {
	defer r.Close()
	return io.ReadAll(io.LimitReader(r, 2*template.MaxBytes+3))
}

// mustInline reports whether CloudFormation cannot be left to read a snippet: it
// could not get at it, or would spoil it.
func (j *job) mustInline(location string) bool {
	s := j.snippets[location]
	if s == nil {
		return false
	}
	text := s.tree.CompactJSON()
	outsideS3 := s.bucket == "" || (s.asset && j.req.Publish == nil)
	namesStack := bytes.Contains(text, []byte("AWS::StackName")) || bytes.Contains(text, []byte("AWS::StackId"))
	return outsideS3 || namesStack || !isASCII(location) || !isASCII(string(text))
}

// inlineSnippets merges in those that it must, and has the other assets published.
func (j *job) inlineSnippets(ctx context.Context) (*template.Node, []expand.Macro, error) {
	opts := j.localOptions()
	read := opts.Include
	inline := map[string]bool{}
	for location := range j.snippets {
		inline[location] = j.mustInline(location)
	}
	// A macro that is left in place holds up those after it in its list, so if one
	// snippet must be merged, so are all that we could read.
	anyInline := false
	for _, must := range inline {
		anyInline = anyInline || must
	}
	opts.Include = func(location string) ([]byte, error) {
		if s := j.snippets[location]; s == nil || !anyInline || (s.tree == nil && !inline[location]) {
			return nil, expand.ErrUnavailable
		}
		return read(location)
	}
	root, err := expand.Includes(j.root, opts)
	if _, incomplete := errors.AsType[*expand.IncompleteError](err); err != nil && !incomplete {
		return nil, nil, err
	}
	left, err := expand.Macros(root)
	if err != nil {
		return nil, nil, err
	}
	var assets []*snippet
	for _, m := range left {
		location := j.location(m)
		if inline[location] {
			return nil, nil, fmt.Errorf("%s: %s cannot pass through CloudFormation intact, nor be merged in first, since another macro "+
				"runs before it; list %s first", m.Pos, location, expand.Include)
		}
		if s := j.snippets[location]; s != nil && s.asset && !slices.Contains(assets, s) {
			assets = append(assets, s)
		}
	}
	return root, left, parallel.First(parallel.Each(assets, func(s *snippet) error { return j.req.Publish(ctx, s.bucket, s.key) }))
}
