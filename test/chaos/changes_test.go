package chaos

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

// change is something that others do in the member, during a command or between two.
type change string

const (
	keep          change = "keep-mark"
	keepNamespace change = "namespace-mark"
	keepMember    change = "member-mark"
	unselect      change = "label-off"
	reselect      change = "label-on"
	touch         change = "annotation"
	newcomer      change = "new-object"
	newDependent  change = "new-dependent"
	remove        change = "removal"
	takeName      change = "name-taken"
	putBack       change = "operator-puts-back"
	backOff       change = "operator-backs-off"
	die           change = "operator-dies"
)

var (
	sweepChanges = map[change]int{
		keep: 20, keepNamespace: 1, keepMember: 1, unselect: 12, reselect: 3, touch: 8, newcomer: 8, newDependent: 6, remove: 6, putBack: 6, backOff: 4, die: 3,
	}
	restoreChanges = map[change]int{touch: 2, takeName: 1}
)

var errNothingToChange = errors.New("there is nothing to change")

// change makes a change, if it can. It prefers the object with this name, which a request is about to touch.
func (w *world) change(c change, name string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	o, err := w.apply(c, name)
	if err != nil {
		return
	}
	w.tally.add(string(c))
	if o == nil {
		w.t.Logf("%s", c)
		return
	}
	w.t.Logf("%s: %s %s", c, o.GetKind(), o.GetName())
	w.reconcile(o)
}

func (w *world) apply(c change, name string) (*sandbox.Object, error) {
	switch c {
	case keepNamespace, keepMember:
		since, namespace := &w.namespaceMarked, metav1.NamespaceDefault
		if c == keepMember {
			since, namespace = &w.memberMarked, metav1.NamespaceSystem
		}
		if !since.IsZero() {
			return nil, errNothingToChange
		}
		w.markNamespace(namespace, `"true"`)
		*since = time.Now()
	case putBack:
		w.operator.putBacks += oneOf(w.rng, 1, 1, 2, 9)
	case backOff:
		w.operator.backsOff = true
	case die:
		w.operator.dead = true
	case newcomer:
		return w.create(w.newObject(oneOf(w.rng, plugKind, socketKind), unlisted))
	case takeName:
		return w.takeName()
	default:
		return w.applyToObject(c, name)
	}
	return nil, nil
}

func (w *world) applyToObject(c change, name string) (o *sandbox.Object, err error) {
	candidates := slices.DeleteFunc(w.objects(), func(o *sandbox.Object) bool { return !w.admits(o, c) })
	if len(candidates) == 0 {
		return nil, errNothingToChange
	}
	o = oneOf(w.rng, candidates...)
	if i := slices.IndexFunc(candidates, func(o *sandbox.Object) bool { return o.GetName() == name }); i >= 0 && w.rng.IntN(3) > 0 {
		o = candidates[i]
	}
	switch c {
	case touch:
		return w.patch(o, fmt.Sprintf(`{"annotations":{"seen":%q}}`, w.newName("")))
	case newDependent:
		return w.create(w.newPart(o))
	case remove:
		err = w.delete(o)
	case unselect:
		o, err = w.patch(o, `{"labels":{"sweep":"no"},"annotations":{"`+releaseKey+`":"other"}}`)
	case reselect:
		o, err = w.patch(o, `{"labels":{"sweep":"yes"}}`)
	default:
		marks := []string{`{"labels":{"` + keepKey + `":"true"}}`, `{"annotations":{"` + keepKey + `":"2999-01-01"}}`}
		if isCustom(o) {
			marks = append(marks, `{"annotations":{"`+helmKeepKey+`":"keep"}}`)
		}
		o, err = w.patch(o, oneOf(w.rng, marks...))
	}
	if err == nil {
		w.settled.Insert(o.GetUID())
		w.noteChange(o)
	}
	return o, err
}

// admits reports whether a change makes sense for an object.
func (w *world) admits(o *sandbox.Object, c change) bool {
	switch {
	case o.GetKind() == crdKind:
		return false
	case c == touch:
		return true
	case c == newDependent:
		return o.GetKind() == plugKind
	case w.settled.Has(o.GetUID()) || isMarked(o):
		return false
	case c == keep:
		return true
	default:
		return !isPart(o) && o.GetKind() != secretKind && (o.GetLabels()["sweep"] == "no") == (c == reselect) && (c != remove || !isTerminating(o))
	}
}

// takeName creates another object under the name of one that a restore would bring back.
func (w *world) takeName() (*sandbox.Object, error) {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(w.lost)), func(name string) bool {
		return !isCustom(w.lost[name]) && w.lost[name].GetKind() != configMapKind
	})
	if len(names) == 0 {
		return nil, errNothingToChange
	}
	name := oneOf(w.rng, names...)
	o := w.newObject(w.lost[name].GetKind(), "")
	o.SetName(name)
	return w.create(o)
}

// markNamespace sets a namespace's keep mark to a JSON value.
func (w *world) markNamespace(name, value string) {
	w.member.Patch("namespaces", name, `{"metadata":{"labels":{"`+keepKey+`":`+value+`}}}`)
}

// removeObstacles does what a report asks of a user: it has foreign finalizers taken off, and lets parts go.
func (w *world) removeObstacles() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, o := range w.objects() {
		if has(o, foreignFinalizer) {
			sandbox.Must(w.t, w.setFinalizers(o, without(o.GetFinalizers(), foreignFinalizer)))
			defer w.reconcile(o)
		}
		if isPart(o) && isMarked(o) {
			_, err := w.patch(o, `{"labels":{"`+keepKey+`":null},"annotations":{"`+keepKey+`":null}}`)
			sandbox.Must(w.t, err)
		}
	}
}

// finishDeletions lets all go that is terminating.
func (w *world) finishDeletions() {
	sandbox.Eventually(w.t, "nothing is terminating", func() bool {
		terminating := slices.DeleteFunc(w.objects(), func(o *sandbox.Object) bool { return !isTerminating(o) })
		w.alone(func() {
			for _, o := range terminating {
				if o.GetKind() != crdKind && w.setFinalizers(o, nil) == nil {
					w.reconcile(o)
				}
			}
		})
		w.operator.pending.Wait()
		return len(terminating) == 0
	})
}

func without(all []string, one string) []string {
	return slices.DeleteFunc(all, func(s string) bool { return s == one })
}
