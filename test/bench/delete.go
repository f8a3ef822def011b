package main

import (
	"fmt"
	"path"
	"strings"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/fleet/report"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

// deleteFleet gives fleetsweep and kubectl the same words. Each member shows the ConfigMaps of one namespace.
func deleteFleet(l *lab) {
	const objectsEach, words = 3, "configmaps -A -l leak=true"
	members := l.size(300, 2)
	server := l.pool.Lease(l, 1)[0]
	accesses := make([]sandbox.Access, members)
	for i, link := range server.Endpoints(members, roundTrip) {
		accesses[i] = link.Access
		link.SetHook(func(x *sandbox.Exchange) {
			if x.Namespace == "" && x.Is("", "configmaps") {
				x.Request.URL.Path = path.Join("/api/v1/namespaces", teamNamespace(i), x.Resource)
			}
		})
	}
	f := l.newFleet(accesses...)

	leak := func() {
		objects := make([]*sandbox.Object, members*objectsEach)
		for i := range objects {
			object := sandbox.NewObject("v1", "ConfigMap", teamNamespace(i%members), fmt.Sprintf("leak-%d", i))
			objects[i] = sandbox.With(object, "true", "metadata", "labels", "leak")
		}
		server.Create(objects...)
	}
	costs := l.compare(job{prepare: leak, verify: func() { l.mustHaveNone(server, "leak=true", "configmaps") }},
		contender{"fleetsweep", func() cost {
			c, _ := l.sweep(f, report.Summary{result.Deleted: members}, strings.Fields("delete --all --yes -- "+words)...)
			return c
		}},
		l.kubectl(f, "kubectl, 32 at once", "kubectl delete "+words),
	)
	l.atLeast("kubectl / fleetsweep", ratio(costs[1].wall, costs[0].wall), 5)
}
