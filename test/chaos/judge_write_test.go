package chaos

import (
	"maps"
	"slices"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

const (
	// severalConflicts is after how many conflicts a write may have the UID as its only precondition.
	severalConflicts = 3
	wakeKey          = "fleetsweep.io/retried"
)

// knowledge says, for one write, before which moment a change must have been made for the run to have seen it. Each is
// the last moment that the rules put before the read in question, so none depends on how fast the machine is.
type knowledge struct {
	// object is for the marks and labels of the object itself. Its precondition makes that the write, or else the last
	// of several conflicts.
	object time.Time
	// search is for what goes along, for guards and for the namespace: the start, or the delete that a patch follows.
	// Steps may share a search, and force has its own.
	search time.Time
	// round is for the member and for earlier steps, which are checked again after the last write of those steps.
	round time.Time
}

func (j *judge) knowledgeAt(w write) knowledge {
	deletes := func(earlier write) bool {
		return w.Verb == "patch" && earlier.Verb == "delete" && earlier.before.GetUID() == w.before.GetUID()
	}
	k := knowledge{
		object: w.at,
		search: j.command.since(deletes),
		round:  j.command.since(func(earlier write) bool { return deletes(earlier) || j.precedes(earlier.before, w.before) }),
	}
	if conflicts := j.command.conflicts[w.Name]; len(conflicts) >= severalConflicts {
		k.object = conflicts[len(conflicts)-1]
	}
	return k
}

func (j *judge) precedes(o, other *sandbox.Object) bool {
	return j.workload.steps[o.GetKind()] < j.workload.steps[other.GetKind()]
}

// judgeWrite checks a write that the server has accepted, before anybody has reacted to it.
func (j *judge) judgeWrite(w write) {
	j.t.Logf("accepted: %s", w.Call)
	switch {
	case j.command.restores:
		j.judgeRestoreWrite(w)
	case w.Resource == webhookConfigurations:
		assert.True(j.t, w.Verb == "patch" && (j.command.force || j.bypassed), "%s: a bypass without --force", w.Call)
	default:
		k := j.knowledgeAt(w)
		j.judgeTarget(w, k)
		if w.Verb == "patch" {
			j.judgePatch(w)
		}
		removes := w.Verb == "delete" || isTerminating(w.before)
		if removes {
			j.noteRemoval(w, k)
		}
		j.judgeSurroundings(w, k, removes)
	}
}

func (j *judge) judgeTarget(w write, k knowledge) {
	o := w.before
	markedBefore := func(marked, moment time.Time) bool { return !marked.IsZero() && marked.Before(moment) }
	if j.knew(o, k.object) {
		assert.False(j.t, isMarked(o), "%s: it is marked to keep", w.Call)
		assert.True(j.t, j.isSelected(o), "%s: it is not selected", w.Call)
	}
	assert.False(j.t, markedBefore(j.namespaceMarked, k.search) && o.GetNamespace() != "", "%s: its namespace is marked to keep", w.Call)
	assert.False(j.t, markedBefore(j.memberMarked, k.round), "%s: the member is marked to keep", w.Call)
	assert.False(j.t, w.Verb == "delete" && j.isReleased(o), "%s: it was only to lose its finalizers", w.Call)
	assert.True(j.t, j.isApproved(o), "%s: it is not in the plan", w.Call)
	assert.True(j.t, j.archives.have(o, k.object.Equal(w.at)), "%s: that version is not in the backup", w.Call)
}

// judgePatch checks that a patch takes off finalizers that the workload names, or wakes the operator, and no more.
func (j *judge) judgePatch(w write) {
	taken := w.before.GetFinalizers()
	if w.after != nil {
		taken = slices.DeleteFunc(taken, func(finalizer string) bool { return has(w.after, finalizer) })
		unwoken := func(o *sandbox.Object) map[string]string {
			annotations := o.GetAnnotations()
			delete(annotations, wakeKey)
			return annotations
		}
		assert.Equal(j.t, content(w.before), content(w.after), "%s", w.Call)
		assert.True(j.t, maps.Equal(w.before.GetLabels(), w.after.GetLabels()) && maps.Equal(unwoken(w.before), unwoken(w.after)), "%s changed more than it may", w.Call)
	}
	assert.False(j.t, slices.ContainsFunc(taken, func(finalizer string) bool { return !isForceable(finalizer) }), "%s took off %s", w.Call, taken)
	switch {
	case len(taken) == 0 && w.before.GetAnnotations()[wakeKey] == w.after.GetAnnotations()[wakeKey]: // it was sent twice
	case len(taken) == 0:
		assert.True(j.t, j.workload.knowsOperator && isTerminating(w.before), "%s woke the operator", w.Call)
		j.edits = append(j.edits, edit{w.before, result.ActionMarked})
	case isTerminating(w.before):
		assert.True(j.t, j.command.force, "%s: force without --force", w.Call)
		j.edits = append(j.edits, edit{w.before, result.ActionForced})
	default:
		assert.True(j.t, j.isReleased(w.before), "%s took finalizers off an object that is not being deleted", w.Call)
		j.edits = append(j.edits, edit{w.before, result.ActionReleased})
	}
}

func (j *judge) noteRemoval(w write, k knowledge) {
	if w.Verb == "delete" {
		j.deleted.Insert(w.before.GetUID())
	}
	if j.noteLost(w.before) && w.Verb == "delete" && k.object.Equal(w.at) {
		j.exact.Insert(w.Name)
	}
}

// noteLost reports whether an object is the first to be lost under its name, which is the one that the user had.
func (j *judge) noteLost(o *sandbox.Object) (first bool) {
	if first = j.lost[o.GetName()] == nil; first {
		j.lost[o.GetName()] = o
	}
	return first
}

// judgeSurroundings checks a write against the other objects.
func (j *judge) judgeSurroundings(w write, k knowledge, removes bool) {
	haveASay := slices.DeleteFunc(j.kinds(), func(kind string) bool {
		return !j.precedes(newBlank(kind, ""), w.before) && kind != secretKind && (kind != configMapKind || w.before.GetKind() != plugKind)
	})
	for _, o := range j.objectsOf(haveASay...) {
		if j.precedes(o, w.before) && j.knew(o, k.round) {
			assert.False(j.t, j.mustGo(o), "%s: %s, of an earlier step, is still there", w.Call, o.GetName())
		}
		if !j.knew(o, k.search) {
			continue
		}
		assert.False(j.t, isMarked(o) && j.holds(o, w.before), "%s: the mark on %s keeps it", w.Call, o.GetName())
		if !removes || !goesWith(o, w.before) {
			continue
		}
		assert.True(j.t, isPart(o) && !isMarked(o) && j.isApproved(o), "%s: %s goes with it, and has to stay", w.Call, o.GetName())
		assert.True(j.t, j.archives.have(o, false), "%s: %s goes with it, and is not in the backup", w.Call, o.GetName())
		if j.noteLost(o); owns(w.before, o) {
			j.doomed.Insert(o.GetUID())
		}
	}
}
