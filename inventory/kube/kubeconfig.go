package kube

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"

	yamlv3 "go.yaml.in/yaml/v3"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	clientcmdlatest "k8s.io/client-go/tools/clientcmd/api/latest"
	clientcmdv1 "k8s.io/client-go/tools/clientcmd/api/v1"
)

// MaxKubeconfigBytes bounds a kubeconfig that comes from a cluster. No Secret holds more.
const MaxKubeconfigBytes = 1 << 20

var yamlLine = regexp.MustCompile(`yaml: (line \d+):`)

// RESTConfig vets the current context of a kubeconfig that comes from a cluster, and builds a config from
// that alone. An error wraps ErrNoCredentials, ErrBadCredentials or ErrUnsafeCredentials.
func (t Trust) RESTConfig(kubeconfig []byte) (*rest.Config, error) {
	if len(bytes.TrimSpace(kubeconfig)) == 0 {
		return nil, fmt.Errorf("%w: the kubeconfig is empty", ErrNoCredentials)
	}
	if len(kubeconfig) > MaxKubeconfigBytes {
		return nil, fmt.Errorf("%w: the kubeconfig is larger than %d MiB", ErrBadCredentials, MaxKubeconfigBytes>>20)
	}
	config, err := parseKubeconfig(kubeconfig)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrBadCredentials, err)
	}
	context, err := chooseContext(config, "")
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrBadCredentials, err)
	}
	return t.Vet(config.Clusters[context.Cluster], config.AuthInfos[context.AuthInfo])
}

// parseKubeconfig decodes with the codec and the defaults of clientcmd.Load. Unlike that, it takes an entry that is
// repeated exactly, and its errors do not quote the credentials.
func parseKubeconfig(data []byte) (*clientcmdapi.Config, error) {
	if err := checkAliases(data); err != nil {
		return nil, err
	}
	var file clientcmdv1.Config
	kind := clientcmdv1.SchemeGroupVersion.WithKind("Config")
	if _, _, err := clientcmdlatest.Codec.Decode(data, &kind, &file); err != nil {
		return nil, withoutQuotes(err)
	}
	file.Clusters = withoutRepeats(file.Clusters, func(c clientcmdv1.NamedCluster) string { return c.Name })
	file.AuthInfos = withoutRepeats(file.AuthInfos, func(u clientcmdv1.NamedAuthInfo) string { return u.Name })
	file.Contexts = withoutRepeats(file.Contexts, func(c clientcmdv1.NamedContext) string { return c.Name })
	config := clientcmdapi.NewConfig()
	if clientcmdlatest.Scheme.Convert(&file, config, nil) != nil {
		return nil, errors.New("the kubeconfig gives one name to two different clusters, users or contexts: remove one")
	}
	return config, nil
}

// withoutQuotes keeps nothing of a parser's error but the line.
func withoutQuotes(err error) error {
	if line := yamlLine.FindStringSubmatch(err.Error()); line != nil {
		return fmt.Errorf("the kubeconfig is not valid YAML (%s)", line[1])
	}
	return errors.New("not a kubeconfig: it is not a v1 Config, its YAML has another shape, or a -data field is not base64")
}

// checkAliases bounds what aliases expand to. The parser counts them but not their size, so one long value
// that is repeated many times would take gigabytes.
func checkAliases(data []byte) error {
	if !bytes.ContainsRune(data, '*') {
		return nil
	}
	var root yamlv3.Node
	if err := yamlv3.Unmarshal(data, &root); err != nil {
		return withoutQuotes(err)
	}
	room := len(data) + MaxKubeconfigBytes
	for todo := []*yamlv3.Node{&root}; len(todo) > 0; {
		node := cmp.Or(todo[0].Alias, todo[0])
		if room -= len(node.Value) + len(node.Content); room < 0 {
			return fmt.Errorf("the kubeconfig's YAML aliases add more than %d MiB to it", MaxKubeconfigBytes>>20)
		}
		todo = append(todo[1:], node.Content...)
	}
	return nil
}

// withoutRepeats drops each entry that is an exact copy of an earlier one.
func withoutRepeats[T any](entries []T, name func(T) string) []T {
	seen := make(map[string]T, len(entries))
	return slices.DeleteFunc(entries, func(entry T) bool {
		earlier, repeated := seen[name(entry)]
		seen[name(entry)] = entry
		return repeated && reflect.DeepEqual(earlier, entry)
	})
}

// chooseContext returns the named context, or the current one, or the only one. Its cluster and user exist.
func chooseContext(config *clientcmdapi.Config, name string) (*clientcmdapi.Context, error) {
	if name == "" {
		name = config.CurrentContext
	}
	if name == "" && len(config.Contexts) == 1 {
		for name = range config.Contexts {
			break
		}
	}
	context := config.Contexts[name]
	switch {
	case name == "":
		return nil, fmt.Errorf("the kubeconfig has %d contexts and no current-context", len(config.Contexts))
	case context == nil:
		return nil, fmt.Errorf("the kubeconfig has no context %.80q", name)
	case config.Clusters[context.Cluster] == nil:
		return nil, fmt.Errorf("the kubeconfig lacks the cluster of context %.80q", name)
	case context.AuthInfo != "" && config.AuthInfos[context.AuthInfo] == nil:
		return nil, fmt.Errorf("the kubeconfig lacks the user of context %.80q", name)
	}
	return context, nil
}
