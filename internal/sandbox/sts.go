package sandbox

import (
	"cmp"
	"encoding/base64"
	"strings"
	"time"
)

func stsOperations() operations {
	return operations{"GetCallerIdentity": getCallerIdentity, "AssumeRole": assumeRole}
}

func getCallerIdentity(c *call) (doc, error) {
	arn := c.arn("iam", "user/sandbox")
	if role, _ := base64.StdEncoding.DecodeString(c.http.Header.Get("X-Amz-Security-Token")); strings.HasPrefix(string(role), "arn:") {
		arn = string(role)
	}
	return doc{"Account": c.account, "Arn": arn, "UserId": "AIDA" + c.account}, nil
}

// assumeRole grants any role. The credentials carry the account and the identity, so nothing is stored.
func assumeRole(c *call) (doc, error) {
	parts := strings.Split(c.in.str("RoleArn"), ":")
	if len(parts) != 6 || len(parts[4]) != 12 || !strings.HasPrefix(parts[5], "role/") {
		return nil, fail(400, "ValidationError", "%s is invalid", c.in.str("RoleArn"))
	}
	session := c.in.str("RoleSessionName")
	arn := c.box.as(parts[4], c.Region).arn("sts", "assumed-role/"+after(parts[5], "/")+"/"+session)
	life := time.Duration(cmp.Or(c.in.num("DurationSeconds"), 3600)) * time.Second
	return doc{
		"AssumedRoleUser": doc{"Arn": arn, "AssumedRoleId": "AROA" + parts[4] + ":" + session},
		"Credentials": doc{
			"AccessKeyId": "ASIA" + parts[4] + "SBOX", "SecretAccessKey": "sandbox",
			"SessionToken": base64.StdEncoding.EncodeToString([]byte(arn)),
			"Expiration":   time.Now().Add(life), // The client compares it with the real clock.
		},
	}, nil
}
