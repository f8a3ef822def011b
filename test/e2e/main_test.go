// Package e2e tests the built binary against real API servers, and judges it by their state.
package e2e

import (
	"os"
	"testing"

	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

var pool = sandbox.NewPool(8)

func TestMain(m *testing.M) { os.Exit(pool.RunTests(m)) }
