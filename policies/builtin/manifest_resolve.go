package builtin

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// manifestOnMember is a manifest in one member's terms.
type manifestOnMember struct {
	*manifest
	owner, targets exactTargets
	// ownerGone says that the owner's resource is served, and the owner is not there.
	ownerGone bool
	// defined are the resources of the manifest's CRDs that are there and not kept.
	defined []kube.Resource
	// managers are the GitOps resources that the member serves.
	managers []gitOpsManager
	notes    []string
}

func (m *manifest) resolve(ctx context.Context, env policies.Env) (policies.Resolution, error) {
	member, err := env.Connect(ctx, step.Member)
	if err != nil {
		return policies.Resolution{}, err
	}
	definitions, err := member.List(ctx, kube.Query{Resource: kube.CRDs})
	if err != nil {
		return policies.Resolution{}, err
	}
	index, err := newKindIndex(ctx, member, definitions.Items)
	if err != nil {
		return policies.Resolution{}, err
	}
	on := &manifestOnMember{manifest: m}
	if err := on.locate(ctx, index); err != nil {
		return policies.Resolution{}, err
	}
	on.findDefined(definitions.Items, index.catalog, env.Now)

	live, err := listExact(ctx, member, slices.Concat(on.owner, on.targets))
	if err != nil {
		return policies.Resolution{}, err
	}
	if err := on.checkOwnerKind(slices.Concat(live...)); err != nil {
		return policies.Resolution{}, err
	}
	on.ownerGone = len(on.owner) > 0 && len(live[0]) == 0
	if !m.ignoreGitOps {
		on.managers = gitOpsManagersOn(index.catalog)
		if err := refuseGitOps(ctx, member, on.managers, slices.Concat(live...), env.Now); err != nil {
			return policies.Resolution{}, err
		}
	}
	return validated(policies.Resolution{
		Steps: on.steps(), Notes: on.notes, Reason: "not-installed", Message: "None of the manifest's objects is there.",
	})
}

// locate finds each object's resource. A kind that is absent has no objects.
func (on *manifestOnMember) locate(ctx context.Context, index *kindIndex) error {
	seen := map[identity]bool{}
	var absent []string
	add := func(to *exactTargets, id identity) error {
		served, err := on.find(ctx, index, id)
		if errors.Is(err, kube.ErrAbsent) {
			absent = append(absent, id.groupKind().String())
			return nil
		} else if err != nil {
			return err
		}
		ref := step.ObjectRef{Name: id.Name}
		if served.Namespaced {
			ref.Namespace = cmp.Or(id.Namespace, on.namespace)
		}
		if key := (identity{served.Group, served.Name, ref.Namespace, ref.Name}); !seen[key] {
			seen[key] = true
			to.add(served.Resource, ref)
		}
		return nil
	}
	if on.Owner != nil {
		if err := add(&on.owner, *on.Owner); err != nil {
			return err
		}
	}
	for _, id := range on.Objects {
		if err := add(&on.targets, id); err != nil {
			return err
		}
	}
	if slices.Sort(absent); len(absent) > 0 {
		on.notes = append(on.notes, "The member does not serve "+enumerate(slices.Compact(absent))+".")
	}
	return nil
}

// checkOwnerKind refuses to delete objects without the owner's guards, as a misspelt kind would have it. A kind
// that the manifest defines may have gone in an earlier run.
func (on *manifestOnMember) checkOwnerKind(live []*kube.Object) error {
	if on.Owner == nil || len(on.owner) > 0 || len(live) == 0 || slices.Contains(on.targets.names(crds), guessResource(*on.Owner).String()) {
		return nil
	}
	return &policies.Refusal{Reason: "unknown-owner-kind", Message: "The member has the manifest's objects, but does not serve the owner's kind " +
		on.Owner.groupKind().String() + ": correct owner, or leave it out if its CRD is gone."}
}

func (on *manifestOnMember) find(ctx context.Context, index *kindIndex, id identity) (kube.Served, error) {
	// An owner may be named by its resource, and the kinds of the group "extensions" have moved.
	if served, found := index.catalog.Find(schema.GroupResource{Group: id.Group, Resource: id.Kind}); found {
		return served, nil
	}
	if id.Group == "extensions" {
		if id.Group = "apps"; id.Kind == "Ingress" || id.Kind == "NetworkPolicy" {
			id.Group = "networking.k8s.io"
		}
	}
	served, err := index.find(ctx, id.groupKind())
	// The objects of a dead API go out of reach with the APIService that the manifest deletes.
	if dead, ok := errors.AsType[*kube.APIServiceError](err); ok &&
		slices.Contains(on.Objects, identity{Group: "apiregistration.k8s.io", Kind: "APIService", Name: dead.Name()}) {
		return served, kube.ErrAbsent
	}
	return served, err
}

func (on *manifestOnMember) findDefined(definitions []*kube.Object, catalog *kube.Catalog, now time.Time) {
	listed := on.targets.names(crds)
	for _, crd := range definitions {
		if slices.Contains(listed, crd.Name) && step.KeptBy(crd, step.DefaultKeepMarks(), now) == "" {
			resource := schema.ParseGroupResource(crd.Name)
			served, _ := catalog.Find(resource)
			on.defined = append(on.defined, kube.Resource{Group: resource.Group, Name: resource.Resource, Version: served.Version, Kind: served.Kind})
		}
	}
}

// listExact returns the metadata of each target's objects.
func listExact(ctx context.Context, member *kube.Reader, targets []step.Target) ([][]*kube.Object, error) {
	found := make([][]*kube.Object, len(targets))
	var reads errgroup.Group
	for i, t := range targets {
		query := kube.Query{Resource: resourceOf(t), Namespace: t.Objects[0].Namespace}
		wanted := map[[2]string]bool{}
		for _, ref := range t.Objects {
			wanted[[2]string{ref.Namespace, ref.Name}] = true
			if ref.Namespace != query.Namespace {
				query.Namespace = ""
			}
		}
		reads.Go(func() error {
			list, err := member.List(ctx, query)
			if err == nil {
				found[i] = slices.DeleteFunc(list.Items, func(o *kube.Object) bool { return !wanted[[2]string{o.Namespace, o.Name}] })
			}
			return err
		})
	}
	return found, reads.Wait()
}

// guess does without a cluster, to show the policy.
func (m *manifest) guess() *manifestOnMember {
	on := &manifestOnMember{manifest: m}
	add := func(to *exactTargets, id identity) {
		to.add(guessResource(id), step.ObjectRef{Namespace: id.Namespace, Name: id.Name})
	}
	if m.Owner != nil {
		add(&on.owner, *m.Owner)
	}
	for _, id := range m.Objects {
		add(&on.targets, id)
	}
	for _, name := range on.targets.names(crds) {
		on.defined = append(on.defined, resourceOf(step.Target{Resource: name}))
	}
	return on
}

func guessResource(id identity) kube.Resource {
	if id.Kind == strings.ToLower(id.Kind) {
		return kube.Resource{Group: id.Group, Name: id.Kind}
	}
	guessed, _ := meta.UnsafeGuessKindToResource(id.groupKind().WithVersion(""))
	return kube.Resource{Group: id.Group, Name: guessed.Resource}
}
