package inventory

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
)

// Options say how an inventory is reached. Unlike Settings, they are never taken from a report.
type Options struct {
	Trust      kube.Trust
	Connection kube.Options
	// HubConfig, if set, is used instead of a kubeconfig.
	HubConfig *rest.Config
	// Namespaces, if set, limits Settings.AllNamespaces to these, for an identity that may not list all of them.
	Namespaces []string
}

// Inventory is an open source of members.
type Inventory struct {
	Source
	// Settings have their defaults and the namespace filled in.
	Settings Settings
	Trust    kube.Trust
	// Hub is nil where there is no hub.
	Hub *kube.Cluster

	where string
}

// Open checks the settings and prepares their source. It sends no request.
func Open(settings Settings, options Options) (*Inventory, error) {
	source, err := settings.normalize()
	if err != nil {
		return nil, err
	}
	inv := &Inventory{Settings: settings, Trust: options.Trust}
	if source.local != nil {
		inv.Source, inv.where, err = source.local(settings)
	} else {
		err = inv.openHub(source, options)
	}
	if err != nil {
		return nil, err
	}
	return inv, nil
}

// Where says where the members are looked for.
func (inv *Inventory) Where() string { return inv.where }

// Close ends the connection to the hub.
func (inv *Inventory) Close() {
	if inv.Hub != nil {
		inv.Hub.Close()
	}
}

func (inv *Inventory) openHub(source registration, options Options) (err error) {
	s := &inv.Settings
	config, namespace := options.HubConfig, ""
	if config == nil {
		if config, namespace, err = LoadHub(s.Kubeconfig, s.Context); err != nil {
			return err
		}
	}
	options.Connection.Name = "the hub"
	if inv.Hub, err = kube.Connect(config, options.Connection); err != nil {
		return fmt.Errorf("hub: %w", err)
	}
	h, scope := hub{reader: inv.Hub.Reader, config: config, trust: inv.Trust}, "in namespace "
	switch {
	case source.clusterScoped:
		s.Namespace, s.AllNamespaces, scope = "", false, ""
	case s.AllNamespaces && len(options.Namespaces) > 0:
		s.Namespace, h.only, scope = "", options.Namespaces, "in namespaces "+strings.Join(options.Namespaces, ", ")+" "
	case s.AllNamespaces:
		s.Namespace, scope = "", "in all namespaces "
	default:
		s.Namespace = cmp.Or(s.Namespace, namespace, metav1.NamespaceDefault)
		scope += s.Namespace + " "
	}

	h.namespace = s.Namespace
	opened := source.onHub(h, *s)
	inv.Source, inv.where = opened, fmt.Sprintf("%s %son %s", opened, scope, Address(config))
	return nil
}

// LoadHub returns the config and the namespace that kubectl would use: those of a kubeconfig or, where there
// is none, of the Pod's service account. Unlike kubectl, it never tries localhost.
func LoadHub(kubeconfig, context string) (config *rest.Config, namespace string, err error) {
	local, err := kube.LoadLocal(kubeconfig)
	if err != nil {
		return nil, "", fmt.Errorf("hub: %w", err)
	}
	if len(local.Files) > 0 {
		if config, namespace, err = local.RESTConfig(context); err != nil {
			return nil, "", fmt.Errorf("hub: %s: %w (choose with --kubeconfig and --context)", strings.Join(local.Files, string(filepath.ListSeparator)), err)
		}
		return config, namespace, nil
	}
	if config, err = rest.InClusterConfig(); context != "" || errors.Is(err, rest.ErrNotInCluster) {
		return nil, "", errors.New("no kubeconfig for the hub: give --kubeconfig, or set KUBECONFIG to a file that exists")
	} else if err != nil {
		return nil, "", fmt.Errorf("hub: no kubeconfig, and no service account: %w", err)
	}
	// With no file to load, this is the Pod's namespace.
	namespace, _, err = clientcmd.NewNonInteractiveDeferredLoadingClientConfig(&clientcmd.ClientConfigLoadingRules{}, &clientcmd.ConfigOverrides{}).Namespace()
	return config, namespace, err
}

// Address returns a server's address, without any password in it.
func Address(config *rest.Config) string {
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return "an invalid address"
	}
	server.User, server.RawQuery = nil, ""
	return strings.TrimSuffix(server.String(), "/")
}
