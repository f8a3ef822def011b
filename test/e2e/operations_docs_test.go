package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

var shellBlock = regexp.MustCompile("(?ms)^ *```sh\n(.*?)^ *```$")

// manualPage holds the ```sh blocks of a page that are yet to be run, so that no page shows a command that fails.
type manualPage struct {
	f      *fixture
	path   string
	blocks []string
	// bin is put first on PATH.
	bin string
}

// openPage reads a page, such as "docs/retry.md". The test fails unless it runs or skips every block.
func (f *fixture) openPage(path string) *manualPage {
	f.t.Helper()
	sandbox.Need(f.t, "bash")
	text, err := os.ReadFile(filepath.Join(sandbox.Root(f.t), path))
	require.NoError(f.t, err)
	p := &manualPage{f: f, path: path, bin: f.t.TempDir()}
	for _, match := range shellBlock.FindAllStringSubmatch(string(text), -1) {
		p.blocks = append(p.blocks, match[1])
	}
	require.NoError(f.t, os.Symlink(f.cli.Program, filepath.Join(p.bin, "fleetsweep")))
	require.NoError(f.t, os.Symlink(sandbox.Tool(f.t, "kubectl"), filepath.Join(p.bin, "kubectl")))
	f.t.Cleanup(func() {
		if !f.t.Failed() && !f.t.Skipped() {
			assert.Empty(f.t, p.blocks, "blocks of %s that were not run", path)
		}
	})
	return p
}

// skip takes the next block, which must contain text, and returns it.
func (p *manualPage) skip(text string) string {
	p.f.t.Helper()
	require.NotEmpty(p.f.t, p.blocks, "%s has no block left for %q", p.path, text)
	block := p.blocks[0]
	require.Contains(p.f.t, block, text, "the next block of %s", p.path)
	p.blocks = p.blocks[1:]
	return block
}

var reportFlag = regexp.MustCompile(`--report (\S+)`)

// run runs the next block, which must contain text, in a new bash in the CLI's home folder. It stops at the first
// command that fails. Pairs of old and new text fill in what only the test knows. The invocation's report is the
// block's last --report.
func (p *manualPage) run(text string, oldNew ...string) *invocation {
	p.f.t.Helper()
	block := p.skip(text)
	for i := 0; i < len(oldNew); i += 2 {
		require.Contains(p.f.t, block, oldNew[i])
	}
	block = strings.NewReplacer(oldNew...).Replace(block)

	shell := sandbox.NewRunner(p.f.t, "bash")
	shell.Home, shell.Stdin = p.f.cli.Home, p.f.cli.Stdin
	shell.Env = append([]string{"PATH=" + p.bin + string(filepath.ListSeparator) + os.Getenv("PATH")}, p.f.cli.Env...)
	run := &invocation{t: p.f.t, process: shell.Start("-euo", "pipefail", "-c", block)}
	for _, match := range reportFlag.FindAllStringSubmatch(block, -1) {
		run.reportPath = filepath.Join(shell.Home, match[1])
	}
	return run.wait()
}
