package chaos

import (
	"slices"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

// judgeRestoreWrite checks that a restore changes only what it has created, or what the run has changed.
func (j *judge) judgeRestoreWrite(w write) {
	uid := w.before.GetUID()
	edited := slices.ContainsFunc(j.edits, func(e edit) bool { return e.GetUID() == uid })
	if assert.True(j.t, w.Verb == "patch" && (j.made[uid] == nil || edited), "%s: it is somebody else's", w.Call) {
		assert.Equal(j.t, content(w.before), content(w.after), "%s", w.Call)
	}
}

// judgeRestored checks a restore that says that it has finished.
func (j *judge) judgeRestored() {
	present := map[string]*sandbox.Object{}
	for _, o := range j.objects() {
		present[o.GetName()] = o
	}
	for name, lost := range j.lost {
		now := present[name]
		if !assert.True(j.t, now != nil && !isTerminating(now), "%s is not restored", name) || j.made[now.GetUID()] != nil {
			continue // somebody else has put an object there
		}
		assert.Equal(j.t, content(lost), content(now), name)
		if j.exact.Has(name) {
			assert.Equal(j.t, lost.GetLabels(), now.GetLabels(), name)
			assert.ElementsMatch(j.t, lost.GetFinalizers(), now.GetFinalizers(), name)
		}
		for _, ref := range lost.GetOwnerReferences() {
			assert.True(j.t, present[ref.Name] != nil && owns(present[ref.Name], now), "%s is not joined to its owner", name)
		}
		assert.False(j.t, slices.ContainsFunc(now.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
			return entry.Manager == "fleetsweep-restore"
		}), "%s was left incomplete", name)
	}
	for _, e := range j.edits {
		if now := present[e.GetName()]; e.action == result.ActionReleased && now != nil && now.GetUID() == e.GetUID() {
			assert.Subset(j.t, now.GetFinalizers(), slices.DeleteFunc(e.GetFinalizers(), func(f string) bool { return !isForceable(f) }), e.GetName())
		}
	}
}
