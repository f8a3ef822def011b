package builtin

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// ttlExpiry is what all the marks on one object say together.
type ttlExpiry struct {
	// at is the latest time that any mark gives.
	at time.Time
	// keys are those of the marks that stand where their tool reads them. Only these can have an object deleted.
	keys []string
	// misplaced describes the other marks. They can still put the expiry off.
	misplaced []string
	// err is set if a mark cannot be read.
	err error
}

func (t *ttl) expiryOf(o *kube.Object) (e ttlExpiry) {
	for _, mark := range ttlMarks {
		for _, found := range mark.find(o) {
			at, err := t.parse(mark, found.value, o)
			if err != nil {
				e.err = fmt.Errorf("its mark %s cannot be read: %w", found.key, err)
			} else if at.After(e.at) {
				e.at = at
			}
			if found.mistake == "" {
				e.keys = append(e.keys, mark.key)
			} else {
				e.misplaced = append(e.misplaced, found.mistake)
			}
		}
	}
	return e
}

// parse counts a span from the object's creation, or from its last deployment if that is later.
func (t *ttl) parse(mark ttlMark, value string, o *kube.Object) (time.Time, error) {
	start := o.CreationTimestamp.Time
	if deployed, found := o.Annotations[t.deploymentTime]; found && mark.takesSpan {
		at, err := policies.ParseExpiry(deployed)
		if err != nil {
			return time.Time{}, fmt.Errorf("it counts from %s, and %w", t.deploymentTime, err)
		}
		if at.After(start) {
			start = at
		}
	}
	return mark.expiry(value, start)
}

// refTo returns a reference to an object that has expired, or that is kept for a mark that cannot be read.
func (t *ttl) refTo(o *kube.Object, e ttlExpiry, now time.Time) (ref step.ObjectRef, found bool) {
	ref = step.ObjectRef{Namespace: o.Namespace, Name: o.Name, UID: o.UID}
	switch {
	case len(e.keys) == 0, e.err == nil && !now.After(e.at):
		return ref, false
	case e.err != nil:
		ref.Keep = e.err.Error()
		return ref, true
	}
	// The marks that are not set count too, so that one which is added after the plan spares the object.
	ref.While = map[string]string{}
	for _, key := range []string{expiresKey, janitorTTL, janitorExpires, kyvernoTTL, kyvernoPropagation, t.deploymentTime} {
		ref.While[key] = cmp.Or(o.Labels[key], o.Annotations[key])
	}
	if ref.Keep = ttlKeepReason(o, e, &ref); ref.Keep != "" {
		ref.While = nil
	}
	return ref, true
}

// ttlKeepReason says why an expired object must stay all the same.
func ttlKeepReason(o *kube.Object, e ttlExpiry, ref *step.ObjectRef) string {
	onlyJanitor := !slices.Contains(e.keys, expiresKey) && !slices.Contains(e.keys, kyvernoTTL)
	switch {
	case !ref.Selects(o):
		return "a label and an annotation give its expiry differently: make them agree"
	case o.Annotations[kyvernoPropagation] == string(metav1.DeletePropagationOrphan):
		return "it has expired, but " + kyvernoPropagation + " asks for its dependents to stay: delete it with kubectl --cascade=orphan"
	case onlyJanitor && o.Namespace == "" && !o.Resource.Is(kube.Namespaces):
		return "kube-janitor's marks do not cover cluster-scoped objects: mark it with " + expiresKey
	default:
		return ""
	}
}

// ttlInherits reports whether an object has the same marks as its owner, as a Deployment's ReplicaSets do.
// It then goes or stays with the owner. If it were deleted alone, it would only be made again.
func ttlInherits(o, owner *kube.Object) bool {
	return owner != nil && !slices.ContainsFunc(ttlMarks, func(mark ttlMark) bool {
		found := mark.find(o)
		return found != nil && !slices.Equal(found, mark.find(owner))
	})
}
