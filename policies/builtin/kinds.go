package builtin

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/internal/prose"
	"github.com/fleetsweep/fleetsweep/policies/internal/uninstall"
)

// servedKinds has the resource of each kind that a member serves.
type servedKinds map[schema.GroupKind]kube.Served

// resolveKinds looks up the kinds of some objects.
func resolveKinds(ctx context.Context, member *kube.Reader, ids []identity) (servedKinds, error) {
	var (
		kinds, asked = servedKinds{}, map[schema.GroupKind]bool{}
		mu           sync.Mutex
		reads        errgroup.Group
	)
	reads.SetLimit(32)
	for _, id := range ids {
		if asked[id.groupKind()] {
			continue
		}
		asked[id.groupKind()] = true
		reads.Go(func() error {
			group := id.Group
			if group == "extensions" { // its kinds have moved
				if group = "apps"; id.Kind == "Ingress" || id.Kind == "NetworkPolicy" {
					group = "networking.k8s.io"
				}
			}
			served, err := member.Resolve(ctx, id.Kind+"."+cmp.Or(group, "v1"))
			// The objects of a dead API go out of reach with the APIService, if that is to be deleted too.
			if dead, ok := errors.AsType[*kube.APIServiceError](err); errors.Is(err, kube.ErrAbsent) ||
				ok && slices.Contains(ids, identity{Group: "apiregistration.k8s.io", Kind: "APIService", Name: dead.Name()}) {
				return nil
			}
			if err == nil && served.Deletable && served.Group == group {
				mu.Lock()
				defer mu.Unlock()
				kinds[id.groupKind()] = served
			}
			return err
		})
	}
	return kinds, reads.Wait()
}

// locate returns an object in the member's terms, or nil if its kind is not served. namespace is the default.
func (kinds servedKinds) locate(id identity, namespace string) *uninstall.Object {
	served, found := kinds[id.groupKind()]
	if !found {
		return nil
	}
	return locateIn(served, id, namespace)
}

func locateIn(served kube.Served, id identity, namespace string) *uninstall.Object {
	o := &uninstall.Object{Resource: served.Resource, Name: id.Name}
	if served.Namespaced {
		o.Namespace = cmp.Or(id.Namespace, namespace)
	}
	return o
}

// keyOf tells the objects of one member apart.
func keyOf(o *uninstall.Object) identity {
	return identity{Group: o.Resource.Group, Kind: o.Resource.Name, Namespace: o.Namespace, Name: o.Name}
}

// absentNote names the kinds that are not served.
func absentNote(absent []identity) []string {
	var kinds []string
	for _, id := range absent {
		kinds = append(kinds, id.groupKind().String())
	}
	if slices.Sort(kinds); len(kinds) == 0 {
		return nil
	}
	return []string{"The member does not serve " + prose.List(slices.Compact(kinds)) + "."}
}
