package act

import (
	"context"
	"errors"
	"sync"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetsweep/fleetsweep/executor/backup"
	"github.com/fleetsweep/fleetsweep/executor/internal/snapshot"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// requestCost is about how many bodies take as long to read as one more request does.
const requestCost = 20

// readBodies calls visit with each of the objects that still exists, whole, as it arrives. visit is called concurrently.
func readBodies(ctx context.Context, clusters *snapshot.Clusters, objects []snapshot.Object, visit func(*kube.Object) error) error {
	type origin struct {
		side step.Side
		list *kube.List
	}
	byList, wanted := map[origin][]snapshot.Object{}, map[types.UID]bool{}
	for _, o := range objects {
		at := origin{o.Source.Side, o.List}
		byList[at], wanted[o.UID] = append(byList[at], o), true
	}
	lists, ctx := errgroup.WithContext(ctx)
	lists.SetLimit(kube.DefaultMaxInflight)
	for at, some := range byList {
		reader := clusters.On(at.side).Reader
		for _, q := range queriesFor(at.list, some) {
			lists.Go(func() (err error) {
				defer kube.Recover(ctx, &err)
				err = reader.Each(ctx, q, func(o *kube.Object) error {
					if !wanted[o.UID] {
						return nil
					}
					return visit(o)
				})
				if apierrors.IsNotFound(err) { // either its CRD has gone, with all its objects, or only that version
					if list, listErr := reader.List(ctx, q); listErr == nil && len(list.Items) == 0 {
						return nil
					}
				}
				return err
			})
		}
	}
	return lists.Wait()
}

// queriesFor returns the cheapest queries that reach some of a list's objects: the list's own, or narrower ones.
// The list may be nil.
func queriesFor(list *kube.List, objects []snapshot.Object) (queries []kube.Query) {
	byName := func(objects []snapshot.Object) {
		for _, o := range objects {
			queries = append(queries, kube.Query{Resource: *o.Resource, Namespace: o.Namespace, Name: o.Name})
		}
	}
	if list == nil {
		byName(objects)
		return queries
	}

	sizes, byNamespace := map[string]int{}, map[string][]snapshot.Object{}
	for _, o := range list.Items {
		sizes[o.Namespace]++
	}
	for _, o := range objects {
		byNamespace[o.Namespace] = append(byNamespace[o.Namespace], o)
	}
	var cost int
	for namespace, some := range byNamespace {
		singly, together := len(some)*(requestCost+1), requestCost+sizes[namespace]
		if cost += min(singly, together); singly < together {
			byName(some)
		} else {
			q := list.Query
			q.Namespace = namespace
			queries = append(queries, q)
		}
	}
	if cost >= requestCost+len(list.Items) {
		return []kube.Query{list.Query}
	}
	return queries
}

// bodyCache has bodies that were read ahead of need, as far as the run has room for them.
type bodyCache struct {
	room *backup.Saver
	// stops and reads are those of every readAhead so far.
	stops []context.CancelFunc
	reads []chan struct{}

	mu     sync.Mutex
	bodies map[types.UID]*kube.Object
}

var errNoRoom = errors.New("no room for more bodies")

func (c *bodyCache) readAhead(ctx context.Context, clusters *snapshot.Clusters, objects []snapshot.Object) {
	ctx, stop := context.WithCancel(ctx)
	done := make(chan struct{})
	c.stops, c.reads = append(c.stops, stop), append(c.reads, done)
	go func() {
		defer close(done)
		// Whatever is missing is read when it is needed, and any error shows then.
		_ = readBodies(ctx, clusters, objects, func(o *kube.Object) error {
			c.mu.Lock()
			defer c.mu.Unlock()
			if c.bodies[o.UID] != nil {
				return nil
			} else if !c.room.Reserve(len(o.Body())) {
				return errNoRoom
			}
			c.bodies[o.UID] = o
			return nil
		})
	}()
}

// take waits for the reads, and hands over an object's body if that is of the very version that was judged.
func (c *bodyCache) take(ctx context.Context, judged snapshot.Object) *kube.Object {
	for ; len(c.reads) > 0; c.reads = c.reads[1:] {
		select {
		case <-c.reads[0]:
		case <-ctx.Done():
			return nil
		}
	}
	body := c.bodies[judged.UID]
	if body == nil {
		return nil
	}
	delete(c.bodies, judged.UID)
	if c.room.Release(len(body.Body())); body.ResourceVersion != judged.ResourceVersion {
		return nil
	}
	return body
}

func (c *bodyCache) close() {
	for _, stop := range c.stops {
		stop()
	}
	for _, done := range c.reads {
		<-done
	}
	for uid, body := range c.bodies {
		c.room.Release(len(body.Body()))
		delete(c.bodies, uid)
	}
}
