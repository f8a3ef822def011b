package executor

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetsweep/fleetsweep/executor/internal/decide"
	"github.com/fleetsweep/fleetsweep/executor/internal/snapshot"
	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
)

// reader makes a job's reads, for a run and for a plan alike.
type reader struct {
	job      *Job
	ledger   *result.Ledger
	clusters *snapshot.Clusters
	loader   *snapshot.Loader
	// admission waits for the check of the member's identity. It is nil once that is over.
	admission func() (waited bool, _ error)
}

func newReader(ctx context.Context, job *Job, ledger *result.Ledger) *reader {
	clusters := job.clusters()
	r := &reader{job: job, ledger: ledger, clusters: clusters, loader: snapshot.NewLoader(clusters, job.Recheck)}
	if job.Admit != nil {
		r.startAdmission(ctx)
	}
	return r
}

func (r *reader) close() {
	_, _ = r.admit() // only a job that could not begin has not waited for it
	r.loader.Close()
	r.clusters.Close()
}

// reserve takes a share of the memory limiter for a member that has work, or is about to search. If it has to wait for
// that, it leaves the snapshot empty.
func (r *reader) reserve(ctx context.Context, need decide.Need, hasWork bool) (waited bool, _ error) {
	isScan := func(read snapshot.Read) bool { return read.Verb == snapshot.Scan }
	if !hasWork && !slices.ContainsFunc(need.Reads, isScan) && !slices.ContainsFunc(need.Prefetch, isScan) {
		return false, nil
	}
	return r.loader.Reserve(ctx)
}

// read adds what a decision needs to the snapshot. If it has to wait for its admission, it leaves the snapshot empty instead.
func (r *reader) read(ctx context.Context, need decide.Need) error {
	r.loader.Start(ctx, slices.Concat(need.Reads, need.Prefetch))
	if waited, err := r.admit(); waited || err != nil {
		r.loader.Reset()
		return err
	}
	return r.loader.Wait(ctx, need.Reads)
}

// startAdmission lets the connection be made while the steps are compiled.
func (r *reader) startAdmission(ctx context.Context) {
	var (
		done   errgroup.Group
		id     types.UID
		waited bool
	)
	done.Go(func() (err error) {
		defer kube.Recover(ctx, &err)
		id, waited, err = r.job.Admit(ctx)
		return err
	})
	r.admission = func() (bool, error) {
		err := done.Wait()
		r.ledger.SetID(id)
		return waited, err
	}
}

// admit waits for the admission, unless that is over.
func (r *reader) admit() (waited bool, _ error) {
	admission := r.admission
	if r.admission = nil; admission == nil {
		return false, nil
	}
	return admission()
}

// check has the policy look at all that is to be deleted.
func (r *reader) check(ctx context.Context, needs []decide.AccessNeed) error {
	var targets []*kube.Object
	for _, need := range needs {
		for i := 0; need.Verb == "delete" && i < len(need.Objects); i++ {
			targets = append(targets, need.Objects[i].Object)
		}
	}
	if r.job.Check == nil || targets == nil {
		return nil
	}
	return r.job.Check(ctx, targets)
}

// refused returns the writes that the server says it will refuse.
func (r *reader) refused(ctx context.Context, needs []decide.AccessNeed) ([]decide.AccessNeed, error) {
	needs = slices.Clone(needs)
	var group errgroup.Group
	for i := range needs {
		group.Go(func() (err error) {
			defer kube.Recover(ctx, &err)
			needs[i].Objects, err = refusedObjects(ctx, r.clusters.On(needs[i].Step.Side()), needs[i])
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(needs, func(n decide.AccessNeed) bool { return len(n.Objects) == 0 }), nil
}

// accessScopes are asked about in turn, each only for the objects that the one before did not allow.
var accessScopes = []func(snapshot.Object) kube.Access{
	func(snapshot.Object) kube.Access { return kube.Access{} },
	func(o snapshot.Object) kube.Access { return kube.Access{Namespace: o.Namespace} },
	func(o snapshot.Object) kube.Access { return kube.Access{Namespace: o.Namespace, Name: o.Name} },
}

func refusedObjects(ctx context.Context, cluster *kube.Cluster, need decide.AccessNeed) ([]snapshot.Object, error) {
	objects := slices.Clone(need.Objects)
	for _, scope := range accessScopes {
		allowed := map[kube.Access]*bool{}
		var group errgroup.Group
		group.SetLimit(cluster.MaxInflight())
		for _, o := range objects {
			access := scope(o)
			if allowed[access] != nil {
				continue
			}
			answer := new(bool)
			allowed[access] = answer
			access.Verb, access.Resource = need.Verb, *o.Resource
			group.Go(func() (err error) {
				*answer, err = cluster.Reader.Allowed(ctx, access)
				return err
			})
		}
		if err := group.Wait(); err != nil {
			return nil, err
		}
		objects = slices.DeleteFunc(objects, func(o snapshot.Object) bool { return *allowed[scope(o)] })
	}
	return objects, nil
}
