// Package logs serves CloudWatch Logs' resource types.
package logs

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs/types"

	"github.com/unfold/unfold/deployment/internal/provider"
	"github.com/unfold/unfold/deployment/internal/provider/kit"
	"github.com/unfold/unfold/internal/awsx"
)

const notFound = "ResourceNotFoundException"

func client(c *kit.Call) *cloudwatchlogs.Client {
	return awsx.Client(c.AWS, cloudwatchlogs.NewFromConfig)
}

type group struct {
	cloudwatchlogs.CreateLogGroupInput
	RetentionInDays                  *int32
	BearerTokenAuthenticationEnabled *bool
	DataProtectionPolicy             *string `cfn:"json"`
	FieldIndexPolicies               []any
}

// LogGroup serves AWS::Logs::LogGroup.
func LogGroup() provider.Provider {
	return kit.New(kit.Spec[group]{
		Type:     "AWS::Logs::LogGroup",
		Name:     kit.Naming{Property: "LogGroupName", Max: 512},
		Defaults: `{"BearerTokenAuthenticationEnabled": false, "DeletionProtectionEnabled": false}`,
		Gone:     []string{notFound},
		Taken:    []string{"ResourceAlreadyExistsException"},
		NotYet:   map[string]time.Duration{"OperationAbortedException": time.Minute},
		Tags:     groupTags(),
		Create: func(ctx context.Context, op *kit.Op[group]) (provider.Result, error) {
			in := op.P.CreateLogGroupInput
			in.LogGroupName, in.Tags = &op.Name, op.NewTags()
			if aws.ToString(in.KmsKeyId) == "" {
				in.KmsKeyId = nil
			}
			if _, err := client(op.Call).CreateLogGroup(ctx, &in); err != nil {
				return kit.Fail(err)
			}
			return groupResult(op.Call, op.Name), nil
		},
		Finish: func(ctx context.Context, op *kit.Op[group]) error { return settings(ctx, op).InOrder() },
		Read: func(ctx context.Context, op *kit.Op[group]) (provider.Result, error) {
			if _, err := describe(ctx, op.Call); err != nil {
				return kit.Fail(err)
			}
			return groupResult(op.Call, op.Current.ID), nil
		},
		Update: updateGroup,
		Delete: func(ctx context.Context, op *kit.Op[group]) error {
			return kit.Err(client(op.Call).DeleteLogGroup(ctx, &cloudwatchlogs.DeleteLogGroupInput{LogGroupName: op.ID()}))
		},
		Needs: kit.Needs{
			ARN:      "logs:log-group:% logs:log-group:%:*",
			Always:   "logs:ListTagsForResource TagResource",
			Life:     "logs:CreateLogGroup DeleteLogGroup",
			Update:   "logs:UntagResource",
			Unscoped: "logs:DescribeLogGroups",
			With: map[string]string{
				"BearerTokenAuthenticationEnabled": "logs:PutBearerTokenAuthentication",
				"DataProtectionPolicy":             "logs:PutDataProtectionPolicy DeleteDataProtectionPolicy",
				"DeletionProtectionEnabled":        "logs:PutLogGroupDeletionProtection",
				"KmsKeyId":                         "logs:AssociateKmsKey DisassociateKmsKey",
				"RetentionInDays":                  "logs:PutRetentionPolicy DeleteRetentionPolicy",
			},
			UnscopedWith: map[string]string{"FieldIndexPolicies": "logs:PutIndexPolicy DeleteIndexPolicy"},
		},
	})
}

func groupResult(c *kit.Call, name string) provider.Result {
	return kit.Made(name, name, "Arn", c.ARN("logs", "log-group:"+name+":*"))
}

// groupARN lacks the ":*" of the Arn attribute, which the API refuses.
func groupARN(c *kit.Call) *string { return new(c.ARN("logs", "log-group:"+c.Current.ID)) }

// describe needs only the first page: groups are sorted, so a name comes before all that extend it.
func describe(ctx context.Context, c *kit.Call) (*types.LogGroup, error) {
	out, err := client(c).DescribeLogGroups(ctx, &cloudwatchlogs.DescribeLogGroupsInput{LogGroupNamePrefix: c.ID()})
	if err != nil {
		return nil, err
	}
	for _, g := range out.LogGroups {
		if aws.ToString(g.LogGroupName) == c.Current.ID {
			return &g, nil
		}
	}
	return nil, provider.ErrNotFound
}

func updateGroup(ctx context.Context, op *kit.Op[group]) error {
	c, p := client(op.Call), op.P
	var steps kit.Steps
	steps.If(op.Changed("LogGroupClass"), func() error {
		live, err := describe(ctx, op.Call)
		if err == nil && cmp.Or(live.LogGroupClass, types.LogGroupClassStandard) != cmp.Or(p.LogGroupClass, types.LogGroupClassStandard) {
			return errors.New("a log group's LogGroupClass cannot change: give it a new name or logical ID")
		}
		return err
	})
	steps.Apply(op.Change("KmsKeyId"), func() error {
		if aws.ToString(p.KmsKeyId) == "" {
			return kit.Err(c.DisassociateKmsKey(ctx, &cloudwatchlogs.DisassociateKmsKeyInput{LogGroupName: op.ID()}))
		}
		return kit.Err(c.AssociateKmsKey(ctx, &cloudwatchlogs.AssociateKmsKeyInput{LogGroupName: op.ID(), KmsKeyId: p.KmsKeyId}))
	})
	steps.Apply(op.Change("DeletionProtectionEnabled"), func() error {
		return kit.Err(c.PutLogGroupDeletionProtection(ctx, &cloudwatchlogs.PutLogGroupDeletionProtectionInput{LogGroupIdentifier: op.ID(), DeletionProtectionEnabled: p.DeletionProtectionEnabled}))
	})
	return append(steps, settings(ctx, op)...).InOrder()
}

// settings write what CreateLogGroup cannot. They go in turn, since Logs aborts concurrent writes to a group.
func settings(ctx context.Context, op *kit.Op[group]) kit.Steps {
	c, p := client(op.Call), op.P
	var steps kit.Steps
	steps.Apply(op.Change("RetentionInDays"), func() error {
		if p.RetentionInDays == nil {
			return kit.Err(c.DeleteRetentionPolicy(ctx, &cloudwatchlogs.DeleteRetentionPolicyInput{LogGroupName: op.ID()}))
		}
		return kit.Err(c.PutRetentionPolicy(ctx, &cloudwatchlogs.PutRetentionPolicyInput{LogGroupName: op.ID(), RetentionInDays: p.RetentionInDays}))
	})
	steps.Apply(op.Change("DataProtectionPolicy"), func() error {
		if p.DataProtectionPolicy == nil || *p.DataProtectionPolicy == "{}" {
			return kit.Ignore(kit.Err(c.DeleteDataProtectionPolicy(ctx, &cloudwatchlogs.DeleteDataProtectionPolicyInput{LogGroupIdentifier: op.ID()})), notFound)
		}
		return kit.Err(c.PutDataProtectionPolicy(ctx, &cloudwatchlogs.PutDataProtectionPolicyInput{LogGroupIdentifier: op.ID(), PolicyDocument: p.DataProtectionPolicy}))
	})
	steps.Apply(op.Change("FieldIndexPolicies"), func() error {
		switch len(p.FieldIndexPolicies) {
		case 0:
			return kit.Ignore(kit.Err(c.DeleteIndexPolicy(ctx, &cloudwatchlogs.DeleteIndexPolicyInput{LogGroupIdentifier: op.ID()})), notFound)
		case 1:
			document, err := kit.Document(p.FieldIndexPolicies[0])
			if err != nil {
				return err
			}
			return kit.Err(c.PutIndexPolicy(ctx, &cloudwatchlogs.PutIndexPolicyInput{LogGroupIdentifier: op.ID(), PolicyDocument: &document}))
		}
		return errors.New("property FieldIndexPolicies takes one policy at most")
	})
	steps.Apply(op.Change("BearerTokenAuthenticationEnabled"), func() error {
		return kit.Err(c.PutBearerTokenAuthentication(ctx, &cloudwatchlogs.PutBearerTokenAuthenticationInput{LogGroupIdentifier: op.ID(), BearerTokenAuthenticationEnabled: p.BearerTokenAuthenticationEnabled}))
	})
	return steps
}

func groupTags() *kit.Tagging {
	return &kit.Tagging{
		List: func(ctx context.Context, c *kit.Call) (map[string]string, error) {
			out, err := client(c).ListTagsForResource(ctx, &cloudwatchlogs.ListTagsForResourceInput{ResourceArn: groupARN(c)})
			if err != nil {
				return nil, err
			}
			return out.Tags, nil
		},
		Add: func(ctx context.Context, c *kit.Call, tags map[string]string) error {
			return kit.Err(client(c).TagResource(ctx, &cloudwatchlogs.TagResourceInput{ResourceArn: groupARN(c), Tags: tags}))
		},
		Remove: func(ctx context.Context, c *kit.Call, keys []string) error {
			return kit.Err(client(c).UntagResource(ctx, &cloudwatchlogs.UntagResourceInput{ResourceArn: groupARN(c), TagKeys: keys}))
		},
	}
}
