package executor

import (
	"context"
	"time"

	"github.com/fleetsweep/fleetsweep/executor/internal/diagnose"
	"github.com/fleetsweep/fleetsweep/executor/internal/snapshot"
	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// Diagnose finds what has been terminating on a cluster for at least stuckFor, and what would make deletions hang there.
// It only reads. A read that fails is part of the diagnosis, not an error.
func Diagnose(ctx context.Context, member *kube.Cluster, stuckFor time.Duration) result.Diagnosis {
	loader := snapshot.NewLoader(&snapshot.Clusters{Member: member}, nil)
	defer loader.Close()

	if _, err := loader.Reserve(ctx); err != nil {
		return result.NotDiagnosed(Explain(err))
	}
	diagnosis, err := snapshot.Resolve(ctx, loader, func(view *snapshot.View) result.Diagnosis {
		return diagnose.Cluster(view, snapshot.Source{Side: step.Member}, stuckFor)
	})
	if err != nil {
		return result.NotDiagnosed(Explain(err))
	}
	return diagnosis
}
