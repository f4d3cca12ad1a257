package ec2

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/unfold/unfold/deployment/internal/provider"
	"github.com/unfold/unfold/deployment/internal/provider/kit"
)

// instance holds what RunInstances takes. A property that needs a later call, such as Volumes, goes to Cloud Control.
type instance struct {
	AvailabilityZone, IamInstanceProfile, ImageId, KeyName, PrivateIpAddress, SubnetId, UserData *string

	BlockDeviceMappings                             []blockDevice
	CreditSpecification                             *types.CreditSpecificationRequest
	DisableApiTermination, EbsOptimized, Monitoring *bool
	InstanceInitiatedShutdownBehavior               types.ShutdownBehavior
	InstanceType                                    types.InstanceType
	LaunchTemplate                                  *types.LaunchTemplateSpecification
	NetworkInterfaces                               []types.InstanceNetworkInterfaceSpecification
	PropagateTagsToVolumeOnCreation                 bool
	SecurityGroupIds, SecurityGroups                []string
}

type blockDevice struct {
	DeviceName, VirtualName *string
	Ebs                     *types.EbsBlockDevice
}

// profileLag is how long a new instance profile takes to reach EC2, as go-to-k/cdkd has measured.
// An instance that is launched sooner may start without it, and its user data runs only once.
const profileLag = 8 * time.Second

func instancePace() kit.Pace {
	return kit.Pace{First: time.Second, Usual: 10 * time.Second, Limit: 30 * time.Minute}
}

// Instance serves AWS::EC2::Instance.
func Instance() provider.Provider {
	return kit.New(kit.Spec[instance]{
		Type:      "AWS::EC2::Instance",
		Renames:   map[string]string{"GroupSet": "Groups"},
		Gone:      []string{"InvalidInstanceID.NotFound"},
		Declines:  emptyTexts,
		Tags:      tagging(),
		Anonymous: true,
		Search: byOwnerTag[instance](func(ctx context.Context, c *kit.Call, by []types.Filter) (string, error) {
			live, err := describeInstance(ctx, c, &ec2.DescribeInstancesInput{Filters: by})
			if err != nil {
				return "", err
			}
			return aws.ToString(live.InstanceId), nil
		}),
		Create: runInstance,
		Finish: instanceRunning,
		Read: func(ctx context.Context, op *kit.Op[instance]) (provider.Result, error) {
			live, err := currentInstance(ctx, op.Call)
			if err != nil {
				return kit.Fail(err)
			}
			if isEnding(live) {
				return kit.Fail(provider.ErrNotFound)
			}
			return instanceResult(live), nil
		},
		Update: kit.LeaveToCloudControl[instance],
		Delete: terminateInstance,
		Needs: kit.Needs{
			ARN:         "ec2:instance/%",
			IDAttribute: "InstanceId",
			Life:        "ec2:TerminateInstances",
			// Its volumes are tagged too.
			Unscoped: tagActions + " DescribeTags DescribeInstances",
			// A launch template may name a profile, and give its image as a parameter.
			UnscopedWith:  map[string]string{"LaunchTemplate": "iam:PassRole ssm:GetParameters"},
			With:          map[string]string{"IamInstanceProfile": "ec2:AssociateIamInstanceProfile"},
			Making:        "ec2:RunInstances",
			PassesRoles:   true,
			LeavesUpdates: true,
		},
	})
}

// emptyTexts lists the properties that are "". Templates write that for "none", and only AWS's handler knows where it means so.
func emptyTexts(props provider.Props) (names []string) {
	for name, given := range props {
		if text, isText := given.(string); isText && text == "" {
			names = append(names, name)
		}
	}
	return names
}

func runInstance(ctx context.Context, op *kit.Op[instance]) (provider.Result, error) {
	p := op.P
	in := kit.As[ec2.RunInstancesInput](p)
	in.MinCount = new(int32(1))
	in.MaxCount = in.MinCount
	in.ClientToken = &op.Token
	in.BlockDeviceMappings = kit.Map(p.BlockDeviceMappings, func(d blockDevice) types.BlockDeviceMapping { return *kit.As[types.BlockDeviceMapping](d) })
	in.TagSpecifications = tagsFor(types.ResourceTypeInstance, op.NewTags())
	if p.PropagateTagsToVolumeOnCreation {
		in.TagSpecifications = append(in.TagSpecifications, tagsFor(types.ResourceTypeVolume, kit.MergeTags(op.Tags, op.Props["Tags"]))...)
	}
	if p.AvailabilityZone != nil {
		in.Placement = &types.Placement{AvailabilityZone: p.AvailabilityZone}
	}
	if p.IamInstanceProfile != nil {
		in.IamInstanceProfile = p.profile()
	}
	if p.Monitoring != nil {
		in.Monitoring = &types.RunInstancesMonitoringEnabled{Enabled: p.Monitoring}
	}
	if op.FreshGrant {
		if err := op.AWS.SleepUntil(ctx, op.LastGrant.Add(op.AWS.Scaled(profileLag))); err != nil {
			return kit.Fail(err)
		}
	}
	out, err := write(ctx, op.Call, func() (*ec2.RunInstancesOutput, error) { return client(op.Call).RunInstances(ctx, in) })
	if err != nil {
		return kit.Fail(err)
	}
	live, err := first(out.Instances)
	if err != nil {
		return kit.Fail(err)
	}
	return kit.Pending(instanceResult(live), true), nil // Finish has yet to see that it has its profile.
}

func (p instance) profile() *types.IamInstanceProfileSpecification {
	if strings.HasPrefix(*p.IamInstanceProfile, "arn:") {
		return &types.IamInstanceProfileSpecification{Arn: p.IamInstanceProfile}
	}
	return &types.IamInstanceProfileSpecification{Name: p.IamInstanceProfile}
}

func describeInstance(ctx context.Context, c *kit.Call, in *ec2.DescribeInstancesInput) (*types.Instance, error) {
	out, err := client(c).DescribeInstances(ctx, in)
	if err != nil {
		return nil, err
	}
	reservation, err := first(out.Reservations)
	if err != nil {
		return nil, err
	}
	return first(reservation.Instances)
}

func currentInstance(ctx context.Context, c *kit.Call) (*types.Instance, error) {
	return describeInstance(ctx, c, &ec2.DescribeInstancesInput{InstanceIds: []string{c.Current.ID}})
}

func stateOf(live *types.Instance) types.InstanceState {
	return *cmp.Or(live.State, &types.InstanceState{})
}

func isEnding(live *types.Instance) bool {
	return stateOf(live).Name == types.InstanceStateNameShuttingDown || stateOf(live).Name == types.InstanceStateNameTerminated
}

func endedEarly(live *types.Instance) error {
	reason := cmp.Or(live.StateReason, &types.StateReason{}).Message
	return provider.Broken(fmt.Errorf("the instance is %s: %s", stateOf(live).Name, aws.ToString(reason)))
}

// instanceResult gives a pending instance no attribute that it may get later, so that whatever reads one waits.
func instanceResult(live *types.Instance) provider.Result {
	id, state := aws.ToString(live.InstanceId), stateOf(live)
	if state.Name == types.InstanceStateNamePending {
		return kit.Pending(kit.Made(id, id, "InstanceId", id), true)
	}
	result := kit.Made(id, id, "InstanceId", id, "VpcId", aws.ToString(live.VpcId),
		"AvailabilityZone", aws.ToString(cmp.Or(live.Placement, &types.Placement{}).AvailabilityZone),
		"PrivateDnsName", aws.ToString(live.PrivateDnsName), "PrivateIp", aws.ToString(live.PrivateIpAddress),
		"PublicDnsName", aws.ToString(live.PublicDnsName),
		"State.Name", string(state.Name), "State.Code", strconv.Itoa(int(aws.ToInt32(state.Code))))
	if live.PublicIpAddress != nil {
		result.Attrs["PublicIp"] = *live.PublicIpAddress
	}
	return result
}

func instanceRunning(ctx context.Context, op *kit.Op[instance]) error {
	if op.NoWait && op.Pending() {
		return nil
	}
	var live *types.Instance
	err := appear(ctx, op.Call, instancePace(), "the instance to be running", func() (_ bool, err error) {
		live, err = currentInstance(ctx, op.Call)
		return err == nil && stateOf(live).Name != types.InstanceStateNamePending, err
	})
	if err != nil {
		return err
	}
	if isEnding(live) {
		return endedEarly(live)
	}
	op.Current = instanceResult(live)
	if op.P.IamInstanceProfile == nil || live.IamInstanceProfile != nil {
		return nil
	}
	_, err = client(op.Call).AssociateIamInstanceProfile(ctx, &ec2.AssociateIamInstanceProfileInput{InstanceId: op.ID(), IamInstanceProfile: op.P.profile()})
	if err == nil {
		return nil
	}
	// EC2 refuses a second profile, and may only have been slow to show the first.
	if again, _ := currentInstance(ctx, op.Call); again != nil && again.IamInstanceProfile != nil {
		return nil
	}
	return fmt.Errorf("the instance started without its profile: %w", err)
}

// terminateInstance waits, since the instance holds its subnet and its groups until it has gone.
func terminateInstance(ctx context.Context, op *kit.Op[instance]) error {
	err := remove(ctx, op.Call, func() (*ec2.TerminateInstancesOutput, error) {
		return client(op.Call).TerminateInstances(ctx, &ec2.TerminateInstancesInput{InstanceIds: []string{op.Current.ID}})
	})
	if err != nil {
		return err
	}
	return op.Wait(ctx, instancePace(), "the instance to be terminated", func() (bool, error) {
		live, err := currentInstance(ctx, op.Call)
		return err == nil && stateOf(live).Name == types.InstanceStateNameTerminated, err
	})
}
