package sandbox

import "encoding/base64"

const (
	repositoryKind = "AWS::ECR::Repository"
	imageKind      = "ECR::Image"
)

// ecrOperations are enough to publish image assets. There is no registry behind them: PutImage stands for a push.
func ecrOperations() operations {
	repository := find(repositoryKind, input("repositoryName"), func(_ *call, name string) error {
		return fail(400, "RepositoryNotFoundException", "The repository with name '%s' does not exist in the registry", name)
	})
	return operations{
		"CreateRepository": func(c *call) (doc, error) {
			name := c.in.str("repositoryName")
			if c.table(repositoryKind).has(name) {
				return nil, fail(400, "RepositoryAlreadyExistsException", "The repository with name '%s' already exists in the registry", name)
			}
			arn := c.arn("ecr", "repository/"+name)
			attrs := c.in.without("tags").with(doc{"repositoryArn": arn, "registryId": c.account, "repositoryUri": c.http.Host + "/" + name})
			return doc{"repository": c.table(repositoryKind).add(name, arn, attrs, c.in.tags("tags")).Attrs}, nil
		},
		"SetRepositoryPolicy": repository.set("policyText"),
		"GetRepositoryPolicy": repository.with(func(_ *call, r *record) (doc, error) {
			if !r.Attrs.has("policyText") {
				return nil, fail(400, "RepositoryPolicyNotFoundException", "Repository policy does not exist for the repository with name '%s'", r.Name)
			}
			return r.Attrs.pick("repositoryName", "policyText"), nil
		}),
		"GetAuthorizationToken": func(c *call) (doc, error) {
			token := base64.StdEncoding.EncodeToString([]byte("AWS:sandbox-password"))
			return doc{"authorizationData": []doc{{"authorizationToken": token, "proxyEndpoint": "http://" + c.http.Host}}}, nil
		},
		"PutImage": repository.show(func(c *call, r *record) doc {
			c.table(imageKind).add(r.Name+":"+c.in.str("imageTag"), "", nil, nil)
			return nil
		}),
		"DescribeImages": repository.with(func(c *call, r *record) (doc, error) {
			var images []doc
			for _, id := range c.in.docs("imageIds") {
				if !c.table(imageKind).has(r.Name + ":" + id.str("imageTag")) {
					return nil, fail(400, "ImageNotFoundException", "The image with tag '%s' does not exist within the repository", id.str("imageTag"))
				}
				images = append(images, doc{"repositoryName": r.Name, "imageTags": []string{id.str("imageTag")}})
			}
			return doc{"imageDetails": images}, nil
		}),
	}
}
