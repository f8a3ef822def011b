package main

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/fleetsweep/fleetsweep/executor/result"
	v1 "github.com/fleetsweep/fleetsweep/fleet/api/v1"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

const (
	sweeps        = "sweeps.fleetsweep.io"
	sweepManifest = `apiVersion: fleetsweep.io/v1
kind: Sweep
metadata: {name: %s}
spec: {policy: %s, all: true, mode: run, maxClusters: %d}`
)

func hubAgainstCLI(l *lab) {
	l.within(func(l *lab) {
		server := l.newBTPServer(l.size(40, 2))
		fmt.Println("\nOne member with 40 objects:")
		l.compareWithHub(server.removal(l.size(40, 4)), l.newFleet(server.Distant(roundTrip)), result.Deleted, btpCleanup)
	})
	l.within(func(l *lab) {
		links, f := l.newBTPServer(0).endpoints(l.size(1000, 4))
		fmt.Printf("\n%d clean members:\n", len(links))
		l.compareWithHub(l.inspection(links), f, result.Clean, btpCleanup)
	})
	l.within(func(l *lab) {
		member := l.pool.Lease(l, 1)[0]
		chart := l.writeChart(l.size(200, 4), "ConfigMap", "ServiceAccount")
		fmt.Println("\nOne member with a Helm release of 200 objects:")
		l.compareWithHub(job{
			prepare: func() { l.installRelease(member, chart) },
			verify:  func() { l.mustHaveNone(member, "bench=true", "configmaps", "serviceaccounts") },
		}, l.newFleet(member.Distant(roundTrip)), result.Deleted, helmUninstall)
	})
}

// policyOf turns "NAME --set KEY=VALUE …" into the policy of a Sweep.
func policyOf(args []string) string {
	var values []string
	for pair := range slices.Chunk(args[1:], 2) {
		key, value, _ := strings.Cut(pair[1], "=")
		values = append(values, fmt.Sprintf("%s: %q", key, value))
	}
	return fmt.Sprintf("{name: %s, set: {%s}}", args[0], strings.Join(values, ", "))
}

func (l *lab) compareWithHub(j job, f *fleet, outcome result.Outcome, policy []string) {
	crds, err := filepath.Glob(filepath.Join(sandbox.Root(l), "deploy/chart/crds/*.yaml"))
	sandbox.Must(l, err)
	for _, crd := range crds {
		f.hub.ApplyFile(crd)
	}
	runner := sandbox.NewRunner(l, l.programs.fleetsweep)
	runner.Env = f.env
	runner.Start("hub", "--listen=127.0.0.1:0").WaitForOutput("Starting workers")

	round := 0
	costs := l.compare(j, l.fleetsweep(f, outcome, policy...).named("the command line"), contender{"the hub (wall time only)", func() cost {
		round++
		return cost{wall: l.timeSweep(f, fmt.Sprint("round-", round), policyOf(policy), outcome)}
	}})
	l.atMost("the hub / the command line", ratio(costs[1].wall, costs[0].wall), 1.1)
}

// timeSweep measures from before a Sweep is created until its status has the end of the run.
func (l *lab) timeSweep(f *fleet, name, policy string, outcome result.Outcome) time.Duration {
	client := f.hub.Resource(sweeps).Namespace(f.hub.Namespace)
	changes, err := client.Watch(l.Context(), metav1.ListOptions{FieldSelector: "metadata.name=" + name})
	sandbox.Must(l, err)
	defer changes.Stop()
	object := sandbox.Parse(l, fmt.Sprintf(sweepManifest, name, policy, len(f.members)))[0]

	start := time.Now()
	_, err = client.Create(l.Context(), object, metav1.CreateOptions{})
	sandbox.Must(l, err)
	for change := range changes.ResultChan() {
		var sweep v1.Sweep
		sandbox.Must(l, runtime.DefaultUnstructuredConverter.FromUnstructured(change.Object.(*sandbox.Object).Object, &sweep))
		if status := sweep.Status; status.State != "" && status.State != v1.StateProcessing {
			if int(status.Summary[outcome]) != len(f.members) {
				l.Fatalf("the Sweep ended as %+v", status)
			}
			return time.Since(start)
		}
	}
	l.Fatalf("the watch of the Sweep broke")
	return 0
}
