package kube

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"

	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // the one auth provider that kubectl still has
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// maxLocalBytes leaves room for ten thousand contexts with their certificates.
const maxLocalBytes = 64 << 20

// Local is the user's own kubeconfig. It is not vetted: its plugins and files work as they do for kubectl.
type Local struct {
	// Files are those that were read. There are none if the user has no kubeconfig.
	Files []string

	rules  *clientcmd.ClientConfigLoadingRules
	config *clientcmdapi.Config
}

// LoadLocal reads one file or, without a path, those of $KUBECONFIG or ~/.kube/config, merged as kubectl does.
func LoadLocal(path string) (*Local, error) {
	local := &Local{rules: clientcmd.NewDefaultClientConfigLoadingRules(), config: clientcmdapi.NewConfig()}
	local.rules.ExplicitPath = path
	// The first file to set something wins, so it is copied last.
	for _, file := range slices.Backward(local.rules.GetLoadingPrecedence()) {
		config, err := readLocal(file)
		if path == "" && errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		local.Files = slices.Insert(local.Files, 0, file)
		local.config.CurrentContext = cmp.Or(config.CurrentContext, local.config.CurrentContext)
		maps.Copy(local.config.Clusters, config.Clusters)
		maps.Copy(local.config.AuthInfos, config.AuthInfos)
		maps.Copy(local.config.Contexts, config.Contexts)
	}
	return local, nil
}

func readLocal(path string) (*clientcmdapi.Config, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxLocalBytes+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxLocalBytes {
		return nil, fmt.Errorf("%s: the kubeconfig is larger than %d MiB", path, maxLocalBytes>>20)
	}
	config, err := parseKubeconfig(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	for _, cluster := range config.Clusters {
		cluster.LocationOfOrigin = path
	}
	for _, user := range config.AuthInfos {
		user.LocationOfOrigin = path
	}
	return config, clientcmd.ResolveLocalPaths(config)
}

// Contexts returns the names of the contexts, sorted.
func (l *Local) Contexts() []string { return slices.Sorted(maps.Keys(l.config.Contexts)) }

// RESTConfig returns the config and the namespace of the named context, or of the current one.
func (l *Local) RESTConfig(contextName string) (config *rest.Config, namespace string, err error) {
	context, err := chooseContext(l.config, contextName)
	if err != nil {
		return nil, "", err
	}
	user := cmp.Or(l.config.AuthInfos[context.AuthInfo], &clientcmdapi.AuthInfo{})
	config, err = build(l.config.Clusters[context.Cluster], user, l.rules, context.AuthInfo)
	return config, context.Namespace, err
}
