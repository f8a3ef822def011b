package diagnose_test

import (
	"flag"
	"os"
	"testing"
)

func TestMain(m *testing.M) {
	// The command line can still give others.
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "500")
	os.Exit(m.Run())
}
