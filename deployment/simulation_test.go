package deployment_test

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/sns"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	sqstypes "github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/aws/aws-sdk-go-v2/service/ssm"

	"github.com/unfold/unfold/analyzer"
	"github.com/unfold/unfold/deployment"
	"github.com/unfold/unfold/internal/awsx"
	"github.com/unfold/unfold/internal/sandbox/fault"
	"github.com/unfold/unfold/state"
)

var (
	schedules = flag.Int("schedules", 200, "how many schedules the simulation runs")
	firstSeed = flag.Uint64("seed", 1, "the simulation's first seed")
)

// simulation takes one generated stack through edits and disasters.
type simulation struct {
	*world
	rng   *rand.Rand
	model *model
	// theirs is what someone else has in the account. It must come through untouched.
	theirs []string
	// forgetful loses all that a killed run wrote to state, as if there were no journal.
	forgetful bool
}

func TestSimulation(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+uint64(*schedules); seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			if err := newSimulation(t, seed).play(); err != nil {
				t.Fatalf("%v\nrepeat it with: go test ./deployment -run 'TestSimulation$' -schedules 1 -seed %d", err, seed)
			}
		})
	}
}

var errOrphan = errors.New("the account holds what state does not know")

func TestSimulationFindsOrphansWithoutTheJournal(t *testing.T) {
	for seed := range uint64(60) {
		s := newSimulation(t, seed)
		s.forgetful = true
		if errors.Is(s.play(), errOrphan) {
			return
		}
	}
	t.Fatal("no schedule found an orphan")
}

// The random schedules sample the moments of a kill. This takes each in turn.
func TestKillAtEveryCall(t *testing.T) {
	for _, stage := range []string{"create", "update", "rollback", "destroy"} {
		t.Run(stage, func(t *testing.T) {
			t.Parallel()
			for at, reached := 0, true; reached; at++ {
				t.Run(fmt.Sprint(at), func(t *testing.T) { reached = killAt(t, stage, at) })
			}
		})
	}
}

// killAt kills a run just before call at/2 takes effect, or for an odd number just after.
func killAt(t *testing.T, stage string, at int) (reached bool) {
	s := newSimulation(t, 0)
	role := &part{id: "Role", kind: "role", serial: 1}
	function := &part{id: "Function", kind: "function", serial: 2, uses: role}
	queue := &part{id: "Queue", kind: "queue", serial: 3, named: true}
	s.model.parts = []*part{role, function, queue, {id: "Policy", kind: "policy", serial: 4, uses: role}, {id: "Version", kind: "version", serial: 5, uses: function},
		{id: "Layer", kind: "layer", serial: 6}, {id: "Echo", kind: "echo", serial: 7, uses: queue}, {id: "Inner", kind: "bucket", serial: 8, named: true, nested: true}}
	if stage != "create" {
		s.must(s.deployModel(t.Context()))
		role.setting, queue.generation, s.model.parts[5].generation, s.model.parts[3].id = 1, 1, 1, "Renamed"
	}
	if stage == "rollback" {
		s.model.clash = "topic"
	}
	var mu sync.Mutex
	calls := 0
	s.inject(func(fault.Call) fault.Fault {
		mu.Lock()
		defer mu.Unlock()
		if calls++; calls-1 != at/2 {
			return nil
		}
		reached = true
		return s.kill(at%2 == 1)
	})
	if stage == "destroy" {
		_ = s.destroy()
	} else {
		_ = s.deployModel(t.Context())
	}
	s.inject(nil)
	s.must(s.settle(at%4 < 2))
	return reached
}

func newSimulation(t *testing.T, seed uint64) *simulation {
	s := &simulation{world: newWorld(t), rng: rand.New(rand.NewPCG(seed, 0))}
	s.haste = 100_000
	s.model = newModel(s.rng)

	// These have the name that a clashing part asks for. The creates of the first three succeed on a taken name.
	ctx, session, name := t.Context(), s.session(), aws.String("part-0-0")
	var code bytes.Buffer
	s.must(zip.NewWriter(&code).Close())
	_, queueErr := awsx.Client(session, sqs.NewFromConfig).CreateQueue(ctx, &sqs.CreateQueueInput{QueueName: name})
	_, topicErr := awsx.Client(session, sns.NewFromConfig).CreateTopic(ctx, &sns.CreateTopicInput{Name: name})
	_, bucketErr := awsx.S3(session).CreateBucket(ctx, &s3.CreateBucketInput{Bucket: name})
	_, roleErr := awsx.Client(session, iam.NewFromConfig).CreateRole(ctx, &iam.CreateRoleInput{RoleName: name, AssumeRolePolicyDocument: aws.String(`{"Statement":[]}`)})
	_, storeErr := awsx.S3(session).CreateBucket(ctx, &s3.CreateBucketInput{Bucket: aws.String("theirs")})
	_, codeErr := awsx.S3(session).PutObject(ctx, &s3.PutObjectInput{Bucket: aws.String("theirs"), Key: aws.String("code.zip"), Body: bytes.NewReader(code.Bytes())})
	s.must(errors.Join(queueErr, topicErr, bucketErr, roleErr, storeErr, codeErr))
	s.theirs = s.account()
	return s
}

func (s *simulation) deployModel(ctx context.Context, options ...option) error {
	root, child := s.model.templates()
	s.write("child.json", child)
	_, err := s.tryIn(ctx, s.plain(root), options...)
	return err
}

func (s *simulation) kill(afterEffect bool) fault.Fault {
	s.dead.Store(true)
	if afterEffect {
		return fault.LoseReply()
	}
	return fault.Drop()
}

// disaster draws the faults of one run. They are keyed by the operation and its count, not by the order of arrival.
func (s *simulation) disaster(interrupt func()) func(fault.Call) fault.Fault {
	salt, rate, end, endAt := s.rng.Uint64(), pick(s.rng, []uint64{0, 3, 10, 30}), s.rng.IntN(8), s.rng.IntN(50)
	var mu sync.Mutex
	seen, calls := map[string]int{}, 0
	return func(call fault.Call) fault.Fault {
		mu.Lock()
		defer mu.Unlock()
		seen[call.Operation]++
		hash := fnv.New64a()
		fmt.Fprint(hash, salt, call.Operation, seen[call.Operation])
		roll := rand.New(rand.NewPCG(hash.Sum64(), 0)).Uint64()
		toState := strings.HasPrefix(call.Target, "unfold-state-")
		switch calls++; {
		case calls == endAt && end < 3:
			return s.kill(end > 0)
		case calls == endAt && end == 3:
			interrupt()
		case calls >= endAt && end == 4 && toState && call.Operation == "PutObject":
			return fault.ServerError()
		case calls >= endAt && end == 5:
			return fault.ExpiredCredentials()
		case roll%100 < rate:
			return []fault.Fault{fault.Throttle(), fault.ServerError(), fault.LoseReply(), fault.After(fault.ServerError()), fault.ExpiredCredentials()}[roll/100%5]
		case roll%100 == 99 && !toState:
			return fault.Error(403, "AccessDenied", "denied by the test")
		}
		return nil
	}
}

func (s *simulation) play() error {
	for range 2 + s.rng.IntN(3) {
		before := s.record()
		restore := s.remember()
		ctx, interrupt := context.WithCancel(s.Context())
		s.inject(s.disaster(interrupt))
		var err error
		switch act := s.rng.IntN(10); act {
		case 0:
			err = s.destroy()
		case 1:
			err = s.rollback()
		case 2, 3:
			err = s.deployModel(ctx, noRollback)
		default:
			err = s.deployModel(ctx)
		}
		interrupt()
		s.inject(nil)
		s.Logf("run: %v %v", s.did(), err)
		if s.forgetful && s.record().Journal != "" {
			restore()
		}
		if _, undone := errors.AsType[*deployment.RolledBackError](err); undone && before.Status() == state.StatusComplete {
			if err := errors.Join(sameLive(before, s.record()), s.compare()); err != nil {
				return fmt.Errorf("after a rollback: %w", err)
			}
		}
		if s.rng.IntN(3) > 0 {
			s.model.edit()
		}
	}
	return s.settle(s.rng.IntN(4) > 0)
}

// remember returns a function that puts the stack's record back as it is now.
func (s *simulation) remember() func() {
	store, key := s.stacks().Store, "stacks/123456789012/us-east-1/App.json"
	was, missing := store.Get(s.Context(), key)
	return func() {
		s.must(store.Delete(s.Context(), key, state.Whatever))
		if missing == nil {
			_, err := store.Put(s.Context(), key, was.Data, state.Whatever)
			s.must(err)
		}
	}
}

func sameLive(before, after *state.Record) error {
	if !slices.EqualFunc(before.Sorted(state.Live), after.Sorted(state.Live), func(a, b *state.Resource) bool {
		return a.Address == b.Address && a.ID == b.ID && analyzer.Same(a.Properties, b.Properties)
	}) {
		return fmt.Errorf("the live resources differ from the last good ones")
	}
	return nil
}

// settle recovers with no fault, and checks the three promises.
func (s *simulation) settle(redeploy bool) error {
	if s.model.clash = ""; redeploy {
		if err := s.deployModel(s.Context()); err != nil {
			return fmt.Errorf("the deploy that should recover: %w", err)
		}
		if err := s.compare(); err != nil {
			return err
		}
		if err := s.deployModel(s.Context(), refresh); err != nil || len(s.did()) > 0 {
			return fmt.Errorf("a redeploy did %v: %w", s.did(), err)
		}
	}
	if err := s.destroy(); err != nil {
		return fmt.Errorf("destroy: %w", err)
	}
	if left := s.record(); len(left.Resources) != len(left.Sorted(state.Retained)) {
		return fmt.Errorf("destroy left more than was retained")
	}
	return s.compare()
}

// compare checks that the account holds exactly what state says.
func (s *simulation) compare() error {
	account := s.account()
	for _, item := range s.theirs {
		at := slices.Index(account, item)
		if at < 0 {
			return fmt.Errorf("someone else's %s was deleted", item)
		}
		account = slices.Delete(account, at, at+1)
	}
	for _, res := range s.record().Sorted() {
		if res.Type == analyzer.NestedStack {
			continue
		}
		at := slices.IndexFunc(account, func(item string) bool { return isItem(res, item) })
		if at < 0 {
			return fmt.Errorf("%s (%s %s, %s) is in state, and not among %q", res.Address, res.Type, res.ID, res.Phase, account)
		}
		account = slices.Delete(account, at, at+1)
		if got, want := s.setting(res); got != want && res.Phase == state.Live {
			return fmt.Errorf("%s is set to %s, and state says %s", res.Address, got, want)
		}
	}
	if len(account) > 0 {
		return fmt.Errorf("%w: %q", errOrphan, account)
	}
	return nil
}

// isItem reports whether each part of an inventory item's name is among what identifies res.
func isItem(res *state.Resource, item string) bool {
	typeName, name, _ := strings.Cut(item, " ")
	typeName = strings.Replace(typeName, "IAM::RolePolicy", "IAM::Policy", 1)
	words := func(text string) []string {
		return strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune("/:|[] ", r) })
	}
	known := words(fmt.Sprint(res.ID, " ", res.Ref, " ", res.Properties["Roles"], res.Properties["PolicyName"], " ", res.Properties["Queues"]))
	return typeName == res.Type && !slices.ContainsFunc(words(name), func(word string) bool { return !slices.Contains(known, word) })
}

// setting reads back the property that edits change in place.
func (s *simulation) setting(res *state.Resource) (got, want string) {
	ctx, session := s.Context(), s.session()
	switch res.Type {
	case "AWS::SQS::Queue":
		out, err := awsx.Client(session, sqs.NewFromConfig).GetQueueAttributes(ctx, &sqs.GetQueueAttributesInput{QueueUrl: &res.ID, AttributeNames: []sqstypes.QueueAttributeName{"All"}})
		s.must(err)
		return out.Attributes["VisibilityTimeout"], fmt.Sprint(res.Properties["VisibilityTimeout"])
	case "AWS::SSM::Parameter":
		out, err := awsx.Client(session, ssm.NewFromConfig).GetParameter(ctx, &ssm.GetParameterInput{Name: &res.ID})
		s.must(err)
		return *out.Parameter.Value, fmt.Sprint(res.Properties["Value"])
	case "AWS::IAM::Role":
		out, err := awsx.Client(session, iam.NewFromConfig).GetRole(ctx, &iam.GetRoleInput{RoleName: &res.ID})
		s.must(err)
		return aws.ToString(out.Role.Description), fmt.Sprint(res.Properties["Description"])
	case "AWS::Lambda::Function":
		out, err := awsx.Client(session, lambda.NewFromConfig).GetFunctionConfiguration(ctx, &lambda.GetFunctionConfigurationInput{FunctionName: &res.ID})
		s.must(err)
		return fmt.Sprint(*out.Timeout, *out.Role), fmt.Sprint(res.Properties["Timeout"], res.Properties["Role"])
	case "AWS::S3::Bucket":
		out, err := awsx.S3(session).GetBucketVersioning(ctx, &s3.GetBucketVersioningInput{Bucket: &res.ID})
		s.must(err)
		return string(out.Status), fmt.Sprint(res.Properties["VersioningConfiguration"].(object)["Status"])
	}
	return "", ""
}
