package chaos

import (
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

// operator is the state of the world's operator. It and the garbage collector are stand-ins that act under the world's
// lock, so that none of their writes is taken for fleetsweep's.
type operator struct {
	dead bool
	// backsOff says that its first clean-up of an object fails, and that it tries again only once the object has changed.
	backsOff bool
	failed   []types.UID
	// putBacks is how many more objects it creates again when they have gone.
	putBacks int
	pending  sync.WaitGroup
}

// reconcile has the operator and the garbage collector see to an object that somebody has written to.
func (w *world) reconcile(o *sandbox.Object) {
	switch now := w.reread(o); {
	case now == nil:
		w.soon(func() { w.collectGarbage(o) })
		w.soon(func() { w.putBack(o) })
	case !isTerminating(now) || !has(now, liveFinalizer):
	case w.operator.backsOff && !slices.Contains(w.operator.failed, o.GetUID()):
		w.operator.failed = append(w.operator.failed, o.GetUID())
	default:
		w.soon(func() { w.finalize(o) })
	}
}

// soon does work at once, which is before fleetsweep hears the answer to its write, or a little later.
func (w *world) soon(work func()) {
	delay := time.Duration(oneOf(w.rng, 0, 5, 20, 40)) * time.Millisecond
	if delay == 0 {
		work()
		return
	}
	w.operator.pending.Go(func() {
		time.Sleep(delay)
		w.alone(work)
	})
}

func (w *world) finalize(o *sandbox.Object) {
	if o = w.reread(o); o == nil || w.operator.dead || !has(o, liveFinalizer) {
		return
	}
	if name := namedPart(o); name != "" && w.delete(newBlank(configMapKind, name)) == nil {
		w.tally.add("operator-removes-by-name")
	}
	if w.setFinalizers(o, without(o.GetFinalizers(), liveFinalizer)) == nil {
		w.reconcile(o)
	}
}

func (w *world) collectGarbage(owner *sandbox.Object) {
	if owner.GetKind() != plugKind {
		return
	}
	for _, o := range w.objectsOf(configMapKind) {
		if owns(owner, o) {
			sandbox.Must(w.t, w.delete(o))
		}
	}
}

func (w *world) putBack(gone *sandbox.Object) {
	original := w.made[gone.GetUID()]
	if original == nil || !isCustom(original) || w.operator.dead || w.operator.putBacks == 0 {
		return
	}
	if _, err := w.create(original); err == nil {
		w.operator.putBacks--
		w.t.Logf("put back: %s %s", gone.GetKind(), gone.GetName())
	}
}

// calm returns when the world has stopped changing by itself.
func (w *world) calm() {
	w.alone(func() { w.operator.putBacks = 0 })
	w.operator.pending.Wait()
	// An object that came just before its CRD was deleted holds that up, for longer than a run waits.
	if w.workload == vendorCleanup && slices.ContainsFunc(w.objectsOf(crdKind), isTerminating) {
		w.finishDeletions()
	}
}
