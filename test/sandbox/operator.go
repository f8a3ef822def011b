package sandbox

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
)

const operatorRetry = 100 * time.Millisecond

// Operator stands in for a controller: it takes its finalizer off the objects that have been deleted.
// A dead operator is one that was never started, or has been stopped.
type Operator struct {
	Resource  string
	Finalizer string
	// Delay is how long its clean-up of an object takes.
	Delay time.Duration
	// When, if set, holds an object until it returns true. It is asked again and again after Delay, for many objects
	// at once.
	When func(*Object) bool
	// Clean, if set, is its clean-up, which comes after When. If it fails, it is tried again.
	Clean func(context.Context, *Object) error
	// BackOff says that after a failure it tries again only once the object has changed.
	BackOff bool
}

// Operate runs an operator until stop is called or the lease ends. It outlasts a restart of the server.
func (c *Cluster) Operate(operator Operator) (stop func()) {
	c.t.Helper()
	ctx, cancel := context.WithCancel(c.ctx())
	run := &operatorRun{Operator: operator, client: c.Resource(operator.Resource)}
	run.work.Go(func() {
		for {
			run.watch(ctx)
			if !sleep(ctx, operatorRetry) {
				return
			}
		}
	})
	stop = func() {
		cancel()
		run.work.Wait()
	}
	c.t.Cleanup(stop)
	return stop
}

type operatorRun struct {
	Operator
	client dynamic.NamespaceableResourceInterface
	work   sync.WaitGroup
	busy   sync.Map
}

// watch starts with an event for each object that exists, so it needs no list.
func (o *operatorRun) watch(ctx context.Context) {
	watcher, err := o.client.Watch(ctx, metav1.ListOptions{ResourceVersion: "0"})
	if err != nil {
		return
	}
	defer watcher.Stop()
	for event := range watcher.ResultChan() {
		object, ok := event.Object.(*Object)
		if !ok || event.Type == watch.Deleted || !o.holds(object) {
			continue
		}
		if _, taken := o.busy.LoadOrStore(object.GetUID(), true); !taken {
			o.work.Go(func() {
				defer o.busy.Delete(object.GetUID())
				o.finalize(ctx, object)
			})
		}
	}
}

func (o *operatorRun) holds(object *Object) bool {
	return object.GetDeletionTimestamp() != nil && slices.Contains(object.GetFinalizers(), o.Finalizer)
}

func (o *operatorRun) finalize(ctx context.Context, object *Object) {
	client := o.client.Namespace(object.GetNamespace())
	for pause := o.Delay; sleep(ctx, pause); pause = operatorRetry {
		if (o.When == nil || o.When(object)) && (o.Clean == nil || o.Clean(ctx, object) == nil) && o.release(ctx, client, object) == nil {
			return
		}
		fresh, err := client.Get(ctx, object.GetName(), metav1.GetOptions{})
		for o.BackOff && err == nil && fresh.GetResourceVersion() == object.GetResourceVersion() && sleep(ctx, operatorRetry) {
			fresh, err = client.Get(ctx, object.GetName(), metav1.GetOptions{})
		}
		if apierrors.IsNotFound(err) || err == nil && (fresh.GetUID() != object.GetUID() || !o.holds(fresh)) {
			return
		}
		if err == nil {
			object = fresh
		}
	}
}

func (o *operatorRun) release(ctx context.Context, client dynamic.ResourceInterface, object *Object) error {
	path := fmt.Sprintf("/metadata/finalizers/%d", slices.Index(object.GetFinalizers(), o.Finalizer))
	patch := fmt.Appendf(nil,
		`[{"op":"test","path":"/metadata/uid","value":%q},{"op":"test","path":%[2]q,"value":%[3]q},{"op":"remove","path":%[2]q}]`,
		object.GetUID(), path, o.Finalizer)
	_, err := client.Patch(ctx, object.GetName(), types.JSONPatchType, patch, metav1.PatchOptions{})
	return err
}

// ignoreNotFound is for a clean-up, to which an object that is gone is success.
func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// text returns a string field, which is empty if the object lacks it.
func text(object *Object, path ...string) string {
	value, _, _ := unstructured.NestedString(object.Object, path...)
	return value
}

// guessClient returns a client for an object whose plural is regular. Unlike Resource, it cannot stop the T.
func (c *Cluster) guessClient(object *Object) dynamic.ResourceInterface {
	resource, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
	return c.Dynamic.Resource(resource).Namespace(object.GetNamespace())
}
