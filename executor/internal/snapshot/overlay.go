package snapshot

import (
	"maps"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
)

// overlay holds the changes that a plan has made in memory. Every read through a View shows them.
type overlay struct {
	// changes has the new metadata of an object, or nil if it is gone.
	changes map[types.UID]*metav1.ObjectMeta
	// enabled has the fields of an object's spec that have been set to true.
	enabled map[types.UID][]string
	// relabeled says that a label selector on the server may now miss an object.
	relabeled bool
	// elapsed is how long the plan has waited, in thought.
	elapsed time.Duration
}

func (o *overlay) apply(object *kube.Object) *kube.Object {
	metadata, changed := o.changes[object.UID]
	switch {
	case !changed:
		return object
	case metadata == nil:
		return nil
	default:
		return object.WithMetadata(metadata).WithEnabled(o.enabled[object.UID])
	}
}

// Remove makes an object look gone.
func (s *Snapshot) Remove(uid types.UID) { s.change(uid, nil) }

// Edit makes an object look changed. edit gets a copy of its metadata.
func (s *Snapshot) Edit(o Object, edit func(*metav1.ObjectMeta)) {
	if current := s.overlay.apply(o.Object); current != nil {
		metadata := current.DeepCopy()
		edit(metadata)
		s.overlay.relabeled = s.overlay.relabeled || !maps.Equal(metadata.Labels, current.Labels)
		s.change(o.UID, metadata)
	}
}

// Enable makes fields of an object's spec look true. It comes before an Edit of that object.
func (s *Snapshot) Enable(uid types.UID, fields []string) {
	if s.overlay.enabled == nil {
		s.overlay.enabled = map[types.UID][]string{}
	}
	s.overlay.enabled[uid] = append(s.overlay.enabled[uid], fields...)
}

func (s *Snapshot) change(uid types.UID, metadata *metav1.ObjectMeta) {
	if s.overlay.changes == nil {
		s.overlay.changes = map[types.UID]*metav1.ObjectMeta{}
	}
	s.overlay.changes[uid] = metadata
	if len(s.derived) > 0 {
		s.derived = map[any]any{}
	}
}

// Current returns an object as it looks now, and false if it is gone.
func (s *Snapshot) Current(o Object) (Object, bool) {
	o.Object = s.overlay.apply(o.Object)
	return o, o.Object != nil
}

// Changed reports whether an object has been removed or edited in memory.
func (s *Snapshot) Changed(uid types.UID) bool {
	_, changed := s.overlay.changes[uid]
	return changed
}

// Removed reports whether an object has been removed in memory.
func (s *Snapshot) Removed(uid types.UID) bool {
	return s.Changed(uid) && s.overlay.changes[uid] == nil
}

// AdvanceTo makes the snapshot count as read at a later time. The date by which marks expire stays as it is.
func (s *Snapshot) AdvanceTo(t time.Time) {
	s.overlay.elapsed = max(s.overlay.elapsed, t.Sub(s.Taken))
}

// ResetOverlay takes back every change that was made in memory.
func (s *Snapshot) ResetOverlay() { s.overlay, s.derived = overlay{}, map[any]any{} }
