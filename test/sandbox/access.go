package sandbox

import (
	"encoding/json"
	"os"
	"path/filepath"

	"k8s.io/client-go/rest"
	clientcmdv1 "k8s.io/client-go/tools/clientcmd/api/v1"
)

// Access is an address and the credentials for it. Copy it and change a field for a wrong token or address.
type Access struct {
	URL   string
	CA    []byte
	User  string
	Token string
	// Namespace is the kubeconfig's default namespace.
	Namespace string
}

// Via returns the same credentials, used through a link.
func (a Access) Via(link *Link) Access {
	a.URL = link.URL
	return a
}

// RESTConfig returns a client configuration with no client-side throttle.
func (a Access) RESTConfig() *rest.Config {
	return &rest.Config{
		Host:           a.URL,
		BearerToken:    a.Token,
		CAData:         a.CA,
		QPS:            -1,
		WarningHandler: rest.NoWarnings{},
	}
}

// Kubeconfig returns a self-contained kubeconfig whose cluster, user and context are all named "sandbox".
func (a Access) Kubeconfig() []byte {
	const name = "sandbox"
	config, err := json.Marshal(clientcmdv1.Config{
		APIVersion:     "v1",
		Kind:           "Config",
		CurrentContext: name,
		Clusters:       []clientcmdv1.NamedCluster{{Name: name, Cluster: clientcmdv1.Cluster{Server: a.URL, CertificateAuthorityData: a.CA}}},
		AuthInfos:      []clientcmdv1.NamedAuthInfo{{Name: name, AuthInfo: clientcmdv1.AuthInfo{Token: a.Token}}},
		Contexts:       []clientcmdv1.NamedContext{{Name: name, Context: clientcmdv1.Context{Cluster: name, AuthInfo: name, Namespace: a.Namespace}}},
	})
	if err != nil {
		panic(err) // Strings and bytes always marshal.
	}
	return config
}

// KubeconfigFile writes the kubeconfig to a temporary file and returns its path.
func (a Access) KubeconfigFile(t T) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "kubeconfig")
	Must(t, os.WriteFile(path, a.Kubeconfig(), 0o600))
	return path
}
