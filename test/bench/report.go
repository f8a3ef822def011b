package main

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/fleet/report"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

func reportFormats(l *lab) {
	const objectsEach = 100
	for _, members := range []int{10, l.size(5000, 20)} {
		fmt.Printf("\n%d members with %d objects each:\n", members, objectsEach)
		// A build that is compared reads a report of its own, since it may not know all of today's fields.
		paths := map[string]string{}
		path := func() string {
			if build := l.programs.fleetsweep; paths[build] == "" {
				paths[build] = l.inflate(l.forcedReport(), members, objectsEach)
			}
			return paths[l.programs.fleetsweep]
		}
		var contenders []contender
		for _, flags := range []string{"-o table", "-o wide", "-o json", "-o yaml", "-o csv", "-o markdown", "-o junit", "-o html", "--left-behind -o csv"} {
			contenders = append(contenders, contender{"report " + flags, func() cost {
				return l.listing(nil, memberName(0), slices.Concat([]string{"report", path()}, strings.Fields(flags))...).run()
			}})
		}
		costs := l.compare(job{}, contenders...)
		l.atMost("the slowest format's seconds", slices.MaxFunc(costs, byWall).wall.Seconds(), 60)
		l.atMost("the highest peak in MiB", float64(slices.MaxFunc(costs, byPeak).peakBytes)/mebibyte, 150)
	}
}

// forcedReport returns the report of a real run that forced an instance and a binding.
func (l *lab) forcedReport() (r report.Report) {
	l.within(func(l *lab) {
		member := l.pool.Lease(l, 1)[0]
		member.InstallBTP()
		member.Create(sandbox.BTPInstance("shop", "db"), sandbox.BTPBinding("shop", "api", "db"))
		_, path := l.sweep(l.newFleet(member.Access), report.Summary{result.Forced: 1},
			slices.Concat([]string{"run"}, btpCleanup, []string{"--all", "--yes", "--force", "--wait", "0s"})...)
		r = *l.loadReport(path)
	})
	return r
}

// inflate writes a report with many copies of the one member of r. One member in ten had all its objects forced.
func (l *lab) inflate(r report.Report, members, objectsEach int) (path string) {
	original := r.Clusters[0]
	r.Clusters = make([]result.Cluster, members)
	for i := range r.Clusters {
		member := original
		member.Name, member.ID, member.Objects, member.Decisions = memberName(i), uuid.NewUUID(), nil, nil
		forced := i%10 == 0
		if !forced {
			member.Outcome, member.Reason, member.Message = result.Deleted, "", ""
		}
		for j := range objectsEach {
			object, decision := original.Objects[j%2], original.Decisions[j%2]
			object.Name, object.UID = fmt.Sprintf("service-%d", j), uuid.NewUUID()
			if forced {
				decision.Ref = object.Ref
				member.Decisions = append(member.Decisions, decision)
			} else {
				object.Outcome, object.Cause, object.Message = result.ObjectDeleted, "", ""
			}
			member.Objects = append(member.Objects, object)
		}
		r.Clusters[i] = member
	}
	r.Summarize()
	path = filepath.Join(l.TempDir(), "report.json")
	sandbox.Must(l, r.Save(path))
	return path
}
