package sandbox_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/unfold/unfold/internal/sandbox"
	"github.com/unfold/unfold/internal/testkit"
)

const bucket = "things"

func withBucket(t *testing.T, s *testkit.Server) *s3.Client {
	c := s3.NewFromConfig(s.Config, func(o *s3.Options) { o.DisableLogOutputChecksumValidationSkipped = true })
	must(c.CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: new(bucket)}))
	return c
}

func object(key, body string) *s3.PutObjectInput {
	return &s3.PutObjectInput{Bucket: new(bucket), Key: &key, Body: strings.NewReader(body)}
}

func read(t *testing.T, c *s3.Client, key string, version *string) string {
	out := must(c.GetObject(t.Context(), &s3.GetObjectInput{Bucket: new(bucket), Key: &key, VersionId: version}))
	defer out.Body.Close()
	return string(must(io.ReadAll(out.Body)))
}

func TestBucketsBelongToAnAccountAndARegion(t *testing.T) {
	ctx, s := t.Context(), testkit.Start(t)
	c, again := withBucket(t, s), &s3.CreateBucketInput{Bucket: new(bucket)}
	equal(t, code(c.CreateBucket(ctx, again)), "")
	stranger := s3.NewFromConfig(s.ConfigFor("222222222222", "us-east-1"))
	equal(t, code(stranger.CreateBucket(ctx, again)), "BucketAlreadyExists")
	equal(t, code(stranger.PutObject(ctx, object("k", "v"))), "AccessDenied")
	guarded := object("k", "v")
	guarded.ExpectedBucketOwner = new("222222222222")
	equal(t, code(c.PutObject(ctx, guarded)), "AccessDenied")

	west := s3.NewFromConfig(s.ConfigFor(testkit.Account, "eu-west-1"))
	equal(t, code(west.PutObject(ctx, object("k", "v"))), "PermanentRedirect")
	in := &s3.CreateBucketInput{Bucket: new("west")}
	equal(t, code(west.CreateBucket(ctx, in)), "IllegalLocationConstraintException")
	in.CreateBucketConfiguration = &types.CreateBucketConfiguration{LocationConstraint: "eu-west-1", Tags: []types.Tag{{Key: new("a"), Value: new("<b>")}}}
	must(west.CreateBucket(ctx, in))
	equal(t, code(west.CreateBucket(ctx, in)), "BucketAlreadyOwnedByYou")
	equal(t, *must(west.GetBucketTagging(ctx, &s3.GetBucketTaggingInput{Bucket: in.Bucket})).TagSet[0].Value, "<b>")
	equal(t, code(west.GetBucketCors(ctx, &s3.GetBucketCorsInput{Bucket: in.Bucket})), "NoSuchCORSConfiguration")
	equal(t, code(c.PutObjectTagging(ctx, &s3.PutObjectTaggingInput{Bucket: new(bucket), Key: new("k"), Tagging: &types.Tagging{TagSet: []types.Tag{}}})), "SandboxUnsupported")
	equal(t, s.Objects(bucket), nil)
}

func TestOneConditionalWriterWinsAcrossSandboxesOnAFolder(t *testing.T) {
	ctx, opts := t.Context(), sandbox.Options{Dir: t.TempDir()}
	clients := []*s3.Client{withBucket(t, testkit.StartWith(t, opts)), withBucket(t, testkit.StartWith(t, opts))}
	var (
		wg     sync.WaitGroup
		winner atomic.Pointer[string]
	)
	for i := range 20 {
		wg.Go(func() {
			in := object("lock", fmt.Sprint(i))
			in.IfNoneMatch = new("*")
			if got := code(clients[i%2].PutObject(ctx, in)); got != "" {
				equal(t, got, "PreconditionFailed")
			} else if winner.Swap(new(fmt.Sprint(i))) != nil {
				t.Error("two writers won")
			}
		})
	}
	wg.Wait()
	c := withBucket(t, testkit.StartWith(t, opts))
	equal(t, read(t, c, "lock", nil), *winner.Load())

	remove := &s3.DeleteObjectInput{Bucket: new(bucket), Key: new("lock"), IfMatch: new(`"other"`)}
	equal(t, code(c.DeleteObject(ctx, remove)), "PreconditionFailed")
	remove.IfMatch = must(c.HeadObject(ctx, &s3.HeadObjectInput{Bucket: new(bucket), Key: new("lock")})).ETag
	must(c.DeleteObject(ctx, remove))
	equal(t, code(c.DeleteObject(ctx, remove)), "NoSuchKey")
}

func TestVersionsAndPages(t *testing.T) {
	ctx := t.Context()
	c := withBucket(t, testkit.Start(t))
	must(c.PutBucketVersioning(ctx, &s3.PutBucketVersioningInput{Bucket: new(bucket), VersioningConfiguration: &types.VersioningConfiguration{Status: "Enabled"}}))
	first := must(c.PutObject(ctx, object("a", "old")))
	for _, key := range []string{"a", "b/1", "b/2", "c é+&", "gone"} {
		must(c.PutObject(ctx, object(key, "new")))
	}
	must(c.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: new(bucket), Key: new("gone")}))
	equal(t, read(t, c, "a", first.VersionId)+read(t, c, "a", nil), "oldnew")

	var names []string
	for p := s3.NewListObjectsV2Paginator(c, &s3.ListObjectsV2Input{Bucket: new(bucket), Delimiter: new("/"), MaxKeys: new(int32(1))}); p.HasMorePages(); {
		page := must(p.NextPage(ctx))
		for _, o := range page.Contents {
			names = append(names, *o.Key)
		}
		for _, prefix := range page.CommonPrefixes {
			names = append(names, *prefix.Prefix)
		}
	}
	equal(t, names, []string{"a", "b/", "c é+&"})

	var all []types.ObjectIdentifier
	latest := 0
	for p := s3.NewListObjectVersionsPaginator(c, &s3.ListObjectVersionsInput{Bucket: new(bucket), MaxKeys: new(int32(1))}); p.HasMorePages(); {
		page := must(p.NextPage(ctx))
		for _, v := range page.Versions {
			if all = append(all, types.ObjectIdentifier{Key: v.Key, VersionId: v.VersionId}); *v.IsLatest {
				latest++
			}
		}
		for _, m := range page.DeleteMarkers {
			all = append(all, types.ObjectIdentifier{Key: m.Key, VersionId: m.VersionId})
		}
	}
	equal(t, []int{len(all), latest}, []int{7, 4})
	equal(t, code(c.DeleteBucket(ctx, &s3.DeleteBucketInput{Bucket: new(bucket)})), "BucketNotEmpty")
	must(c.DeleteObjects(ctx, &s3.DeleteObjectsInput{Bucket: new(bucket), Delete: &types.Delete{Objects: all}}))
	must(c.DeleteBucket(ctx, &s3.DeleteBucketInput{Bucket: new(bucket)}))
}

func TestPresignedAndChunkedUploads(t *testing.T) {
	ctx, s := t.Context(), testkit.Start(t)
	c := withBucket(t, s)
	signed := must(s3.NewPresignClient(c).PresignPutObject(ctx, &s3.PutObjectInput{Bucket: new(bucket), Key: new("signal")}))
	for url, status := range map[string]int{signed.URL: 200, s.URL + "/" + bucket + "/signal": 403} {
		reply, err := http.DefaultClient.Do(must(http.NewRequestWithContext(ctx, http.MethodPut, url, strings.NewReader(fmt.Sprint(status)))))
		if err != nil {
			t.Fatal(err)
		}
		reply.Body.Close()
		equal(t, reply.StatusCode, status)
	}
	equal(t, read(t, c, "signal", nil), "200")

	// The SDK frames a body as aws-chunked only over TLS.
	secure := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		equal(t, r.Header.Get("Content-Encoding"), "aws-chunked")
		s.ServeHTTP(w, r)
	}))
	defer secure.Close()
	body := strings.Repeat("0123456789", 20_000)
	in := object("chunked", body)
	in.ChecksumAlgorithm = types.ChecksumAlgorithmCrc32
	must(c.PutObject(ctx, in, func(o *s3.Options) { o.BaseEndpoint, o.HTTPClient = &secure.URL, secure.Client() }))
	equal(t, read(t, c, "chunked", nil) == body, true)
}

func TestMultipart(t *testing.T) {
	ctx := t.Context()
	c := withBucket(t, testkit.StartWith(t, sandbox.Options{Dir: t.TempDir()}))
	id := must(c.CreateMultipartUpload(ctx, &s3.CreateMultipartUploadInput{Bucket: new(bucket), Key: new("big")})).UploadId
	upload := func(sizes ...int) string {
		all := &types.CompletedMultipartUpload{}
		for i, size := range sizes {
			n := new(int32(i + 1))
			part := must(c.UploadPart(ctx, &s3.UploadPartInput{Bucket: new(bucket), Key: new("big"), UploadId: id, PartNumber: n, Body: bytes.NewReader(make([]byte, size))}))
			all.Parts = append(all.Parts, types.CompletedPart{PartNumber: n, ETag: part.ETag})
		}
		return code(c.CompleteMultipartUpload(ctx, &s3.CompleteMultipartUploadInput{Bucket: new(bucket), Key: new("big"), UploadId: id, MultipartUpload: all}))
	}
	equal(t, upload(10, 3), "EntityTooSmall")
	equal(t, upload(5<<20, 3), "")
	equal(t, len(read(t, c, "big", nil)), 5<<20+3)
}
