package lambda

import (
	"cmp"
	"context"
	"reflect"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/lambda/types"

	"github.com/unfold/unfold/deployment/internal/provider"
	"github.com/unfold/unfold/deployment/internal/provider/kit"
)

type mapping struct {
	lambda.CreateEventSourceMappingInput
	SelfManagedEventSource *struct {
		Endpoints struct{ KafkaBootstrapServers []string }
	}
}

// EventSourceMapping serves AWS::Lambda::EventSourceMapping.
func EventSourceMapping() provider.Provider {
	return kit.New(kit.Spec[mapping]{
		Type: "AWS::Lambda::EventSourceMapping",
		Defaults: `{"BisectBatchOnFunctionError": false, "DestinationConfig": {"OnFailure": {"Destination": ""}}, "Enabled": true,
			"DocumentDBEventSourceConfig": {"FullDocument": "Default"}, "FilterCriteria": {"Filters": []}, "FunctionResponseTypes": [],
			"KmsKeyArn": "", "LoggingConfig": {}, "MaximumBatchingWindowInSeconds": 0, "MaximumRecordAgeInSeconds": -1,
			"MaximumRetryAttempts": -1, "MetricsConfig": {"Metrics": []}, "ParallelizationFactor": 1, "ProvisionedPollerConfig": {},
			"ScalingConfig": {}, "SourceAccessConfigurations": [], "TumblingWindowInSeconds": 0}`,
		Replaces:  []string{"Queues", "Topics"}, // the API cannot update them
		Gone:      []string{notFound},
		Taken:     []string{conflict},
		NotYet:    notYet(),
		Tags:      tagsOf("EventSourceMappingArn"),
		Anonymous: true,
		Search:    searchMapping,
		Create: func(ctx context.Context, op *kit.Op[mapping]) (provider.Result, error) {
			in := op.P.CreateEventSourceMappingInput
			in.Tags = op.NewTags()
			if source := op.P.SelfManagedEventSource; source != nil {
				in.SelfManagedEventSource = &types.SelfManagedEventSource{Endpoints: map[string][]string{
					string(types.EndPointTypeKafkaBootstrapServers): source.Endpoints.KafkaBootstrapServers}}
			}
			out, err := client(op.Call).CreateEventSourceMapping(ctx, &in)
			if err != nil {
				return kit.Fail(err)
			}
			return mappingResult(op.Call, out.UUID, out.State), nil
		},
		Finish: mappingSettled,
		Read:   readMapping,
		Update: func(ctx context.Context, op *kit.Op[mapping]) error {
			out, err := client(op.Call).UpdateEventSourceMapping(ctx, mappingChanges(op))
			if err != nil {
				return err
			}
			op.Current = mappingResult(op.Call, op.ID(), out.State)
			return mappingSettled(ctx, op)
		},
		Delete: func(ctx context.Context, op *kit.Op[mapping]) error {
			if _, err := client(op.Call).DeleteEventSourceMapping(ctx, &lambda.DeleteEventSourceMappingInput{UUID: op.ID()}); err != nil || op.NoWait {
				return err
			}
			// The wait ends with "not found". Until then it still polls its source.
			return op.Wait(ctx, mappingPace(), "the mapping to go", func() (bool, error) { return false, kit.Err(readMapping(ctx, op)) })
		},
		Needs: kit.Needs{
			ARN:         "lambda:event-source-mapping:%",
			IDAttribute: "Id",
			Always:      tagActions + " GetEventSourceMapping",
			Life:        "lambda:DeleteEventSourceMapping",
			Update:      "lambda:UpdateEventSourceMapping",
			Unscoped:    "lambda:CreateEventSourceMapping ListEventSourceMappings",
		},
	})
}

func mappingChanges(op *kit.Op[mapping]) *lambda.UpdateEventSourceMappingInput {
	in := kit.As[lambda.UpdateEventSourceMappingInput](op.P)
	in.UUID = op.ID()
	in.AmazonManagedKafkaEventSourceConfig = kafkaChanges(op.Was.AmazonManagedKafkaEventSourceConfig, op.P.AmazonManagedKafkaEventSourceConfig)
	in.SelfManagedKafkaEventSourceConfig = kafkaChanges(op.Was.SelfManagedKafkaEventSourceConfig, op.P.SelfManagedKafkaEventSourceConfig)
	source, _ := arn.Parse(aws.ToString(op.P.EventSourceArn))
	if op.Removed("BatchSize") {
		in.BatchSize = new(int32(100))
	}
	if source.Service != "sqs" {
		return in
	}
	if op.Removed("BatchSize") {
		in.BatchSize = new(int32(10))
	}
	// A queue's mapping refuses the settings of a stream's, even at their defaults.
	for _, name := range []string{"BisectBatchOnFunctionError", "DestinationConfig", "MaximumRecordAgeInSeconds",
		"MaximumRetryAttempts", "ParallelizationFactor", "TumblingWindowInSeconds"} {
		if op.Removed(name) {
			reflect.ValueOf(in).Elem().FieldByName(name).SetZero()
		}
	}
	return in
}

// kafkaChanges returns the settings that have changed, or nil. Lambda refuses any consumer group in an update, even the same one.
func kafkaChanges[T types.AmazonManagedKafkaEventSourceConfig | types.SelfManagedKafkaEventSourceConfig](was, now *T) *T {
	before := reflect.ValueOf(cmp.Or(was, new(T))).Elem()
	changes := new(*cmp.Or(now, new(T)))
	for field, value := range reflect.ValueOf(changes).Elem().Fields() {
		switch {
		case !field.IsExported():
		case reflect.DeepEqual(value.Interface(), before.FieldByIndex(field.Index).Interface()):
			value.SetZero()
		case value.IsZero() && field.Name == "SchemaRegistryConfig": // An empty one removes it.
			value.Set(reflect.ValueOf(&types.KafkaSchemaRegistryConfig{}))
		}
	}
	if reflect.ValueOf(*changes).IsZero() {
		return nil
	}
	return changes
}

func mappingPace() kit.Pace {
	return kit.Pace{First: time.Second, Usual: 10 * time.Second, Limit: 30 * time.Minute}
}

func mappingARN(c *kit.Call, id string) string { return c.ARN("lambda", "event-source-mapping:"+id) }

func mappingResult(c *kit.Call, id, state *string) provider.Result {
	stable := aws.ToString(state) == "Enabled" || aws.ToString(state) == "Disabled"
	return kit.Pending(kit.Made(*id, *id, "Id", *id, "EventSourceMappingArn", mappingARN(c, *id)), !stable)
}

func readMapping(ctx context.Context, op *kit.Op[mapping]) (provider.Result, error) {
	out, err := client(op.Call).GetEventSourceMapping(ctx, &lambda.GetEventSourceMappingInput{UUID: op.ID()})
	if err != nil {
		return kit.Fail(err)
	}
	return mappingResult(op.Call, op.ID(), out.State), nil
}

func mappingSettled(ctx context.Context, op *kit.Op[mapping]) error {
	if !op.Pending() || op.NoWait {
		return nil
	}
	return op.Wait(ctx, mappingPace(), "the mapping to take effect", func() (bool, error) {
		result, err := readMapping(ctx, op)
		if err == nil {
			op.Current = result
		}
		return !op.Pending(), err
	})
}

func searchMapping(ctx context.Context, op *kit.Op[mapping]) (string, error) {
	in := &lambda.ListEventSourceMappingsInput{FunctionName: op.P.FunctionName, EventSourceArn: op.P.EventSourceArn}
	mappings, err := kit.All(ctx, lambda.NewListEventSourceMappingsPaginator(client(op.Call), in),
		func(page *lambda.ListEventSourceMappingsOutput) []types.EventSourceMappingConfiguration {
			return page.EventSourceMappings
		})
	for _, m := range mappings {
		id := aws.ToString(m.UUID)
		if tags, err := listTags(ctx, op.Call, new(mappingARN(op.Call, id))); kit.Ignore(err, notFound) != nil || op.Owns(tags) {
			return id, err
		}
	}
	return "", err
}
