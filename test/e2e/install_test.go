package e2e

import (
	"crypto/sha256"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

// It tests the last commit, not the working tree.
func TestInstalledBinariesSweep(t *testing.T) {
	t.Parallel()
	root := sandbox.Root(t)
	if _, err := os.Stat(filepath.Join(root, ".git")); err != nil {
		t.Skip("not a git checkout")
	}
	const tag = "v0.999.0"
	clone, unpacked, gobin := t.TempDir(), t.TempDir(), t.TempDir()
	inClone := func(program string, args ...string) {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), sandbox.Need(t, program), args...)
		cmd.Dir, cmd.Env = clone, append(os.Environ(), "GOBIN="+gobin, "MAKEFLAGS=")
		output, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s: %s", cmd, output)
	}
	inClone("git", "clone", "--quiet", "--depth=1", "--no-tags", (&url.URL{Scheme: "file", Path: root}).String(), ".")
	inClone("git", "tag", "--no-sign", tag)
	inClone("go", "install", "-buildvcs=true", "./cmd/fleetsweep")
	// A release's own build flags would miss the build cache, and cost minutes.
	inClone("make", "dist", "VERSION="+tag+"-dist", "PLATFORMS="+runtime.GOOS+"/"+runtime.GOARCH, "RELEASE_BUILD=go build")

	archive := fmt.Sprintf("fleetsweep_%s-dist_%s_%s.tar.gz", tag, runtime.GOOS, runtime.GOARCH)
	packed, err := os.ReadFile(filepath.Join(clone, "dist", archive))
	require.NoError(t, err)
	checksums, err := os.ReadFile(filepath.Join(clone, "dist", "checksums.txt"))
	require.NoError(t, err)
	assert.Equal(t, fmt.Sprintf("%x  %s\n", sha256.Sum256(packed), archive), string(checksums))
	inClone("tar", "-xzf", filepath.Join("dist", archive), "-C", unpacked)
	require.NoError(t, os.RemoveAll(clone))

	f := newBTPFixture(t, 1)
	f.member.OperateBTP(0)
	for folder, version := range map[string]string{gobin: tag, unpacked: tag + "-dist"} {
		f.cli.Program = filepath.Join(folder, "fleetsweep")
		assert.Equal(t, "fleetsweep version "+version+"\n", f.run("--version").exits(0).Stdout)
		addBTPPair(f.member)
		run := f.sweepBTP("--config", filepath.Join(unpacked, "config.yaml")).exits(0)
		assert.Equal(t, result.Deleted, run.cluster(f.member.Name).Outcome)
		assert.Empty(t, btpObjects(f.member))
	}
}
