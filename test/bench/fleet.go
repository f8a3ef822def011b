package main

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/fleet/report"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

// inspection is the job of finding that clean members are clean: each has to be asked about both kinds.
func (l *lab) inspection(links []*sandbox.Link) job {
	before := make([]int, len(links))
	return job{verify: func() {
		for i, link := range links {
			now := link.Stats().Requests
			if now-before[i] < 2 {
				l.Fatalf("the job was not done: %s got %d requests", memberName(i), now-before[i])
			}
			before[i] = now
		}
	}}
}

func cleanFleet(l *lab) {
	links, f := l.newBTPServer(0).endpoints(l.size(1000, 4))
	kubectl := l.kubectl(f, "kubectl, 32 at once", kubectlDelete)
	costs := l.compare(l.inspection(links),
		l.fleetsweep(f, result.Clean, btpCleanup...),
		l.fleetsweep(f, result.Clean, slices.Concat(btpCleanup, []string{"--set", "plans=any", "--from", "files=" + f.folder})...).
			named("fleetsweep, from files as the peers are"),
		l.peer(f, "floor", btpResources, "-at-once=256"),
		l.peer(f, "checks", btpResources, "-at-once=256", "-hub="+f.hub.KubeconfigFile(l)).named("floor, with the reads that the rules ask for"),
		l.peer(f, "gardener", btpResources).named("gardener, all at once"),
		kubectl,
	)
	l.atLeast("the best peer / fleetsweep", ratio(fastest(costs[4:]...), costs[0].wall), 2)
	fmt.Printf("the best peer / the floor with the rules' reads is %.2f\n", ratio(fastest(costs[4:]...), costs[3].wall))
}

// crowdedFleet is the worst case for memory, as every member at work has a large cascade scan.
func crowdedFleet(l *lab) {
	members := l.size(128, 2)
	server := l.newBTPServer(members)
	server.crowd()
	links, admin := server.tenants()
	removal := server.removal(2 * members)

	fmt.Println("\nAs an administrator:")
	costs := l.compare(removal,
		l.fleetsweep(admin, result.Deleted, btpCleanup...),
		l.peer(admin, "scan-and-floor", btpResources).named("floor, after one scan"),
	)
	l.atMost("fleetsweep / the floor after one scan", ratio(costs[0].wall, costs[1].wall), 1.25)
	l.atMost("the peak in MiB, which the hub's chart limits", float64(costs[0].peakBytes)/mebibyte, 1024)

	fmt.Println("\nUnder the printed role:")
	l.against = "" // Its refusals would be counted too.
	f, refused := l.underPrintedRole(server.Cluster, links, btpCleanup...), countRefusals(links, tenantHook)
	costs = l.compare(removal,
		l.fleetsweep(f, result.Deleted, btpCleanup...),
		l.peer(f, "floor", btpResources),
		l.peer(f, "gardener-unthrottled", btpResources).named("gardener-unthrottled, all at once"),
	)
	l.atLeast("the unthrottled loop / fleetsweep", ratio(costs[2].wall, costs[0].wall), 2)
	l.atMost("the count of refused requests", float64(refused.Load()), 0)
}

// troubledFleet has four members in each twenty that hold on to a binding, and one that is silent. The others are
// clean or, if busy, have objects to remove too.
func troubledFleet(busy bool) func(*lab) {
	return func(l *lab) {
		members, wait := l.size(1000, 20), time.Duration(l.size(60, 2))*time.Second
		stuck, silent, withObjects := members/5, members/20, members/5
		if busy {
			withObjects = members
		}
		server := l.newBTPServer(members)
		links, f := server.tenants()
		// The troubled are spread evenly over the order in which members are taken up.
		tenant := func(i int) int { return i%5*stuck + i/5 }
		confineTo(links, tenant)
		args := slices.Concat([]string{"run"}, btpCleanup, []string{"--all", "--yes", "--wait", wait.String()})

		var lastHealthy []time.Duration
		run := func(name string, want report.Summary) contender {
			maps.DeleteFunc(want, func(_ result.Outcome, count int) bool { return count == 0 })
			return contender{name, func() cost {
				c, path := l.sweep(f, want, args...)
				lastHealthy = append(lastHealthy, lastToFinish(l.loadReport(path)))
				return c
			}}
		}
		l.rounds = 1 // Either run is long, and the second leaves its stuck objects behind.
		l.compare(server.removal(2*withObjects), run("fleetsweep, all healthy", report.Summary{result.Deleted: withObjects, result.Clean: members - withObjects}))

		l.against = "" // The troubled scene serves one run.
		server.fill(withObjects)
		if busy {
			// No member's wait can start before its first scan.
			l.compare(job{}, l.peer(f, "namespaced-scan", "-at-once=128").named("one scan of each member"))
		}
		for i := range stuck {
			server.Patch(sandbox.BTPBindings, fmt.Sprintf("%s/service-%d", teamNamespace(i), i), `{"metadata":{"finalizers":["example.com/never"]}}`)
		}
		for i := range silent {
			links[20*i+1].Silence()
		}
		healthy, wantLeft := result.Clean, stuck
		if busy {
			healthy, wantLeft = result.Deleted, stuck+silent
		}
		troubled := l.compare(job{verify: func() {
			if left := len(server.List(sandbox.BTPInstances)); left != wantLeft {
				l.Fatalf("%d instances are left, not %d", left, wantLeft)
			}
		}}, run("fleetsweep, some stuck or silent", report.Summary{result.Stuck: stuck, result.Unreachable: silent, healthy: members - stuck - silent}))[0]

		fmt.Printf("the last healthy member finished after %.2f s, and after %.2f s in the healthy fleet\n", lastHealthy[1].Seconds(), lastHealthy[0].Seconds())
		l.atMost("the run / the wait", ratio(troubled.wall, wait), 1.2)
		l.atMost("the last healthy member / the same in the healthy fleet", ratio(lastHealthy[1], lastHealthy[0]), 1.5)
	}
}

// lastToFinish returns how long into the run the last healthy member had finished.
func lastToFinish(r *report.Report) time.Duration {
	var last time.Duration
	for _, member := range r.Clusters {
		if member.Outcome.Finished() {
			last = max(last, member.Finished.Sub(r.LastRun().Started))
		}
	}
	return last
}
