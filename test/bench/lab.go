package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

const (
	roundTrip     = 50 * time.Millisecond
	operatorDelay = 100 * time.Millisecond
	mebibyte      = 1 << 20
)

type programs struct{ fleetsweep, kubectl, peer, meter string }

func buildPrograms(t sandbox.T) programs {
	return programs{
		fleetsweep: sandbox.Binary(t),
		kubectl:    sandbox.Tool(t, "kubectl"),
		peer:       sandbox.Build(t, "./test/bench/peer"),
		meter:      sandbox.Build(t, "./test/bench/meter"),
	}
}

// lab is what a workload works with. What it leases or starts ends with the workload.
type lab struct {
	sandbox.T
	options
	programs programs
	pool     *sandbox.Pool
}

// within runs part of a workload, and gives back what that part has leased.
func (l *lab) within(part func(*lab)) {
	inner := *l
	if !sandbox.Scope(l.Context(), func(t sandbox.T) {
		inner.T = t
		part(&inner)
	}) {
		l.Fatalf("a part of the workload failed")
	}
}

// size picks between a workload's real size and the one for -tiny.
func (l *lab) size(full, tiny int) int {
	if l.tiny {
		return tiny
	}
	return full
}

// cost is that of a whole process, from its start to its exit.
type cost struct {
	wall, cpu time.Duration
	peakBytes int64
	// program is the path that was started.
	program string
}

// measure runs a command that has to end with exitCode, and returns its cost and what it printed.
func (l *lab) measure(env []string, exitCode int, command ...string) (cost, string) {
	runner := sandbox.NewRunner(l, l.programs.meter)
	runner.Env, runner.Timeout = env, 30*time.Minute
	file := filepath.Join(runner.Home, "cost")
	result := runner.Run(slices.Concat([]string{file}, command)...)
	if result.Code != exitCode {
		l.Fatalf("%s exited with %d, not %d:\n%.2000s\n%.2000s", command[0], result.Code, exitCode, result.Stdout, result.Stderr)
	}
	text, err := os.ReadFile(file)
	sandbox.Must(l, err)
	c := cost{program: command[0]}
	_, err = fmt.Sscan(string(text), &c.wall, &c.cpu, &c.peakBytes)
	sandbox.Must(l, err)
	return c, result.Stdout
}

// contender is one way to do a job.
type contender struct {
	name string
	run  func() cost
}

// job is what each contender has to do.
type job struct {
	// prepare sets the scene before each run, and verify stops the workload unless the run did the job. Neither is
	// timed, and either may be nil.
	prepare, verify func()
}

func (j job) run(c contender) cost {
	if j.prepare != nil {
		j.prepare()
	}
	run := c.run()
	if j.verify != nil {
		j.verify()
	}
	return run
}

// row is a contender's runs so far.
type row struct {
	contender
	costs []cost
	spent time.Duration
}

// compare runs the contenders in turn, round after round, prints a table and returns their costs in order: the run
// with the median wall time, and the highest peak of all runs.
func (l *lab) compare(j job, contenders ...contender) []cost {
	rows := make([]*row, 0, len(contenders))
	for _, c := range contenders {
		rows = append(rows, &row{contender: c})
	}
	for round := range l.rounds {
		for i := 0; i < len(rows); i++ {
			r := rows[i]
			if round > 0 && r.spent >= l.budget {
				continue
			}
			run := j.run(r.contender)
			r.costs, r.spent = append(r.costs, run), r.spent+run.wall
			if round == 0 && i < len(contenders) && l.against != "" && run.program == l.programs.fleetsweep {
				rows = append(rows, &row{contender: l.otherBuild(r.contender)})
			}
		}
	}

	medians := make([]cost, len(rows))
	fmt.Printf("\n%-44s %9s %17s %4s %8s %9s %9s\n", "", "seconds", "range", "runs", "CPU s", "peak MiB", "/ first")
	for i, r := range rows {
		costs := slices.SortedFunc(slices.Values(r.costs), byWall)
		medians[i] = costs[len(costs)/2]
		medians[i].peakBytes = slices.MaxFunc(costs, byPeak).peakBytes
		m, spread := medians[i], fmt.Sprintf("%.3f-%.3f", costs[0].wall.Seconds(), costs[len(costs)-1].wall.Seconds())
		fmt.Printf("%-44s %9.3f %17s %4d %8.2f %9d %9.2f\n", r.name,
			m.wall.Seconds(), spread, len(costs), m.cpu.Seconds(), m.peakBytes/mebibyte, ratio(m.wall, medians[0].wall))
	}
	return medians[:len(contenders)]
}

// otherBuild is a contender run with the binary that -against names.
func (l *lab) otherBuild(c contender) contender {
	return contender{c.name + ", the other build", func() cost {
		defer func(own string) { l.programs.fleetsweep = own }(l.programs.fleetsweep)
		l.programs.fleetsweep = l.against
		return c.run()
	}}
}

func byWall(a, b cost) int { return cmp.Compare(a.wall, b.wall) }

func byPeak(a, b cost) int { return cmp.Compare(a.peakBytes, b.peakBytes) }

func fastest(costs ...cost) time.Duration { return slices.MinFunc(costs, byWall).wall }

func ratio(a, b time.Duration) float64 { return float64(a) / float64(b) }

func (l *lab) atLeast(what string, got, want float64) {
	l.target(what, got, "at least", want, got >= want)
}

func (l *lab) atMost(what string, got, want float64) {
	l.target(what, got, "at most", want, got <= want)
}

// target only prints: a missed target is a result, and does not fail the benchmark.
func (l *lab) target(what string, got float64, bound string, want float64, met bool) {
	verdict := "MISSED"
	switch {
	case l.tiny:
		verdict = "not judged at this size"
	case met:
		verdict = "met"
	}
	fmt.Printf("target: %s is %.2f, %s %g: %s\n", what, got, bound, want, verdict)
}
