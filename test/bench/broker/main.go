// Broker runs btp-cleanup through the Go API, as a program that holds its members' configs would: broker REPORT KUBECONFIG...
package main

import (
	"context"
	"log"
	"os"
	"path/filepath"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/fleetsweep/fleetsweep/fleet"
	"github.com/fleetsweep/fleetsweep/inventory"
	"github.com/fleetsweep/fleetsweep/policies/builtin"
)

func main() {
	if err := sweep(os.Args[1], os.Args[2:]); err != nil {
		log.Fatal(err)
	}
}

func sweep(reportPath string, kubeconfigs []string) error {
	policy, err := builtin.Catalog().Open("btp-cleanup", map[string]string{"plans": "any", "active": "true"})
	if err != nil {
		return err
	}
	configs := map[string]*rest.Config{}
	for _, path := range kubeconfigs {
		if configs[filepath.Base(path)], err = clientcmd.BuildConfigFromFlags("", path); err != nil {
			return err
		}
	}
	engine := fleet.Engine{Inventory: inventory.FromConfigs(configs), Policy: policy, Options: fleet.Options{ReportPath: reportPath}}
	_, err = engine.Run(context.Background(), inventory.Selection{All: true})
	return err
}
