package account

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"

	"github.com/unfold/unfold/internal/awsx"
	"github.com/unfold/unfold/template"
)

// Secret returns the value of an ssm-secure or secretsmanager reference. No error quotes it.
func (r *Reader) Secret(ctx context.Context, ref template.DynamicRef) (string, error) {
	if ref.Service == template.ServiceSSMSecure {
		return r.parameter(ctx, strings.TrimSuffix(ref.Name+":"+ref.Version, ":"), true)
	}
	in := &secretsmanager.GetSecretValueInput{SecretId: &ref.Name}
	if ref.Stage != "" {
		in.VersionStage = &ref.Stage
	}
	if ref.VersionID != "" {
		in.VersionId = &ref.VersionID
	}
	out, err := awsx.Client(r.session, secretsmanager.NewFromConfig).GetSecretValue(ctx, in)
	switch {
	case err != nil:
		return "", err
	case out.SecretString == nil:
		return "", errors.New("the secret holds no SecretString")
	case ref.JSONKey == "":
		return *out.SecretString, nil
	}
	return memberOf(*out.SecretString, ref.JSONKey)
}

func memberOf(secret, key string) (string, error) {
	var members map[string]json.RawMessage
	if json.Unmarshal([]byte(secret), &members) != nil { // The parser's message would quote the secret.
		return "", errors.New("the secret is not a JSON object")
	}
	raw, ok := members[key]
	if !ok {
		return "", fmt.Errorf("the secret has no key %s", key)
	}
	var text string
	if json.Unmarshal(raw, &text) != nil {
		text = string(raw)
	}
	return text, nil
}
