package executor

import (
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// collectorGrace is the least time that the garbage collector gets to take the next dependent.
const collectorGrace = 10 * time.Second

// dependent is an object that Kubernetes should delete once its owner, or its claim, is gone.
type dependent struct {
	task   *task
	record result.Object
	// resource is nil for a dependent that an earlier run found.
	resource *kube.Resource
	// since is when its owner was first seen to be gone.
	since time.Time
}

func (d *dependent) query() kube.Query {
	if d.resource != nil {
		return kube.Query{Resource: *d.resource}
	}
	resource, version, kind := (&step.Target{Resource: d.record.Resource}).Type()
	return kube.Query{Resource: kube.Resource{Group: resource.Group, Version: version, Name: resource.Resource, Kind: kind}}
}

// awaitDependents returns nil once the known dependents of all deleted targets are gone too.
func (p *pass) awaitDependents(ctx context.Context) error {
	left, err := p.livingDependents()
	if err != nil || len(left) == 0 || p.DryRun {
		p.planned = p.planned || len(left) > 0
		return err
	}
	// Those of one task are waited for at a time, since its cluster and its wait are theirs.
	taskOf := func(it *item) *task { return p.dependents[it.UID].task }
	t := taskOf(slices.MinFunc(left, func(a, b *item) int { return taskOf(a).index - taskOf(b).index }))
	left = slices.DeleteFunc(left, func(it *item) bool { return taskOf(it) != t })
	var until time.Time
	for _, it := range left {
		if it.Terminating() {
			until = latest(until, t.deadline(it.Object))
		} else {
			until = latest(until, latest(p.dependents[it.UID].since.Add(t.wait), p.lastCollected.Add(collectorGrace)))
		}
	}
	if until.After(time.Now()) {
		return p.await(ctx, p.watch(ctx, t, t.cluster, left, p.isAdopted), until)
	}

	earlier := len(p.findings)
	var going []*item
	for _, it := range left {
		switch f, protected, err := p.protection(ctx, t, it); {
		case err != nil:
			return err
		case !it.Terminating():
			p.find(t, it, stuckf(result.CauseDependent, "it should have gone with its owner or claim; check the controller that deletes it"))
		case protected:
			p.find(t, it, stuckf(result.CauseDependent, "it is going with its owner, and is not forced: %s", f.message))
		default:
			going = append(going, it)
		}
	}
	if err := p.lastResort(ctx, t.following(), p.unprotected(t), going); err != nil {
		return err
	}
	return stopFor(p.findings[earlier:])
}

// livingDependents reads the dependents whose targets are gone, and settles those that have followed.
func (p *pass) livingDependents() ([]*item, error) {
	reads := map[listKey]func() (*kube.List, error){}
	var due []*dependent
	for _, d := range p.dependents {
		if with, _ := p.ledger.Object(d.record.With); with.Outcome == result.ObjectDeleted || with.Outcome == result.ObjectForced {
			if d.since.IsZero() {
				d.since, p.lastCollected = time.Now(), time.Now()
			}
			due = append(due, d)
			reads[listKey{d.task.cluster, d.query()}] = p.list(d.task.cluster, d.query())
		}
	}
	found := map[*dependent]*item{}
	for _, read := range reads {
		list, err := read()
		if err != nil {
			return nil, err
		}
		for _, o := range list.Items {
			if d := p.dependents[o.UID]; d != nil {
				found[d] = &item{Object: o, list: list, with: d.record.With, followed: true}
			}
		}
	}

	var living []*item
	for _, d := range due {
		it, uid := found[d], d.record.UID
		if it != nil && !p.isAdopted(it.Object) {
			living = append(living, it)
			continue
		}
		delete(p.dependents, uid)
		p.lastCollected, p.sawDependentGo = time.Now(), p.sawDependentGo || it == nil
		switch record, _ := p.ledger.Object(uid); {
		case record.Resource == "": // a later step has made it a target
		case it != nil:
			p.ledger.Forget(uid)
		default:
			record.Outcome, record.Cause, record.Message, record.Resource = result.ObjectCascade, "", "", ""
			if p.forced[uid] {
				record.Outcome = result.ObjectForced
			}
			p.ledger.Apply(result.Event{Objects: []result.Object{record}})
		}
	}
	return living, nil
}

// isAdopted reports whether a dependent has been set free, or has an owner that this run is not removing.
func (p *pass) isAdopted(o *kube.Object) bool {
	if o.Terminating() || o.Resource.Is(volumes) {
		return false
	}
	return len(o.OwnerReferences) == 0 || slices.ContainsFunc(o.OwnerReferences, func(owner metav1.OwnerReference) bool {
		_, removing := p.ledger.Object(owner.UID)
		return !removing
	})
}
