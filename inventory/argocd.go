package inventory

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
)

const argoInCluster = "https://kubernetes.default.svc"

// argoConfig is the JSON under a cluster Secret's key "config".
type argoConfig struct {
	Username           string `json:"username"`
	Password           string `json:"password"`
	BearerToken        string `json:"bearerToken"`
	ProxyURL           string `json:"proxyUrl"`
	DisableCompression bool   `json:"disableCompression"`
	TLS                struct {
		Insecure   bool   `json:"insecure"`
		ServerName string `json:"serverName"`
		CAData     []byte `json:"caData"`
		CertData   []byte `json:"certData"`
		KeyData    []byte `json:"keyData"`
	} `json:"tlsClientConfig"`
	AWS *struct {
		ClusterName string `json:"clusterName"`
		RoleARN     string `json:"roleARN"`
		Profile     string `json:"profile"`
	} `json:"awsAuthConfig"`
	Exec *struct {
		Command            string            `json:"command"`
		Args               []string          `json:"args"`
		Env                map[string]string `json:"env"`
		APIVersion         string            `json:"apiVersion"`
		ProvideClusterInfo bool              `json:"provideClusterInfo"`
	} `json:"execProviderConfig"`
}

// newArgoCD reads Argo CD's cluster Secrets. Their names are in their data, so listing them reads it all.
func newArgoCD(h hub, hubConfig *rest.Config) *layout {
	return &layout{
		hub: h, resource: kube.Secrets, selector: "argocd.argoproj.io/secret-type=cluster", listBodies: true,
		identify: func(secret *kube.Object) (string, bool) {
			data, _ := secretData(secret, "server") // a broken entry is listed too, and Load says what is wrong
			return cmp.Or(strings.TrimSpace(string(data["name"])), secret.Name), argoServer(data) == argoInCluster
		},
		credentials: func(_ context.Context, secret *kube.Object) (*rest.Config, error) {
			return h.argoCredentials(secret, hubConfig)
		},
	}
}

func argoServer(data map[string][]byte) string {
	return strings.TrimRight(strings.TrimSpace(string(data["server"])), "/")
}

func (h hub) argoCredentials(secret *kube.Object, hubConfig *rest.Config) (*rest.Config, error) {
	data, err := secretData(secret, "server")
	if err != nil {
		return nil, err
	}
	// The token often reaches further than the list, and a sweep acts as far as the token reaches.
	if namespaces := strings.Trim(string(data["namespaces"]), ", \t\r\n"); namespaces != "" {
		return nil, fmt.Errorf("%w: Secret %s/%s limits Argo CD to the namespaces %.200q, and a sweep cannot keep to them: "+
			"exclude the member, or sweep it from another inventory", kube.ErrUnsafeCredentials, secret.Namespace, secret.Name, namespaces)
	}
	var c argoConfig
	if len(data["config"]) > 0 && json.Unmarshal(data["config"], &c) != nil {
		return nil, fmt.Errorf("%w: the key \"config\" of Secret %s/%s is not Argo CD's JSON", kube.ErrBadCredentials, secret.Namespace, secret.Name)
	}
	server := argoServer(data)
	switch {
	case server != argoInCluster:
		return h.trust.Vet(c.cluster(server), c.user())
	case c.BearerToken == "" && c.Username == "":
		return rest.CopyConfig(hubConfig), nil
	default: // the hub, as someone else
		config := rest.AnonymousClientConfig(hubConfig)
		config.BearerToken, config.Username, config.Password = c.BearerToken, c.Username, c.Password
		return config, nil
	}
}

func (c *argoConfig) cluster(server string) *clientcmdapi.Cluster {
	return &clientcmdapi.Cluster{
		Server: server, ProxyURL: c.ProxyURL, DisableCompression: c.DisableCompression,
		InsecureSkipTLSVerify: c.TLS.Insecure, TLSServerName: c.TLS.ServerName, CertificateAuthorityData: c.TLS.CAData,
	}
}

func (c *argoConfig) user() *clientcmdapi.AuthInfo {
	user := &clientcmdapi.AuthInfo{ClientCertificateData: c.TLS.CertData, ClientKeyData: c.TLS.KeyData}
	switch {
	case c.AWS != nil:
		args := []string{"aws", "--cluster-name", c.AWS.ClusterName}
		if c.AWS.RoleARN != "" {
			args = append(args, "--role-arn", c.AWS.RoleARN)
		}
		if c.AWS.Profile != "" {
			args = append(args, "--profile", c.AWS.Profile)
		}
		user.Exec = &clientcmdapi.ExecConfig{APIVersion: "client.authentication.k8s.io/v1beta1", Command: "argocd-k8s-auth", Args: args}
	case c.Exec != nil:
		user.Exec = &clientcmdapi.ExecConfig{APIVersion: c.Exec.APIVersion, Command: c.Exec.Command, Args: c.Exec.Args, ProvideClusterInfo: c.Exec.ProvideClusterInfo}
		for _, name := range slices.Sorted(maps.Keys(c.Exec.Env)) {
			user.Exec.Env = append(user.Exec.Env, clientcmdapi.ExecEnvVar{Name: name, Value: c.Exec.Env[name]})
		}
	default:
		user.Token, user.Username, user.Password = c.BearerToken, c.Username, c.Password
	}
	return user
}
