// Package impact answers one question: what happens if this object goes? It does no I/O.
package impact

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetsweep/fleetsweep/executor/internal/snapshot"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
)

// maxOwnerDepth bounds the search for a living owner, since ownerReferences can form a cycle.
const maxOwnerDepth = 8

// The resources whose objects are tied together by more than ownerReferences.
var (
	Claims   = kube.BuiltIn("persistentvolumeclaims")
	Volumes  = kube.BuiltIn("persistentvolumes")
	Pods     = kube.BuiltIn("pods")
	Services = kube.BuiltIn("services")
)

// Link says why an object goes with a target.
type Link int

// The links.
const (
	// Owned is a dependent, or a companion: see IsCompanion.
	Owned Link = iota
	// Contained is in a namespace that goes. The namespace outlasts it.
	Contained
	// Removed is deleted by the target's controller.
	Removed
)

// Casualty is an object that goes with a target.
type Casualty struct {
	snapshot.Object
	Link Link
}

// Impact is all that follows from the deletion of one object.
type Impact struct {
	// Target is the object, under its built-in kind if it is served under several.
	Target snapshot.Object
	// Along has its contents, its dependents at any depth, the volumes of claims, and what its controller removes.
	Along []Casualty
	// Detached has the dependents that stay, and lose an owner.
	Detached []snapshot.Object
	// ListErrors are the kinds that could not be searched for more.
	ListErrors []kube.ListError
	// Err says that the impact is unknown.
	Err error
}

// Objects returns the target, and all that goes with it.
func (i *Impact) Objects() []snapshot.Object {
	all := append(make([]snapshot.Object, 0, 1+len(i.Along)), i.Target)
	for _, c := range i.Along {
		all = append(all, c.Object)
	}
	return all
}

// Graph works out the impacts of a set of targets that go together.
type Graph struct {
	view *snapshot.View
	// left reports the objects that were sent on their way earlier. A recent search may still show them.
	left func(types.UID) bool
	// fresh rules out a search from before the last write or wait.
	fresh bool
	// accepted has the targets that have been cleared so far, and what goes with them.
	accepted map[types.UID]bool
	users    map[area]map[usedObject]snapshot.Object
	// companions has those of each namespace that has been looked at.
	companions map[area]map[companionKey][]snapshot.Object
}

// NewGraph returns a graph in which nothing has been accepted yet.
func NewGraph(view *snapshot.View, left func(types.UID) bool, fresh bool) *Graph {
	return &Graph{
		view: view, left: left, fresh: fresh, accepted: map[types.UID]bool{},
		users: map[area]map[usedObject]snapshot.Object{}, companions: map[area]map[companionKey][]snapshot.Object{},
	}
}

// Accept counts an impact as going to happen. A dependent with several owners goes with the last one that is accepted.
func (g *Graph) Accept(i *Impact) {
	g.accepted[i.Target.UID] = true
	for _, c := range i.Along {
		g.accepted[c.UID] = true
	}
}

// Revoke takes Accept back.
func (g *Graph) Revoke(i *Impact) {
	for _, o := range i.Objects() {
		delete(g.accepted, o.UID)
	}
}

// Goes reports whether an object has been accepted, or was sent on its way earlier.
func (g *Graph) Goes(uid types.UID) bool { return g.accepted[uid] || g.left(uid) }

// ScopeOf returns the search that it takes to see what goes with an object. The garbage collector looks for a
// namespaced owner in the dependent's own namespace alone, but a claim leads to a volume, which may own anything.
func ScopeOf(o *kube.Object) snapshot.Scope { return snapshot.ScopeOf(searchNamespace(o)) }

func searchNamespace(o *kube.Object) string {
	if o.Resource.Is(Claims) {
		return ""
	}
	return o.Namespace
}

// Orphans reports whether an object leaves its dependents when it goes.
func Orphans(o *kube.Object) bool {
	return slices.Contains(o.Finalizers, metav1.FinalizerOrphanDependents)
}

// Of returns the impact of deleting a target. removed are the objects that its controller then deletes, and orphans
// says whether an object's dependents outlive it.
func (g *Graph) Of(target snapshot.Object, removed []snapshot.Object, orphans func(*kube.Object) bool) *Impact {
	w := &walk{graph: g, impact: &Impact{Target: target}, seen: map[types.UID]bool{target.UID: true}, searched: map[area]snapshot.Index{}}
	if canonical, found := w.index(target).Object(target.UID); found && !canonical.Resource.Is(*target.Resource) {
		w.impact.Target = canonical
	}
	w.add(removed, Removed)
	w.expand(w.impact.Target, orphans)
	for i := 0; i < len(w.impact.Along) && w.impact.Err == nil; i++ {
		w.expand(w.impact.Along[i].Object, orphans)
	}
	return w.impact
}

// search returns the index for an object. A namespace takes far more along than anything else, and its deletion
// takes seconds anyway, so it always gets a search of its own.
func (g *Graph) search(o snapshot.Object, namespace string) (snapshot.Index, error) {
	if g.fresh || o.Resource.Is(kube.Namespaces) {
		return g.view.Search(o.Source, snapshot.ScopeOf(namespace))
	}
	return g.view.RecentSearch(o, snapshot.ScopeOf(namespace))
}

// area is one namespace of a cluster or, for "", all of it.
type area struct {
	source    snapshot.Source
	namespace string
}

// walk collects the impact of one target. What it finds does not depend on how much more a search happens to cover.
type walk struct {
	graph    *Graph
	impact   *Impact
	seen     map[types.UID]bool
	searched map[area]snapshot.Index
}

// areaOf returns where the dependents and the owners of an object count.
func (w *walk) areaOf(o snapshot.Object) area {
	if _, wide := w.searched[area{source: o.Source}]; wide {
		return area{source: o.Source}
	}
	return area{o.Source, searchNamespace(o.Object)}
}

func (w *walk) index(o snapshot.Object) snapshot.Index {
	at := w.areaOf(o)
	index, found := w.searched[at]
	if !found || o.Resource.Is(kube.Namespaces) {
		var err error
		index, err = w.graph.search(o, at.namespace)
		w.fail(err)
		w.searched[at], w.impact.ListErrors = index, append(w.impact.ListErrors, index.ListErrors(at.namespace)...)
	}
	return index
}

func (w *walk) fail(err error) {
	if w.impact.Err == nil {
		w.impact.Err = err
	}
}

func (w *walk) add(objects []snapshot.Object, link Link) {
	for _, o := range objects {
		if !w.seen[o.UID] && !w.graph.accepted[o.UID] && o.UID != "" {
			w.seen[o.UID] = true
			w.impact.Along = append(w.impact.Along, Casualty{o, link})
		}
	}
}

// expand adds what goes directly with an object.
func (w *walk) expand(o snapshot.Object, orphans func(*kube.Object) bool) {
	index := w.index(o)
	switch {
	case o.Resource.Is(kube.Namespaces):
		w.add(index.Contents(o.Name), Contained)
	case o.Resource.Is(Claims):
		volumes := volumesByClaim(w.graph.view, o.Source)
		w.fail(volumes.err)
		w.add(volumes.byClaim[o.UID], Owned)
	case o.Resource.Is(Services), o.Resource.Is(ServiceAccounts):
		w.add(w.graph.companionsOf(index, o), Owned)
	}
	if orphans(o.Object) {
		w.impact.Detached = append(w.impact.Detached, index.Dependents(o.UID)...)
		return
	}
	within := w.areaOf(o).namespace
	w.add(slices.DeleteFunc(index.Dependents(o.UID), func(d snapshot.Object) bool {
		// Kubernetes never collects what names a namespaced owner from outside any namespace, and collects at once
		// what names it from another.
		if o.Namespace != "" && d.Namespace != o.Namespace {
			return true
		}
		stays := w.hasLivingOwner(index, d, within, 0)
		if stays {
			w.impact.Detached = append(w.impact.Detached, d)
		}
		return stays
	}), Owned)
}

// hasLivingOwner errs towards no: an owner outside the namespace that was searched counts as gone.
func (w *walk) hasLivingOwner(index snapshot.Index, o snapshot.Object, within string, depth int) bool {
	return depth < maxOwnerDepth && slices.ContainsFunc(o.OwnerReferences, func(ref metav1.OwnerReference) bool {
		owner, found := index.Object(ref.UID)
		return found && (within == "" || owner.Namespace == within) && !w.seen[ref.UID] && !w.graph.Goes(ref.UID) && !owner.Terminating() &&
			(len(owner.OwnerReferences) == 0 || w.hasLivingOwner(index, owner, within, depth+1))
	})
}

type boundVolumes struct {
	byClaim map[types.UID][]snapshot.Object
	err     error
}

// volumesByClaim returns the volumes that are deleted with their claims.
func volumesByClaim(view *snapshot.View, source snapshot.Source) boundVolumes {
	type key snapshot.Source
	return snapshot.Derive(view, key(source), func() boundVolumes {
		list := view.List(source, kube.Query{Resource: Volumes, Body: true})
		found := boundVolumes{byClaim: map[types.UID][]snapshot.Object{}, err: list.Err}
		for _, o := range list.Items {
			volume, err := kube.Decode[corev1.PersistentVolume](o.Object)
			if err != nil {
				return boundVolumes{err: err}
			}
			if claim := volume.Spec.ClaimRef; claim != nil && volume.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete {
				found.byClaim[claim.UID] = append(found.byClaim[claim.UID], o)
			}
		}
		return found
	})
}

// Instances returns the objects that a CRD defines. Deleting the CRD would take them past their webhooks.
func Instances(view *snapshot.View, crd snapshot.Object) snapshot.Listing {
	resource := schema.ParseGroupResource(crd.Name)
	return view.List(crd.Source, kube.Query{Resource: kube.Resource{Group: resource.Group, Name: resource.Resource}})
}
