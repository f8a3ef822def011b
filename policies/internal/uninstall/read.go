package uninstall

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
)

// Read looks up the objects that have no Live yet, and the cheap evidence around them. It takes one round trip.
func Read(ctx context.Context, member *kube.Reader, objects []*Object) (*Installation, error) {
	in := &Installation{Objects: objects, member: member}
	var (
		reads     errgroup.Group
		allClaims []*kube.Object
	)
	reads.Go(func() error {
		unread := where(objects, func(o *Object) bool { return o.Live == nil })
		// The claim templates of a StatefulSet say which claims are its own.
		return Find(ctx, member, unread, statefulSets.Is)
	})
	if slices.ContainsFunc(objects, func(o *Object) bool {
		return o.Resource.Is(services) || isRegistration(o.Resource) || isContainer(o.Resource)
	}) {
		reads.Go(func() (err error) {
			in.registrations, err = readRegistrations(ctx, member)
			return err
		})
	}
	if sets := in.of(statefulSets); len(sets) > 0 {
		reads.Go(func() (err error) {
			allClaims, err = list(ctx, member, claims, sets, false)
			return err
		})
	}
	if err := reads.Wait(); err != nil {
		return nil, err
	}
	return in, in.findClaims(allClaims)
}

// Find sets Live on each object, with one list for each resource. whole, if set, says which resources' bodies to read.
func Find(ctx context.Context, member *kube.Reader, objects []*Object, whole func(kube.Resource) bool) error {
	byResource := map[schema.GroupResource][]*Object{}
	for _, o := range objects {
		byResource[o.Resource.GroupResource()] = append(byResource[o.Resource.GroupResource()], o)
	}
	var reads errgroup.Group
	for _, wanted := range byResource {
		reads.Go(func() error {
			items, err := list(ctx, member, wanted[0].Resource, wanted, whole != nil && whole(wanted[0].Resource))
			byName := make(map[types.NamespacedName]*kube.Object, len(items))
			for _, item := range items {
				byName[types.NamespacedName{Namespace: item.Namespace, Name: item.Name}] = item
			}
			for _, o := range wanted {
				o.Live = byName[types.NamespacedName{Namespace: o.Namespace, Name: o.Name}]
			}
			return err
		})
	}
	return reads.Wait()
}

// list reads a resource in the namespace of the objects, or everywhere if they have several.
func list(ctx context.Context, member *kube.Reader, resource kube.Resource, near []*Object, whole bool) ([]*kube.Object, error) {
	query := kube.Query{Resource: resource, Namespace: near[0].Namespace, Body: whole}
	if slices.ContainsFunc(near, func(o *Object) bool { return o.Namespace != query.Namespace }) {
		query.Namespace = ""
	}
	if len(near) == 1 && near[0].Resource.Is(resource) {
		query.Name = near[0].Name
	}
	found, err := member.List(ctx, query)
	if err != nil {
		return nil, err
	}
	return found.Items, nil
}

// bodies returns whole copies of the objects that are still there.
func (p *planner) bodies(ctx context.Context, objects []*kube.Object) ([]*kube.Object, error) {
	copies := make([]*Object, len(objects))
	for i, o := range objects {
		copies[i] = Found(o)
	}
	if err := Find(ctx, p.member, copies, func(kube.Resource) bool { return true }); err != nil {
		return nil, err
	}
	var whole []*kube.Object
	for _, o := range copies {
		if o.Live != nil {
			whole = append(whole, o.Live)
		}
	}
	return whole, nil
}

// readSurroundings takes a scan if the installation has a CRD or a namespace, and finds the CRDs' instances.
func (p *planner) readSurroundings(ctx context.Context) (err error) {
	containers := where(p.Objects, func(o *Object) bool { return o.Live != nil && isContainer(o.Resource) })
	if len(containers) == 0 {
		return nil
	}
	var options kube.ScanOptions
	for _, o := range containers {
		if o.Resource.Is(kube.CRDs) {
			options = kube.ScanOptions{IncludeClusterScoped: true}
			break
		}
		options.Namespaces = append(options.Namespaces, o.Name)
	}
	// A kind that cannot be listed is left to the executor, which deletes no namespace that it cannot see into.
	if p.scan, err = p.member.ScanWith(ctx, options); err != nil {
		return err
	}
	clear(p.going)
	p.add(p.Objects...)
	return p.findInstances(ctx)
}

// collect counts an object as going, with the dependents that then have no owner left.
func (p *planner) collect(o *kube.Object) {
	if p.going[o.UID] {
		return
	}
	p.going[o.UID] = true
	if p.scan == nil || slices.Contains(o.Finalizers, metav1.FinalizerOrphanDependents) {
		return
	}
	for _, dependent := range p.scan.Dependents[o.UID] {
		if p.ownersGo(dependent) && !p.isMarked(dependent) {
			p.collect(dependent)
		}
	}
}

// ownersGo reports whether an object has no owner that stays.
func (p *planner) ownersGo(o *kube.Object) bool {
	return !slices.ContainsFunc(o.OwnerReferences, func(owner metav1.OwnerReference) bool { return !p.going[owner.UID] })
}

// descendants returns what the garbage collector takes with an object.
func (p *planner) descendants(o *kube.Object) []*kube.Object {
	if p.scan == nil {
		return nil
	}
	queue, seen := []*kube.Object{o}, map[types.UID]bool{o.UID: true}
	for i := 0; i < len(queue); i++ {
		for _, dependent := range p.scan.Dependents[queue[i].UID] {
			if p.going[dependent.UID] && !seen[dependent.UID] {
				seen[dependent.UID], queue = true, append(queue, dependent)
			}
		}
	}
	return queue[1:]
}
