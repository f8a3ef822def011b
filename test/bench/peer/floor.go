package main

import (
	"context"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/metadata"
)

const inFlight = 64

// floor does the least that the job allows: one metadata list and one watch a resource, and conditional deletes.
func floor(ctx context.Context, j job) error {
	return removeAfter(ctx, j, func([]*metav1.PartialObjectMetadataList) error { return nil })
}

// scanAndFloor is the floor with one scan before the deletes. All targets have to be in one namespace.
func scanAndFloor(ctx context.Context, j job) error {
	return removeAfter(ctx, j, func(lists []*metav1.PartialObjectMetadataList) error {
		return scan(ctx, j, true, lists[0].Items[0].Namespace)
	})
}

func removeAfter(ctx context.Context, j job, first func([]*metav1.PartialObjectMetadataList) error) error {
	client, err := metadata.NewForConfigAndClient(j.config, j.http)
	if err != nil {
		return err
	}
	lists, err := listAll(ctx, client, j.resources, "", j.selection)
	if err != nil {
		return err
	}
	if err := first(lists); err != nil {
		return err
	}
	for i, list := range lists {
		if len(list.Items) == 0 {
			continue
		}
		resource := client.Resource(j.resources[i])
		work, ctx := errgroup.WithContext(ctx)
		work.SetLimit(1 + inFlight)
		work.Go(func() error { return awaitGone(ctx, resource, j.selection, list) })
		for _, object := range list.Items {
			work.Go(func() error {
				return resource.Namespace(object.Namespace).Delete(ctx, object.Name, metav1.DeleteOptions{
					Preconditions: &metav1.Preconditions{UID: &object.UID, ResourceVersion: &object.ResourceVersion},
				})
			})
		}
		if err := work.Wait(); err != nil {
			return err
		}
	}
	return nil
}

// awaitGone resumes its watch, since a busy server ends one that falls behind.
func awaitGone(ctx context.Context, resource metadata.Getter, from metav1.ListOptions, list *metav1.PartialObjectMetadataList) error {
	from.ResourceVersion = list.ResourceVersion
	for left := len(list.Items); left > 0; {
		watcher, err := resource.Watch(ctx, from)
		if err != nil {
			return err
		}
		for event := range watcher.ResultChan() {
			object, ok := event.Object.(*metav1.PartialObjectMetadata)
			if !ok {
				return apierrors.FromObject(event.Object)
			}
			if from.ResourceVersion = object.ResourceVersion; event.Type == watch.Deleted {
				left--
			}
			if left == 0 {
				break
			}
		}
		watcher.Stop()
	}
	return nil
}

// checks is the floor with what else fleetsweep has to read to call a member clean: its ID, and the Secrets that BTP holds.
func checks(ctx context.Context, j job) error {
	client, err := metadata.NewForConfigAndClient(j.config, j.http)
	if err != nil {
		return err
	}
	var reads errgroup.Group
	reads.Go(func() error { return floor(ctx, j) })
	reads.Go(func() error {
		_, err := client.Resource(corev1.SchemeGroupVersion.WithResource("namespaces")).Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
		return err
	})
	reads.Go(func() error {
		held := metav1.ListOptions{LabelSelector: "services.cloud.sap.com/watch-secret=true"}
		_, err := client.Resource(corev1.SchemeGroupVersion.WithResource("secrets")).List(ctx, held)
		return err
	})
	return reads.Wait()
}

// scan lists every kind once, which is the least that it takes to know what a deletion would take along.
func scan(ctx context.Context, j job, namespacedOnly bool, namespace string) error {
	served, err := discovery.NewDiscoveryClientForConfigAndClient(j.config, j.http)
	if err != nil {
		return err
	}
	groups, err := served.ServerPreferredResources()
	if err != nil {
		return err
	}
	wanted := discovery.ResourcePredicateFunc(func(_ string, r *metav1.APIResource) bool {
		return slices.Contains(r.Verbs, "list") && slices.Contains(r.Verbs, "delete") && r.Name != "events" && (r.Namespaced || !namespacedOnly)
	})
	listable, err := discovery.GroupVersionResources(discovery.FilteredBy(wanted, groups))
	if err != nil {
		return err
	}
	client, err := metadata.NewForConfigAndClient(j.config, j.http)
	if err != nil {
		return err
	}
	_, err = listAll(ctx, client, slices.Collect(maps.Keys(listable)), namespace, metav1.ListOptions{})
	return err
}

func listAll(ctx context.Context, client metadata.Interface, resources []schema.GroupVersionResource, namespace string, selection metav1.ListOptions,
) ([]*metav1.PartialObjectMetadataList, error) {
	lists := make([]*metav1.PartialObjectMetadataList, len(resources))
	var work errgroup.Group
	work.SetLimit(inFlight)
	for i, resource := range resources {
		work.Go(func() (err error) {
			lists[i], err = client.Resource(resource).Namespace(namespace).List(ctx, selection)
			return err
		})
	}
	return lists, work.Wait()
}
