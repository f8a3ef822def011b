package fleet

import (
	"context"
	"time"

	"github.com/fleetsweep/fleetsweep/executor"
	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/inventory"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
)

// DiagnoseOptions are the settings of Diagnose.
type DiagnoseOptions struct {
	// StuckFor is how long an object has to be terminating to count. With zero, every terminating object does.
	StuckFor time.Duration
	// Concurrency and Connection have defaults.
	Concurrency int
	Connection  kube.Options
}

// Diagnose finds what is stuck on members, and what would make deletions hang there. It returns a diagnosis for each, in
// the same order, and an error only if ctx has ended. It writes to no cluster.
func Diagnose(ctx context.Context, source inventory.Source, members []inventory.Member, options DiagnoseOptions) ([]result.Diagnosis, error) {
	d := diagnoser{DiagnoseOptions: options, source: source, memory: DefaultMemoryLimiter(options.Concurrency)}
	diagnoses := make([]result.Diagnosis, len(members))
	err := forEach(ctx, len(members), options.Concurrency, func(i int, slot *slot) {
		diagnoses[i] = d.diagnose(ctx, members[i], slot)
		diagnoses[i].Name = members[i].Name
	})
	if err != nil {
		return nil, err
	}
	return diagnoses, nil
}

type diagnoser struct {
	DiagnoseOptions
	source inventory.Source
	memory *kube.MemoryLimiter
}

func (d *diagnoser) diagnose(ctx context.Context, m inventory.Member, slot *slot) result.Diagnosis {
	config, stop := loadConfig(ctx, d.source, m)
	if stop != nil {
		return result.NotDiagnosed(stop)
	}
	cluster, err := d.memory.Connect(config, d.Connection)
	if err != nil {
		return result.NotDiagnosed(executor.Explain(err))
	}
	defer cluster.Close()

	// The ID is read first, so that a silent member holds neither a slot nor a share of the memory limiter.
	var system *kube.Object
	// The wait fails only when ctx has ended, and then so does the next read.
	_, _ = slot.awaitAnswer(ctx, func() { system, err = cluster.Reader.Identify(ctx) }, func() {})
	if err != nil && executor.Explain(err).Outcome == result.Unreachable {
		return result.NotDiagnosed(executor.Explain(err))
	}

	diagnosis := executor.Diagnose(ctx, cluster, d.StuckFor)
	if err == nil { // only a write needs the ID
		diagnosis.ID = system.UID
	}
	return diagnosis
}
