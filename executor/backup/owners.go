package backup

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
)

// joinOwners adds the item's owners to refs, with the UIDs that they have now. It names one that is still to come.
func (t *Task) joinOwners(refs []metav1.OwnerReference) (_ []metav1.OwnerReference, missing string) {
	refs = slices.Clone(refs)
	for _, ref := range t.owners {
		owner, unknown := t.plan.Live.owner(t.Namespace, &ref)
		task := t.plan.ownerTask(t, &ref)
		switch {
		case task != nil && (task.Action == Wait || task.Action == Create && owner == nil || task.deleted && unknown != nil):
			missing = ref.Kind + " " + ref.Name
			continue
		case owner != nil && !t.plan.going[owner]:
			ref.UID = owner.UID
		case unknown == nil:
			continue
		}
		if !refersTo(refs, ref.UID) {
			refs = append(refs, ref)
		}
	}
	return refs, missing
}

// rejoinOwners is for an object that has outlived some of its owners, and lost its references to them. It returns its
// references with those that have come back, or nil if none has. expected says that the plan creates one.
func (t *Task) rejoinOwners(live *kube.Object) (refs []metav1.OwnerReference, expected bool) {
	rest, changed := slices.Clone(live.OwnerReferences), false
	for _, ref := range t.owners {
		old := ref.UID
		if !t.plan.Contents.isDeleted(old) {
			continue
		}
		if task := t.plan.ownerTask(t, &ref); task != nil && task.Action == Create {
			expected = true
		}
		owner, _ := t.plan.Live.owner(t.Namespace, &ref)
		if owner == nil || owner.UID == old || owner.Terminating() {
			continue
		}
		rest = slices.DeleteFunc(rest, func(other metav1.OwnerReference) bool { return other.UID == old })
		adopted := isController(ref) && slices.ContainsFunc(rest, isController)
		if ref.UID = owner.UID; !adopted && !refersTo(rest, ref.UID) {
			rest, changed = append(rest, ref), true
		}
	}
	if !changed {
		return nil, expected
	}
	return rest, expected
}

func isController(ref metav1.OwnerReference) bool { return ref.Controller != nil && *ref.Controller }

func refersTo(refs []metav1.OwnerReference, uid types.UID) bool {
	return slices.ContainsFunc(refs, func(ref metav1.OwnerReference) bool { return ref.UID == uid })
}
