package fleet

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/fleetsweep/fleetsweep/executor/result"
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

// DefaultBudget returns the default for Options.Budget at the given concurrency.
func DefaultBudget(concurrency int) *kube.Budget {
	return kube.NewBudget(objectsPerSlot * max(concurrency, DefaultConcurrency))
}

// Options set the pace and the brakes of one invocation. Only ReportPath is required.
type Options struct {
	// ReportPath is where the report goes. An existing file is never overwritten.
	ReportPath string

	// Concurrency bounds the members at work. One that only waits does not count.
	Concurrency int
	// MaxOpen bounds the members that have started and not settled.
	MaxOpen int
	// Connection sets the pace of each member's requests.
	Connection kube.Options
	// Budget bounds the objects that are read from members at once. Engines in one process should share theirs.
	Budget *kube.Budget
	// Timeout ends the whole invocation, and leaves what is unfinished as pending.
	Timeout time.Duration

	// MaxClusters refuses to start with more eligible members.
	MaxClusters int
	// MaxObjects blocks a member that has more targets.
	MaxObjects int
	// Waves are running totals of members; each wave settles before the next starts. A member in which
	// nothing is attempted, such as a clean one, does not use up its wave. A plan has no waves.
	Waves []Share
	// MaxFailures starts no further member once so many are unfinished, and keeps few enough open that no
	// more can be. It does not stop a plan.
	MaxFailures Share

	// Wait overrides the wait of every step.
	Wait *step.Duration
	// Force lets the policy's force rules act once the wait is over.
	Force bool
	// IncludeHub sweeps a member that is the hub itself.
	IncludeHub bool
	// AllowEmpty makes it a success that no member is selected or eligible.
	AllowEmpty bool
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
		min(o.Timeout, o.Connection.ConnectTimeout, o.Wait.Or(0)) < 0, o.Connection.QPS < 0:
		return errors.New("no limit, rate or time may be negative")
	default:
		return nil
	}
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
