package main

import (
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/fleet/report"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

func engineCommands(l *lab) {
	l.within(func(l *lab) { l.compareCommands(3, 4) })
	l.within(func(l *lab) { l.compareCommands(l.size(200, 4), 6) })
}

func (l *lab) compareCommands(members, objectsEach int) {
	fmt.Printf("\n%d members with %d objects each:\n", members, objectsEach)
	server := l.newBTPServer(members)
	broker := sandbox.Build(l, "./test/bench/broker")
	links, f := server.tenants()
	removal := server.removal(members * objectsEach)
	all := func(outcome result.Outcome) report.Summary { return report.Summary{outcome: members} }
	sweepAll := func(command string, want result.Outcome, more ...string) (cost, string) {
		return l.sweep(f, all(want), slices.Concat([]string{command}, btpCleanup, []string{"--all"}, more)...)
	}
	finish := func(command, from string) cost {
		c, _ := l.sweep(f, all(result.Deleted), command, from, "--yes")
		return c
	}

	l.compare(removal,
		l.fleetsweep(f, result.Deleted, btpCleanup...).named("run"),
		contender{"the Go API, from configs", func() cost {
			c, _ := l.measure(nil, 0, slices.Concat([]string{broker, filepath.Join(l.TempDir(), "report.json")}, f.kubeconfigs)...)
			return c
		}},
		contender{"apply", func() cost {
			_, plan := sweepAll("plan", result.Planned)
			return finish("apply", plan)
		}},
		contender{"retry, of every member", func() cost {
			for _, link := range links {
				link.SetHook(func(x *sandbox.Exchange) { x.Fail(http.StatusForbidden) })
			}
			_, failed := sweepAll("run", result.Failed, "--yes")
			confine(links)
			return finish("retry", failed)
		}},
	)

	removal.prepare()
	l.compare(job{},
		contender{"plan", func() cost {
			c, _ := sweepAll("plan", result.Planned)
			return c
		}},
		l.listing(f.env, memberName(members-1), "clusters"),
		l.listing(f.env, memberName(members-1), "clusters", "--check"),
	)
}

// listing is a fleetsweep command that has to succeed and to print the text.
func (l *lab) listing(env []string, text string, args ...string) contender {
	return contender{strings.Join(args, " "), func() cost {
		c, stdout := l.measure(env, 0, slices.Concat([]string{l.programs.fleetsweep}, args)...)
		if !strings.Contains(stdout, text) {
			l.Fatalf("fleetsweep %s did not print %s", strings.Join(args, " "), text)
		}
		return c
	}}
}
