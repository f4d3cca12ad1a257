package fault_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/apigatewayv2"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/route53"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/smithy-go"

	"github.com/unfold/unfold/internal/sandbox/fault"
	"github.com/unfold/unfold/internal/testkit"
)

func failure[T any](_ T, err error) error { return err }

func serve(t *testing.T, f fault.Fault) (*testkit.Server, aws.Config) {
	s := testkit.Start(t, fault.Inject(func(fault.Call) fault.Fault { return f }))
	cfg := s.Config.Copy()
	cfg.Retryer = func() aws.Retryer { return aws.NopRetryer{} }
	return s, cfg
}

func TestEveryProtocolIsNamedAndRefusedInItsOwnForm(t *testing.T) {
	ctx, x := t.Context(), new("x")
	calls := map[string]func(aws.Config) error{
		"s3:GetObject x/x": func(c aws.Config) error {
			return failure(s3.NewFromConfig(c).GetObject(ctx, &s3.GetObjectInput{Bucket: x, Key: x}))
		},
		"sqs:GetQueueUrl x": func(c aws.Config) error {
			return failure(sqs.NewFromConfig(c).GetQueueUrl(ctx, &sqs.GetQueueUrlInput{QueueName: x}))
		},
		"iam:GetRole x": func(c aws.Config) error {
			return failure(iam.NewFromConfig(c).GetRole(ctx, &iam.GetRoleInput{RoleName: x}))
		},
		"lambda:GetAlias x/x": func(c aws.Config) error {
			return failure(lambda.NewFromConfig(c).GetAlias(ctx, &lambda.GetAliasInput{FunctionName: x, Name: x}))
		},
		"apigateway:GetApi x": func(c aws.Config) error {
			return failure(apigatewayv2.NewFromConfig(c).GetApi(ctx, &apigatewayv2.GetApiInput{ApiId: x}))
		},
		"route53:GetChange x": func(c aws.Config) error {
			return failure(route53.NewFromConfig(c).GetChange(ctx, &route53.GetChangeInput{Id: x}))
		},
		"ec2:DescribeVpcs ":          func(c aws.Config) error { return failure(ec2.NewFromConfig(c).DescribeVpcs(ctx, nil)) },
		"monitoring:DescribeAlarms ": func(c aws.Config) error { return failure(cloudwatch.NewFromConfig(c).DescribeAlarms(ctx, nil)) },
	}
	for name, call := range calls {
		s, cfg := serve(t, fault.Error(400, "Odd", "a <reason>"))
		err := call(cfg)
		if api, ok := errors.AsType[smithy.APIError](err); !ok || api.ErrorCode() != "Odd" || api.ErrorMessage() != "a <reason>" {
			t.Errorf("%s: got %v", name, err)
		}
		if got := s.Calls.Calls()[0].String(); got != name {
			t.Errorf("got %q, want %q", got, name)
		}
		_, cfg = serve(t, fault.Throttle())
		if err := call(cfg); !retry.IsErrorThrottles(retry.DefaultThrottles).IsErrorThrottle(err).Bool() {
			t.Errorf("%s: the SDK sees no throttling in %v", name, err)
		}
		_, cfg = serve(t, fault.ServerError())
		if err := call(cfg); !retry.NewStandard().IsErrorRetryable(err) {
			t.Errorf("%s: the SDK would not retry %v", name, err)
		}
	}
}

func TestOnlyALostReplyAppliesTheCall(t *testing.T) {
	for name, f := range map[string]fault.Fault{"lost": fault.LoseReply(), "dropped": fault.Drop(), "hung": fault.Hang(), "expired": fault.ExpiredCredentials()} {
		s, cfg := serve(t, f)
		ctx, cancel := context.WithCancel(t.Context())
		if name == "hung" {
			time.AfterFunc(50*time.Millisecond, cancel)
		}
		_, err := sqs.NewFromConfig(cfg).CreateQueue(ctx, &sqs.CreateQueueInput{QueueName: new("q")})
		cancel()
		if made := len(s.Inventory()) == 1; err == nil || made != (name == "lost") {
			t.Errorf("%s: error %v, made %v", name, err, made)
		}
	}
}
