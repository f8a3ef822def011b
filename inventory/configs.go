package inventory

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/client-go/rest"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
)

// FromConfigs makes an inventory with no hub, for a program that holds the configs itself. They are not vetted.
func FromConfigs(configs map[string]*rest.Config) *Inventory {
	configs = maps.Clone(configs)
	source := named{names: slices.Sorted(maps.Keys(configs)), config: func(name string) (*rest.Config, error) {
		if configs[name] == nil {
			return nil, errors.New("the config is nil")
		}
		return configs[name], nil
	}}
	return &Inventory{Source: source, Settings: Settings{From: "configs"}, where: "the configs that were given"}
}

// named is a Source whose members have a name and nothing else.
type named struct {
	names  []string // sorted
	config func(name string) (*rest.Config, error)
}

func (n named) List(context.Context) ([]Member, error) {
	members := make([]Member, len(n.names))
	for i, name := range n.names {
		members[i].Name = name
	}
	return members, nil
}

func (n named) Load(_ context.Context, m Member) (Entry, error) {
	if _, found := slices.BinarySearch(n.names, m.Name); !found {
		return Entry{}, ErrGone
	}
	config, err := n.config(m.Name)
	return localEntry(m.Name, config, err), nil
}

func localEntry(name string, config *rest.Config, err error) Entry {
	if err != nil {
		return Entry{Name: name, Err: fmt.Errorf("%w: %w", kube.ErrBadCredentials, err)}
	}
	return Entry{Name: name, Config: config}
}
