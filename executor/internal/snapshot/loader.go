package snapshot

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// searchLifetime is how long a search may serve another step, and a list may serve a search.
const searchLifetime = time.Second

// Loader fills a snapshot from clusters. Its methods must not be called concurrently.
type Loader struct {
	clusters *Clusters
	recheck  func(ctx context.Context, member bool) error

	snapshot *Snapshot
	// pending has the reads that have been started for this snapshot, and stop cancels them.
	pending map[Read]*pendingRead
	stop    []context.CancelFunc
	running sync.WaitGroup
	// release gives back the member's share of the memory limiter. It is nil while the member has none.
	release func()

	// mu guards recent, from which timers take the searches as they expire.
	mu     sync.Mutex
	recent []*Search
}

type pendingRead struct {
	done           chan struct{}
	answer         Answer
	started, ended time.Time
	// stored says that the snapshot has the answer.
	stored bool
}

// NewLoader returns a loader with an empty snapshot. recheck answers the reads with that verb, and may be nil.
func NewLoader(clusters *Clusters, recheck func(ctx context.Context, member bool) error) *Loader {
	return &Loader{clusters: clusters, recheck: recheck, snapshot: New(), pending: map[Read]*pendingRead{}}
}

// Snapshot returns what has been read since the last Reset. It stays the same value throughout.
func (l *Loader) Snapshot() *Snapshot {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.snapshot.recent = slices.Clone(l.recent)
	if member := l.clusters.Member; member != nil {
		l.snapshot.lastCatalog = member.Reader.LastCatalog()
	}
	return l.snapshot
}

// Start begins the reads that are not under way yet, and does not wait for them.
func (l *Loader) Start(ctx context.Context, reads []Read) {
	if len(l.pending) == 0 {
		l.snapshot.Taken = time.Now()
	}
	ctx, cancel := context.WithCancel(ctx)
	l.stop = append(l.stop, cancel)
	for _, read := range slices.SortedStableFunc(slices.Values(reads), func(a, b Read) int { return startOrder(a) - startOrder(b) }) {
		if l.find(read) == nil {
			l.start(ctx, read)
		}
	}
}

// startOrder puts a read after those that it can reuse: a list with bodies serves the same without, and any list a search.
func startOrder(read Read) int {
	switch {
	case read.Query.Body:
		return 0
	case read.Verb != Scan:
		return 1
	default:
		return 2
	}
}

// Wait adds the answers to reads that have been started to the snapshot, with any others that are there by then.
func (l *Loader) Wait(ctx context.Context, reads []Read) error {
	for _, read := range reads {
		select {
		case <-l.find(read).done:
		case <-ctx.Done():
		}
	}
	if err := ctx.Err(); err != nil { // a read that was cut short says nothing about the cluster
		return err
	}
	for read, p := range l.pending {
		if p.isDone() && !p.stored {
			p.stored = true
			l.snapshot.Add(read, p.answer)
			l.snapshot.SetClock(read.Source, l.clusters.clock(read.Source))
		}
	}
	return nil
}

// Resolve calls compute, and reads what it missed, until it misses nothing.
func Resolve[T any](ctx context.Context, l *Loader, compute func(*View) T) (T, error) {
	for {
		view := l.Snapshot().View()
		value := compute(view)
		if view.Complete() {
			return value, nil
		}
		l.Start(ctx, view.Missing())
		if err := l.Wait(ctx, view.Missing()); err != nil {
			return value, err
		}
	}
}

// Reserve waits until the memory limiter admits the member. If it had to wait, the snapshot is empty afterwards.
func (l *Loader) Reserve(ctx context.Context) (waited bool, _ error) {
	if l.clusters.Member == nil || l.release != nil {
		return false, nil
	}
	release, waited, err := l.clusters.Member.Reserve(ctx)
	if waited {
		l.Reset()
	}
	l.release = release
	return waited, err
}

// KeepSearches lets the snapshot's searches outlive a Reset, until they are a second old.
func (l *Loader) KeepSearches() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for read, p := range l.pending {
		if read.Verb != Scan || !p.stored || p.answer.Search.err != nil || time.Since(p.ended) >= searchLifetime {
			continue
		}
		search := p.answer.Search
		l.recent = append(l.recent, search)
		time.AfterFunc(time.Until(p.ended.Add(searchLifetime)), func() { l.forget(func(s *Search) bool { return s == search }) })
	}
}

// DropSearches ends the life of the searches that were kept.
func (l *Loader) DropSearches() { l.forget(func(*Search) bool { return true }) }

func (l *Loader) forget(expired func(*Search) bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.recent = slices.DeleteFunc(l.recent, expired)
}

// Reset empties the snapshot, so that the next decision rests on new reads, and a member holds little while it waits.
// A plan's changes in memory stay.
func (l *Loader) Reset() {
	for _, cancel := range l.stop {
		cancel()
	}
	if l.release != nil {
		l.release()
	}
	l.pending, l.stop, l.release = map[Read]*pendingRead{}, nil, nil
	overlay := l.snapshot.overlay
	*l.snapshot = *New()
	l.snapshot.overlay = overlay
}

// Close ends every read.
func (l *Loader) Close() {
	l.Reset()
	l.DropSearches()
	l.running.Wait()
}

func (p *pendingRead) wait() Answer {
	<-p.done
	return p.answer
}

func (p *pendingRead) isDone() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// find returns the read that has been started and answers this one, or nil.
func (l *Loader) find(read Read) *pendingRead {
	if read.Verb != Scan {
		return l.pending[read]
	}
	for other, p := range l.pending {
		if other.Verb == Scan && other.Source == read.Source && other.Scope.Covers(*read.Scope) {
			return p
		}
	}
	return nil
}

func (l *Loader) start(ctx context.Context, read Read) {
	var options kube.ScanOptions
	if read.Verb == Scan {
		options = l.listsOf(read.Source)
	}
	p := &pendingRead{done: make(chan struct{}), started: time.Now()}
	whole := l.withBodies(read)
	if whole != nil {
		p.started = whole.started
	}
	l.pending[read] = p
	l.running.Go(func() {
		defer close(p.done)
		if whole != nil && whole.wait().Err == nil {
			p.answer = whole.answer
			return
		}
		p.answer.Err = l.perform(ctx, read, options, &p.answer)
		if read.Verb == Scan && p.answer.Err != nil {
			p.answer.Search = NewSearch(read.Source, *read.Scope, nil, p.answer.Err)
		}
		p.ended = time.Now()
	})
}

// withBodies returns the started read that is the same list with bodies, or nil.
func (l *Loader) withBodies(read Read) *pendingRead {
	if read.Verb != List {
		return nil
	}
	read.Query.Body = true
	return l.pending[read]
}

// listsOf returns what a search can use of the lists of a cluster: those that have just been started, and those that are done.
func (l *Loader) listsOf(source Source) kube.ScanOptions {
	options := kube.ScanOptions{Prefetched: map[kube.Query]func() (*kube.List, error){}}
	for read, p := range l.pending {
		switch {
		case read.Verb != List || read.Source != source:
		case time.Since(p.started) < searchLifetime:
			if read.Query.Body = false; p == l.pending[read] || l.pending[read] == nil {
				options.Prefetched[read.Query] = func() (*kube.List, error) {
					answer := p.wait()
					return answer.List, answer.Err
				}
			}
		case p.stored && p.answer.Err == nil:
			options.Held = append(options.Held, p.answer.List)
		}
	}
	return options
}

func (l *Loader) perform(ctx context.Context, read Read, options kube.ScanOptions, answer *Answer) (err error) {
	defer kube.Recover(ctx, &err)
	if read.Verb == Recheck {
		if l.recheck == nil {
			return nil
		}
		return l.recheck(ctx, read.Source.Side == step.Member)
	}
	reader, err := l.clusters.Reader(ctx, read.Source)
	if err != nil {
		return err
	}
	switch q := read.Query; read.Verb {
	case List:
		answer.List, err = reader.List(ctx, q)
	case ListIfAllowed:
		answer.List, err = reader.ListIfAllowed(ctx, q)
	case Get:
		answer.Object, err = reader.Get(ctx, q.Resource, q.Namespace, q.Name)
	case WhoAmI:
		answer.User, err = reader.User(ctx)
	default:
		answer.Search, err = search(ctx, reader, read.Source, *read.Scope, options)
	}
	return err
}

func search(ctx context.Context, reader *kube.Reader, source Source, scope Scope, options kube.ScanOptions) (*Search, error) {
	if source.Side == step.Hub { // all members share the hub's searches
		scope.AllNamespaces = true
		scan, err := reader.Scan(ctx, scope.Cluster)
		return NewSearch(source, scope, scan, err), err
	}
	options.IncludeClusterScoped = scope.Cluster
	if !scope.AllNamespaces {
		options.Namespaces = sets.List(scope.Namespaces)
	}
	scan, err := reader.ScanWith(ctx, options)
	return NewSearch(source, scope, scan, err), err
}
