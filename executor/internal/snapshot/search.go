package snapshot

import (
	"iter"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// Search is the metadata of every kind in a scope.
type Search struct {
	source Source
	scope  Scope
	scan   *kube.Scan
	err    error
	// origins has that of the objects of each resource. No two of its lists share a Resource value.
	origins map[*kube.Resource]*Origin
}

// NewSearch wraps a scan, or the error that there is none.
func NewSearch(source Source, scope Scope, scan *kube.Scan, err error) *Search {
	if err != nil {
		scan = missingSearch.scan
	}
	s := &Search{source: source, scope: scope, scan: scan, err: err, origins: map[*kube.Resource]*Origin{}}
	for _, list := range scan.Lists {
		origin := &Origin{Source: source, List: list, searched: true}
		for _, o := range list.Items {
			s.origins[o.Resource] = origin
		}
	}
	return s
}

var missingSearch = &Search{scan: kube.NewScan(&kube.Catalog{})}

// Index looks objects up in a search. A missing search has none.
type Index struct {
	search  *Search
	overlay *overlay
}

// Search returns a search that covers the scope, and that was made since the last write or wait.
func (v *View) Search(source Source, scope Scope) (Index, error) {
	if i := slices.IndexFunc(v.snapshot.searches, func(s *Search) bool { return s.covers(source, scope) }); i >= 0 {
		return v.index(v.snapshot.searches[i])
	}
	if v.misses++; v.scans[source] == nil {
		v.scans[source] = &Scope{}
		v.missing = append(v.missing, Read{Verb: Scan, Source: source, Scope: v.scans[source]})
	}
	v.scans[source].Add(scope)
	if known := v.snapshot.lastCatalog; known != nil && source == (Source{Side: step.Member}) {
		return v.index(&Search{scan: &kube.Scan{Catalog: known}})
	}
	return v.index(missingSearch)
}

// RecentSearch is Search, but also takes one that ended within the last second, if that has seen the object.
func (v *View) RecentSearch(o Object, scope Scope) (Index, error) {
	for _, s := range v.snapshot.recent {
		if s.covers(o.Source, scope) && s.scan.Objects[o.UID] != nil {
			return v.index(s)
		}
	}
	return v.Search(o.Source, scope)
}

// Widen lets a search that is missing cover more, so that it can serve later steps too.
func (v *View) Widen(source Source, scope Scope) {
	if missing := v.scans[source]; missing != nil {
		missing.Add(scope)
	}
}

func (s *Search) covers(source Source, scope Scope) bool {
	return s.source == source && s.scope.Covers(scope)
}

func (v *View) index(s *Search) (Index, error) { return Index{s, &v.snapshot.overlay}, s.err }

// Object returns the object with a UID, under its built-in kind if it has several.
func (x Index) Object(uid types.UID) (Object, bool) {
	if o := x.search.scan.Objects[uid]; o != nil {
		return x.wrap(o)
	}
	return Object{}, false
}

// All yields every object, one resource after another.
func (x Index) All() iter.Seq[Object] {
	return func(yield func(Object) bool) {
		for _, list := range x.search.scan.Lists {
			for _, o := range list.Items {
				if current, exists := x.wrap(o); exists && !yield(current) {
					return
				}
			}
		}
	}
}

// Dependents returns the objects that name this one as an owner.
func (x Index) Dependents(uid types.UID) []Object { return x.wrapAll(x.search.scan.Dependents[uid]) }

// Contents returns the objects in a namespace.
func (x Index) Contents(namespace string) []Object {
	return x.wrapAll(x.search.scan.Contents[namespace])
}

// Catalog returns what the cluster serves.
func (x Index) Catalog() *kube.Catalog { return x.search.scan.Catalog }

// ListErrors returns the kinds that could not be listed in a namespace or, for "", anywhere. They are the same however
// much more the search covers.
func (x Index) ListErrors(namespace string) []kube.ListError {
	return slices.DeleteFunc(slices.Clone(x.search.scan.ListErrors), func(failed kube.ListError) bool {
		served, known := x.Catalog().Find(failed.Resource)
		return namespace != "" && (known && !served.Namespaced || slices.Contains(failed.Listed, namespace))
	})
}

func (x Index) wrap(o *kube.Object) (Object, bool) {
	current := x.overlay.apply(o)
	return Object{current, x.search.origins[o.Resource]}, current != nil
}

func (x Index) wrapAll(objects []*kube.Object) []Object {
	var wrapped []Object
	for _, o := range objects {
		if current, exists := x.wrap(o); exists {
			wrapped = append(wrapped, current)
		}
	}
	return wrapped
}
