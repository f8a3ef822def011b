package main

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
)

// discover does what a controller-runtime client does before its first request, as the originals of both loops use one.
func (j job) discover() (dynamic.Interface, error) {
	served, err := discovery.NewDiscoveryClientForConfigAndClient(j.config, j.http)
	if err != nil {
		return nil, err
	}
	if _, err := served.ServerGroups(); err != nil {
		return nil, err
	}
	return dynamic.NewForConfigAndClient(j.config, j.http)
}

// gardener works as Gardener's cleaner does: list, delete all in parallel, list again, and repeat until none is left.
func gardener(ctx context.Context, j job, interval time.Duration) error {
	client, err := j.discover()
	if err != nil {
		return err
	}
	for _, resource := range j.resources {
		err := wait.PollUntilContextCancel(ctx, interval, true, func(ctx context.Context) (bool, error) {
			return cleanAndCheck(ctx, client.Resource(resource), j.selection)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func cleanAndCheck(ctx context.Context, resource dynamic.NamespaceableResourceInterface, selection metav1.ListOptions) (gone bool, err error) {
	list, err := resource.List(ctx, selection)
	if err != nil {
		return false, err
	}
	var deletes errgroup.Group
	for _, object := range list.Items {
		if object.GetDeletionTimestamp() != nil {
			continue
		}
		deletes.Go(func() error {
			err := resource.Namespace(object.GetNamespace()).Delete(ctx, object.GetName(), metav1.DeleteOptions{})
			if apierrors.IsNotFound(err) {
				return nil
			}
			return err
		})
	}
	if err := deletes.Wait(); err != nil {
		return false, err
	}
	list, err = resource.List(ctx, selection)
	return err == nil && len(list.Items) == 0, err
}

// namespaceLoop works as Kyma's broker does: a list in each namespace, then a collection delete in each, and all over
// again until nothing is found. It tries every second where the broker waits ten.
func namespaceLoop(ctx context.Context, j job) error {
	client, err := j.discover()
	if err != nil {
		return err
	}
	return wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) {
		namespaces, err := client.Resource(schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}).List(ctx, metav1.ListOptions{})
		if err != nil {
			return false, err
		}
		for _, resource := range j.resources {
			found := 0
			for _, namespace := range namespaces.Items {
				list, err := client.Resource(resource).Namespace(namespace.GetName()).List(ctx, j.selection)
				if err != nil {
					return false, err
				}
				found += len(list.Items)
			}
			if found == 0 {
				continue
			}
			for _, namespace := range namespaces.Items {
				if err := client.Resource(resource).Namespace(namespace.GetName()).DeleteCollection(ctx, metav1.DeleteOptions{}, j.selection); err != nil {
					return false, err
				}
			}
			return false, nil
		}
		return true, nil
	})
}
