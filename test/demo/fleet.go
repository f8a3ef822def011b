package main

import (
	"time"

	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

const trial = "kyma-project.io/broker-plan-name=trial"

const cast = `The hub lists five members, each with a real API server of its own but the last:

  trial-1  healthy: has BTP instances and bindings, and an operator that releases them
  trial-2  clean: has none, but an app with a wrong expiry date
  trial-3  stuck: has an instance that its operator cannot deprovision
  trial-4  protected: has some too, and is labelled fleetsweep.io/keep
  trial-5  unreachable: refuses connections
`

// members are the four that have a server.
type members struct{ healthy, clean, stuck, protected *sandbox.Cluster }

func startFleet(t sandbox.T) (*sandbox.Cluster, members) {
	pool := sandbox.NewPool(5)
	t.Cleanup(pool.Close)
	servers := pool.Lease(t, 5)
	hub, m := servers[0], members{servers[1], servers[2], servers[3], servers[4]}
	for _, member := range servers[1:] {
		member.InstallBTP()
	}

	for _, member := range []*sandbox.Cluster{m.healthy, m.protected} {
		member.Create(
			sandbox.BTPInstance("shop", "orders-db"), sandbox.BTPBinding("shop", "orders-api", "orders-db"),
			sandbox.BTPInstance("shop", "login"), sandbox.BTPBinding("shop", "storefront", "login"),
		)
		member.OperateBTP(300 * time.Millisecond)
	}
	m.clean.Apply(mistyped)
	m.stuck.Create(
		sandbox.BTPDeleteFailed(sandbox.BTPInstance("billing", "ledger"), "the broker refused: a backup is still running"),
		sandbox.BTPBinding("billing", "invoices", "ledger"),
	)
	m.stuck.Operate(sandbox.Operator{Resource: sandbox.BTPBindings, Finalizer: sandbox.BTPFinalizer})

	// The policy takes only members that are due, and a date in the past makes them so.
	labels := []string{trial, "fleetsweep.io/expires=" + time.Now().AddDate(0, 0, -2).Format(time.DateOnly)}
	hub.Register("trial-1", m.healthy.Access, labels...)
	hub.Register("trial-2", m.clean.Access, labels...)
	hub.Register("trial-3", m.stuck.Access, labels...)
	hub.Register("trial-4", m.protected.Access, append(labels, "fleetsweep.io/keep=true")...)
	hub.Register("trial-5", hub.Unreachable(), labels...)
	return hub, m
}
