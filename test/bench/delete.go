package main

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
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
	links := server.Endpoints(members, roundTrip)
	for i, link := range links {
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
	deleteOn := func(f *fleet, name string) contender {
		return contender{name, func() cost {
			c, _ := l.sweep(f, report.Summary{result.Deleted: members}, strings.Fields("delete --all --yes -- "+words)...)
			return c
		}}
	}
	costs := l.compare(job{prepare: leak, verify: func() { l.mustHaveNone(server, "leak=true", "configmaps") }},
		deleteOn(f, "fleetsweep"),
		deleteOn(l.underPrintedRole(server, links, l.policyFor(words)), "fleetsweep, under the printed role"),
		l.peer(f, "scan-and-floor", "-resources=configmaps.v1.", "-selector=leak=true", "-at-once=128").named("floor, after one scan"),
		l.kubectl(f, "kubectl, 32 at once", "kubectl delete "+words),
	)
	l.atLeast("kubectl / fleetsweep", ratio(costs[3].wall, costs[0].wall), 5)
	l.atLeast("kubectl / fleetsweep under the printed role", ratio(costs[3].wall, costs[1].wall), 5)
}

// policyFor returns a policy file that says what the words of a delete do.
func (l *lab) policyFor(words string) string {
	_, text := l.measure(nil, 0, append([]string{l.programs.fleetsweep}, strings.Fields("delete --print-policy -- "+words)...)...)
	policy := filepath.Join(l.TempDir(), "policy.yaml")
	sandbox.Must(l, os.WriteFile(policy, []byte(text), 0o600))
	return policy
}
