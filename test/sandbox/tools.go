package sandbox

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

// kubernetesVersion is the release that test/tools/go.mod pins.
const kubernetesVersion = "v1.37.3"

const (
	assetsVariable   = "KUBEBUILDER_ASSETS"
	progressInterval = 10 * time.Second
)

// tool is a program of test/tools: its name here, its package, and the name that go build gives it.
type tool struct{ name, pkg, built string }

var allTools = []tool{
	{"etcd", "go.etcd.io/etcd/server/v3", "server"},
	{"kube-apiserver", "k8s.io/kubernetes/cmd/kube-apiserver", "kube-apiserver"},
	{"kube-controller-manager", "k8s.io/kubernetes/cmd/kube-controller-manager", "kube-controller-manager"},
	{"kubectl", "k8s.io/kubernetes/cmd/kubectl", "kubectl"},
}

// Tool returns the path of etcd, kube-apiserver, kube-controller-manager or kubectl.
func Tool(t T, name string) string {
	t.Helper()
	dir, err := toolFolder()
	Must(t, err)
	return filepath.Join(dir, name)
}

var toolFolder = sync.OnceValues(func() (string, error) {
	if dir := os.Getenv(assetsVariable); dir != "" {
		return filepath.Abs(dir)
	}
	b, err := newToolBuild()
	if err != nil {
		return "", err
	}
	return b.dir, b.provide(allTools)
})

// UseQuickTools is for a program that someone waits for. Unless the named tools are at hand, it builds only those, into
// a folder of their own, since GOFLAGS may turn optimization off. Call it before anything starts a server.
func UseQuickTools(t T, names ...string) {
	t.Helper()
	if os.Getenv(assetsVariable) != "" {
		return
	}
	b, err := newToolBuild()
	Must(t, err)
	needed := slices.DeleteFunc(slices.Clone(allTools), func(tool tool) bool { return !slices.Contains(names, tool.name) })
	if len(b.missing(needed)) > 0 {
		// With the default cgo setting, the standard library is compiled once for these and fleetsweep.
		b.dir, b.env = b.dir+"-quick", nil
		Must(t, b.provide(needed))
	}
	Must(t, os.Setenv(assetsVariable, b.dir))
}

// toolBuild compiles the programs of a module into dir.
type toolBuild struct {
	module, dir string
	env, flags  []string
	progress    io.Writer
}

func newToolBuild() (*toolBuild, error) {
	root, err := checkout()
	if err != nil {
		return nil, err
	}
	cache, err := os.UserCacheDir()
	const stamp = " -X k8s.io/component-base/version."
	ldflags := "-s -w" + stamp + "gitVersion=" + kubernetesVersion + stamp + "gitMajor=1" +
		stamp + "gitMinor=" + strings.Split(kubernetesVersion, ".")[1]
	return &toolBuild{
		module: filepath.Join(root, "test", "tools"), dir: filepath.Join(cache, "fleetsweep", kubernetesVersion),
		env: []string{"CGO_ENABLED=0"}, flags: []string{"-ldflags", ldflags}, progress: os.Stderr,
	}, err
}

func (b *toolBuild) missing(wanted []tool) []tool {
	return slices.DeleteFunc(slices.Clone(wanted), func(tool tool) bool {
		_, err := os.Stat(filepath.Join(b.dir, tool.name))
		return err == nil
	})
}

// provide builds the tools that dir lacks. It moves each there when it is whole, so an interrupted build leaves none half done.
func (b *toolBuild) provide(wanted []tool) error {
	return locked(b.dir, func() error {
		var names, packages []string
		missing := b.missing(wanted)
		for _, tool := range missing {
			names, packages = append(names, tool.name), append(packages, tool.pkg)
		}
		if len(missing) == 0 {
			return nil
		}
		fmt.Fprintf(b.progress, "Building %s into %s.\nThis is done once. To use binaries of your own, set %s.\n",
			strings.Join(names, ", "), b.dir, assetsVariable)
		partial := filepath.Join(b.dir, "partial") + string(filepath.Separator)
		if err := b.compile(partial, packages); err != nil {
			return fmt.Errorf("building the control plane in %s: %w", b.module, err)
		}
		for _, tool := range missing {
			if err := os.Rename(partial+tool.built, filepath.Join(b.dir, tool.name)); err != nil {
				return err
			}
		}
		return os.RemoveAll(partial)
	})
}

// compile runs go build, and says from time to time how many packages it has reached.
func (b *toolBuild) compile(output string, packages []string) error {
	began := time.Now()
	list := b.command("list", "-deps", "-f", "{{if .Stale}}{{.ImportPath}}{{end}}")
	list.Args, list.Stderr = append(list.Args, packages...), b.progress
	listed, err := list.Output()
	if err != nil {
		return err
	}
	stale := strings.Fields(string(listed))

	build := b.command("build", "-v", "-o", output)
	build.Args = append(build.Args, packages...)
	stderr, err := build.StderrPipe()
	if err == nil {
		err = build.Start()
	}
	if err != nil {
		return err
	}
	var reached int
	var shown time.Time
	lines := bufio.NewScanner(stderr)
	for lines.Scan() {
		if !slices.Contains(stale, lines.Text()) { // a message from the compiler
			fmt.Fprintln(b.progress, lines.Text())
		} else if reached++; time.Since(shown) >= progressInterval || reached == len(stale) {
			shown = time.Now()
			fmt.Fprintf(b.progress, "  package %d of %d, after %s\n", reached, len(stale), time.Since(began).Round(time.Second))
		}
	}
	if err := errors.Join(lines.Err(), build.Wait()); err != nil {
		return err
	}
	fmt.Fprintf(b.progress, "Built in %s.\n", time.Since(began).Round(time.Second))
	return nil
}

func (b *toolBuild) command(verb string, args ...string) *exec.Cmd {
	cmd := exec.Command("go", slices.Concat([]string{verb}, b.flags, args)...)
	cmd.Dir, cmd.Env = b.module, append(os.Environ(), b.env...)
	return cmd
}
