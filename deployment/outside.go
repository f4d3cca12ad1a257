package deployment

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	cfntypes "github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	ssmtypes "github.com/aws/aws-sdk-go-v2/service/ssm/types"

	"github.com/unfold/unfold/internal/awsx"
	"github.com/unfold/unfold/state"
)

// missingError is the answer to a question about something that is not there.
type missingError string

func (e missingError) Error() string { return string(e) }

func missing(format string, args ...any) error { return missingError(fmt.Sprintf(format, args...)) }

// answer reads what a template asks of the world outside its stack.
func (s *site) answer(ctx context.Context, q state.Question) (string, error) {
	switch q.Kind {
	case state.AskSSM:
		return s.readSSM(ctx, q.Name, false)
	case state.AskZones:
		return s.zones(ctx, q.Region)
	case state.AskExport:
		return s.readExport(ctx, q.Name)
	}
	return s.readOutput(ctx, q)
}

func (s *site) readSSM(ctx context.Context, name string, secure bool) (string, error) {
	out, err := awsx.Client(s.env.AWS, ssm.NewFromConfig).GetParameters(ctx, &ssm.GetParametersInput{Names: []string{name}, WithDecryption: &secure})
	switch {
	case err != nil:
		return "", err
	case len(out.Parameters) == 0:
		return "", missing("Unable to fetch parameters [%s] from parameter store for this account", name)
	case !secure && out.Parameters[0].Type == ssmtypes.ParameterTypeSecureString:
		return "", fmt.Errorf("the SSM parameter %s is a SecureString, which only an ssm-secure reference may read", name)
	}
	return aws.ToString(out.Parameters[0].Value), nil
}

// zones follows Fn::GetAZs: the zones that have a default subnet, or all of them if none has.
func (s *site) zones(ctx context.Context, region string) (string, error) {
	client := awsx.Client(s.env.AWS.InRegion(region), ec2.NewFromConfig)
	var all, withDefault []string
	filter := func(name, value string) []ec2types.Filter {
		return []ec2types.Filter{{Name: &name, Values: []string{value}}}
	}
	err := together(func() error {
		out, err := client.DescribeAvailabilityZones(ctx, &ec2.DescribeAvailabilityZonesInput{Filters: filter("zone-type", "availability-zone")})
		for i := 0; err == nil && i < len(out.AvailabilityZones); i++ {
			all = append(all, aws.ToString(out.AvailabilityZones[i].ZoneName))
		}
		return err
	}, func() error {
		out, err := client.DescribeSubnets(ctx, &ec2.DescribeSubnetsInput{Filters: filter("default-for-az", "true")})
		for i := 0; err == nil && i < len(out.Subnets); i++ {
			withDefault = append(withDefault, aws.ToString(out.Subnets[i].AvailabilityZone))
		}
		return err
	})
	if len(withDefault) > 0 {
		all = slices.DeleteFunc(all, func(zone string) bool { return !slices.Contains(withDefault, zone) })
	}
	slices.Sort(all)
	return strings.Join(all, ","), err
}

// readExport looks in our state, and then among CloudFormation's exports.
func (s *site) readExport(ctx context.Context, name string) (string, error) {
	records, unread := s.allRecords(ctx)
	for _, record := range records {
		if value, ok := exportsOf(record.Frames)[name]; ok {
			return value, nil
		}
	}
	if unread != nil {
		return "", unread
	}
	exports, err := s.foreignExports(ctx)
	if value, ok := exports[name]; ok || err != nil {
		return value, err
	}
	return "", missing("No export named %s found", name)
}

func (s *site) allRecords(ctx context.Context) ([]*state.Record, error) {
	return s.records.get(struct{}{}, func() ([]*state.Record, error) { return s.stacks.All(ctx) })
}

func (s *site) foreignExports(ctx context.Context) (map[string]string, error) {
	return s.cfnExports.get(struct{}{}, func() (map[string]string, error) {
		exports := map[string]string{}
		pages := cloudformation.NewListExportsPaginator(awsx.Client(s.env.AWS, cloudformation.NewFromConfig), &cloudformation.ListExportsInput{})
		for pages.HasMorePages() {
			page, err := pages.NextPage(ctx)
			if err != nil {
				return nil, err
			}
			for _, export := range page.Exports {
				exports[aws.ToString(export.Name)] = aws.ToString(export.Value)
			}
		}
		return exports, nil
	})
}

// placeOf is where the stack that a question names lives.
func (s *site) placeOf(q state.Question) place {
	there := s.place
	if role, err := arn.Parse(q.RoleARN); err == nil {
		there.account = role.AccountID
	}
	if q.Region != "" {
		there.region = q.Region
	}
	return there
}

// readOutput looks in our state, and then asks CloudFormation. The template's
// role may grant no more than DescribeStacks, so a --role-arn for that account
// reads the state if there is one.
func (s *site) readOutput(ctx context.Context, q state.Question) (string, error) {
	there := s.placeOf(q)
	asker := s.env.AWS
	if q.RoleARN != "" {
		asker = asker.AssumeRole(q.RoleARN, awsx.RoleOptions{})
	}
	asker = asker.InRegion(there.region)
	reader := asker
	if own, err := s.Session(there.account); err == nil && own != s.opts.Session {
		reader = own.InRegion(there.region)
	} else if there.account == s.account {
		reader = s.env.AWS.InRegion(there.region)
	}
	store, err := s.stateStore(ctx, reader, there)
	if err != nil {
		return "", err
	}
	snap, unread := state.Stacks{Store: store, Account: there.account, Region: there.region}.Read(ctx, q.Stack)
	if unread != nil && !awsx.Denied(unread) {
		return "", unread
	}
	if unread == nil && snap.Frames[state.Root] != nil {
		if out, ok := snap.Outputs()[q.Name]; ok {
			return out.Value, nil
		}
		return "", noSuchOutput(q)
	}

	stack, err := describeStack(ctx, asker, q.Stack)
	if err != nil {
		return "", err
	}
	if stack == nil {
		return "", errors.Join(missing("Stack %s does not exist in account %s, region %s", q.Stack, there.account, there.region), unread)
	}
	for _, out := range stack.Outputs {
		if aws.ToString(out.OutputKey) == q.Name {
			return aws.ToString(out.OutputValue), nil
		}
	}
	return "", noSuchOutput(q)
}

func noSuchOutput(q state.Question) error {
	return missing("Stack %s has no output %s", q.Stack, q.Name)
}

// describeStack returns CloudFormation's stack of that name, or nil.
func describeStack(ctx context.Context, session *awsx.Session, name string) (*cfntypes.Stack, error) {
	out, err := awsx.Client(session, cloudformation.NewFromConfig).DescribeStacks(ctx, &cloudformation.DescribeStacksInput{StackName: &name})
	if awsx.Is(err, "ValidationError") && strings.Contains(err.Error(), "does not exist") {
		return nil, nil
	}
	if err != nil || len(out.Stacks) == 0 {
		return nil, err
	}
	return &out.Stacks[0], nil
}
