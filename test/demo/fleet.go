package main

import (
	"time"

	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

const trial = "kyma-project.io/broker-plan-name=trial"

const cast = `The hub lists five members, each with a real API server of its own but the last:

  healthy      has BTP instances and bindings, and an operator that releases them
  clean        has none
  stuck        has an instance that its operator cannot deprovision
  protected    has some too, and is labelled fleetsweep.io/keep
  unreachable  refuses connections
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
	m.stuck.Create(
		sandbox.BTPDeleteFailed(sandbox.BTPInstance("billing", "ledger"), "the broker refused: a backup is still running"),
		sandbox.BTPBinding("billing", "invoices", "ledger"),
	)
	m.stuck.Operate(sandbox.Operator{Resource: sandbox.BTPBindings, Finalizer: sandbox.BTPFinalizer})

	// The policy takes only members that are due, and a date in the past makes them so.
	labels := []string{trial, "fleetsweep.io/expires=" + time.Now().AddDate(0, 0, -2).Format(time.DateOnly)}
	hub.Register("healthy", m.healthy.Access, labels...)
	hub.Register("clean", m.clean.Access, labels...)
	hub.Register("stuck", m.stuck.Access, labels...)
	hub.Register("protected", m.protected.Access, append(labels, "fleetsweep.io/keep=true")...)
	hub.Register("unreachable", hub.Unreachable(), labels...)
	return hub, m
}
