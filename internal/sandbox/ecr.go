package sandbox

import (
	"cmp"
	"encoding/base64"
)

const repositoryKind = "AWS::ECR::Repository"

// ecrOperations have no registry behind them: PutImage stands for a push.
func ecrOperations() operations {
	repository := find(repositoryKind, func(c *call) string {
		return c.local("ecr", "repository/", cmp.Or(c.in.str("repositoryName"), c.in.str("resourceArn")))
	}, func(_ *call, name string) error {
		return fail(400, "RepositoryNotFoundException", "The repository with name '%s' does not exist in the registry", name)
	})
	policy := func(noun, field string) operation {
		return repository.with(func(_ *call, r *record) (doc, error) {
			if !r.Attrs.has(field) {
				return nil, fail(400, noun+"PolicyNotFoundException", "%s policy does not exist for the repository with name '%s'", noun, r.Name)
			}
			return r.Attrs.pick("repositoryName", field), nil
		})
	}
	return operations{
		"CreateRepository": func(c *call) (doc, error) {
			name := c.in.str("repositoryName")
			if c.table(repositoryKind).has(name) {
				return nil, fail(400, "RepositoryAlreadyExistsException", "The repository with name '%s' already exists in the registry", name)
			}
			arn := c.arn("ecr", "repository/"+name)
			attrs := doc{
				"imageTagMutability": "MUTABLE", "imageScanningConfiguration": doc{"scanOnPush": false}, "encryptionConfiguration": doc{"encryptionType": "AES256"},
			}.with(c.in.without("tags")).with(doc{"repositoryArn": arn, "registryId": c.account, "repositoryUri": c.http.Host + "/" + name})
			return doc{"repository": c.table(repositoryKind).add(name, arn, attrs, c.in.tags("tags")).Attrs}, nil
		},
		"DescribeRepositories": func(c *call) (doc, error) {
			list := []doc{}
			next := any(nil)
			if !c.in.has("repositoryNames") {
				list, next = c.table(repositoryKind).page("", c.in.str("nextToken"), 100, func(r *record) doc { return r.Attrs })
			}
			for _, name := range c.in.strs("repositoryNames") {
				c.in["repositoryName"] = name
				_, r, err := repository(c)
				if err != nil {
					return nil, err
				}
				list = append(list, r.Attrs)
			}
			return doc{"repositories": list, "nextToken": next}, nil
		},
		"DeleteRepository": repository.with(func(c *call, r *record) (doc, error) {
			if c.table(imageKind).first(r.Name+":") != nil && !c.in.is("force") {
				return nil, fail(400, "RepositoryNotEmptyException", "The repository with name '%s' cannot be deleted because it still contains images", r.Name)
			}
			c.table(imageKind).deleteAll(r.Name + ":")
			c.table(repositoryKind).delete(r.Name)
			return doc{"repository": r.Attrs}, nil
		}),
		"SetRepositoryPolicy":           repository.set("policyText"),
		"GetRepositoryPolicy":           policy("Repository", "policyText"),
		"DeleteRepositoryPolicy":        repository.set("policyText"),
		"PutLifecyclePolicy":            repository.set("lifecyclePolicyText"),
		"GetLifecyclePolicy":            policy("Lifecycle", "lifecyclePolicyText"),
		"DeleteLifecyclePolicy":         repository.set("lifecyclePolicyText"),
		"PutImageScanningConfiguration": repository.set("imageScanningConfiguration"),
		"PutImageTagMutability":         repository.set("imageTagMutability", "imageTagMutabilityExclusionFilters"),
		"TagResource":                   repository.tag("tags"),
		"UntagResource":                 repository.untag("tagKeys"),
		"ListTagsForResource":           repository.listTags("tags"),
		"GetAuthorizationToken": func(c *call) (doc, error) {
			token := base64.StdEncoding.EncodeToString([]byte("AWS:sandbox-password"))
			return doc{"authorizationData": []doc{{"authorizationToken": token, "proxyEndpoint": "http://" + c.http.Host}}}, nil
		},
		"PutImage":         repository.show(putImage),
		"DescribeImages":   repository.with(describeImages),
		"BatchGetImage":    repository.show(batchGetImage),
		"BatchDeleteImage": repository.show(batchDeleteImage),
	}
}
