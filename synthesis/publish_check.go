package synthesis

import (
	"context"
	"fmt"
	"runtime"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/ecr"

	"github.com/unfold/unfold/internal/archive"
	"github.com/unfold/unfold/internal/assethash"
	"github.com/unfold/unfold/internal/awsx"
	"github.com/unfold/unfold/internal/parallel"
	"github.com/unfold/unfold/synthesis/internal/role"
	"github.com/unfold/unfold/synthesis/internal/upload"
)

// CheckAssets returns an *InputError if the stack, as it was last prepared, has an asset that is still
// to be published and cannot be: an image while Docker is missing, or a folder that cannot be zipped.
// It does not read the folders of the hashes that are deployed, and makes a call only if it finds a fault.
func (s *Stack) CheckAssets(ctx context.Context, session *awsx.Session, deployed []string) error {
	return parallel.First(parallel.Limited(runtime.NumCPU(), s.latestAssets(), func(a *asset) error {
		obstacle := a.obstacle(deployed)
		if obstacle == nil {
			return nil
		}
		assumed, err := role.Assume(ctx, session.InRegion(a.region), nil, a.role, a.roleOptions)
		if err != nil {
			return err
		}
		if !a.isAbsent(ctx, assumed) {
			return nil
		}
		return &InputError{fmt.Errorf("%s cannot publish %s: %w", s.Name, a.label, obstacle)}
	}))
}

// obstacle returns what would stop the asset from being published from this machine.
func (a *asset) obstacle(deployed []string) error {
	isDeployed := slices.ContainsFunc(assethash.In(a.id), func(hash string) bool { return slices.Contains(deployed, hash) })
	// A plain template's folders have been read already.
	isUnreadFolder := a.file.Packaging == "zip" && a.content == nil && len(a.file.Executable) == 0
	switch {
	case a.image && !a.noRegistry:
		_, missing := findDocker()
		return missing
	case isUnreadFolder && !isDeployed:
		return archive.Check(a.resolve(a.file.Path))
	}
	return nil
}

// isAbsent reports whether publishing would have to send the asset. It leaves a failed call for publishing to report.
func (a *asset) isAbsent(ctx context.Context, session *awsx.Session) bool {
	if a.image {
		return awsx.Is(a.findImage(ctx, awsx.Client(session, ecr.NewFromConfig)), "ImageNotFoundException", "RepositoryNotFoundException")
	}
	present, err := isPresent(ctx, upload.Target{Client: awsx.S3(session), Bucket: a.store, Key: a.id})
	return !present && err == nil
}
