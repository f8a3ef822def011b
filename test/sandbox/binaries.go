package sandbox

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"github.com/gofrs/flock"
)

var checkout = sync.OnceValues(func() (string, error) {
	out, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}").Output()
	if err != nil {
		return "", fmt.Errorf("finding the fleetsweep checkout with `go list -m`: %w", err)
	}
	return strings.TrimSpace(string(out)), nil
})

// Root returns the top folder of the checkout.
func Root(t T) string {
	t.Helper()
	root, err := checkout()
	Must(t, err)
	return root
}

// Upstream returns the path of a file under ../shared/upstream, an optional folder beside the checkout that holds
// other projects' real manifests, and whether that file is there.
func Upstream(t T, name string) (path string, found bool) {
	t.Helper()
	path = filepath.Join(Root(t), "..", "shared", "upstream", name)
	_, err := os.Stat(path)
	return path, err == nil
}

// Binary returns the path of fleetsweep, built from the checkout, with the race detector if this program has it.
// SANDBOX_FLEETSWEEP names a binary to use instead.
func Binary(t T) string {
	t.Helper()
	path, err := productBinary()
	Must(t, err)
	return path
}

var productBinary = sync.OnceValues(func() (string, error) {
	if path := os.Getenv("SANDBOX_FLEETSWEEP"); path != "" {
		return filepath.Abs(path)
	}
	return buildProgram("./cmd/fleetsweep")
})

// Build compiles a main package of the checkout, such as "./test/bench/peer", and returns the binary's path.
func Build(t T, pkg string) string {
	t.Helper()
	path, err := buildProgram(pkg)
	Must(t, err)
	return path
}

// buildProgram writes to a fixed path, so that go skips the link when nothing has changed.
func buildProgram(pkg string) (string, error) {
	root, err := checkout()
	if err != nil {
		return "", err
	}
	folder, args := "sandbox", []string{"build", "-buildvcs=false"}
	if raceEnabled {
		folder, args = "sandbox-race", append(args, "-race")
	}
	path := filepath.Join(root, "bin", folder, filepath.Base(pkg))
	return path, locked(path, func() error {
		build := exec.Command("go", append(args, "-o", path, pkg)...)
		build.Dir = root
		if out, err := build.CombinedOutput(); err != nil {
			return fmt.Errorf("building %s: %w\n%s", pkg, err, out)
		}
		return nil
	})
}

// locked keeps other processes from building path at the same time.
func locked(path string, build func() error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return err
	}
	lock := flock.New(path + ".lock")
	if err := lock.Lock(); err != nil {
		return err
	}
	return errors.Join(build(), lock.Unlock())
}
