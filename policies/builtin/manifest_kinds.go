package builtin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies"
	"github.com/fleetsweep/fleetsweep/policies/internal/uninstall"
)

// retiredKinds were part of Kubernetes, and are still found in old manifests.
var retiredKinds = []string{"PodSecurityPolicy", "PodPreset"}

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
	return []string{"The member does not serve " + enumerate(slices.Compact(kinds)) + "."}
}

// refuseMisspeltKinds tells a kind that is not installed from a mistake, which would pass for an object that is gone.
// It is a mistake if Kubernetes' own API lacks it, or if a similar kind has an object of that name that is not listed.
func (on *manifestOnMember) refuseMisspeltKinds(ctx context.Context, member *kube.Reader, catalog *kube.Catalog) error {
	refuse := func(id identity, why string) error {
		return &policies.Refusal{Reason: "unknown-kind", Message: fmt.Sprintf(
			"The member does not serve the kind of %s, %s: correct its apiVersion and kind, or take it out of the manifest.", id, why)}
	}
	var similar []*uninstall.Object
	meant := map[*uninstall.Object]identity{}
	for _, id := range on.absent {
		if !strings.Contains(id.Group, ".") && !slices.Contains(retiredKinds, id.Kind) {
			return refuse(id, "and no CRD can have its group")
		}
		for _, served := range catalog.Resources {
			if served.Deletable && (served.Group == id.Group || strings.EqualFold(served.Kind, id.Kind)) {
				if o := locateIn(served, id, on.namespace); !on.listed[keyOf(o)] {
					similar, meant[o] = append(similar, o), id
				}
			}
		}
	}
	if err := uninstall.Find(ctx, member, similar, nil); err != nil {
		return err
	}
	for _, o := range similar {
		if o.Live != nil && len(o.Live.OwnerReferences) == 0 {
			return refuse(meant[o], "but has an object of that name among its "+o.Resource.String())
		}
	}
	return nil
}
