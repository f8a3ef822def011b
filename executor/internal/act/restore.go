package act

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/fleetsweep/fleetsweep/executor/backup"
	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
)

const (
	// establishing is how long a new CRD may take to be served. With several API servers it takes 5 s at least.
	establishing = 15 * time.Second
	// patchAttempts bounds the patches to an object whose controller keeps updating it.
	patchAttempts = 10
)

// Restorer carries out the plan of a restore on one cluster.
type Restorer struct {
	Cluster *kube.Cluster
	Plan    *backup.Plan
	// Changed is called for each write that the server accepted, or may have.
	Changed func()
}

// Run creates and patches the plan's objects, stage by stage. The refusal of one object is noted in its
// task. An error of the connection or the archive stops the rest, and is returned.
func (r *Restorer) Run(ctx context.Context) error {
	for _, stage := range r.Plan.Stages() {
		served := time.Now().Add(establishing)
		err := r.each(ctx, stage.Create, func(ctx context.Context, t *backup.Task, saved *kube.Object) error {
			return r.create(ctx, t, saved, served)
		})
		if err == nil {
			err = r.each(ctx, slices.DeleteFunc(stage.Patch, func(t *backup.Task) bool { return t.Err != nil }), r.patch)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// each holds no more bodies in memory than there are requests in flight.
func (r *Restorer) each(ctx context.Context, tasks []*backup.Task, write func(context.Context, *backup.Task, *kube.Object) error) error {
	writes, ctx := errgroup.WithContext(ctx)
	writes.SetLimit(r.Cluster.MaxInflight())
	err := r.Plan.Contents.Each(tasks, func(t *backup.Task, saved *kube.Object) error {
		writes.Go(func() (err error) {
			defer kube.Recover(ctx, &err)
			if err = write(ctx, t, saved); isRefusal(err) {
				t.Err, err = err, nil
			}
			return err
		})
		return ctx.Err()
	})
	if writeErr := writes.Wait(); writeErr != nil {
		return writeErr
	}
	return err
}

// isRefusal reports whether an error concerns one object alone.
func isRefusal(err error) bool {
	_, answered := errors.AsType[*apierrors.StatusError](err)
	_, ownerless := errors.AsType[*backup.MissingOwnerError](err)
	return answered && !apierrors.IsUnauthorized(err) || ownerless || errors.Is(err, kube.ErrNotFound)
}

func (r *Restorer) create(ctx context.Context, t *backup.Task, saved *kube.Object, served time.Time) error {
	manifest, err := t.Manifest(saved)
	if err = cmp.Or(err, t.Unready()); err != nil {
		return err
	}
	if t.Released != nil {
		if _, err := r.Cluster.Writer.Merge(ctx, t.Released, backup.Rebinding()); r.wrote(err) != nil {
			return err
		}
	}
	for {
		live, err := r.Cluster.Writer.Create(ctx, t.Resource, manifest, backup.Creator)
		switch err = r.wrote(err); {
		case err == nil:
			t.Outcome = result.ObjectRestored
		case apierrors.IsAlreadyExists(err):
			// Either a controller was faster, or the answer to an earlier attempt was lost.
			if live, err = r.Cluster.Reader.Get(ctx, *t.Resource, t.Namespace, t.Name); err != nil {
				return err
			}
		case apierrors.IsNotFound(err) && r.Plan.CreatesKindOf(t) && time.Now().Before(served):
			if err := kube.Sleep(ctx, 100*time.Millisecond); err != nil {
				return err
			}
			continue
		default:
			return err
		}
		r.Plan.Live.Put(live)
		return nil
	}
}

func (r *Restorer) patch(ctx context.Context, t *backup.Task, saved *kube.Object) error {
	live, _ := r.Plan.Live.Get(t.Key())
	created, uid := t.Outcome == result.ObjectRestored, live.UID
	for attempt := 1; ; attempt++ {
		patch, err := t.Patch(saved, live, created && live.UID == uid)
		if err != nil {
			return err
		}
		if patch == nil {
			// After a conflict, there is nothing left to do where an attempt whose answer was lost has done it.
			if t.Outcome = result.ObjectExists; attempt > 1 && live.UID == uid {
				t.Outcome = result.ObjectRestored
			}
			return nil
		}
		switch live, err = r.Cluster.Writer.Merge(ctx, live, patch); {
		case r.wrote(err) == nil && patch.Manager != backup.Creator:
			t.Outcome = result.ObjectRestored
			return nil
		case attempt == patchAttempts:
			return err
		case apierrors.IsConflict(err):
			live, err = r.Cluster.Reader.Get(ctx, *t.Resource, t.Namespace, t.Name)
		}
		if err != nil {
			return err
		}
	}
}

func (r *Restorer) wrote(err error) error {
	if err == nil || kube.MaybeApplied(err) {
		r.Changed()
	}
	return err
}
