package template

import (
	"strings"

	"github.com/google/uuid"
)

// Env holds the pseudo parameters. An empty field is an unknown value.
type Env struct {
	Account, Region, Partition, URLSuffix string
	StackName, StackID                    string
	NotificationARNs                      []string
}

// NewEnv derives the partition and URL suffix from the region, and the stack ID
// from all three arguments, so that every run agrees on it.
func NewEnv(account, region, stackName string) Env {
	env := Env{Account: account, Region: region, StackName: stackName}
	if region != "" {
		env.Partition, env.URLSuffix = partition(region)
	}
	if account != "" && region != "" && stackName != "" {
		arn := "arn:" + env.Partition + ":cloudformation:" + region + ":" + account + ":stack/" + stackName
		env.StackID = arn + "/" + uuid.NewSHA1(uuid.NameSpaceURL, []byte(arn)).String()
	}
	return env
}

func partition(region string) (name, urlSuffix string) {
	for _, p := range [...][3]string{
		{"cn-", "aws-cn", "amazonaws.com.cn"},
		{"us-gov-", "aws-us-gov", "amazonaws.com"},
		{"eusc-", "aws-eusc", "amazonaws.eu"},
		{"us-iso-", "aws-iso", "c2s.ic.gov"},
		{"us-isob-", "aws-iso-b", "sc2s.sgov.gov"},
		{"eu-isoe-", "aws-iso-e", "cloud.adc-e.uk"},
		{"us-isof-", "aws-iso-f", "csp.hci.ic.gov"},
	} {
		if strings.HasPrefix(region, p[0]) {
			return p[1], p[2]
		}
	}
	return "aws", "amazonaws.com"
}

// pseudo returns the value of every pseudo parameter.
func (env Env) pseudo() map[string]any {
	values := map[string]any{"AWS::NoValue": noValue{}, "AWS::NotificationARNs": anyList(env.NotificationARNs)}
	if env.URLSuffix == "" && env.Region != "" {
		_, env.URLSuffix = partition(env.Region)
	}
	for name, value := range map[string]string{
		"AWS::AccountId": env.Account, "AWS::Region": env.Region, "AWS::Partition": env.Partition,
		"AWS::URLSuffix": env.URLSuffix, "AWS::StackName": env.StackName, "AWS::StackId": env.StackID,
	} {
		if values[name] = value; value == "" {
			values[name] = UnknownRef(name)
		}
	}
	return values
}

func anyList(texts []string) []any {
	list := make([]any, len(texts))
	for i, text := range texts {
		list[i] = text
	}
	return list
}
