package main

import "github.com/fleetsweep/fleetsweep/test/sandbox"

func ocmPolicy(l *lab) {
	member := l.pool.Lease(l, 1)[0]
	member.InstallOCM()
	member.StartControllers()
	member.Operate(sandbox.Operator{Resource: sandbox.OCMKlusterlets, Finalizer: sandbox.OCMFinalizer, Delay: operatorDelay})
	l.timePolicy(l.newFleet(member.Distant(roundTrip)), job{
		prepare: func() {
			member.InstallOCM()
			member.Create(sandbox.Klusterlet("klusterlet", memberName(0), "Singleton"), sandbox.Deployment("open-cluster-management-agent", "agent"))
		},
		verify: func() { l.mustBeGone(member, sandbox.CRDs, sandbox.OCMKlusterlets) },
	}, "ocm-unjoin")
}
