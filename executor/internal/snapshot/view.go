package snapshot

import (
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
)

// View reads a snapshot, and notes what that lacks. A result that was worked out while anything was missing means nothing.
type View struct {
	snapshot *Snapshot
	missing  []Read
	noted    map[Read]bool
	// scans has, for each cluster, the one search that would cover all that is missing.
	scans map[Source]*Scope
	// misses counts the lookups that failed, and namespaceGets the missing reads of single namespaces.
	misses, namespaceGets int
	vanished              []types.UID
}

// View returns a view in which nothing is missing yet.
func (s *Snapshot) View() *View {
	return &View{snapshot: s, noted: map[Read]bool{}, scans: map[Source]*Scope{}}
}

// Fork returns another view of the same snapshot, in which nothing is missing yet.
func (v *View) Fork() *View { return v.snapshot.View() }

// Missing returns the reads that were asked for and not found.
func (v *View) Missing() []Read { return slices.DeleteFunc(slices.Clone(v.missing), v.isSuperseded) }

// Vanished returns the objects that a list showed, and that were no longer in it when their bodies were read.
func (v *View) Vanished() []types.UID { return v.vanished }

// Complete reports whether every read so far was found.
func (v *View) Complete() bool { return v.misses == 0 }

func (v *View) answer(read Read) (Answer, bool) {
	answer, found := v.snapshot.answers[read]
	if !found {
		if v.misses++; !v.noted[read] {
			v.noted[read], v.missing = true, append(v.missing, read)
		}
	}
	return answer, found
}

// Derive returns what compute returns, and caches it in the snapshot under a comparable key. compute may depend on
// nothing but the key and the view.
func Derive[K comparable, V any](v *View, key K, compute func() V) V {
	if cached, ok := v.snapshot.derived[key].(V); ok {
		return cached
	}
	misses := v.misses
	value := compute()
	if v.misses == misses {
		v.snapshot.derived[key] = value
	}
	return value
}

// Listing is the answer to a query.
type Listing struct {
	Items []Object
	// Absent and Doubt are as in kube.List.
	Absent     bool
	Doubt, Err error
}

// List returns the objects that a query selects.
func (v *View) List(source Source, q kube.Query) Listing {
	return v.list(Read{Verb: List, Source: source, Query: q})
}

// ListIfAllowed is List for a resource that the caller may well have no right to.
func (v *View) ListIfAllowed(source Source, q kube.Query) Listing {
	return v.list(Read{Verb: ListIfAllowed, Source: source, Query: q})
}

func (v *View) list(read Read) Listing {
	return Derive(v, read, func() Listing {
		selector := labels.Everything()
		if parsed, err := labels.Parse(read.Query.Selector); v.snapshot.overlay.relabeled && err == nil {
			selector, read.Query.Selector = parsed, ""
		}
		answer, found := v.answer(read)
		if !found || answer.Err != nil {
			return Listing{Err: answer.Err}
		}
		listing := Listing{Absent: answer.List.Absent, Doubt: answer.List.Doubt, Items: make([]Object, 0, len(answer.List.Items))}
		origin := &Origin{Source: read.Source, List: answer.List}
		for _, o := range answer.List.Items {
			if o = v.snapshot.overlay.apply(o); o != nil && selector.Matches(labels.Set(o.Labels)) {
				listing.Items = append(listing.Items, Object{o, origin})
			}
		}
		return listing
	})
}

// Get returns one whole object, and whether it exists.
func (v *View) Get(source Source, resource kube.Resource, namespace, name string) (_ Object, exists bool, _ error) {
	answer, found := v.answer(Read{Verb: Get, Source: source, Query: kube.Query{Resource: resource, Namespace: namespace, Name: name}})
	switch {
	case !found || errors.Is(answer.Err, kube.ErrNotFound):
		return Object{}, false, nil
	case answer.Err != nil:
		return Object{}, false, answer.Err
	}
	o, exists := v.snapshot.Current(Object{answer.Object, &Origin{Source: source}})
	return o, exists, nil
}

// Whole returns an object with its body. Its metadata stays as it was judged, and with it the resourceVersion that a
// write is conditional on. An object that has gone meanwhile is returned as it is.
func (v *View) Whole(o Object) (Object, error) {
	if o.HasBody() {
		return o, nil
	}
	q := kube.Query{Resource: *o.Resource, Namespace: o.Namespace}
	if o.List != nil && !o.searched {
		q = o.List.Query
	}
	q.Body = true

	type key Read
	type bodies struct {
		byUID map[types.UID]*kube.Object
		err   error
	}
	found := Derive(v, key{Source: o.Source, Query: q}, func() bodies {
		answer, _ := v.answer(Read{Verb: List, Source: o.Source, Query: q})
		found := bodies{byUID: map[types.UID]*kube.Object{}, err: answer.Err}
		for i := 0; answer.List != nil && i < len(answer.List.Items); i++ {
			found.byUID[answer.List.Items[i].UID] = answer.List.Items[i]
		}
		return found
	})
	if whole := found.byUID[o.UID]; whole != nil {
		o.Object = whole.WithMetadata(&o.ObjectMeta).WithEnabled(v.snapshot.overlay.enabled[o.UID])
	} else if found.err == nil && !o.searched {
		v.vanished = append(v.vanished, o.UID)
	}
	return o, found.err
}

// User returns who the caller is on a cluster.
func (v *View) User(source Source) (*kube.User, error) {
	answer, found := v.answer(Read{Verb: WhoAmI, Source: source})
	if !found {
		return &kube.User{}, nil
	}
	return answer.User, answer.Err
}

// Recheck returns nil if the member may still be changed.
func (v *View) Recheck(source Source) error {
	answer, _ := v.answer(Read{Verb: Recheck, Source: source})
	return answer.Err
}

// Taken returns when the snapshot's first read began.
func (v *View) Taken() time.Time { return v.snapshot.Taken.Add(v.snapshot.overlay.elapsed) }

// Date returns the time by which marks on a cluster expire: this machine's or the server's, whichever is earlier.
func (v *View) Date(source Source) time.Time { return v.snapshot.Taken.Add(min(v.Skew(source), 0)) }

// Skew returns how far a server's clock is wrong, or this machine's.
func (v *View) Skew(source Source) time.Duration { return v.snapshot.clocks[source].Skew }

// LocalTime returns a time on this machine's clock by which a server's clock has reached t.
func (v *View) LocalTime(source Source, t time.Time) time.Time {
	return t.Add(-v.snapshot.clocks[source].Offset)
}

// ServerTime is the reverse of LocalTime.
func (v *View) ServerTime(source Source, t time.Time) time.Time {
	return t.Add(v.snapshot.clocks[source].Offset)
}
