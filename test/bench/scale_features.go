package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/fleet/report"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

// scaleFeatures runs each everyday command once on so many objects, and once on ten times as many.
func scaleFeatures(l *lab) {
	var costs [2]map[string]cost
	for i, count := range []int{l.size(200, 4), l.size(2000, 40)} {
		l.within(func(l *lab) { costs[i] = l.timeFeatures(count) })
	}
	fmt.Printf("\n%-20s %9s %9s %9s %9s\n", "", "small s", "large s", "small MiB", "large MiB")
	for _, name := range slices.Sorted(maps.Keys(costs[0])) {
		small, large := costs[0][name], costs[1][name]
		fmt.Printf("%-20s %9.3f %9.3f %9d %9d\n", name, small.wall.Seconds(), large.wall.Seconds(), small.peakBytes/mebibyte, large.peakBytes/mebibyte)
		l.atMost("the time for each object, large / small", ratio(large.wall, 10*small.wall), linear)
	}
}

func (l *lab) timeFeatures(count int) map[string]cost {
	s, costs := l.newSavedScene(), map[string]cost{}
	run := func(outcome result.Outcome, command string, words ...string) (cost, string) {
		return l.sweep(s.fleet, report.Summary{outcome: 1}, slices.Concat([]string{command, "--all", "--yes", s.key}, words)...)
	}

	s.member.Create(savedObjects(count, 1<<10)...)
	var deleted string
	costs["delete"], deleted = run(result.Deleted, "delete", strings.Fields("-- configmaps,secrets -A -l bench=true")...)
	s.mustHave(0)
	costs["restore"] = s.restore(deleted)
	s.mustHave(count)

	const widgets = "widgets.acme.example"
	s.member.Install(sandbox.CRD{Name: widgets, Kind: "Widget"})
	held := make([]*sandbox.Object, count)
	for i := range held {
		widget := sandbox.NewObject("acme.example/v1", "Widget", teamNamespace(i%10), fmt.Sprint("widget-", i))
		held[i] = sandbox.With(widget, []any{"acme.example/cleanup"}, "metadata", "finalizers")
	}
	s.member.Create(held...)
	run(result.Stuck, "delete", "--wait", "0s", "--", widgets, "-A", "--all")
	costs["diagnose"] = l.diagnose(s.fleet, "acme.example/cleanup holds").run()
	costs["vendor-cleanup"], _ = run(result.Forced, "run", strings.Fields("vendor-cleanup --set domain=acme.example --force --wait 0s")...)
	if !s.member.Gone("customresourcedefinitions", widgets) {
		l.Fatalf("the job was not done: %s is left", widgets)
	}

	l.installRelease(s.member, l.writeChart(count, "ConfigMap", "ServiceAccount"))
	costs["helm-uninstall"], _ = run(result.Deleted, "run", helmUninstall...)
	l.mustHaveNone(s.member, "app.kubernetes.io/managed-by=Helm", "configmaps", "serviceaccounts")
	return costs
}

// scaleReport plans a fleet whose members all show the same objects, so that only the report grows.
func scaleReport(l *lab) {
	objects := l.size(250, 20)
	server, policy := l.pool.Lease(l, 1)[0], l.policyFor("configmaps -A -l bench=true")
	configMaps := make([]*sandbox.Object, objects)
	for i := range configMaps {
		configMaps[i] = sandbox.With(sandbox.NewObject("v1", "ConfigMap", teamNamespace(0), fmt.Sprint("settings-", i)), "true", "metadata", "labels", "bench")
	}
	server.Create(configMaps...)
	l.rounds = 1
	l.scale(l.size(100, 2), 200, func(members int) (c cost) {
		l.within(func(l *lab) {
			f := l.underPrintedRole(server, server.Endpoints(members, roundTrip), policy)
			c = l.compare(job{}, contender{fmt.Sprintf("plan, %d members with %d objects each", members, objects), func() cost {
				c, _ := l.sweep(f, report.Summary{result.Planned: members}, "plan", policy, "--all")
				return c
			}})[0]
		})
		return c
	})
}
