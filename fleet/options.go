package fleet

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/fleet/report"
	"github.com/fleetsweep/fleetsweep/inventory"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// Defaults for Options.
const (
	DefaultConcurrency = 128
	DefaultMaxOpen     = 1000
)

// objectsPerSlot is how many objects each of the members at work may read at once, on average.
const objectsPerSlot = 1000

// DefaultMemoryLimiter returns the default for Options.MemoryLimiter at the given concurrency.
func DefaultMemoryLimiter(concurrency int) *kube.MemoryLimiter {
	return kube.NewMemoryLimiter(objectsPerSlot * max(concurrency, DefaultConcurrency))
}

// Options set the pace and the brakes of one invocation. Only ReportPath is required.
type Options struct {
	// ReportPath is where the report goes. An existing file is never overwritten.
	ReportPath string

	// Concurrency bounds the members at work. One that only waits does not count.
	Concurrency int
	// MaxOpen bounds the members that have started and not ended.
	MaxOpen int
	// Connection sets the pace of each member's requests.
	Connection kube.Options
	// MemoryLimiter bounds the objects that are read from members at once. Engines in one process should share theirs.
	MemoryLimiter *kube.MemoryLimiter
	// Timeout ends the whole invocation, and leaves what is unfinished as pending.
	Timeout time.Duration

	// MaxClusters refuses to start with more eligible members.
	MaxClusters int
	// MaxObjects blocks a member that has more targets.
	MaxObjects int
	// Waves are running totals of the members that this run changes. Each wave ends before the next starts, and
	// one in which no changed member finishes stops the run. A plan has no waves.
	Waves []Share
	// MaxFailures stops the run once so many members were changed and did not finish. To keep that promise, at
	// most so many are open at once. It does not stop a plan.
	MaxFailures Share
	// Exclude names members to leave out, in addition to those that the selection or the report excludes.
	Exclude []string

	// LatestSelection, if set, is asked whenever a member is checked. It takes members out of a run that is under way, and adds none.
	LatestSelection func() inventory.Selection
	// NoticeUntil, if set, gives the time until which Run only plans a member. Every retry of that report only plans it too.
	NoticeUntil func(inventory.Member) time.Time

	// Wait overrides the wait of every step.
	Wait *step.Duration
	// Force lets the policy's force rules act once the wait is over.
	Force bool
	// IncludeHub sweeps a member that is the hub itself.
	IncludeHub bool
	// AllowEmpty makes it a success that no member is selected or eligible.
	AllowEmpty bool
	// Backup says how what is deleted or changed is saved.
	Backup BackupOptions
	// Details, if set, takes the details of each large member that finishes, so that memory does not grow with the
	// fleet's objects. The file has them all, but the report that is returned is only an outline: read it with Details.Of.
	Details *report.Details
	// Reason goes into the report.
	Reason string

	// Progress, if set, is called from many goroutines, and must not block.
	Progress func(result.Progress)
}

func (o *Options) validate() error {
	switch {
	case o.ReportPath == "":
		return errors.New("no path is given for the report")
	case min(o.Concurrency, o.MaxOpen, o.MaxClusters, o.MaxObjects, o.MaxFailures.N, o.Connection.MaxInflight) < 0,
		min(o.Timeout, o.Connection.ConnectTimeout, o.Wait.Or(0), o.Backup.Retention) < 0, o.Connection.QPS < 0:
		return errors.New("no limit, rate or time may be negative")
	default:
		return nil
	}
}

// brakes returns the brakes as a report records them.
func (o *Options) brakes() report.Brakes {
	brakes := report.Brakes{MaxClusters: o.MaxClusters, MaxObjects: o.MaxObjects}
	waves := make([]string, len(o.Waves))
	for i, wave := range o.Waves {
		waves[i] = wave.String()
	}
	brakes.Waves = strings.Join(waves, ",")
	if o.MaxFailures.N > 0 {
		brakes.MaxFailures = o.MaxFailures.String()
	}
	if o.MaxOpen != DefaultMaxOpen {
		brakes.MaxOpen = o.MaxOpen
	}
	if o.Timeout > 0 {
		brakes.Timeout = step.NewDuration(o.Timeout)
	}
	return brakes
}

// Share is a number of members, or a percentage of them.
type Share struct {
	N       int
	Percent bool
}

// ParseShare reads a share such as 5 or 10%.
func ParseShare(text string) (Share, error) {
	digits, percent := strings.CutSuffix(strings.TrimSpace(text), "%")
	n, err := strconv.Atoi(digits)
	if err != nil || n < 1 || percent && n > 100 {
		return Share{}, fmt.Errorf("%q is neither a count from 1 nor a percentage from 1%% to 100%%", text)
	}
	return Share{N: n, Percent: percent}, nil
}

// ParseWaves reads running totals such as 1,10%,100%.
func ParseWaves(text string) ([]Share, error) {
	var waves []Share
	highest := map[bool]int{}
	for part := range strings.SplitSeq(text, ",") {
		wave, err := ParseShare(part)
		if err != nil {
			return nil, err
		}
		if wave.N <= highest[wave.Percent] {
			return nil, fmt.Errorf("%q does not grow: waves are running totals, as in 1,10%%,100%%", text)
		}
		highest[wave.Percent], waves = wave.N, append(waves, wave)
	}
	return waves, nil
}

// Of returns the share of a total, rounded up.
func (s Share) Of(total int) int {
	if s.Percent {
		return (total*s.N + 99) / 100
	}
	return s.N
}

func (s Share) String() string {
	if s.Percent {
		return strconv.Itoa(s.N) + "%"
	}
	return strconv.Itoa(s.N)
}
