package e2e

import (
	"crypto/sha256"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

// It tests the last commit, not the working tree.
func TestInstalledBinariesDoTheFirstExample(t *testing.T) {
	t.Parallel()
	root := sandbox.Root(t)
	if _, err := os.Stat(filepath.Join(root, ".git")); err != nil {
		t.Skip("not a git checkout")
	}
	const tag = "v0.999.0"
	clone, unpacked, gobin := t.TempDir(), t.TempDir(), t.TempDir()
	inClone := func(program string, args ...string) string {
		t.Helper()
		return mustRun(t, clone, program, args...)
	}
	sandbox.Need(t, "helm")
	inClone("git", "clone", "--quiet", "--depth=1", "--no-tags", (&url.URL{Scheme: "file", Path: root}).String(), ".")
	inClone("git", "tag", "--no-sign", tag)
	inClone("env", "GOBIN="+gobin, "go", "install", "-buildvcs=true", "./cmd/fleetsweep")
	inClone("make", append(cheapRelease(t), "dist", "VERSION="+tag+"-dist", "IMAGE=example.com/fleetsweep")...)
	assert.Contains(t, inClone("helm", "template", "dist/fleetsweep-0.999.0-dist.tgz"), `image: "example.com/fleetsweep:0.999.0-dist"`)

	archive := fmt.Sprintf("fleetsweep_%s-dist_%s_%s.tar.gz", tag, runtime.GOOS, runtime.GOARCH)
	packed, err := os.ReadFile(filepath.Join(clone, "dist", archive))
	require.NoError(t, err)
	checksums, err := os.ReadFile(filepath.Join(clone, "dist", "checksums.txt"))
	require.NoError(t, err)
	assert.Contains(t, string(checksums), fmt.Sprintf("%x  %s\n", sha256.Sum256(packed), archive))
	assert.Equal(t, runtime.GOOS == "linux", strings.Contains(string(checksums), "-dist_oci.tar\n"), "the image")
	inClone("tar", "-xzf", filepath.Join("dist", archive), "-C", unpacked)
	require.NoError(t, os.RemoveAll(clone))

	f := newBTPFixture(t, 1)
	f.member.OperateBTP(0)
	for folder, version := range map[string]string{gobin: tag, unpacked: tag + "-dist"} {
		f.cli.Program = filepath.Join(folder, "fleetsweep")
		assert.Equal(t, "fleetsweep version "+version+"\n", f.run("--version").exits(0).Stdout)
		f.cli.Home = t.TempDir()
		readme := f.openPage("README.md")
		f.doFirstExample(readme)
		readme.blocks = nil // TestREADME runs the others.

		addBTPPair(f.member)
		run := f.sweepBTP("--config", filepath.Join(unpacked, "config.yaml")).exits(0)
		assert.Equal(t, result.Deleted, run.cluster(f.member.Name).Outcome)
		assert.Empty(t, btpObjects(f.member))
	}
}
