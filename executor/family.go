package executor

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
)

// maxOwnerDepth bounds the search for a living owner, since ownerReferences can form a cycle.
const maxOwnerDepth = 8

// family is a census, read as who owns and what contains each object.
type family struct {
	*kube.Census
	lists map[*kube.Resource]*kube.List
}

func newFamily(census *kube.Census) *family {
	f := &family{Census: census, lists: map[*kube.Resource]*kube.List{}}
	for _, list := range census.Lists {
		if len(list.Items) > 0 {
			f.lists[list.Items[0].Resource] = list
		}
	}
	return f
}

// items returns objects of the census as going with another.
func (f *family) items(objects []*kube.Object, with types.UID) []*item {
	items := make([]*item, len(objects))
	for i, o := range objects {
		items[i] = &item{Object: o, list: f.lists[o.Resource], with: with}
	}
	return items
}

// orphanedBy returns the dependents of o that have no other owner to keep them.
func (f *family) orphanedBy(o *kube.Object, doomed func(types.UID) bool) []*kube.Object {
	return slices.DeleteFunc(slices.Clone(f.Dependents[o.UID]), func(d *kube.Object) bool {
		neverCollected := d.Namespace == "" && o.Namespace != ""
		return neverCollected || f.hasLivingOwner(d, doomed, 0)
	})
}

// leadsToClaim reports whether a claim is among the dependents of the targets, at any depth.
func (f *family) leadsToClaim(targets []*item) bool {
	var queue []*kube.Object
	for _, it := range targets {
		queue = append(queue, f.Dependents[it.UID]...)
	}
	for seen := map[types.UID]bool{}; len(queue) > 0; queue = queue[1:] {
		if o := queue[0]; o.Resource.Is(claims) {
			return true
		} else if !seen[o.UID] {
			seen[o.UID] = true
			queue = append(queue, f.Dependents[o.UID]...)
		}
	}
	return false
}

// hasLivingOwner errs towards no: an owner that the census does not have counts as gone.
func (f *family) hasLivingOwner(o *kube.Object, doomed func(types.UID) bool, depth int) bool {
	return depth < maxOwnerDepth && slices.ContainsFunc(o.OwnerReferences, func(ref metav1.OwnerReference) bool {
		owner := f.Objects[ref.UID]
		return owner != nil && !doomed(ref.UID) && !owner.Terminating() &&
			(len(owner.OwnerReferences) == 0 || f.hasLivingOwner(owner, doomed, depth+1))
	})
}
