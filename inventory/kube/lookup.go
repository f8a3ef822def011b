package kube

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/fleetsweep/fleetsweep/inventory/kube/names"
)

// lookup finds out how a cluster serves one resource, if it does.
type lookup struct {
	reader   *Reader
	resource Resource
	// catalog and crd make their requests once. crd is the one that has the resource's name.
	catalog func() (*Catalog, error)
	crd     func() (*Object, error)
	stop    func()
}

// startLookup sends nothing unless the resource was absent at the last look. It then starts to prove that again, which
// would otherwise take two more round trips after a request for it has failed.
func (r *Reader) startLookup(ctx context.Context, resource Resource) *lookup {
	var early sync.WaitGroup
	ctx, cancel := context.WithCancel(ctx)
	l := &lookup{
		reader: r, resource: resource,
		catalog: sync.OnceValues(func() (*Catalog, error) { return r.Discover(ctx) }),
		crd: sync.OnceValues(func() (_ *Object, err error) {
			defer Recover(ctx, &err)
			return r.Get(ctx, CRDs, "", resource.String())
		}),
		stop: func() { cancel(); early.Wait() },
	}
	if resource.Version != "" && !resource.IsBuiltIn() && r.catalog.Load().lacks(resource) {
		early.Go(func() { _, _ = l.catalog() })
		early.Go(func() { _, _ = l.crd() })
	}
	return l
}

// resolve finds the resource and version to read by. It reads the CRD where discovery lacks the resource, or where
// suspect says that a request by discovery's version has failed. converts says that the CRD has a conversion webhook.
func (l *lookup) resolve(ctx context.Context, suspect bool) (_ Served, converts bool, _ error) {
	catalog, err := l.catalog()
	if err != nil {
		return Served{}, false, err
	}
	name := names.Name{Word: l.resource.Name, Group: l.resource.Group}
	switch found := catalog.match(name); {
	case len(found) > 1:
		return Served{}, false, fmt.Errorf("%s can mean %s: write the one that you mean", name, listResources(found))
	case len(found) == 0:
		return l.resolveByCRD(ctx, catalog, name)
	case !suspect:
		return found[0], false, nil
	default:
		crd, err := l.getCRD(ctx, found[0].String())
		if err != nil {
			return found[0], false, nil //nolint:nilerr // it is built in or aggregated, or its CRD may not be read
		}
		return servedByCRD(crd)
	}
}

// resolveByCRD looks for a resource that discovery lacks, such as one whose CRD serves no version.
func (l *lookup) resolveByCRD(ctx context.Context, catalog *Catalog, name names.Name) (_ Served, converts bool, _ error) {
	for _, stale := range catalog.Stale {
		if name.HasGroup(stale.Group) && (name.Group != "" || !StoresNothing(stale.Group)) {
			return Served{}, false, &APIServiceError{GroupVersion: stale}
		}
	}
	candidates := []string{name.String()}
	if l.resource.Version == "" { // only with a version is the name known to be a plural and a group
		list, err := l.reader.List(ctx, Query{Resource: CRDs})
		if err == nil {
			candidates = catalog.undiscovered(list.Items, name)
		} else if !IsDenied(err) {
			return Served{}, false, err
		}
	}
	for _, candidate := range candidates {
		o, err := l.getCRD(ctx, candidate)
		if errors.Is(err, ErrNotFound) {
			continue
		} else if err != nil {
			return Served{}, false, err
		}
		if served, converts, err := servedByCRD(o); name.Means(served.Names()) || served.Name == "" {
			return served, converts, err
		}
	}
	return Served{}, false, &AbsentError{Name: name.String(), Doubt: catalog.doubt(name)}
}

func (l *lookup) getCRD(ctx context.Context, name string) (*Object, error) {
	if name == l.resource.String() {
		return l.crd()
	}
	return l.reader.Get(ctx, CRDs, "", name)
}
