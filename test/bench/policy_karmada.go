package main

import (
	"fmt"

	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

func karmadaPolicy(l *lab) {
	hub := l.pool.Lease(l, 1)[0]
	hub.InstallKarmada()
	hub.StartControllers()
	hub.OperateKarmada()
	f := &fleet{hub: hub, env: []string{"KUBECONFIG=" + hub.KubeconfigFile(l)}}
	dead := hub.Unreachable()
	for i := range l.size(50, 2) {
		f.members = append(f.members, dead)
		hub.Register(memberName(i), dead)
	}
	l.timePolicy(f, job{
		prepare: func() {
			var objects []*sandbox.Object
			for i := range f.members {
				objects = append(objects, sandbox.KarmadaCluster(memberName(i), "Push", "Unknown"))
				for n := range 4 {
					objects = append(objects, sandbox.KarmadaWork(memberName(i), fmt.Sprintf("app-%d", n)))
				}
			}
			hub.Create(objects...)
		},
		verify: func() { l.mustHaveNone(hub, "", sandbox.KarmadaClusters, sandbox.KarmadaWorks) },
	}, "karmada-unjoin", "--set", "workloads=delete")
}
