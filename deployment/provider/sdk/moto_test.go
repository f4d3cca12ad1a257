//go:build conformance

package sdk_test

import (
	"testing"

	"github.com/unfold/unfold/internal/moto"
)

func TestContractOnMoto(t *testing.T) {
	server := moto.Start(t)
	contract(t, func(string) bool { return true }, func(t *testing.T) *world { return newWorld(t, server) })
}
