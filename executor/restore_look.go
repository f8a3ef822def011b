package executor

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fleetsweep/fleetsweep/executor/backup"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
)

// lookFor finds out which of the wanted objects a cluster has. A kind that discovery lacks counts as empty, which is
// safe here: a create never replaces an object.
func lookFor(ctx context.Context, cluster *kube.Cluster, contents *backup.Contents) (*backup.Live, error) {
	catalog, err := cluster.Reader.Discover(ctx)
	if err != nil {
		return nil, err
	}
	served := map[schema.GroupKind]kube.Served{}
	for _, s := range catalog.Resources {
		served[schema.GroupKind{Group: s.Group, Kind: s.Kind}] = s
	}

	live, wanted, places := backup.NewLive(), contents.Wanted(), map[kube.Resource][]kube.Place{}
	for key := range wanted {
		if s, ok := served[key.GroupKind]; ok && s.Namespaced == (key.Namespace != "") {
			places[s.Resource] = append(places[s.Resource], kube.Place{Namespace: key.Namespace, Name: key.Name})
		} else if err := catalog.Unavailable(key.Group); err != nil && !ok {
			live.SetUnknown(key, err)
		}
	}

	lists, ctx := errgroup.WithContext(ctx)
	lists.SetLimit(cluster.MaxInflight())
	for resource, all := range places {
		needsBody := contents.NeedsBody(&resource)
		for query, covered := range kube.Cover(resource, all) {
			query.Body = needsBody
			lists.Go(func() error { return lookAt(ctx, cluster.Reader, query, covered, wanted, live) })
		}
	}
	return live, lists.Wait()
}

// lookAt adds the answer to one query to what is live. A refusal makes the objects that the query is for unknown.
func lookAt(ctx context.Context, reader *kube.Reader, query kube.Query, covered []kube.Place, wanted map[backup.Key]bool, live *backup.Live) error {
	list, err := reader.List(ctx, query)
	if _, answered := errors.AsType[*apierrors.StatusError](err); answered && !apierrors.IsUnauthorized(err) {
		for _, place := range covered {
			live.SetUnknown(backup.NewKey(&query.Resource, place.Namespace, place.Name), err)
		}
		return nil
	} else if err != nil {
		return err
	}
	for _, o := range list.Items {
		if wanted[backup.NewKey(o.Resource, o.Namespace, o.Name)] {
			live.Put(o)
		}
	}
	return nil
}
