package main

import (
	"fmt"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

func trialDecommission(l *lab) {
	const balancerCleanup = "service.kubernetes.io/load-balancer-cleanup"
	member := l.pool.Lease(l, 1)[0]
	member.InstallBTP()
	member.InstallFlux()
	member.StartControllers()
	member.OperateBTP(operatorDelay)
	member.Operate(sandbox.Operator{Resource: "services", Finalizer: balancerCleanup, Delay: operatorDelay})
	f := l.newFleet(member.Distant(roundTrip))

	prepare := func() {
		member.InstallFlux()
		for i := range l.size(10, 1) {
			name := fmt.Sprintf("shop-%d", i)
			member.Applyf(`
{apiVersion: v1, kind: Namespace, metadata: {name: %[1]s, labels: {user: "true"}}}
---
{apiVersion: v1, kind: Service, metadata: {namespace: %[1]s, name: web, finalizers: [%[2]s]}, spec: {type: LoadBalancer, ports: [{port: 80}]}}`,
				name, balancerCleanup)
			member.Create(sandbox.BTPInstance(name, "db"), sandbox.BTPBinding(name, "login", "db"),
				sandbox.Deployment(name, "web"), sandbox.FluxKustomization(l, name, "apps"))
		}
	}
	verify := func() {
		l.mustHaveNone(member, "user=true", "namespaces")
		l.mustHaveNone(member, "app.kubernetes.io/part-of=flux", "namespaces")
	}
	args := []string{"trial-decommission", "--set", "active=true"}
	l.compare(job{prepare: prepare, verify: verify}, l.fleetsweep(f, result.Deleted, args...))
	l.compare(job{}, l.fleetsweep(f, result.Clean, args...).named("fleetsweep, with nothing left"), l.peer(f, "scan").named("one scan of every kind"))
}
