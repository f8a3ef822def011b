package render

import (
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/fleetsweep/fleetsweep/executor/result"
)

const (
	drawInterval = 100 * time.Millisecond
	// heartbeat is how often plain output says how the run stands.
	heartbeat = 30 * time.Second
	// maxBacklog bounds the lines that wait for a slow writer. Later ones are counted and dropped.
	maxBacklog = 8 << 20
	// closeTimeout is how long Close waits for a writer that takes nothing.
	closeTimeout = 5 * time.Second
)

// Progress shows a run while it is under way: as a frame that is drawn again in place on a terminal, and as plain
// lines elsewhere. It is safe for concurrent use, and only a goroutine of its own waits for the writer.
type Progress struct {
	w        io.Writer
	terminal Terminal
	stop     func()
	done     chan struct{}

	mu      sync.Mutex
	board   board
	backlog []byte
	dropped int
	closed  bool

	// These belong to the goroutine that draws.
	frame    []string
	lastBeat time.Time
}

// NewProgress starts showing progress. Close it before anything else is written to the same terminal.
func NewProgress(w io.Writer, terminal Terminal) *Progress {
	stopping := make(chan struct{})
	p := &Progress{
		w: w, terminal: terminal, stop: sync.OnceFunc(func() { close(stopping) }), done: make(chan struct{}),
		board: newBoard(), lastBeat: time.Now(),
	}
	go func() {
		defer close(p.done)
		ticker := time.NewTicker(drawInterval)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				p.draw(false)
			case <-stopping:
				p.draw(true)
				return
			}
		}
	}()
	return p
}

// Update notes a member's state. It never blocks.
func (p *Progress) Update(update result.Progress) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.board.update(update, time.Now())
	if update.Result != nil && !p.terminal.Live {
		p.enqueue(p.board.resultLine(update.Result) + "\n")
	}
}

// Write shows whole lines, such as those of a log, above the progress. They are not escaped. It never blocks
// before Close, and passes them straight on after it.
func (p *Progress) Write(lines []byte) (int, error) {
	p.mu.Lock()
	closed := p.closed
	if !closed {
		p.enqueue(string(lines))
	}
	p.mu.Unlock()
	if closed {
		return p.w.Write(lines)
	}
	return len(lines), nil
}

// Close writes the lines that are left, and takes the frame off the screen. It may be called more than once.
func (p *Progress) Close() {
	p.stop()
	select {
	case <-p.done:
	case <-time.After(closeTimeout):
	}
}

func (p *Progress) enqueue(lines string) {
	if len(p.backlog) > maxBacklog || p.closed {
		p.dropped++
		return
	}
	p.backlog = append(p.backlog, lines...)
}

func (p *Progress) draw(last bool) {
	terminal := p.terminal
	if resized := Detect(p.w); resized.Live {
		terminal.Width, terminal.Height = resized.Width, resized.Height
	}
	lines, frame := p.take(terminal, last)
	if len(lines) == 0 && slices.Equal(frame, p.frame) {
		return
	}
	var out []byte
	if len(p.frame) > 0 {
		out = append(out, "\r"+ansi.CursorUp(screenRows(p.frame, terminal.Width))+ansi.EraseScreenBelow...)
	}
	out = append(out, lines...)
	for _, row := range frame {
		out = append(out, row+"\n"...)
	}
	p.frame = frame
	_, _ = p.w.Write(out) // a run goes on without its progress
}

// take returns the lines that are due, and the frame to draw below them.
func (p *Progress) take(terminal Terminal, last bool) (lines []byte, frame []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	switch {
	case last || len(p.board.members) == 0:
	case terminal.Live:
		frame = p.board.frame(terminal, now)
	default:
		for _, line := range p.board.newWaits(now) {
			p.enqueue(line + "\n")
		}
		if now.Sub(p.lastBeat) >= heartbeat {
			p.lastBeat = now
			p.enqueue(p.board.heartbeatLine(now) + "\n")
		}
	}
	lines = p.backlog
	if p.dropped > 0 {
		lines = fmt.Appendf(lines, "%s left out, because the output was not read in time\n", plural(p.dropped, "line"))
	}
	p.backlog, p.dropped, p.closed = nil, 0, last
	return lines, frame
}
