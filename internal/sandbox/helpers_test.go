package sandbox_test

import (
	"errors"
	"reflect"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/smithy-go"

	"github.com/unfold/unfold/internal/testkit"
)

const policy = `{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Action":"sts:AssumeRole","Principal":{"Service":"lambda.amazonaws.com"}}]}`

// must fails the test, by a panic that shows the line, if a call failed.
func must[T any](out T, err error) T {
	if err != nil {
		panic(err)
	}
	return out
}

// code returns a call's AWS error code, or "" if it succeeded.
func code[T any](_ T, err error) string {
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		return api.ErrorCode()
	} else if err != nil {
		return err.Error()
	}
	return ""
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func inventory(s *testkit.Server) (items []string) {
	for _, item := range s.Inventory() {
		items = append(items, item.Type+" "+item.Name)
	}
	return items
}

// clock returns a time that moves only when told to.
func clock() (now func() time.Time, advance func(time.Duration)) {
	var offset atomic.Int64
	start := time.Now()
	return func() time.Time { return start.Add(time.Duration(offset.Load())) }, func(d time.Duration) { offset.Add(int64(d)) }
}
