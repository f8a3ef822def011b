package controller

import (
	"context"
	"sync"

	"github.com/fleetsweep/fleetsweep/executor"
)

// background owns the work that outlasts a reconciliation: runs and notifications. It is a Runnable of the manager,
// which therefore holds on to the lease until that work has ended.
type background struct {
	// life is not the manager's context, whose cause does not tell a signal from a lost lease.
	life context.Context //nolint:containedctx // it is the controller's lifetime
	end  context.CancelCauseFunc
	mu   sync.Mutex
	work sync.WaitGroup
}

// run starts work, unless the controller is stopping.
func (b *background) run(work func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.life.Err() == nil {
		b.work.Go(work)
	}
}

// Start returns when the manager is stopping, and all work has ended.
func (b *background) Start(ctx context.Context) error {
	<-ctx.Done()
	b.end(executor.ErrAbandon) // A signal has given its own cause by now.
	b.mu.Lock()
	defer b.mu.Unlock()
	b.work.Wait()
	return nil
}
