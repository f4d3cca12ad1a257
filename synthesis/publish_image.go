package synthesis

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ecr"
	"github.com/aws/aws-sdk-go-v2/service/ecr/types"

	"github.com/unfold/unfold/internal/awsx"
)

type repositoryKey string

func (p *Publisher) publishImage(ctx context.Context, session *awsx.Session, a *asset) error {
	client := awsx.Client(session, ecr.NewFromConfig)
	check := func() error {
		_, err := client.DescribeImages(ctx, &ecr.DescribeImagesInput{RepositoryName: &a.store, ImageIds: []types.ImageIdentifier{{ImageTag: &a.id}}})
		return err
	}
	switch err := check(); {
	case a.ours && awsx.Is(err, "RepositoryNotFoundException"):
		if err := p.once(ctx, repositoryKey(a.store), func() error { return ensureRepository(ctx, session, a.store) }); err != nil {
			return err
		}
	case !awsx.Is(err, "ImageNotFoundException"):
		return err
	}
	docker := cmp.Or(os.Getenv("CDK_DOCKER"), "docker")
	if _, err := exec.LookPath(docker); err != nil {
		return fmt.Errorf("an image needs Docker, or CDK_DOCKER set to a command like it: %w", err)
	}
	// One at a time: Docker keeps one login for each registry, and builds in parallel by itself.
	if err := p.builds.Acquire(ctx, 1); err != nil {
		return err
	}
	defer p.builds.Release(1)
	return p.report(a, func() error {
		registry, err := login(ctx, client, docker)
		if err != nil {
			return err
		}
		name := registry + "/" + a.store + ":" + a.id
		if err := a.build(ctx, docker, name); err != nil {
			return err
		}
		// Tags are immutable, so the push fails if another run has made it meanwhile.
		if _, err := runProgram(ctx, "", "", []string{docker, "push", name}); err != nil && check() != nil {
			return err
		}
		return nil
	})
}

// login comes before the build, whose base image may be in the same registry.
func login(ctx context.Context, client *ecr.Client, docker string) (registry string, err error) {
	out, err := client.GetAuthorizationToken(ctx, &ecr.GetAuthorizationTokenInput{})
	if err != nil {
		return "", err
	}
	if len(out.AuthorizationData) == 0 {
		return "", errors.New("ECR gave no authorization token")
	}
	token, err := base64.StdEncoding.DecodeString(aws.ToString(out.AuthorizationData[0].AuthorizationToken))
	if err != nil {
		return "", fmt.Errorf("reading ECR's authorization token: %w", err)
	}
	user, password, _ := strings.Cut(string(token), ":")
	endpoint := aws.ToString(out.AuthorizationData[0].ProxyEndpoint)
	registry = strings.TrimPrefix(strings.TrimPrefix(endpoint, "https://"), "http://")
	_, err = runProgram(ctx, "", password, []string{docker, "login", "--username", user, "--password-stdin", registry})
	return registry, err
}

// build leaves a local image with the given name.
func (a *asset) build(ctx context.Context, docker, name string) error {
	s := a.img
	if len(s.Executable) > 0 {
		built, err := runProgram(ctx, a.dir, "", s.Executable)
		if err == nil {
			_, err = runProgram(ctx, "", "", []string{docker, "tag", built, name})
		}
		return err
	}
	args := []string{docker, "build", "--tag", name}
	add := func(flag string, values ...string) {
		for _, value := range values {
			if value != "" {
				args = append(args, flag, value)
			}
		}
	}
	add("--build-arg", pairs("%s=%s", s.DockerBuildArgs)...)
	add("--build-context", pairs("%s=%s", s.DockerBuildContexts)...)
	add("--secret", pairs("id=%s,%s", s.DockerBuildSecrets)...)
	add("--ssh", s.DockerBuildSSH)
	add("--target", s.DockerBuildTarget)
	add("--file", s.DockerFile)
	add("--network", s.NetworkMode)
	add("--platform", s.Platform)
	add("--output", s.DockerOutputs...)
	for _, from := range s.CacheFrom {
		add("--cache-from", from.String())
	}
	if s.CacheTo != nil {
		add("--cache-to", s.CacheTo.String())
	}
	if s.CacheDisabled {
		args = append(args, "--no-cache")
	}
	// Lambda refuses the image index that attestations would make.
	_, err := runProgram(ctx, a.resolve(s.Directory), "", append(args, "."), "BUILDX_NO_DEFAULT_ATTESTATIONS=1")
	return err
}

func (c cacheOption) String() string {
	return strings.Join(append([]string{"type=" + c.Type}, pairs("%s=%s", c.Params)...), ",")
}

func pairs(format string, m map[string]string) (list []string) {
	for _, key := range slices.Sorted(maps.Keys(m)) {
		list = append(list, fmt.Sprintf(format, key, m[key]))
	}
	return list
}
