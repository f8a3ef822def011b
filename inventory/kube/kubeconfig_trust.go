package kube

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// Trust says what a kubeconfig that comes from a cluster may do. The zero value allows nothing.
type Trust struct {
	// AllowExec lists the command lines that an exec plugin may run, as "NAME=value command argument...".
	// The command and every argument must match, and the plugin may set no other variable. A * at the end of
	// an argument or a value stands for any text; an argument that is only * never stands for a flag.
	AllowExec []string
	// AllowInsecureTLS allows a server whose certificate is not verified, and one without TLS.
	AllowInsecureTLS bool
}

// Vet builds a config from a cluster and a user that come from a cluster, unless they would make this machine
// run a program, read a file or talk to a server that is not verified. Its errors are those of RESTConfig.
func (t Trust) Vet(cluster *clientcmdapi.Cluster, user *clientcmdapi.AuthInfo) (*rest.Config, error) {
	if user == nil {
		user = &clientcmdapi.AuthInfo{}
	}
	cluster, user = cluster.DeepCopy(), user.DeepCopy()
	cluster.Server, user.Token = strings.TrimSpace(cluster.Server), strings.TrimSpace(user.Token)
	server, err := url.Parse(cluster.Server)
	if err != nil || server.Host == "" || server.User != nil || server.Scheme != "https" && server.Scheme != "http" {
		return nil, fmt.Errorf("%w: the server is not an address like https://host:port", ErrBadCredentials)
	}
	if err := t.refusal(server, cluster, user); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnsafeCredentials, err)
	}
	if user.Token == "" && user.Username == "" && len(user.ClientCertificateData) == 0 && user.Exec == nil {
		return nil, fmt.Errorf("%w: there is no token, client certificate or password", ErrNoCredentials)
	}
	if user.Exec != nil {
		user.Exec.InteractiveMode, user.Exec.InstallHint = clientcmdapi.NeverExecInteractiveMode, ""
	}
	config, err := build(cluster, user, nil, "")
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrBadCredentials, err)
	}
	return config, nil
}

func (t Trust) refusal(server *url.URL, cluster *clientcmdapi.Cluster, user *clientcmdapi.AuthInfo) error {
	for _, file := range []struct{ field, path, instead string }{
		{"certificate-authority", cluster.CertificateAuthority, "certificate-authority-data"},
		{"client-certificate", user.ClientCertificate, "client-certificate-data"},
		{"client-key", user.ClientKey, "client-key-data"},
		{"tokenFile", user.TokenFile, "token"},
	} {
		if file.path != "" {
			return fmt.Errorf("%s names a file on this machine: use %s", file.field, file.instead)
		}
	}
	switch {
	case user.AuthProvider != nil:
		return errors.New("an auth-provider is never run: use a token, a client certificate or an allowed exec plugin")
	case user.Exec != nil && !slices.ContainsFunc(t.AllowExec, func(line string) bool { return allowsExec(line, user.Exec) }):
		return execRefusal(user.Exec)
	case cluster.InsecureSkipTLSVerify && !t.AllowInsecureTLS:
		return errors.New("TLS verification is skipped: add the server's CA, or use --allow-insecure-tls")
	case server.Scheme == "http" && !t.AllowInsecureTLS:
		return errors.New("the server is plain http: use https, or --allow-insecure-tls")
	}
	return nil
}

// build uses clientcmd's direct config, which knows no default server and no in-cluster credentials.
// An auth provider saves its new tokens through files, under userName.
func build(cluster *clientcmdapi.Cluster, user *clientcmdapi.AuthInfo, files clientcmd.ConfigAccess, userName string) (*rest.Config, error) {
	// clientcmd would quote the address, with its password.
	if proxy, err := url.Parse(cluster.ProxyURL); err != nil || cluster.ProxyURL != "" && !slices.Contains([]string{"http", "https", "socks5"}, proxy.Scheme) {
		return nil, errors.New("the proxy is not an http, https or socks5 address")
	}
	const name = "cluster"
	return clientcmd.NewNonInteractiveClientConfig(clientcmdapi.Config{
		Clusters:  map[string]*clientcmdapi.Cluster{name: cluster},
		AuthInfos: map[string]*clientcmdapi.AuthInfo{userName: user},
		Contexts:  map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: userName}},
	}, name, &clientcmd.ConfigOverrides{}, files).ClientConfig()
}
