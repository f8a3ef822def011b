package controller

import (
	"context"
	"errors"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/fleetsweep/fleetsweep/fleet/api/store"
	v1 "github.com/fleetsweep/fleetsweep/fleet/api/v1"
)

// recountDelay lets one recount cover the many OrphanRecords that a run may create.
const recountDelay = 200 * time.Millisecond

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// watch watches only the metadata of Sweeps, so that one that cannot be decoded does not stop the others.
func watch(mgr manager.Manager, r *reconciler) error {
	c, err := controller.New("sweep", mgr, controller.Options{
		Reconciler: r, ReconciliationTimeout: time.Minute, SkipNameValidation: new(true),
		RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](100*time.Millisecond, time.Minute),
	})
	if err != nil {
		return err
	}
	request := func(sweep string) reconcile.Request {
		return reconcile.Request{Namespace: r.opts.Namespace, Name: sweep}
	}
	// Deleting an object that has a finalizer raises its generation too.
	edited := predicate.Or[client.Object](predicate.GenerationChangedPredicate{}, predicate.AnnotationChangedPredicate{})
	retried := handler.TypedEnqueueRequestsFromMapFunc(func(_ context.Context, retry *v1.SweepRetry) []reconcile.Request {
		return []reconcile.Request{request(retry.Spec.Sweep)}
	})
	recount := func(record client.Object, q queue) {
		if sweep := store.SweepOf(record); sweep != "" {
			q.AddAfter(request(sweep), recountDelay)
		}
	}
	return errors.Join(
		c.Watch(source.Kind(mgr.GetCache(), metadataOf(v1.Kind), &handler.EnqueueRequestForObject{}, edited)),
		c.Watch(source.Kind(mgr.GetCache(), &v1.SweepRetry{}, retried, predicate.TypedGenerationChangedPredicate[*v1.SweepRetry]{})),
		c.Watch(source.Kind(mgr.GetCache(), metadataOf(v1.OrphanRecordKind), handler.Funcs{
			CreateFunc: func(_ context.Context, e event.CreateEvent, q queue) { recount(e.Object, q) },
			DeleteFunc: func(_ context.Context, e event.DeleteEvent, q queue) { recount(e.Object, q) },
		})),
		c.Watch(source.Channel(r.wake, &handler.EnqueueRequestForObject{})),
	)
}

func metadataOf(kind string) client.Object {
	object := &metav1.PartialObjectMetadata{}
	object.SetGroupVersionKind(v1.GroupVersion.WithKind(kind))
	return object
}
