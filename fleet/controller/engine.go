package controller

import (
	"fmt"

	"github.com/fleetsweep/fleetsweep/fleet"
	"github.com/fleetsweep/fleetsweep/fleet/report"
	"github.com/fleetsweep/fleetsweep/inventory"
	"github.com/fleetsweep/fleetsweep/policies"
)

// openEngine returns an engine that is confined to the hub's namespace, and has its pace. The caller closes its inventory.
func openEngine(hub *Options, policy policies.Policy, layout inventory.Settings, options fleet.Options) (*fleet.Engine, error) {
	members, err := openInventory(layout, hub)
	if err != nil {
		return nil, err
	}
	options.Concurrency, options.MaxOpen, options.Connection, options.Budget = hub.Concurrency, hub.MaxOpen, hub.Connection, hub.budget
	return &fleet.Engine{Inventory: members, Policy: confined{Policy: policy, namespace: hub.Namespace, trust: hub.Trust}, Options: options}, nil
}

// reopenEngine is openEngine with a report's policy and inventory.
func reopenEngine(hub *Options, previous *report.Report, options fleet.Options) (*fleet.Engine, error) {
	policy, err := hub.Catalog.Reopen(previous.Policy)
	if err != nil {
		return nil, err
	}
	return openEngine(hub, policy, previous.Inventory, options)
}

// openInventory takes only the layout from the settings. Where to look, and what to trust, is for the hub to say.
func openInventory(layout inventory.Settings, hub *Options) (*inventory.Inventory, error) {
	switch layout.From {
	case "secrets", "kyma", "capi", "argocd":
	default:
		return nil, fmt.Errorf("from: %s is not for a Sweep, which reads no file and no other namespace", layout.From)
	}
	config, err := fenced(hub.Config, hub.Namespace)
	if err != nil {
		return nil, err
	}
	return inventory.Open(
		inventory.Settings{From: layout.From, Namespace: hub.Namespace, SecretSelector: layout.SecretSelector, SecretKey: layout.SecretKey},
		inventory.Options{HubConfig: config, Trust: hub.Trust, Connection: hub.Connection},
	)
}
