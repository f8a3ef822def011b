package inventory

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
)

var karmadaClusters = kube.Resource{Group: "cluster.karmada.io", Version: "v1alpha1", Name: "clusters", Kind: "Cluster"}

type karmadaCluster struct {
	Spec struct {
		APIEndpoint string                 `json:"apiEndpoint"`
		SecretRef   corev1.SecretReference `json:"secretRef"`
		Insecure    bool                   `json:"insecureSkipTLSVerification"`
		ProxyURL    string                 `json:"proxyURL"`
		ProxyHeader map[string]string      `json:"proxyHeader"`
	} `json:"spec"`
}

// newKarmada reads a Karmada control plane.
func newKarmada(h hub) *layout {
	return &layout{hub: h, resource: karmadaClusters, credentials: h.karmadaCredentials}
}

func (h hub) karmadaCredentials(ctx context.Context, record *kube.Object) (*rest.Config, error) {
	cluster, err := decode[karmadaCluster](record)
	if err != nil {
		return nil, err
	}
	spec := cluster.Spec
	switch {
	case spec.APIEndpoint == "" || spec.SecretRef.Namespace == "" || spec.SecretRef.Name == "":
		return nil, fmt.Errorf("%w: the Cluster lacks spec.apiEndpoint or spec.secretRef, which an agent in Pull mode need not report", kube.ErrNoCredentials)
	case spec.ProxyURL != "" && len(spec.ProxyHeader) > 0:
		return nil, fmt.Errorf("%w: spec.proxyHeader is not supported: put the proxy's user and password in spec.proxyURL", kube.ErrBadCredentials)
	}
	secret, err := h.secret(ctx, spec.SecretRef.Namespace, spec.SecretRef.Name)
	if err != nil {
		return nil, err
	}
	data, err := secretData(secret, "token")
	if err != nil {
		return nil, err
	}
	server := &clientcmdapi.Cluster{Server: spec.APIEndpoint, InsecureSkipTLSVerify: spec.Insecure, ProxyURL: spec.ProxyURL}
	if !spec.Insecure {
		server.CertificateAuthorityData = data["caBundle"]
	}
	return h.trust.Vet(server, &clientcmdapi.AuthInfo{Token: string(data["token"])})
}
