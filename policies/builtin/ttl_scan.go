package builtin

import (
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// ttlScan goes through the objects of one member.
type ttlScan struct {
	*ttl
	now time.Time
	// scan is nil if only some resources were listed.
	scan  *kube.Scan
	byUID map[types.UID]*kube.Object
	// misplaced has the objects whose marks their tool would not see, by the mistake.
	misplaced map[string][]string
}

// read lists every resource that is in scope, or fails. It also returns the names of those that the member lacks.
func (s *ttlScan) read(ctx context.Context, member *kube.Reader, except exceptions) (lists []*kube.List, absent []string, err error) {
	if s.resources == nil {
		if s.scan, err = member.Scan(ctx, true); err != nil {
			return nil, nil, err
		}
		lists = slices.DeleteFunc(slices.Clone(s.scan.Lists), func(list *kube.List) bool { return except.cover(list.Query.Resource.GroupResource()) })
		return lists, nil, requireListable(s.scan, except)
	}
	served, absent, err := resolveResources(ctx, member, s.resources)
	if err != nil {
		return nil, nil, err
	}
	var queries []kube.Query
	for _, resource := range served {
		if !except.cover(resource.GroupResource()) {
			queries = append(queries, kube.Query{Resource: resource.Resource})
		}
	}
	lists, err = listEach(ctx, member, queries...)
	return lists, absent, err
}

func (s *ttlScan) expired(list *kube.List) (refs []step.ObjectRef) {
	for _, o := range list.Items {
		namespace := o.Namespace
		if o.Resource.Is(kube.Namespaces) {
			namespace = o.Name
		}
		if owner := metav1.GetControllerOfNoCopy(o); !s.looksAt(namespace) || owner != nil && ttlInherits(o, s.byUID[owner.UID]) {
			continue
		}
		expiry := s.expiryOf(o)
		for _, mistake := range expiry.misplaced {
			s.misplaced[mistake] = append(s.misplaced[mistake], identityOf(o).String())
		}
		ref, found := s.refTo(o, expiry, s.now)
		if !found {
			continue
		}
		// A reference names its namespace, which the executor takes as permission to act in a system namespace.
		if ref.Keep == "" && step.MatchAny([]string{kubernetesNamespaces}, namespace) && !slices.Contains(s.namespaces, namespace) {
			ref.Keep = "it has expired, but belongs to Kubernetes: use --set namespaces=" + namespace + " to take it"
		}
		refs = append(refs, ref)
	}
	return refs
}

// holdForUnexpired keeps the expired objects that contain or own one whose own marks have not passed.
func (s *ttlScan) holdForUnexpired(ctx context.Context, member *kube.Reader, targets []step.Target) error {
	if len(targets) == 0 {
		return nil
	}
	scan := s.scan
	if scan == nil {
		var err error
		if scan, err = member.Scan(ctx, true); err != nil {
			return err
		}
	}
	for _, target := range targets {
		for i := range target.Objects {
			ref := &target.Objects[i]
			if o := scan.Objects[ref.UID]; o != nil && ref.Keep == "" {
				if held := s.unexpiredWith(scan, o, map[types.UID]bool{}); held != nil {
					ref.While, ref.Keep = nil, "it has expired, but "+identityOf(held).String()+" would go with it, and has not"
				}
			}
		}
	}
	return nil
}

func (s *ttlScan) unexpiredWith(scan *kube.Scan, o *kube.Object, seen map[types.UID]bool) *kube.Object {
	along := scan.Dependents[o.UID]
	if o.Resource.Is(kube.Namespaces) {
		along = slices.Concat(along, scan.Contents[o.Name])
	}
	for _, other := range along {
		if seen[other.UID] {
			continue
		}
		seen[other.UID] = true
		// A controller makes its objects anew with the marks of a template, so those would never all have passed.
		if metav1.GetControllerOfNoCopy(other) == nil && s.now.Before(s.expiryOf(other).at) {
			return other
		}
		if held := s.unexpiredWith(scan, other, seen); held != nil {
			return held
		}
	}
	return nil
}
