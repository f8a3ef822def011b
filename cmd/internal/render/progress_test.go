package render_test

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/creack/pty"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetsweep/fleetsweep/cmd/internal/render"
	"github.com/fleetsweep/fleetsweep/executor/result"
)

// screen keeps what a terminal would show after the two escapes that take a frame away.
type screen struct {
	mu    sync.Mutex
	lines []string
}

func (s *screen) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	text := string(p)
	if move, rest, found := strings.Cut(text, "A"+ansi.EraseScreenBelow); found {
		up := 1
		_, _ = fmt.Sscanf(move, "\r\x1b[%d", &up)
		s.lines, text = s.lines[:len(s.lines)-up], rest
	}
	if text != "" {
		s.lines = append(s.lines, linesOf(text)...)
	}
	return len(p), nil
}

// after lets the bubble's clock run on.
func (s *screen) after(d time.Duration) string {
	time.Sleep(d)
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Join(s.lines, "\n")
}

func startMembers(progress *render.Progress, members int) {
	for i := range members {
		progress.Update(result.Progress{Cluster: fmt.Sprint("trial-", i+1), State: result.Queued})
	}
	progress.Update(result.Progress{Cluster: "trial-1", State: result.Settled, Result: &smallRun().Clusters[0]})
	progress.Update(result.Progress{Cluster: "trial-3", State: result.Waiting, Step: "instances", Left: 2, WaitingFor: "ServiceInstance shop/orders"})
}

func TestLiveProgressIsDrawnInPlaceBelowTheLog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out screen
		progress := render.NewProgress(&out, render.Terminal{Live: true, Width: 80, Height: 24})
		startMembers(progress, 5)
		out.after(3 * time.Second)
		progress.Update(result.Progress{Cluster: "trial-2", State: result.Working, Step: "bind\x1b[2Jings", Left: 10})
		_, _ = io.WriteString(progress, "a log line\n")
		assert.Equal(t, `a log line
████░░░░░░░░░░░░░░░░░░░░  1/5 members  4s
1 deleted
1 working, 1 waiting, 2 queued, 12 objects left
  trial-3     4s  instances: 2 left, waiting for ServiceInstance shop/orders
  trial-2     1s  bind\x1b[2Jings: 10 left`, out.after(time.Second))
		assert.Contains(t, out.after(10*time.Second), "as long as the policy or --wait says")

		progress.Close()
		progress.Close()
		_, _ = io.WriteString(progress, "a late line\n")
		assert.Equal(t, "a log line\na late line", out.after(time.Second))
	})
}

func TestLiveProgressFitsAnyTerminal(t *testing.T) {
	for _, terminal := range []render.Terminal{{Width: 80, Height: 24}, {Width: 30, Height: 6}, {Width: 4, Height: 2}} {
		synctest.Test(t, func(t *testing.T) {
			var out screen
			terminal.Live, terminal.Color = true, true
			progress := render.NewProgress(&out, terminal)
			defer progress.Close()
			for i := range 5000 {
				progress.Update(result.Progress{Cluster: fmt.Sprint("名前-", i), State: result.Waiting, WaitingFor: strings.Repeat("long ", 50)})
			}
			lines := linesOf(out.after(time.Second))
			assert.Less(t, len(lines), terminal.Height)
			for _, line := range lines {
				assert.Less(t, ansi.StringWidth(line), terminal.Width, line)
			}
		})
	}
}

func TestPlainProgressHasALineForEachResultAndEachLongWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out screen
		progress := render.NewProgress(&out, render.Terminal{})
		startMembers(progress, 5)
		out.after(40 * time.Second)
		progress.Update(result.Progress{Cluster: "trial-3", State: result.Settled, Result: &smallRun().Clusters[2]})
		progress.Close()
		requireGolden(t, "progress-plain", out.after(0)+"\n")
	})
}

// The bubble would report a deadlock if Update, Write or Close waited for the pipe.
func TestProgressNeverWaitsForItsWriter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reader, writer := io.Pipe()
		progress := render.NewProgress(writer, render.Terminal{})
		startMembers(progress, 5)
		time.Sleep(time.Second)
		line := append(bytes.Repeat([]byte("x"), 1<<20), '\n')
		for range 20 {
			_, _ = progress.Write(line)
		}
		startMembers(progress, 5000)
		progress.Close()

		time.AfterFunc(time.Second, func() { _ = writer.Close() })
		out, err := io.ReadAll(reader)
		require.NoError(t, err)
		assert.Less(t, len(out), 10<<20)
		assert.Regexp(t, `\n\d+ lines left out`, string(out[len(out)-100:]))
	})
}

func TestDetect(t *testing.T) {
	control, terminal, err := pty.Open()
	require.NoError(t, err)
	defer func() { _, _ = control.Close(), terminal.Close() }()
	require.NoError(t, pty.Setsize(control, &pty.Winsize{Cols: 90, Rows: 30}))

	t.Setenv("TERM", "xterm")
	t.Setenv("NO_COLOR", "")
	assert.Equal(t, render.Terminal{Live: true, Color: true, Width: 90, Height: 30}, render.Detect(terminal))
	assert.Zero(t, render.Detect(io.Discard))
	t.Setenv("NO_COLOR", "1")
	assert.Equal(t, render.Terminal{Live: true, Width: 90, Height: 30}, render.Detect(terminal))
	t.Setenv("TERM", "dumb")
	assert.Equal(t, render.Terminal{Width: 90, Height: 30}, render.Detect(terminal))
}
