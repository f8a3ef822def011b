package main

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

// memberCosts are the results of one job on one member.
type memberCosts struct {
	fleetsweep, floor, namespaceLoop cost
	kubectl, peers                   []cost
}

func (l *lab) newMember() *btpServer { return l.newBTPServer(l.size(40, 2)) }

func (l *lab) compareOnMember(server *btpServer, objects int) memberCosts {
	f := l.newFleet(server.Distant(roundTrip))
	outcome := result.Deleted
	if objects == 0 {
		outcome = result.Clean
	}
	contenders := []contender{
		l.fleetsweep(f, outcome, btpCleanup...),
		l.peer(f, "floor", btpResources),
		l.peer(f, "namespace-loop", btpResources),
		l.peer(f, "gardener", btpResources),
		l.peer(f, "gardener-unthrottled", btpResources),
		l.kubectl(f, "kubectl, no wait and a poll", kubectlPoll),
	}
	// By default kubectl also waits for one object after the other, which for a large job takes minutes.
	if objects <= 100 {
		contenders = append(contenders, l.kubectl(f, "kubectl", kubectlDelete))
	}
	costs := l.compare(server.removal(objects), contenders...)
	return memberCosts{fleetsweep: costs[0], floor: costs[1], namespaceLoop: costs[2], peers: costs[2:], kubectl: costs[5:]}
}

func cleanMember(l *lab) { l.judgeAgainstPeers(l.compareOnMember(l.newMember(), 0), 2) }

func fortyObjects(l *lab) { l.judgeAgainstPeers(l.compareOnMember(l.newMember(), l.size(40, 4)), 3.5) }

func crowdedMember(l *lab) {
	server := l.newMember()
	server.crowd()
	l.judgeAgainstPeers(l.compareOnMember(server, l.size(40, 4)), 2)
}

func (l *lab) judgeAgainstPeers(c memberCosts, want float64) {
	l.atLeast("kubectl's best / fleetsweep", ratio(fastest(c.kubectl...), c.fleetsweep.wall), want)
	l.atLeast("the best peer / fleetsweep", ratio(fastest(c.peers...), c.fleetsweep.wall), want)
}

func thousandObjects(l *lab) {
	// The server's own time varies by half from run to run, so a median needs more of them.
	l.rounds, l.budget = 2*l.rounds-1, 3*l.budget
	c := l.compareOnMember(l.newMember(), l.size(1000, 6))
	l.atLeast("the namespace loop / fleetsweep", ratio(c.namespaceLoop.wall, c.fleetsweep.wall), 4)
	l.atMost("fleetsweep / the floor", ratio(c.fleetsweep.wall, c.floor.wall), 1.25)
}

const previewPolicy = `apiVersion: fleetsweep.io/v1
kind: Policy
metadata: {name: previews}
spec:
  steps:
    - name: namespaces
      delete:
        - {resource: namespaces, selector: preview=true}
`

func smallNamespaces(l *lab) {
	member := l.pool.Lease(l, 1)[0]
	member.StartControllers()
	f := l.newFleet(member.Distant(roundTrip))
	policy := filepath.Join(l.TempDir(), "previews.yaml")
	sandbox.Must(l, os.WriteFile(policy, []byte(previewPolicy), 0o600))

	prepare := func() {
		var namespaces, contents []*sandbox.Object
		for i := range l.size(50, 2) {
			name := fmt.Sprintf("preview-%d", i)
			namespaces = append(namespaces, sandbox.With(sandbox.NewObject("v1", "Namespace", "", name), "true", "metadata", "labels", "preview"))
			for _, kind := range []string{"ConfigMap", "Secret", "ServiceAccount"} {
				contents = append(contents, sandbox.NewObject("v1", kind, name, "app"))
			}
		}
		member.Create(namespaces...)
		member.Create(contents...)
	}
	floor := l.peer(f, "floor", "-resources=namespaces.v1.", "-selector=preview=true").named("the namespace controller (floor)")
	prepare()
	fmt.Printf("the controller's first round, which is not counted, took %.3f s\n", floor.run().wall.Seconds())
	l.budget *= 3
	costs := l.compare(job{prepare: prepare, verify: func() { l.mustHaveNone(member, "preview=true", "namespaces") }},
		l.fleetsweep(f, result.Deleted, policy), floor)
	prepare()
	scan := l.compare(job{}, l.peer(f, "scan").named("one scan of every kind"))[0]
	l.atMost("(fleetsweep - one scan) / the namespace controller", ratio(costs[0].wall-scan.wall, costs[1].wall), 1.25)
}
