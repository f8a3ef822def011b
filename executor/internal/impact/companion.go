package impact

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/fleetsweep/fleetsweep/executor/internal/snapshot"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
)

var endpoints = kube.BuiltIn("endpoints")

// IsCompanion reports whether Kubernetes deletes the object together with another, although no ownerReference says so:
// a volume with its claim, Endpoints with the Service of their name, and a token with its ServiceAccount.
func IsCompanion(o *kube.Object) bool {
	_, found := companionKeyOf(o)
	return found || o.Resource.Is(Volumes)
}

// companionKey names the object, in the same namespace, that a companion goes with.
type companionKey struct{ resource, name string }

// companionKeyOf leaves out the Endpoints that Kubernetes writes for a Service with a selector. They hold nothing of a user's.
func companionKeyOf(o *kube.Object) (_ companionKey, found bool) {
	switch {
	case o.Resource.Is(endpoints):
		return companionKey{Services.Name, o.Name}, o.Manager != "kube-controller-manager"
	case o.Resource.Is(kube.Secrets):
		// The token controller sets the UID when it fills a Secret.
		return companionKey{ServiceAccounts.Name, o.Annotations[corev1.ServiceAccountNameKey]}, o.Annotations[corev1.ServiceAccountUIDKey] != ""
	default:
		return companionKey{}, false
	}
}

// companionsOf returns the Endpoints of a Service, or the tokens of a ServiceAccount.
func (g *Graph) companionsOf(index snapshot.Index, o snapshot.Object) (found []snapshot.Object) {
	at := area{o.Source, o.Namespace}
	if g.companions[at] == nil {
		g.companions[at] = map[companionKey][]snapshot.Object{}
		for _, other := range index.Contents(o.Namespace) {
			if key, ok := companionKeyOf(other.Object); ok {
				g.companions[at][key] = append(g.companions[at][key], other)
			}
		}
	}
	for _, other := range g.companions[at][companionKey{o.Resource.Name, o.Name}] {
		// A Secret that was copied from elsewhere may name another account's UID.
		if other.Resource.Is(endpoints) || other.Annotations[corev1.ServiceAccountUIDKey] == string(o.UID) {
			found = append(found, other)
		}
	}
	return found
}
