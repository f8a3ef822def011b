package main

import (
	"fmt"
	"strings"

	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

// kubectlDiagnose is the usual recipe, with one kubectl for all kinds. It only finds the terminating objects, and neither
// says why they are held nor looks at webhooks.
const kubectlDiagnose = `kinds=$(kubectl api-resources --cached --verbs=list,delete -o name | grep -v '^events' | paste -sd, -)
	kubectl get $kinds -A -o 'jsonpath={.items[?(@.metadata.deletionTimestamp)].metadata.name}' | grep -q held-by-nobody`

func diagnoseFleet(l *lab) {
	server := l.newBTPServer(1)
	server.Create(sandbox.With(sandbox.NewObject("v1", "ConfigMap", teamNamespace(0), "held-by-nobody"), []any{"example.com/never"}, "metadata", "finalizers"))
	server.Delete("configmaps", teamNamespace(0)+"/held-by-nobody")
	links, f := server.endpoints(l.size(300, 4))

	want := fmt.Sprintf("example.com/never holds %d objects in %[1]d namespaces on %[1]d members", len(links))
	costs := l.compare(l.inspection(links), l.diagnose(f, want), l.kubectl(f, "kubectl, 32 at once", kubectlDiagnose),
		l.peer(f, "scan", "-at-once=128").named("one scan of each member"))
	l.atLeast("kubectl / fleetsweep", ratio(costs[1].wall, costs[0].wall), 5)
}

// diagnose has to read every member, and to print the text.
func (l *lab) diagnose(f *fleet, want string) contender {
	return contender{"fleetsweep diagnose", func() cost {
		c, stdout := l.measure(f.env, 1, l.programs.fleetsweep, "diagnose", "--stuck-for", "0s")
		if !strings.Contains(stdout, want) || strings.Contains(stdout, "could be read") {
			l.Fatalf("the job was not done:\n%s", stdout)
		}
		return c
	}}
}
