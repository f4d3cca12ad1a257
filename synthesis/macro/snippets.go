package macro

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"golang.org/x/sync/errgroup"

	"github.com/unfold/unfold/internal/awsx"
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
	var group errgroup.Group
	group.SetLimit(16)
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
		group.Go(func() error {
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
	return group.Wait()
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
	case j.opts.Session == nil:
		return nil, fmt.Errorf("%w: %s cannot be read offline", expand.ErrUnavailable, location)
	}
	ctx, cancel := context.WithTimeout(ctx, j.opts.Timeout)
	defer cancel()
	in := &s3.GetObjectInput{Bucket: &s.bucket, Key: &s.key}
	out, err := awsx.S3(j.opts.Session).GetObject(ctx, in)
	if reply, ok := errors.AsType[*smithyhttp.ResponseError](err); ok && reply.Response != nil && reply.Response.Response != nil {
		if home := j.opts.Session.InRegion(reply.Response.Header.Get("X-Amz-Bucket-Region")); home != j.opts.Session {
			out, err = awsx.S3(home).GetObject(ctx, in)
		}
	}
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
	return s.bucket == "" || s.asset && j.req.Publish == nil || !isASCII(location) || !isASCII(string(text)) ||
		bytes.Contains(text, []byte("AWS::StackName")) || bytes.Contains(text, []byte("AWS::StackId"))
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
		if s := j.snippets[location]; s == nil || !anyInline || s.tree == nil && !inline[location] {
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
	var group errgroup.Group
	published := map[*snippet]bool{}
	for _, m := range left {
		location := j.location(m)
		if inline[location] {
			err = fmt.Errorf("%s: %s cannot pass through CloudFormation intact, nor be merged in first, since another macro "+
				"runs before it; list %s first", m.Pos, location, expand.Include)
			break
		}
		if s := j.snippets[location]; s != nil && s.asset && !published[s] {
			published[s] = true
			group.Go(func() error { return j.req.Publish(ctx, s.bucket, s.key) })
		}
	}
	return root, left, errors.Join(err, group.Wait())
}
