package sandbox

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// cachedCollections are those that the server itself acts on, from a cache.
var cachedCollections = []string{
	"/api/v1/namespaces",
	"/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
	"/apis/apiregistration.k8s.io/v1/apiservices",
	"/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations",
	"/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations",
}

// baseline is a server as it was when new.
type baseline struct {
	stored map[string]keyValue
	served []string
}

func (s *server) recordBaseline(ctx context.Context) error {
	pairs, err := s.plane.etcd.list(ctx, s.prefix(), false)
	if err != nil {
		return err
	}
	s.baseline.stored = map[string]keyValue{}
	for _, pair := range pairs {
		s.baseline.stored[string(pair.Key)] = pair
	}
	s.baseline.served, err = s.served(ctx)
	return err
}

// reset takes the server back to its baseline. It writes to etcd, where no finalizer or webhook can get in the way.
func (s *server) reset(ctx context.Context) error {
	err := poll(ctx, "the server is as new", func() (bool, error) {
		if err := s.restore(ctx); err != nil {
			return false, err
		}
		served, err := s.served(ctx)
		return slices.Equal(served, s.baseline.served), err
	})
	if err != nil {
		return err
	}
	// A write that was under way when the lease ended may have landed since.
	return s.restore(ctx)
}

// restore changes one key at a time, because the server's caches expect a revision for each event.
func (s *server) restore(ctx context.Context) error {
	store := s.plane.etcd
	current, err := store.list(ctx, s.prefix(), true)
	if err != nil {
		return err
	}
	changed := maps.Clone(s.baseline.stored)
	var deletes errgroup.Group
	deletes.SetLimit(workers)
	for _, pair := range current {
		key := string(pair.Key)
		original, known := changed[key]
		switch {
		case pair.ModRevision == original.ModRevision || s.maintains(key):
			delete(changed, key)
		case !known:
			deletes.Go(func() error { return store.delete(ctx, pair.Key) })
		}
	}
	if err := deletes.Wait(); err != nil {
		return err
	}
	for key, original := range changed {
		if original.ModRevision, err = store.put(ctx, original); err != nil {
			return err
		}
		s.baseline.stored[key] = original
	}
	return nil
}

// maintains reports whether the server writes key by itself, at times of its own.
func (s *server) maintains(key string) bool {
	return slices.ContainsFunc([]string{
		"/leases/kube-system/apiserver-",
		"/configmaps/kube-system/extension-apiserver-authentication",
		"/configmaps/kube-system/kube-apiserver-legacy-service-account-token-tracking",
	}, func(own string) bool { return strings.HasPrefix(key, s.prefix()+own) })
}

// served names what the server's discovery and caches hold.
func (s *server) served(ctx context.Context) ([]string, error) {
	groups, err := s.client.Discovery().ServerGroups()
	if err != nil {
		return nil, err
	}
	var names []string
	for _, group := range groups.Groups {
		names = append(names, group.Name)
	}
	for _, collection := range cachedCollections {
		body, err := s.client.RESTClient().Get().AbsPath(collection).Param("resourceVersion", "0").
			SetHeader("Accept", "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1").DoRaw(ctx)
		if err != nil {
			return nil, err
		}
		var list metav1.PartialObjectMetadataList
		if err := json.Unmarshal(body, &list); err != nil {
			return nil, err
		}
		for _, item := range list.Items {
			names = append(names, collection+"/"+item.Name)
		}
	}
	slices.Sort(names)
	return names, nil
}
