// Bench times fleetsweep against its peers and against a floor, on real API servers. docs/performance.md has the method.
package main

import (
	"flag"
	"fmt"
	"regexp"
	"runtime"
	"time"

	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

type workload struct {
	name, about string
	run         func(*lab)
}

var workloads = []workload{
	{"member/clean", "one member with nothing to remove", cleanMember},
	{"member/40", "40 BTP objects in one member", fortyObjects},
	{"member/1000", "1,000 BTP objects in one member", thousandObjects},
	{"member/crowded", "40 BTP objects in a member with 100 other kinds and 10,000 other objects", crowdedMember},
	{"member/namespaces", "50 small namespaces in one member", smallNamespaces},
	{"fleet/clean", "1,000 clean members", cleanFleet},
	{"fleet/crowded", "128 members with 2 BTP objects each, among 100 other kinds and 10,000 other objects", crowdedFleet},
	{"fleet/troubled", "1,000 members, of which 200 are stuck and 50 never answer; the rest are clean", troubledFleet(false)},
	{"fleet/troubled-busy", "the same, but the rest have objects to remove", troubledFleet(true)},
	{"scale/members", "500 and 5,000 clean members", scaleMembers},
	{"scale/objects", "5,000 and 50,000 BTP objects in one member", scaleObjects},
	{"scale/features", "delete, restore, diagnose, vendor-cleanup and helm-uninstall, on 200 and on 2,000 objects", scaleFeatures},
	{"scale/report", "a plan of 25,000 and of 250,000 objects", scaleReport},
	{"policy/flux", "flux-uninstall, with 200 Kustomizations", fluxPolicy},
	{"policy/ocm", "ocm-unjoin, with its namespace and operator", ocmPolicy},
	{"policy/karmada", "karmada-unjoin of 50 dead members, with 4 Works each", karmadaPolicy},
	{"policy/manifest", "manifest-uninstall of 200 objects", manifestPolicy},
	{"policy/helm", "helm-uninstall of 8 and of 200 objects, also among 100 more kinds", helmPolicy},
	{"policy/trial-decommission", "a trial with Flux and 10 namespaces of BTP objects, workloads and load balancers", trialDecommission},
	{"policy/ttl-objects", "200 expired objects among 400", ttlObjects},
	{"backup/delete", "40 and 1,000 objects, deleted with a backup and without", backupCost},
	{"backup/restore", "1,000 objects, restored", restoreSpeed},
	{"backup/memory", "200 and 2,000 large objects, deleted and restored", backupMemory},
	{"commands/delete", "delete on 300 members, with 3 ConfigMaps each", deleteFleet},
	{"commands/engine", "clusters, plan, apply, retry and the Go API, on a small and a large fleet", engineCommands},
	{"commands/diagnose", "diagnose on 300 members that each have a stuck object", diagnoseFleet},
	{"commands/hub", "the same sweep through the hub and through the command line", hubAgainstCLI},
	{"commands/report", "each report format, on a small and a large report", reportFormats},
}

type options struct {
	tiny    bool
	rounds  int
	budget  time.Duration
	against string
}

func main() {
	var opts options
	pattern := flag.String("run", "", "run the workloads whose names match this regular expression")
	flag.BoolVar(&opts.tiny, "tiny", false, "check that the workloads work, at sizes whose figures mean nothing")
	flag.IntVar(&opts.rounds, "rounds", 5, "the most runs of each contender")
	flag.DurationVar(&opts.budget, "budget", 10*time.Second, "a contender that has run for this long is not run again")
	flag.StringVar(&opts.against, "against", "", "also run each row that starts fleetsweep with this other build")
	flag.Usage = usage
	flag.Parse()
	if opts.tiny {
		opts.rounds = 1
	}

	sandbox.Main(func(t sandbox.T) {
		selected, err := regexp.Compile(*pattern)
		sandbox.Must(t, err)
		pool := sandbox.NewPool(4)
		pool.NoAudit = true
		t.Cleanup(pool.Close)
		programs := buildPrograms(t)
		version, err := pool.SharedHub(t).Client.Discovery().ServerVersion()
		sandbox.Must(t, err)
		fmt.Printf("%s/%s, %d cores, Kubernetes %s, %s round trip to members\n",
			runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), version, roundTrip)

		ran, broken := 0, []string{}
		for _, w := range workloads {
			if !selected.MatchString(w.name) || t.Context().Err() != nil {
				continue
			}
			ran++
			fmt.Printf("\n## %s: %s\n", w.name, w.about)
			if !sandbox.Scope(t.Context(), func(t sandbox.T) { w.run(&lab{T: t, options: opts, programs: programs, pool: pool}) }) {
				broken = append(broken, w.name)
			}
		}
		if ran == 0 {
			t.Fatalf("no workload matches %q; -h lists them", *pattern)
		}
		if len(broken) > 0 {
			t.Fatalf("these workloads did not complete: %v", broken)
		}
	})
}

func usage() {
	out := flag.CommandLine.Output()
	fmt.Fprintln(out, "Usage: make bench ARGS='[flags]'")
	flag.PrintDefaults()
	fmt.Fprintln(out, "Workloads:")
	for _, w := range workloads {
		fmt.Fprintf(out, "  %-28s %s\n", w.name, w.about)
	}
}
