package backup

import (
	"errors"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
)

// Live is what a cluster has now of the objects that a plan wants. It is safe for concurrent use.
type Live struct {
	mu      sync.RWMutex
	objects map[Key]*kube.Object
	unknown map[Key]error
}

// NewLive returns a cluster that has nothing.
func NewLive() *Live { return &Live{objects: map[Key]*kube.Object{}, unknown: map[Key]error{}} }

// Unseen stands for a cluster that is not contacted: what was deleted is gone, and other owners and volumes are unknown.
func (c *Contents) Unseen() *Live {
	live, unseen := NewLive(), errors.New("the cluster was not contacted")
	for _, item := range c.items {
		for i, ref := range item.owners {
			if !c.isDeleted(ref.UID) {
				live.SetUnknown(ownerKeys(item.Namespace, &item.owners[i])[0], unseen)
			}
		}
		if !c.wasDeleted(item.volumeKey()) {
			live.SetUnknown(item.volumeKey(), unseen)
		}
		for _, key := range item.containers() {
			if !c.wasDeleted(key) {
				live.SetUnknown(key, unseen)
			}
		}
	}
	return live
}

// NeedsBody reports whether a plan has to see more than the metadata of a resource's live objects.
func (c *Contents) NeedsBody(r *kube.Resource) bool {
	name := builtInName(r)
	return name == "persistentvolumes" || name == "serviceaccounts" || slices.ContainsFunc(c.items, func(item *Item) bool {
		return item.Resource.Is(*r) && slices.ContainsFunc(item.reversals, func(edit reversal) bool { return len(edit.spec) > 0 })
	})
}

// Put notes that an object exists.
func (l *Live) Put(o *kube.Object) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.objects[NewKey(o.Resource, o.Namespace, o.Name)] = o
}

// SetUnknown notes why an object could not be looked for.
func (l *Live) SetUnknown(key Key, why error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.unknown[key] = why
}

// Get returns an object, or nil. The error says why it is not known whether the object exists.
func (l *Live) Get(key Key) (*kube.Object, error) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.objects[key], l.unknown[key]
}

// owner is Get for the object that has the name in an owner reference.
func (l *Live) owner(namespace string, ref *metav1.OwnerReference) (o *kube.Object, unknown error) {
	for _, key := range ownerKeys(namespace, ref) {
		if o, unknown = l.Get(key); o != nil || unknown != nil {
			break
		}
	}
	return o, unknown
}
