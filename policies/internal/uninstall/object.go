package uninstall

import (
	"path"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

var (
	services     = kube.BuiltIn("services")
	statefulSets = kube.BuiltIn("statefulsets")
	claims       = kube.BuiltIn("persistentvolumeclaims")
	configMaps   = kube.BuiltIn("configmaps")
	pods         = kube.BuiltIn("pods")
	roles        = kube.BuiltIn("roles")
	apiServices  = kube.BuiltIn("apiservices")

	validatingWebhooks = kube.BuiltIn("validatingwebhookconfigurations")
	mutatingWebhooks   = kube.BuiltIn("mutatingwebhookconfigurations")

	workloads = []string{"deployments", "statefulsets", "daemonsets", "replicasets", "replicationcontrollers", "cronjobs", "jobs", "pods"}
)

// Object is one object of an installation, which may be gone.
type Object struct {
	Resource kube.Resource
	step.ObjectRef
	// Owner says that it applies the other objects, and so goes before them.
	Owner bool
	// Unlisted says that it stays, and is no target. It is for a CRD whose instances still have to be looked at.
	Unlisted bool
	// Live is the object on the cluster, or nil if there is none.
	Live *kube.Object

	// adopted says that the cluster showed it to be the installation's.
	adopted bool
	// madeBy is the StatefulSet of a claim.
	madeBy *Object
}

// Found returns the Object for one that the caller has read.
func Found(live *kube.Object) *Object {
	return &Object{Resource: *live.Resource, Namespace: live.Namespace, Name: live.Name, Live: live}
}

func (o *Object) String() string { return o.Resource.Kind + " " + path.Join(o.Namespace, o.Name) }

// Leftover lists the object as left behind.
func (o *Object) Leftover(reason string) step.Leftover {
	return step.Leftover{Group: o.Resource.Group, Kind: o.Resource.Kind, Namespace: o.Namespace, Name: o.Name, Reason: reason}
}

// Targets gathers objects into one target for each resource, in the order of first mention.
func Targets(objects []*Object) (targets []step.Target) {
	index := map[schema.GroupResource]int{}
	for _, o := range objects {
		i, found := index[o.Resource.GroupResource()]
		if !found {
			i, targets = len(targets), append(targets, targetOf(o.Resource))
			index[o.Resource.GroupResource()] = i
		}
		targets[i].Objects = append(targets[i].Objects, o.ObjectRef)
	}
	return targets
}

func targetOf(r kube.Resource) step.Target {
	return step.Target{Resource: r.String(), Version: r.Version, Kind: r.Kind}
}

func isWorkload(r kube.Resource) bool { return r.IsBuiltIn() && slices.Contains(workloads, r.Name) }

// isContainer reports whether objects of the resource hold other objects.
func isContainer(r kube.Resource) bool { return r.Is(kube.Namespaces) || r.Is(kube.CRDs) }

// isRegistration reports whether objects of the resource extend the API server.
func isRegistration(r kube.Resource) bool {
	return r.Group == validatingWebhooks.Group || r.Is(apiServices)
}

// where returns the objects for which a condition holds.
func where[T any](all []T, holds func(T) bool) (some []T) {
	for _, item := range all {
		if holds(item) {
			some = append(some, item)
		}
	}
	return some
}

// uidsOf returns the UIDs of the objects that are there.
func uidsOf(objects []*Object) map[types.UID]bool {
	uids := map[types.UID]bool{}
	for _, o := range objects {
		if o.Live != nil {
			uids[o.Live.UID] = true
		}
	}
	return uids
}

func (in *Installation) of(resource kube.Resource) []*Object {
	return where(in.Objects, func(o *Object) bool { return o.Resource.Is(resource) })
}
