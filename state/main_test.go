package state_test

import (
	"os"
	"testing"

	"github.com/unfold/unfold/internal/testkit"
)

func TestMain(m *testing.M) { os.Exit(testkit.InOwnTempDir(m.Run)) }
