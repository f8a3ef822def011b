package builtin

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// ttlJudge returns a reference to an object that has expired, or that is kept for a mark that cannot be read.
func ttlJudge(o *kube.Object, now time.Time) (ref step.ObjectRef, found bool) {
	ref = step.ObjectRef{Namespace: o.Namespace, Name: o.Name, UID: o.UID}
	for i := range ttlMarks {
		mark := &ttlMarks[i]
		for _, value := range mark.values(o) {
			expiry, err := mark.expiry(value, o.CreationTimestamp.Time)
			if err != nil {
				ref.While, ref.Keep = nil, fmt.Sprintf("its mark %s cannot be read: %v", mark.key, err)
				return ref, true
			}
			if !now.After(expiry) {
				continue
			}
			if ref.While == nil {
				ref.While = map[string]string{}
			}
			ref.While[mark.key] = value
		}
	}
	if ref.While == nil {
		return ref, false
	}
	if ref.Keep = ttlSpare(o, &ref); ref.Keep != "" {
		ref.While = nil
	}
	return ref, true
}

// ttlSpare says why an expired object must stay all the same.
func ttlSpare(o *kube.Object, expired *step.ObjectRef) string {
	_, ours := expired.While[expiresKey]
	_, kyverno := expired.While[kyvernoTTL]
	switch {
	case !expired.Selects(o):
		return "a label and an annotation give its expiry differently: make them agree"
	case o.Annotations[kyvernoPropagation] == string(metav1.DeletePropagationOrphan):
		return "it has expired, but " + kyvernoPropagation + " asks for its dependents to stay: delete it with kubectl --cascade=orphan"
	case !ours && !kyverno && o.Namespace == "" && !o.Resource.Is(kube.Namespaces):
		return "kube-janitor's marks do not cover cluster-scoped objects: mark it with " + expiresKey
	default:
		return ""
	}
}

// ttlInherits reports whether an object has the very marks of its owner, as a Deployment's ReplicaSets do.
// The owner's fate is then its own: deleted apart, it would only be made again.
func ttlInherits(o, owner *kube.Object) bool {
	return owner != nil && !slices.ContainsFunc(ttlMarks, func(mark ttlMark) bool {
		values := mark.values(o)
		return values != nil && !slices.Equal(values, mark.values(owner))
	})
}
