package inventory

import (
	"context"
	"fmt"

	"k8s.io/client-go/rest"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
)

// The version is left to discovery: hubs serve v1beta1, v1beta2 or both.
var capiClusters = kube.Resource{Group: "cluster.x-k8s.io", Name: "clusters", Kind: "Cluster"}

// newCAPI reads a Cluster API management cluster.
func newCAPI(h hub) *layout {
	return &layout{hub: h, resource: capiClusters, credentials: func(ctx context.Context, cluster *kube.Object) (*rest.Config, error) {
		secret, err := h.secret(ctx, cluster.Namespace, cluster.Name+"-kubeconfig")
		if err != nil {
			return nil, err
		}
		// On EKS, the cluster "a" has a Secret a-user-kubeconfig, which is not that of a cluster "a-user".
		if owner, ok := secret.Labels["cluster.x-k8s.io/cluster-name"]; ok && owner != cluster.Name {
			return nil, fmt.Errorf("%w: Secret %s/%s belongs to the cluster %s", kube.ErrBadCredentials, secret.Namespace, secret.Name, owner)
		}
		return h.kubeconfig(secret, "value")
	}}
}
