package sandbox

import (
	"os"
	"os/exec"
)

// Need returns the path of a program that only some tests use, such as helm or chromium. Without it the test is
// skipped, or fails when CI=true.
func Need(t interface {
	T
	Skipf(format string, args ...any)
}, program string,
) string {
	t.Helper()
	path, err := exec.LookPath(program)
	if err != nil && os.Getenv("CI") != "true" {
		t.Skipf("install %s to run this test: %v", program, err)
	}
	Must(t, err)
	return path
}
