package inventory

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// Defaults for Settings.
const (
	DefaultFrom           = "secrets"
	DefaultSecretSelector = "fleetsweep.io/member=true"
	DefaultSecretKey      = "kubeconfig"
)

// Settings say where the inventory is. A report keeps them for apply and retry.
type Settings struct {
	// From is one of Sources. The default is secrets.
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

// folder returns the DIR of a source that is written name=DIR.
func (s *Settings) folder() string {
	_, folder, _ := strings.Cut(s.From, "=")
	return folder
}

// normalize fills in defaults, makes paths absolute so that a report works from any folder, and returns the source.
func (s *Settings) normalize() (source registration, err error) {
	s.From = cmp.Or(s.From, DefaultFrom)
	switch source, err = lookUp(s.From); {
	case err != nil:
		return source, err
	case s.Namespace != "" && source.onHub == nil:
		// Ignoring it would let someone believe that it confines what is deleted.
		return source, fmt.Errorf("--namespace says where the inventory is on a hub, and --from %s has no hub: leave it out", s.From)
	case s.Namespace != "" && len(validation.IsDNS1123Label(s.Namespace)) > 0:
		return source, fmt.Errorf("--namespace %q is not the name of a namespace", s.Namespace)
	}
	if source.readsFolder {
		folder, err := filepath.Abs(s.folder())
		if err != nil {
			return source, err
		}
		s.From = source.name + "=" + folder
	}
	if s.Kubeconfig != "" {
		if s.Kubeconfig, err = filepath.Abs(s.Kubeconfig); err != nil {
			return source, err
		}
	}
	return source, s.normalizeLayout()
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
