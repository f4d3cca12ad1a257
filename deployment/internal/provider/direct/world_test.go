package direct_test

import (
	"archive/zip"
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/route53"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/scheduler"

	"github.com/unfold/unfold/deployment/internal/provider"
	"github.com/unfold/unfold/deployment/internal/provider/kit"
	"github.com/unfold/unfold/internal/awsx"
	"github.com/unfold/unfold/internal/testkit"
)

// world is one test's stack on a stand-in for AWS. It drives providers as the engine does.
type world struct {
	t       *testing.T
	ctx     context.Context
	server  *testkit.Server
	aws     *awsx.Session
	stack   string
	made    map[string]provider.Result
	account string
	// spread is how long a new role takes to be usable.
	spread time.Duration
	// lag is how long a change may take to show, and swept, if set, is told of what could not be cleaned up. Both are for a real account.
	lag   time.Duration
	swept func(left string)

	mu     sync.Mutex
	writes int
	// After write number killAt has taken effect, its reply is lost and kill is called.
	killAt int
	kill   func()
}

// settle is how long slow changes take in most tests.
const settle = 10 * time.Millisecond

func newWorld(t *testing.T, server *testkit.Server) *world {
	w := &world{t: t, ctx: context.Background(), server: server, stack: "s" + newToken()[:8], made: map[string]provider.Result{}, account: testkit.Account}
	cfg := server.Config.Copy()
	cfg.HTTPClient = w
	w.spread = settle
	w.aws = awsx.FromConfig(cfg).Hurried(100)
	return w
}

func newToken() string {
	token := make([]byte, 16)
	rand.Read(token)
	return hex.EncodeToString(token)
}

func isRead(operation string) bool {
	return slices.ContainsFunc([]string{"Get", "List", "Describe", "Head"}, func(verb string) bool { return strings.HasPrefix(operation, verb) })
}

func (w *world) Do(r *http.Request) (*http.Response, error) {
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	checkAllowed(r)
	// A call that has left arrives before whatever follows a kill, as it would before the next process started.
	reply, err := w.server.Config.HTTPClient.Do(r.WithContext(context.WithoutCancel(r.Context())))
	if err != nil || isRead(awsmiddleware.GetOperationName(r.Context())) {
		return reply, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if reply.StatusCode < 300 {
		if w.writes++; w.writes == w.killAt {
			w.kill()
			return nil, errors.Join(reply.Body.Close(), context.Canceled)
		}
	}
	return reply, nil
}

// killed runs step as a process that dies during its nth write. It reports whether step got that far.
func (w *world) killed(n int, step func(context.Context)) bool {
	ctx, cancel := context.WithCancel(w.ctx)
	defer cancel()
	w.writes, w.killAt, w.kill = 0, n, cancel
	step(ctx)
	w.killAt = 0
	return ctx.Err() != nil
}

// thing is a resource of the stack.
type thing struct {
	provider.Provider
	provider.Request
	w *world
	// begun says that Create has been called.
	begun bool
}

func (w *world) declare(typeName, logicalID string, props provider.Props) *thing {
	return w.declareWith(lookup(w.t, typeName), typeName, logicalID, props)
}

func (w *world) declareWith(p provider.Provider, typeName, logicalID string, props provider.Props) *thing {
	th := &thing{Provider: p, w: w, Request: *provider.Request{
		Env:  provider.Env{AWS: w.aws, Account: w.account, Region: w.aws.Region(), Partition: "aws", URLSuffix: "amazonaws.com"},
		Type: typeName, LogicalID: logicalID, StackName: w.stack, Token: newToken(), Props: w.resolve(props),
		Notes: map[string]string{},
	}.Alone()}
	th.Note = func(_ context.Context, key, value string) error {
		th.Notes[key] = value
		return nil
	}
	if unserved := th.Unserved(th.Props); unserved != nil {
		w.t.Fatalf("%s leaves %v unserved", typeName, unserved)
	}
	if w.swept != nil {
		w.t.Cleanup(th.sweep)
	}
	return th
}

// sweep deletes whatever a create has made, however its test ended.
func (th *thing) sweep() {
	if !th.begun {
		return
	}
	var err error
	if th.Current.ID == "" {
		th.Current, err = th.Find(th.w.ctx, &th.Request)
	}
	if th.Shared = func(string) bool { return false }; th.Current.ID != "" {
		err = th.Delete(th.w.ctx, &th.Request)
	}
	if err != nil && !errors.Is(err, provider.ErrNotFound) {
		th.w.swept(th.Type + " " + cmp.Or(th.Current.ID, "with the token "+th.Token))
		th.w.t.Errorf("cleaning up: %v", err)
	}
}

func (th *thing) make(ctx context.Context) (err error) {
	th.begun = true
	ctx = allowing(ctx, th.w.t, th.Provider, making, th.Props)
	if th.Current, err = th.Create(awsx.Once(ctx), &th.Request); err != nil {
		return err
	}
	return th.finish(ctx)
}

func (th *thing) finish(ctx context.Context) error {
	result, err := th.Finish(ctx, &th.Request)
	if err == nil {
		th.Current = result
	}
	return err
}

// create makes the thing, and deletes it when the test ends.
func (th *thing) create() *thing {
	th.w.t.Helper()
	th.w.check("creating "+th.LogicalID, th.make(th.w.ctx))
	th.w.t.Cleanup(func() {
		th.Shared = func(string) bool { return false }
		th.delete()
	})
	return th
}

func (th *thing) tryUpdate(ctx context.Context, props provider.Props) error {
	r := th.Request
	r.Old, r.Props, r.Notes = th.Props, props, nil
	result, err := th.Update(allowing(ctx, th.w.t, th.Provider, updating, r.Old, r.Props), &r)
	if err == nil {
		if result.ID != th.Current.ID {
			th.w.t.Errorf("the update changed the ID from %s to %s", th.Current.ID, result.ID)
		}
		th.Props, th.Current, th.OldTags = props, result, th.Tags
	}
	return err
}

func (th *thing) update(props provider.Props) {
	th.w.t.Helper()
	th.w.check("updating", th.tryUpdate(th.w.ctx, th.w.resolve(props)))
}

func (th *thing) delete() {
	th.w.t.Helper()
	ctx := allowing(th.w.ctx, th.w.t, th.Provider, deleting, th.Props)
	th.w.check("deleting "+th.LogicalID, th.Delete(ctx, &th.Request))
}

func (th *thing) exists() bool {
	th.w.t.Helper()
	_, err := th.Read(th.w.ctx, &th.Request)
	if !errors.Is(err, provider.ErrNotFound) {
		th.w.check("reading", err)
	}
	return err == nil
}

func (w *world) check(doing string, err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatalf("%s: %v", doing, err)
	}
}

func (w *world) resolve(props provider.Props) provider.Props {
	var walk func(any) any
	walk = func(value any) any {
		switch value := value.(type) {
		case string:
			return w.text(value)
		case []any:
			return append([]any{}, kit.Map(value, walk)...)
		case map[string]any:
			out := map[string]any{}
			for key, member := range value {
				out[key] = walk(member)
			}
			return out
		}
		return value
	}
	return walk(over(props)).(provider.Props)
}

var reference = regexp.MustCompile(`\$\{([A-Z]\w*)\.?([\w.]*)\}`)

func (w *world) text(s string) string {
	return reference.ReplaceAllStringFunc(s, func(match string) string {
		parts := reference.FindStringSubmatch(match)
		if _, ok := w.made[parts[1]]; !ok {
			w.made[parts[1]] = w.fixture(parts[1])
		}
		if parts[2] == "" {
			return w.made[parts[1]].Ref
		}
		return w.made[parts[1]].Attrs[parts[2]].(string)
	})
}

func (w *world) fixture(name string) provider.Result {
	own := w.stack + "-" + name
	switch users := awsx.Client(w.aws, iam.NewFromConfig); name {
	case "Stack":
		return provider.Result{Ref: w.stack}
	case "Account":
		return provider.Result{Ref: w.account}
	case "Region":
		return provider.Result{Ref: w.aws.Region()}
	case "User":
		w.check(name, kit.Err(users.CreateUser(w.ctx, &iam.CreateUserInput{UserName: &own})))
		w.t.Cleanup(func() { w.check(name, kit.Err(users.DeleteUser(w.ctx, &iam.DeleteUserInput{UserName: &own}))) })
		return provider.Result{Ref: own}
	case "Group":
		w.check(name, kit.Err(users.CreateGroup(w.ctx, &iam.CreateGroupInput{GroupName: &own})))
		w.t.Cleanup(func() { w.check(name, kit.Err(users.DeleteGroup(w.ctx, &iam.DeleteGroupInput{GroupName: &own}))) })
		return provider.Result{Ref: own}
	case "Zone":
		out, err := awsx.Client(w.aws, route53.NewFromConfig).CreateHostedZone(w.ctx, &route53.CreateHostedZoneInput{Name: new(w.stack + ".example"), CallerReference: &own})
		w.check(name, err)
		return provider.Result{Ref: kit.After(*out.HostedZone.Id, "/")}
	case "Schedules":
		groups := awsx.Client(w.aws, scheduler.NewFromConfig)
		w.check(name, kit.Err(groups.CreateScheduleGroup(w.ctx, &scheduler.CreateScheduleGroupInput{Name: &own})))
		w.t.Cleanup(func() {
			w.check(name, kit.Err(groups.DeleteScheduleGroup(w.ctx, &scheduler.DeleteScheduleGroupInput{Name: &own})))
		})
		return provider.Result{Ref: own}
	case "Object":
		return w.objects()
	}
	var file struct {
		All map[string]struct {
			Type       string
			Properties provider.Props
		}
	}
	load(w.t, "fixtures.yaml", &file)
	made := w.declare(file.All[name].Type, name, file.All[name].Properties).create()
	if strings.HasPrefix(made.Type, "AWS::IAM::") { // The engine, which would retry, is not here.
		time.Sleep(w.spread)
	}
	return made.Current
}

// objects puts some code and a state machine's definition in ${Bucket}.
func (w *world) objects() provider.Result {
	var code bytes.Buffer
	archive := zip.NewWriter(&code)
	w.check("zipping", errors.Join(kit.Err(archive.Create("index.js")), archive.Close()))
	bucket, client := w.text("${Bucket}"), awsx.S3(w.aws)
	for key, body := range map[string][]byte{"code.zip": code.Bytes(), "machine.yaml": []byte("StartAt: ${state}\nStates:\n  ${state}: {Type: Succeed}\n")} {
		w.check("uploading", kit.Err(client.PutObject(w.ctx, &s3.PutObjectInput{Bucket: &bucket, Key: &key, Body: bytes.NewReader(body)})))
		w.t.Cleanup(func() {
			w.check("emptying", kit.Err(client.DeleteObject(w.ctx, &s3.DeleteObjectInput{Bucket: &bucket, Key: &key})))
		})
	}
	sum := sha256.Sum256(code.Bytes())
	return kit.Made("", "code.zip", "Sha256", base64.StdEncoding.EncodeToString(sum[:]), "Machine", "machine.yaml")
}
