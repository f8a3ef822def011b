package builtin

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies"
)

// kubernetesNamespaces is the prefix that Kubernetes reserves for its own.
const kubernetesNamespaces = "kube-*"

// requireListable blocks the member if a resource that is not excepted could not be listed.
func requireListable(scan *kube.Scan, except exceptions) error {
	for _, failed := range scan.ListErrors {
		if except.cover(failed.Resource) || kube.StoresNothing(failed.Resource.Group) {
			continue
		}
		name := failed.Resource.String()
		if failed.Resource.Resource == "" {
			name = failed.Resource.Group
		}
		return &policies.Refusal{
			Reason:  "unlistable",
			Message: fmt.Sprintf("%s cannot be listed (%v): repair that, or leave it out with --set exceptResources=%[1]s", name, failed.Err),
		}
	}
	return nil
}

// listEach sends the queries together, and returns their lists in order.
func listEach(ctx context.Context, member *kube.Reader, queries ...kube.Query) ([]*kube.List, error) {
	lists := make([]*kube.List, len(queries))
	group, ctx := errgroup.WithContext(ctx)
	for i, query := range queries {
		group.Go(func() (err error) {
			lists[i], err = member.List(ctx, query)
			return err
		})
	}
	return lists, group.Wait()
}
