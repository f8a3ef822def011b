package controller

import (
	"fmt"
	"slices"

	"github.com/fleetsweep/fleetsweep/fleet"
	"github.com/fleetsweep/fleetsweep/fleet/report"
	"github.com/fleetsweep/fleetsweep/inventory"
	"github.com/fleetsweep/fleetsweep/policies"
)

// openEngine returns an engine that is confined to the controller's namespaces, and has its pace. The caller closes its inventory.
func openEngine(opts *Options, policy policies.Policy, layout inventory.Settings, namespaces []string, options fleet.Options) (*fleet.Engine, error) {
	members, err := openInventory(layout, namespaces, opts)
	if err != nil {
		return nil, err
	}
	options.Concurrency, options.MaxOpen, options.Connection, options.MemoryLimiter = opts.Concurrency, opts.MaxOpen, opts.Connection, opts.memory
	options.Exclude = slices.Concat(options.Exclude, opts.Exclude)
	return &fleet.Engine{Inventory: members, Policy: confined{Policy: policy, namespace: opts.Namespace, trust: opts.Trust}, Options: options}, nil
}

// reopenEngine is openEngine with a report's policy and inventory.
func reopenEngine(opts *Options, previous *report.Report, options fleet.Options) (*fleet.Engine, error) {
	policy, err := opts.Catalog.Reopen(previous.Policy)
	if err != nil {
		return nil, err
	}
	return openEngine(opts, policy, previous.Inventory, opts.InventoryNamespaces, options)
}

// openInventory takes only the layout from the settings, which may come from a file. The controller decides what to
// trust, and where to look: in its own namespace or, with AllNamespaces, in those given.
func openInventory(layout inventory.Settings, namespaces []string, opts *Options) (*inventory.Inventory, error) {
	if !inventory.IsNamespaced(layout.From) {
		return nil, fmt.Errorf("from: %s is not for a Sweep, which reads no file and nothing cluster-scoped", layout.From)
	}
	config, err := filtered(opts.Config, opts.Namespace, namespaces)
	if err != nil {
		return nil, err
	}
	return inventory.Open(
		inventory.Settings{From: layout.From, Namespace: opts.Namespace, AllNamespaces: layout.AllNamespaces, SecretSelector: layout.SecretSelector, SecretKey: layout.SecretKey},
		inventory.Options{HubConfig: config, Trust: opts.Trust, Connection: opts.Connection, Namespaces: namespaces},
	)
}
