package sandbox

import (
	"cmp"
	"crypto/rand"
	"math/big"
	"slices"
	"strings"

	"github.com/google/uuid"
)

const secretKind = "AWS::SecretsManager::Secret"

// A secret's Attrs hold its description, its "Versions" by ID, and its "Stages", each naming a version.
func secretsOperations() operations {
	existing := finder(findSecret)
	secret := finder(func(c *call) (table, *record, error) {
		t, s, err := findSecret(c)
		if err == nil && s.Attrs.has("DeletedDate") {
			err = fail(400, "InvalidRequestException", "You can't perform this operation on the secret because it was marked for deletion.")
		}
		return t, s, err
	})
	return operations{
		"CreateSecret":   createSecret,
		"DescribeSecret": existing.show(func(_ *call, s *record) doc { return describeSecret(s) }),
		"GetSecretValue": secret.with(getSecretValue),
		"PutSecretValue": secret.edit((*call).addSecretVersion),
		"UpdateSecret": secret.edit(func(c *call, s *record) (doc, error) {
			s.Attrs = s.Attrs.with(c.in.pick("Description", "KmsKeyId", "Type"))
			return c.addSecretVersion(s)
		}),
		"UpdateSecretVersionStage": secret.edit(moveSecretStage),
		"DeleteSecret": func(c *call) (doc, error) {
			t, s, err := findSecret(c)
			switch force := c.in.is("ForceDeleteWithoutRecovery"); {
			case err != nil && force: // A forced delete of a missing secret succeeds.
				return nil, nil
			case err != nil:
				return nil, err
			case force:
				t.delete(s.Name)
			default:
				s.Attrs["DeletedDate"] = epoch(c.now)
				t.put(s)
			}
			return doc{"ARN": s.ARN, "Name": s.Name}, nil
		},
		"RestoreSecret": existing.set("DeletedDate"),
		"ListSecrets": func(c *call) (doc, error) {
			list, next := c.table(secretKind).page("", c.in.str("NextToken"), cmp.Or(c.in.num("MaxResults"), 100), func(s *record) doc {
				if s.Attrs.has("DeletedDate") && !c.in.is("IncludePlannedDeletion") {
					return nil
				}
				return describeSecret(s)
			})
			return doc{"SecretList": list, "NextToken": next}, nil
		},
		"ReplicateSecretToRegions":     secret.edit(replicateSecret),
		"RemoveRegionsFromReplication": secret.edit(replicateSecret),
		"TagResource":                  secret.tag("Tags"),
		"UntagResource":                secret.untag("TagKeys"),
		"GetRandomPassword":            getRandomPassword,
	}
}

func findSecret(c *call) (table, *record, error) {
	t, id := c.table(secretKind), c.in.str("SecretId")
	name := c.local("secretsmanager", "secret:", id)
	if s := t.get(name[:max(0, len(name)-len("-suffix"))]); s != nil && s.ARN == id {
		return t, s, nil
	}
	if s := t.get(name); s != nil {
		return t, s, nil
	}
	return t, nil, fail(400, "ResourceNotFoundException", "Secrets Manager can't find the specified secret.")
}

func createSecret(c *call) (doc, error) {
	name, secrets := c.in.str("Name"), c.table(secretKind)
	switch s, token := secrets.get(name), c.in.str("ClientRequestToken"); {
	case !validName(name, 512, "/_+=.@-"):
		return nil, fail(400, "ValidationException", "Invalid name. Must be a valid name containing alphanumeric characters, or any of the following: -/_+=.@!")
	case s != nil && s.Attrs.has("DeletedDate"):
		return nil, fail(400, "InvalidRequestException", "You can't create this secret because a secret with this name is already scheduled for deletion.")
	case s != nil && s.Attrs.doc("Versions").has(token):
		return c.addSecretVersion(s)
	case s != nil:
		return nil, fail(400, "ResourceExistsException", "The operation failed because the secret %s already exists.", name)
	}
	attrs := c.in.pick("Description", "KmsKeyId", "Type").with(doc{"Versions": doc{}, "Stages": doc{}})
	s := secrets.add(name, c.arn("secretsmanager", "secret:"+name+"-"+randomID(6)), attrs, c.in.tags("Tags"))
	_, _ = replicateSecret(c, s)
	out, err := c.addSecretVersion(s)
	secrets.put(s)
	return out, err
}

// replicateSecret only keeps the list of regions: no replica is made.
func replicateSecret(c *call, s *record) (doc, error) {
	replicas := slices.DeleteFunc(s.Attrs.docs("ReplicationStatus"), func(r doc) bool {
		return slices.Contains(c.in.strs("RemoveReplicaRegions"), r.str("Region"))
	})
	for _, r := range c.in.docs("AddReplicaRegions") {
		replicas = append(replicas, r.with(doc{"Status": "InSync"}))
	}
	s.Attrs["ReplicationStatus"] = replicas
	return doc{"ARN": s.ARN, "ReplicationStatus": replicas}, nil
}

func (c *call) addSecretVersion(s *record) (doc, error) {
	out, value := doc{"ARN": s.ARN, "Name": s.Name}, c.in.pick("SecretString", "SecretBinary")
	if len(value) == 0 {
		return out, nil
	}
	id, versions, stages := cmp.Or(c.in.str("ClientRequestToken"), uuid.NewString()), s.Attrs.doc("Versions"), s.Attrs.doc("Stages")
	out["VersionId"] = id
	if versions.has(id) {
		if string(encode(versions[id])) != string(encode(value)) {
			return nil, fail(400, "ResourceExistsException", "You can't modify an existing version, you can only create a new version.")
		}
		return out, nil
	}
	versions[id], s.Changed = value, c.now
	labels := c.in.strs("VersionStages")
	if len(labels) == 0 {
		labels = []string{"AWSCURRENT"}
	}
	for _, label := range labels {
		if label == "AWSCURRENT" && stages.has(label) {
			stages["AWSPREVIOUS"] = stages[label]
		}
		stages[label] = id
	}
	return out, nil
}

func moveSecretStage(c *call, s *record) (doc, error) {
	label, to, stages := c.in.str("VersionStage"), c.in.str("MoveToVersionId"), s.Attrs.doc("Stages")
	switch from := stages.str(label); {
	case from != to && from != c.in.str("RemoveFromVersionId"):
		return nil, fail(400, "InvalidParameterException", "The parameter RemoveFromVersionId must name the version that has the staging label %s.", label)
	case to == "":
		delete(stages, label)
	case !s.Attrs.doc("Versions").has(to):
		return nil, fail(400, "ResourceNotFoundException", "Secrets Manager can't find the specified secret value for: %s", to)
	case label == "AWSCURRENT" && from != to:
		stages["AWSPREVIOUS"], stages[label] = from, to
	default:
		stages[label] = to
	}
	return doc{"ARN": s.ARN, "Name": s.Name}, nil
}

func stagesByVersion(s *record) map[string][]string {
	out := map[string][]string{}
	for label := range s.Attrs.doc("Stages") {
		id := s.Attrs.doc("Stages").str(label)
		out[id] = append(out[id], label)
	}
	return out
}

func describeSecret(s *record) doc {
	return s.Attrs.without("Versions", "Stages").with(doc{
		"ARN": s.ARN, "Name": s.Name, "Tags": tagList(s.Tags), "VersionIdsToStages": stagesByVersion(s),
		"CreatedDate": epoch(s.Created), "LastChangedDate": epoch(s.Changed),
	})
}

func getSecretValue(c *call, s *record) (doc, error) {
	stage := cmp.Or(c.in.str("VersionStage"), "AWSCURRENT")
	id := cmp.Or(c.in.str("VersionId"), s.Attrs.doc("Stages").str(stage))
	value := s.Attrs.doc("Versions").doc(id)
	if value == nil {
		return nil, fail(400, "ResourceNotFoundException", "Secrets Manager can't find the specified secret value for: %s", cmp.Or(id, stage))
	}
	return value.with(doc{"ARN": s.ARN, "Name": s.Name, "VersionId": id, "VersionStages": stagesByVersion(s)[id]}), nil
}

func getRandomPassword(c *call) (doc, error) {
	var (
		classes []string
		all     string
	)
	for option, class := range map[string]string{
		"ExcludeLowercase": "abcdefghijklmnopqrstuvwxyz", "ExcludeUppercase": "ABCDEFGHIJKLMNOPQRSTUVWXYZ",
		"ExcludeNumbers": "0123456789", "ExcludePunctuation": "!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~",
	} {
		kept := slices.DeleteFunc([]rune(class), func(r rune) bool { return strings.ContainsRune(c.in.str("ExcludeCharacters"), r) })
		if !c.in.is(option) && len(kept) > 0 {
			classes, all = append(classes, string(kept)), all+string(kept)
		}
	}
	if c.in.is("IncludeSpace") {
		all += " "
	}
	password := make([]byte, max(0, min(cmp.Or(c.in.num("PasswordLength"), 32), 4096)))
	if all == "" || len(password) == 0 {
		return nil, fail(400, "InvalidParameterException", "All characters have been excluded from selection.")
	}
	for i := range password {
		from := all
		if i < len(classes) && c.in.str("RequireEachIncludedType") != "false" {
			from = classes[i]
		}
		n, err := rand.Int(rand.Reader, big.NewInt(int64(len(from))))
		if err != nil {
			return nil, err
		}
		password[i] = from[n.Int64()]
	}
	return doc{"RandomPassword": string(password)}, nil
}
