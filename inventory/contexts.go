package inventory

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/client-go/rest"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
)

// openContexts makes a member of each context of the user's kubeconfig, or of the one that is named.
func openContexts(settings Settings) (_ Source, where string, _ error) {
	local, err := kube.LoadLocal(settings.Kubeconfig)
	if err != nil {
		return nil, "", err
	}
	if len(local.Files) == 0 {
		return nil, "", errors.New("--from contexts finds no kubeconfig: give --kubeconfig, or set KUBECONFIG to a file that exists")
	}
	names, where := local.Contexts(), "contexts of "+strings.Join(local.Files, ", ")
	if settings.Context != "" {
		if !slices.Contains(names, settings.Context) {
			return nil, "", fmt.Errorf("--context %q is not among the %s", settings.Context, where)
		}
		names = []string{settings.Context}
	}
	return named{names: names, config: func(name string) (*rest.Config, error) {
		config, _, err := local.RESTConfig(name)
		return config, err
	}}, where, nil
}
