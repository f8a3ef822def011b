package render

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/fleet/report"
)

const (
	maxSlowest = 8
	barWidth   = 24
	// longWait is how long a member waits before plain output says for what.
	longWait = 2 * time.Second
	// worryingWait is how long a member waits before the live display explains how to end the wait.
	worryingWait = 10 * time.Second
	waitAdvice   = "A step waits as long as the policy or --wait says, even with --force. Ctrl-C stops, and writes a report to retry."
)

// board is the latest state of every member of a run.
type board struct {
	started  time.Time
	members  map[string]*standing
	open     map[string]*standing
	states   map[result.State]int
	outcomes report.Summary
}

type standing struct {
	result.Progress
	outcome             result.Outcome
	opened, stepStarted time.Time
	// announced says that a line has been printed about this step's wait.
	announced bool
}

func newBoard() board {
	return board{
		members: map[string]*standing{}, open: map[string]*standing{},
		states: map[result.State]int{}, outcomes: report.Summary{},
	}
}

func (b *board) update(update result.Progress, now time.Time) {
	if len(b.members) == 0 {
		b.started = now
	}
	m := b.members[update.Cluster]
	if m == nil {
		m = &standing{}
		b.members[update.Cluster] = m
	} else {
		b.states[m.State]--
		b.outcomes[m.outcome]--
	}
	if update.State == result.Queued || update.State == result.Settled {
		delete(b.open, update.Cluster)
	} else if b.open[update.Cluster] == nil {
		b.open[update.Cluster], m.opened, m.stepStarted = m, now, now
	}
	if update.Step != m.Step {
		m.stepStarted, m.announced = now, false
	}
	m.Progress, m.outcome = update, ""
	if update.Result != nil {
		m.outcome, m.Result = update.Result.Outcome, nil
	}
	b.states[m.State]++
	b.outcomes[m.outcome]++
}

// slowest returns the open members, those that have been open longest first.
func (b *board) slowest() []*standing {
	return slices.SortedFunc(maps.Values(b.open), func(x, y *standing) int {
		return cmp.Or(x.opened.Compare(y.opened), strings.Compare(x.Cluster, y.Cluster))
	})
}

func (b *board) done() string {
	return number(b.states[result.Settled]) + "/" + number(len(b.members))
}

// activity reads like "3 working, 2 waiting, 40 queued, 12 objects left".
func (b *board) activity() string {
	var parts []string
	for _, state := range []result.State{result.Working, result.Waiting, result.Queued} {
		if n := b.states[state]; n > 0 {
			parts = append(parts, number(n)+" "+string(state))
		}
	}
	var left int
	for _, m := range b.open {
		left += m.Left
	}
	if left > 0 {
		parts = append(parts, plural(left, "object")+" left")
	}
	return strings.Join(parts, ", ")
}

func (m *standing) doing() string {
	var left string
	if m.Left > 0 {
		left = number(m.Left) + " left"
	}
	return cmp.Or(Text(join(": ", m.Step, join(", ", left, between("waiting for ", m.WaitingFor, "")))), string(m.State))
}

// frame draws the board. No line is as wide as the terminal, so none wraps.
func (b *board) frame(terminal Terminal, now time.Time) []string {
	color, width := palette(terminal.Color), cmp.Or(terminal.Width, 80)-1
	status := fmt.Sprintf("%s members  %s", b.done(), now.Sub(b.started).Truncate(time.Second))
	if size := min(barWidth, width-len(status)-len(gap)); size >= 5 {
		full := size * b.states[result.Settled] / len(b.members)
		status = color.paint(cyan, strings.Repeat("█", full)) + color.paint(faint, strings.Repeat("░", size-full)) + gap + status
	}
	lines := []string{status}
	for _, counts := range []string{outcomeCounts(b.outcomes, color), b.activity()} {
		if counts != "" {
			lines = append(lines, wrap(counts, width)...)
		}
	}
	slowest := b.slowest()
	slowest = slowest[:min(len(slowest), maxSlowest)]
	var nameWidth int
	for _, m := range slowest {
		nameWidth = max(nameWidth, min(columns(Text(m.Cluster)), width/3))
	}
	for _, m := range slowest {
		name := clip(Text(m.Cluster), nameWidth)
		age := color.paint(faint, fmt.Sprintf("%6s", now.Sub(m.opened).Truncate(time.Second)))
		lead := gap + name + padding(name, nameWidth) + " " + age + gap
		// With few open members, each gets more lines.
		for _, row := range wrapWithin(m.doing(), max(width-columns(lead), 10), min(maxSlowest/len(slowest), 3)) {
			lines, lead = append(lines, lead+row), padding("", columns(lead))
		}
	}
	if slices.ContainsFunc(slowest, func(m *standing) bool { return m.State == result.Waiting && now.Sub(m.stepStarted) >= worryingWait }) {
		for _, row := range wrap(waitAdvice, width) {
			lines = append(lines, color.paint(faint, row))
		}
	}
	lines = lines[:min(len(lines), max(cmp.Or(terminal.Height, defaultHeight)-1, 1))]
	for i := range lines {
		lines[i] = clip(lines[i], width)
	}
	return lines
}

func (b *board) resultLine(c *result.Cluster) string {
	return Text(fmt.Sprintf("[%s] %s: %s%s%s%s", b.done(), c.Name, c.Outcome, between(" (", string(c.Reason), ")"),
		between(" in ", duration(took(c.Started, c.Finished)), ""), between(": ", c.Message, "")))
}

// newWaits has a line for each member that has newly turned out to be slow.
func (b *board) newWaits(now time.Time) []string {
	var lines []string
	for _, m := range b.open {
		if m.State == result.Waiting && !m.announced && now.Sub(m.stepStarted) >= longWait {
			m.announced = true
			lines = append(lines, fmt.Sprintf("[%s] %s: %s", b.done(), Text(m.Cluster), m.doing()))
		}
	}
	slices.Sort(lines)
	return lines
}

func (b *board) heartbeatLine(now time.Time) string {
	var slowest string
	if open := b.slowest(); len(open) > 0 {
		slowest = "slowest is " + Text(open[0].Cluster) + ": " + open[0].doing()
	}
	return fmt.Sprintf("[%s] after %s: %s", b.done(), now.Sub(b.started).Truncate(time.Second),
		join("; ", outcomeCounts(b.outcomes, false), b.activity(), slowest))
}
