package direct_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/service/apigateway"
	apigatewaytypes "github.com/aws/aws-sdk-go-v2/service/apigateway/types"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"
	cloudwatchlogstypes "github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs/types"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	dynamodbtypes "github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/pipes"
	"github.com/aws/aws-sdk-go-v2/service/route53"
	route53types "github.com/aws/aws-sdk-go-v2/service/route53/types"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	secretsmanagertypes "github.com/aws/aws-sdk-go-v2/service/secretsmanager/types"
	"github.com/aws/aws-sdk-go-v2/service/sns"
	snstypes "github.com/aws/aws-sdk-go-v2/service/sns/types"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/encoding/cbor"
	"github.com/aws/smithy-go/middleware"

	"github.com/unfold/unfold/deployment/internal/provider/kit"
	"github.com/unfold/unfold/internal/awsx"
	"github.com/unfold/unfold/internal/testkit"
	"github.com/unfold/unfold/internal/value"
)

// stub agrees to every call, whatever its values, and keeps what was sent. The
// SDK's own serializers write the requests; only the replies are made up.
type stub struct {
	mu      sync.Mutex
	sent    []string
	partial bool // whether the SDK's check of required members is off
	exists  bool // whether look-ups find the resource
	// What was made, for the providers whose updates start from what is there.
	table    dynamodbtypes.TableDescription
	api      *apigateway.CreateRestApiInput
	ipv6     *string
	replicas []secretsmanagertypes.ReplicationStatusType
}

func (s *stub) session() *awsx.Session {
	return awsx.FromConfig(aws.Config{
		Region: testkit.Region, BaseEndpoint: new("http://127.0.0.1"), HTTPClient: s, Credentials: aws.AnonymousCredentials{},
		APIOptions: []func(*middleware.Stack) error{func(stack *middleware.Stack) error {
			if s.partial {
				_, _ = stack.Initialize.Remove("OperationInputValidation") // Some operations have none.
			}
			return stack.Initialize.Add(middleware.InitializeMiddlewareFunc("stub", s.answer), middleware.After)
		}},
	}).Hurried(1e9)
}

func (s *stub) Do(r *http.Request) (*http.Response, error) {
	checkAllowed(r)
	var body []byte
	if r.Body != nil {
		body, _ = io.ReadAll(r.Body)
	}
	operation := awsmiddleware.GetOperationName(r.Context())
	line := []string{operation, awsmiddleware.GetRegion(r.Context()), regexp.MustCompile(`clientToken=[\w-]+`).ReplaceAllString(r.URL.RequestURI(), "")}
	for _, name := range slices.Sorted(maps.Keys(r.Header)) {
		if name == "If-Match" || strings.HasPrefix(name, "X-Amz-") && name != "X-Amz-Date" {
			line = append(line, r.Header.Get(name))
		}
	}
	// The order of a map's members may vary, and tokens are random.
	if v, err := cbor.Decode(body); r.Header.Get("Smithy-Protocol") != "" && err == nil {
		body, _ = json.Marshal(v)
	} else if v, err := value.Parse(string(body)); err == nil {
		if members, ok := v.(map[string]any); ok {
			delete(members, "ClientRequestToken")
			delete(members, "ClientToken")
		}
		body, _ = json.Marshal(v)
	}
	s.mu.Lock()
	s.sent = append(s.sent, strings.Join(append(line, string(body)), " "))
	s.mu.Unlock()
	reply := &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Smithy-Protocol": r.Header["Smithy-Protocol"]}, Body: http.NoBody}
	if operation == "GetObject" {
		reply.Body = io.NopCloser(strings.NewReader("{}"))
	}
	return reply, nil
}

// take returns the calls since it was last called, in an order that does not hang on timing.
func (s *stub) take() string {
	sent := slices.Sorted(slices.Values(s.sent))
	s.sent = nil
	return strings.Join(sent, "\n")
}

func (s *stub) answer(ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler) (middleware.InitializeOutput, middleware.Metadata, error) {
	out, meta, err := next.HandleInitialize(ctx, in)
	operation, service := middleware.GetOperationName(ctx), middleware.GetServiceID(ctx)
	if _, invalid := errors.AsType[smithy.InvalidParamsError](err); invalid || out.Result == nil {
		return out, meta, err
	}
	// These are looked up before they are made, and a list of them is empty.
	missing := map[string]string{"API Gateway": "NotFoundException", "Lambda": "ResourceNotFoundException", "IAM": "NoSuchEntity", "S3": "NoSuchBucket",
		"SQS": "QueueDoesNotExist", "SNS": "NotFound", "EventBridge": "ResourceNotFoundException", "SFN": "StateMachineDoesNotExist", "ApiGatewayV2": "NotFoundException",
		"Scheduler": "ResourceNotFoundException"}
	always := slices.Contains([]string{"GetObject", "GetAccount"}, operation)
	lookUp := isRead(operation) && !always && (!strings.HasPrefix(operation, "List") || operation == "ListObjectsV2")
	if code := missing[service]; lookUp && code != "" && (!s.exists || strings.HasSuffix(operation, "Policy") && operation != "GetPolicy" || strings.HasSuffix(operation, "Attributes")) {
		return out, meta, &smithy.GenericAPIError{Code: code}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	fill(reflect.ValueOf(out.Result).Elem(), 2)
	s.detail(in.Parameters, out.Result)
	return out, meta, nil
}

// fill gives a reply its structs, and the IDs that providers go on to use.
func fill(reply reflect.Value, depth int) {
	for i := range reply.NumField() {
		field, name := reply.Field(i), reply.Type().Field(i).Name
		if field.Kind() != reflect.Pointer || !field.CanSet() || !field.IsNil() {
			continue
		}
		switch kind := field.Type().Elem(); {
		case kind.Kind() == reflect.Struct && depth > 1 && kind != reflect.TypeFor[time.Time]():
			field.Set(reflect.New(kind))
			fill(field.Elem(), depth-1)
		case kind.Kind() == reflect.String && regexp.MustCompile(`(Id|Name|Arn|ARN|Url|UUID|^Version)$`).MatchString(name):
			field.Set(reflect.ValueOf(new("1")))
		}
	}
}

// detail adds what providers wait for or compare with.
func (s *stub) detail(in, out any) {
	s.detailNetwork(in, out)
	s.detailContainers(out)
	s.detailServers(out)
	switch out := out.(type) {
	case *pipes.DescribePipeOutput:
		out.CurrentState = "RUNNING"
	case *lambda.CreateEventSourceMappingOutput:
		out.State = new("Enabled")
	case *lambda.UpdateEventSourceMappingOutput:
		out.State = new("Enabled")
	case *lambda.PutProvisionedConcurrencyConfigOutput:
		out.Status = "READY"
	case *lambda.PublishLayerVersionOutput:
		out.LayerVersionArn = new("layer:a:1")
	case *route53.ChangeResourceRecordSetsOutput:
		out.ChangeInfo.Status = "INSYNC"
	case *route53.ListHostedZonesByNameOutput:
		name := in.(*route53.ListHostedZonesByNameInput).DNSName
		out.HostedZones = []route53types.HostedZone{{Id: name, Name: name}}
	case *cloudwatchlogs.DescribeLogGroupsOutput:
		out.LogGroups = []cloudwatchlogstypes.LogGroup{{LogGroupName: in.(*cloudwatchlogs.DescribeLogGroupsInput).LogGroupNamePrefix}}
	case *apigateway.GetRestApiOutput:
		out.EndpointConfiguration.Types, out.MinimumCompressionSize, out.DisableExecuteApiEndpoint = []apigatewaytypes.EndpointType{"live"}, new(int32(1)), true
		out.Description, out.Policy, out.Version, out.EndpointAccessMode = new("live"), new("live"), new("live"), "live"
		out.BinaryMediaTypes, out.EndpointConfiguration.VpcEndpointIds = s.api.BinaryMediaTypes, cmp.Or(s.api.EndpointConfiguration, out.EndpointConfiguration).VpcEndpointIds
	case *apigateway.CreateRestApiOutput:
		s.api = in.(*apigateway.CreateRestApiInput)
	case *sns.ListSubscriptionsByTopicOutput:
		out.Subscriptions = []snstypes.Subscription{{Endpoint: new(markers[0]), Protocol: new("1"), SubscriptionArn: new("arn:aws:sns:::1")}}
	case *secretsmanager.CreateSecretOutput:
		s.replicas = kit.Map(in.(*secretsmanager.CreateSecretInput).AddReplicaRegions, func(r secretsmanagertypes.ReplicaRegionType) secretsmanagertypes.ReplicationStatusType {
			return secretsmanagertypes.ReplicationStatusType{Region: r.Region}
		})
	case *secretsmanager.DescribeSecretOutput:
		out.ReplicationStatus = s.replicas
	case *apigateway.GetAccountOutput:
		out.CloudwatchRoleArn = new(markers[0])
	case *dynamodb.CreateTableOutput:
		s.makeTable(in.(*dynamodb.CreateTableInput))
		out.TableDescription = new(s.table)
	case *dynamodb.UpdateTableOutput:
		if stream := in.(*dynamodb.UpdateTableInput).StreamSpecification; stream != nil {
			s.table.StreamSpecification = stream
		}
	case *dynamodb.DescribeTableOutput:
		out.Table = new(s.table)
	}
}

func (s *stub) makeTable(in *dynamodb.CreateTableInput) {
	s.table = *kit.As[dynamodbtypes.TableDescription](in)
	s.table.TableArn = new("1")
	s.table.BillingModeSummary = &dynamodbtypes.BillingModeSummary{BillingMode: cmp.Or(in.BillingMode, "PROVISIONED")}
	s.table.TableClassSummary = &dynamodbtypes.TableClassSummary{TableClass: cmp.Or(in.TableClass, "STANDARD")}
	if in.SSESpecification != nil && aws.ToBool(in.SSESpecification.Enabled) {
		s.table.SSEDescription = &dynamodbtypes.SSEDescription{Status: "ENABLED", KMSMasterKeyArn: in.SSESpecification.KMSMasterKeyId}
	}
	for _, index := range in.LocalSecondaryIndexes {
		s.table.LocalSecondaryIndexes = append(s.table.LocalSecondaryIndexes, *kit.As[dynamodbtypes.LocalSecondaryIndexDescription](index))
	}
	for _, index := range in.GlobalSecondaryIndexes {
		made := kit.As[dynamodbtypes.GlobalSecondaryIndexDescription](index)
		made.IndexStatus = "ACTIVE"
		s.table.GlobalSecondaryIndexes = append(s.table.GlobalSecondaryIndexes, *made)
	}
}

func (s *stub) detailNetwork(in, out any) {
	id := new("1")
	switch out := out.(type) {
	case *ec2.DescribeVpcsOutput:
		out.Vpcs = []ec2types.Vpc{{VpcId: id}}
	case *ec2.CreateSubnetOutput:
		s.ipv6 = in.(*ec2.CreateSubnetInput).Ipv6CidrBlock
	case *ec2.DescribeSubnetsOutput:
		out.Subnets = []ec2types.Subnet{{SubnetId: id, Ipv6CidrBlockAssociationSet: []ec2types.SubnetIpv6CidrBlockAssociation{{AssociationId: id, Ipv6CidrBlock: s.ipv6}}}}
	case *ec2.DescribeNetworkAclsOutput:
		out.NetworkAcls = []ec2types.NetworkAcl{{Associations: []ec2types.NetworkAclAssociation{{SubnetId: id}}}}
	case *ec2.DescribeSecurityGroupsOutput:
		out.SecurityGroups = []ec2types.SecurityGroup{{GroupId: id, VpcId: id}}
	case *ec2.DescribeSecurityGroupRulesOutput:
		out.SecurityGroupRules = []ec2types.SecurityGroupRule{{GroupId: id}}
	case *ec2.AuthorizeSecurityGroupIngressOutput:
		out.SecurityGroupRules = []ec2types.SecurityGroupRule{{SecurityGroupRuleId: id}}
	case *ec2.AuthorizeSecurityGroupEgressOutput:
		out.SecurityGroupRules = []ec2types.SecurityGroupRule{{SecurityGroupRuleId: id}}
	case *ec2.DescribeAddressesOutput:
		out.Addresses = []ec2types.Address{{AssociationId: id, InstanceId: new(markers[0])}}
	case *ec2.CreateNatGatewayOutput:
		out.NatGateway.State = "available"
	case *ec2.DescribeNatGatewaysOutput:
		out.NatGateways = []ec2types.NatGateway{{State: "deleted"}}
	}
}
