package inventory

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
)

const (
	ocmAccount      = "fleetsweep"
	ocmAccountLabel = "authentication.open-cluster-management.io/is-managed-serviceaccount=true"
)

var managedClusters = kube.Resource{Group: "cluster.open-cluster-management.io", Version: "v1", Name: "managedclusters", Kind: "ManagedCluster"}

type managedCluster struct {
	Spec struct {
		Servers []struct {
			URL      string `json:"url"`
			CABundle []byte `json:"caBundle"`
		} `json:"managedClusterClientConfigs"`
	} `json:"spec"`
}

// newOCM reads an Open Cluster Management hub, with the tokens of its ManagedServiceAccount add-on.
func newOCM(h hub) *layout {
	return &layout{hub: h, resource: managedClusters, credentials: h.ocmCredentials}
}

func (h hub) ocmCredentials(ctx context.Context, record *kube.Object) (*rest.Config, error) {
	cluster, err := decode[managedCluster](record)
	if err != nil {
		return nil, err
	}
	if len(cluster.Spec.Servers) == 0 {
		return nil, fmt.Errorf("%w: the ManagedCluster has no address in spec.managedClusterClientConfigs", kube.ErrNoCredentials)
	}
	secret, err := h.ocmToken(ctx, record.Name)
	if err != nil {
		return nil, err
	}
	data, err := secretData(secret, "token")
	if err != nil {
		return nil, err
	}
	server := cluster.Spec.Servers[0]
	if len(server.CABundle) == 0 {
		server.CABundle = data["ca.crt"]
	}
	return h.trust.Vet(&clientcmdapi.Cluster{Server: server.URL, CertificateAuthorityData: server.CABundle}, &clientcmdapi.AuthInfo{Token: string(data["token"])})
}

// ocmToken finds the Secret of the ManagedServiceAccount named for this program, or else of the only one.
func (h hub) ocmToken(ctx context.Context, namespace string) (*kube.Object, error) {
	secret, err := h.secret(ctx, namespace, ocmAccount)
	if !errors.Is(err, kube.ErrNotFound) {
		return secret, err
	}
	accounts, err := h.reader.List(ctx, kube.Query{Resource: kube.Secrets, Namespace: namespace, Selector: ocmAccountLabel})
	if err != nil {
		return nil, fmt.Errorf("%w: %w", kube.ErrNoCredentials, err)
	}
	if len(accounts.Items) != 1 {
		return nil, fmt.Errorf("%w: namespace %s on the hub has %d ManagedServiceAccount tokens: create a ManagedServiceAccount named %s there",
			kube.ErrNoCredentials, namespace, len(accounts.Items), ocmAccount)
	}
	return h.secret(ctx, namespace, accounts.Items[0].Name)
}
