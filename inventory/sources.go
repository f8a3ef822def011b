package inventory

import (
	"fmt"
	"slices"
	"strings"
)

// registration is all that this package, the command line and the controller know about one source of members.
type registration struct {
	// name is what Settings.From says. A source that reads a folder is written name=DIR.
	name        string
	readsFolder bool

	// Either onHub is set, or local, which also says where it looks.
	onHub func(hub, Settings) hubSource
	local func(Settings) (_ Source, where string, _ error)
	// clusterScoped says that the source's records on the hub have no namespace.
	clusterScoped bool
}

// hubSource is a Source that can name the kind of its records.
type hubSource interface {
	Source
	fmt.Stringer
}

// registry lists every source. A new one needs its own file, and a line here.
var registry = []registration{
	{name: DefaultFrom, onHub: func(h hub, s Settings) hubSource { return newSecrets(h, s.SecretSelector, s.SecretKey) }},
	{name: "kyma", onHub: func(h hub, _ Settings) hubSource { return newKyma(h) }},
	{name: "capi", onHub: func(h hub, _ Settings) hubSource { return newCAPI(h) }},
	{name: "karmada", onHub: func(h hub, _ Settings) hubSource { return newKarmada(h) }, clusterScoped: true},
	{name: "ocm", onHub: func(h hub, _ Settings) hubSource { return newOCM(h) }, clusterScoped: true},
	{name: "argocd", onHub: func(h hub, _ Settings) hubSource { return newArgoCD(h, h.config) }},
	{name: "contexts", local: openContexts},
	{name: "files", local: openFiles, readsFolder: true},
}

// Sources lists what Settings.From may be.
func Sources() []string {
	names := make([]string, len(registry))
	for i, source := range registry {
		if names[i] = source.name; source.readsFolder {
			names[i] += "=DIR"
		}
	}
	return names
}

// IsNamespaced reports whether a source reads nothing but one namespace of a hub.
func IsNamespaced(from string) bool {
	source, err := lookUp(from)
	return err == nil && source.onHub != nil && !source.clusterScoped
}

// lookUp returns the source that a Settings.From names.
func lookUp(from string) (registration, error) {
	name, folder, hasFolder := strings.Cut(from, "=")
	i := slices.IndexFunc(registry, func(source registration) bool { return source.name == name })
	switch {
	case i < 0 || hasFolder && !registry[i].readsFolder:
		return registration{}, fmt.Errorf("--from %q is unknown: use one of %s", from, strings.Join(Sources(), ", "))
	case registry[i].readsFolder && folder == "":
		return registration{}, fmt.Errorf("--from %s needs a folder: write --from %[1]s=DIR", name)
	default:
		return registry[i], nil
	}
}
