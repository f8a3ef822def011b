package main

import (
	"fmt"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

// timePolicy times a policy on what the job prepares, and then on the member that it leaves clean.
func (l *lab) timePolicy(f *fleet, j job, args ...string) {
	l.compare(j, l.fleetsweep(f, result.Deleted, args...))
	l.compare(job{}, l.fleetsweep(f, result.Clean, args...).named("fleetsweep, with nothing left"))
}

func (l *lab) mustBeGone(c *sandbox.Cluster, resource, key string) {
	if c.Exists(resource, key) {
		l.Fatalf("the job was not done: %s %s is still there", resource, key)
	}
}

func fluxPolicy(l *lab) {
	member := l.pool.Lease(l, 1)[0]
	member.StartControllers()
	l.timePolicy(l.newFleet(member.Distant(roundTrip)), job{
		prepare: func() {
			member.InstallFlux()
			var objects []*sandbox.Object
			for i := range l.size(200, 2) {
				objects = append(objects, sandbox.FluxKustomization(l, "default", fmt.Sprintf("app-%d", i)))
			}
			member.Create(objects...)
		},
		verify: func() { l.mustBeGone(member, sandbox.CRDs, sandbox.FluxKustomizations) },
	}, "flux-uninstall", "--set", "keepNamespace=true")
}
