package sandbox

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
)

// kubernetesVersion is the release that test/tools/go.mod pins.
const kubernetesVersion = "v1.37.3"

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

// Tool returns the path of etcd, kube-apiserver, kube-controller-manager or kubectl.
func Tool(t T, name string) string {
	t.Helper()
	dir, err := toolFolder()
	Must(t, err)
	return filepath.Join(dir, name)
}

var toolFolder = sync.OnceValues(func() (string, error) {
	if dir := os.Getenv("KUBEBUILDER_ASSETS"); dir != "" {
		return filepath.Abs(dir)
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "fleetsweep", kubernetesVersion)
	return dir, locked(dir, func() error {
		if _, err := os.Stat(dir); !errors.Is(err, os.ErrNotExist) {
			return err
		}
		return buildTools(dir)
	})
})

// buildTools fills dir in one rename, so that an interrupted build is not taken for a finished one.
func buildTools(dir string) error {
	root, err := checkout()
	if err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "Building etcd and Kubernetes %s into %s.\n"+
		"This is done once and takes about 17 CPU-minutes. To use binaries of your own, set KUBEBUILDER_ASSETS.\n",
		kubernetesVersion, dir)
	began := time.Now()

	const stamp = " -X k8s.io/component-base/version."
	ldflags := "-s -w" + stamp + "gitVersion=" + kubernetesVersion + stamp + "gitMajor=1" +
		stamp + "gitMinor=" + strings.Split(kubernetesVersion, ".")[1]
	partial := dir + ".partial"
	build := exec.Command("go", "build", "-ldflags", ldflags, "-o", partial+string(filepath.Separator), "tool")
	build.Dir = filepath.Join(root, "test", "tools")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	build.Stderr = os.Stderr
	if err := build.Run(); err != nil {
		return fmt.Errorf("building the control plane in %s: %w", build.Dir, err)
	}
	if err := os.Rename(filepath.Join(partial, "server"), filepath.Join(partial, "etcd")); err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "Built in %s.\n", time.Since(began).Round(time.Second))
	return os.Rename(partial, dir)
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
