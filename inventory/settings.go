package inventory

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// Defaults for Settings.
const (
	DefaultFrom           = "secrets"
	DefaultSecretSelector = "fleetsweep.io/member=true"
	DefaultSecretKey      = "kubeconfig"
)

const filesPrefix = "files="

// Settings say where the inventory is. A report keeps them for apply and retry.
type Settings struct {
	// From is the source: secrets (the default), kyma, capi, karmada, ocm, argocd, contexts or files=DIR.
	From string `json:"from"`
	// Kubeconfig and Context are those that the user gave for the hub, or for the contexts source.
	Kubeconfig string `json:"kubeconfig,omitempty"`
	Context    string `json:"context,omitempty"`
	// Namespace is where the inventory is on the hub, unless AllNamespaces is set.
	Namespace     string `json:"namespace,omitempty"`
	AllNamespaces bool   `json:"allNamespaces,omitempty"`
	// SecretSelector and SecretKey fit the secrets source to another layout.
	SecretSelector string `json:"secretSelector,omitempty"`
	SecretKey      string `json:"secretKey,omitempty"`
}

// normalize fills in defaults, and makes paths absolute so that a report works from any folder.
func (s *Settings) normalize() (err error) {
	s.From = cmp.Or(s.From, DefaultFrom)
	dir, isFiles := strings.CutPrefix(s.From, filesPrefix)
	switch {
	case s.From == "files" || isFiles && dir == "":
		return errors.New("--from files needs a folder: write --from files=DIR")
	case !isFiles && !slices.Contains(Sources(), s.From):
		return fmt.Errorf("--from %q is unknown: use one of %s", s.From, strings.Join(Sources(), ", "))
	case s.Namespace != "" && (isFiles || s.From == "contexts"):
		// Ignoring it would let someone believe that it confines what is deleted.
		return fmt.Errorf("--namespace says where the inventory is on a hub, and --from %s has no hub: leave it out", s.From)
	case s.Namespace != "" && len(validation.IsDNS1123Label(s.Namespace)) > 0:
		return fmt.Errorf("--namespace %q is not the name of a namespace", s.Namespace)
	}
	if isFiles {
		if dir, err = filepath.Abs(dir); err != nil {
			return err
		}
		s.From = filesPrefix + dir
	}
	if s.Kubeconfig != "" {
		if s.Kubeconfig, err = filepath.Abs(s.Kubeconfig); err != nil {
			return err
		}
	}
	return s.normalizeLayout()
}

func (s *Settings) normalizeLayout() error {
	s.SecretSelector, s.SecretKey = cmp.Or(s.SecretSelector, DefaultSecretSelector), cmp.Or(s.SecretKey, DefaultSecretKey)
	if s.From == DefaultFrom {
		_, err := parseSelector("--secret-selector", s.SecretSelector)
		return err
	}
	if s.SecretSelector != DefaultSecretSelector || s.SecretKey != DefaultSecretKey {
		return fmt.Errorf("--secret-selector and --secret-key are for --from secrets, not %s: choose members with -l", s.From)
	}
	s.SecretSelector, s.SecretKey = "", ""
	return nil
}
