// Package snapshot holds what has been read from the clusters since the last write or wait.
//
// Code that decides reads a Snapshot through a View, which does no I/O. What the snapshot lacks looks empty, and the
// view notes it as missing. The caller then throws its result away, has a Loader read all that was missing at once, and
// decides again. So a decision needs no error handling for reads that have not happened, and its reads run in parallel.
package snapshot

import (
	"time"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// Object is an object, and where it was read.
type Object struct {
	*kube.Object
	*Origin
}

// Origin is where an object was read. The objects of a list share one, so do not change it.
type Origin struct {
	Source Source
	// List is where a watch for the object starts. It is nil for an object that was read alone.
	List *kube.List
	// searched says that List is part of a search, and so may be far too wide to read whole.
	searched bool
}

// WithList returns the object as if it had been read by another list or, for nil, alone.
func (o Object) WithList(list *kube.List) Object {
	return Object{o.Object, &Origin{o.Source, list, o.searched}}
}

// Ref returns the object's identity in a report.
func (o Object) Ref() result.Ref {
	ref := result.Ref{Group: o.Resource.Group, Kind: o.Resource.Kind, Namespace: o.Namespace, Name: o.Name, UID: o.UID}
	if o.Source.Side == step.Hub {
		ref.On = step.Hub
	}
	return ref
}

func (o Object) String() string { return o.Ref().String() }

// Clock says how a server's clock differs from this machine's.
type Clock struct {
	// Offset is a lower bound on how far the server is ahead.
	Offset time.Duration
	// Skew is Offset where that is too large to be an error of measurement, and otherwise zero.
	Skew time.Duration
}

// Snapshot is a set of answers. It is not safe for concurrent use.
type Snapshot struct {
	// Taken is when its first read began.
	Taken time.Time

	answers  map[Read]Answer
	searches []*Search
	// recent are searches from before the last write that are still young enough for a delete.
	recent  []*Search
	clocks  map[Source]Clock
	overlay overlay
	// lastCatalog is the member's. It may be old, so it only says what to read together with a search that is missing.
	lastCatalog *kube.Catalog
	// derived caches what has been worked out from the answers.
	derived map[any]any
}

// New returns an empty snapshot.
func New() *Snapshot {
	return &Snapshot{answers: map[Read]Answer{}, clocks: map[Source]Clock{}, derived: map[any]any{}}
}

// Add stores the answer to a read.
func (s *Snapshot) Add(read Read, answer Answer) {
	if read.Verb == Scan {
		s.searches = append(s.searches, answer.Search)
	} else {
		s.answers[read] = answer
	}
}

// SetClock stores what is known of a server's clock.
func (s *Snapshot) SetClock(source Source, clock Clock) { s.clocks[source] = clock }
