package fleet_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/fleetsweep/fleetsweep/fleet"
	"github.com/fleetsweep/fleetsweep/fleet/report"
	"github.com/fleetsweep/fleetsweep/inventory"
	"github.com/fleetsweep/fleetsweep/policies/builtin"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// A broker that holds one cluster's credentials tears that cluster down, with no hub.
func Example_oneCluster() {
	config, err := clientcmd.BuildConfigFromFlags("", os.Getenv("TRIAL_KUBECONFIG"))
	if err != nil {
		log.Fatal(err)
	}
	policy, err := builtin.Catalog().Open("btp-cleanup", map[string]string{"plans": "any"})
	if err != nil {
		log.Fatal(err)
	}
	engine := fleet.Engine{
		Inventory: inventory.FromConfigs(map[string]*rest.Config{"trial-7": config}),
		Policy:    policy,
		Options: fleet.Options{
			ReportPath: filepath.Join(os.Getenv("REPORTS"), "trial-7.json"),
			Wait:       step.NewDuration(time.Second),
			Force:      true,
		},
	}

	r, err := engine.Run(context.Background(), inventory.Selection{Names: []string{"trial-7"}})
	if err != nil {
		log.Fatal(err)
	}
	trial := r.Clusters[0]
	fmt.Println(trial.Name, trial.Outcome)
	for _, decision := range trial.Decisions {
		fmt.Println(decision.Action, decision.Ref, "leaves", decision.LeftBehind["instanceID"])
	}
	// Output:
	// trial-7 forced
	// forced ServiceInstance shop/db leaves instance-db
}

// A fleet is planned, and exactly that plan is applied behind a canary. The hub is the one of $KUBECONFIG.
func Example_fleet() {
	policy, err := builtin.Catalog().Open("btp-cleanup", map[string]string{"active": "true"})
	if err != nil {
		log.Fatal(err)
	}
	members, err := inventory.Open(inventory.Settings{From: "secrets"}, inventory.Options{})
	if err != nil {
		log.Fatal(err)
	}
	engine := fleet.Engine{Inventory: members, Policy: policy}
	ctx := context.Background()

	engine.Options = fleet.Options{ReportPath: filepath.Join(os.Getenv("REPORTS"), "plan.json")}
	plan, err := engine.Plan(ctx, inventory.Selection{Selector: "region=eu"}, report.PinObjects)
	if err != nil {
		log.Fatal(err)
	}

	engine.Options = fleet.Options{
		ReportPath:  filepath.Join(os.Getenv("REPORTS"), "run.json"),
		Waves:       []fleet.Share{{N: 1}, {N: 100, Percent: true}},
		MaxFailures: fleet.Share{N: 10},
	}
	run, err := engine.Apply(ctx, plan)
	members.Close()
	if err != nil {
		log.Fatal(err)
	}
	for i, member := range run.Clusters {
		fmt.Printf("%s: %s, then %s\n", member.Name, plan.Clusters[i].Outcome, member.Outcome)
	}
	// Output:
	// trial-1: planned, then deleted
	// trial-2: unreachable, then unreachable
}
