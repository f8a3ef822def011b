package main

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/fleet/report"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

const savedPolicy = `apiVersion: fleetsweep.io/v1
kind: Policy
metadata: {name: saved}
spec:
  steps:
    - name: objects
      delete:
        - {resource: configmaps, selector: bench=true}
        - {resource: secrets, selector: bench=true}
`

// savedScene is a member whose ConfigMaps and Secrets are deleted and restored.
type savedScene struct {
	*lab
	member      *sandbox.Cluster
	fleet       *fleet
	policy, key string
}

func (l *lab) newSavedScene() *savedScene {
	s := &savedScene{lab: l, member: l.pool.Lease(l, 1)[0], policy: filepath.Join(l.TempDir(), "policy.yaml")}
	s.fleet, s.key = l.newFleet(s.member.Distant(roundTrip)), "--backup-key="+filepath.Join(l.TempDir(), "backup.key")
	sandbox.Must(l, os.WriteFile(s.policy, []byte(savedPolicy), 0o600))
	return s
}

// savedObjects builds objects in ten namespaces, each with so many bytes that do not compress.
func savedObjects(count, size int) (objects []*sandbox.Object) {
	random := make([]byte, size)
	for i := range count {
		_, _ = rand.Read(random)
		o := sandbox.NewObject("v1", []string{"ConfigMap", "Secret"}[i%2], fmt.Sprint("team-", i/2%10), fmt.Sprint("app-", i))
		sandbox.With(o, base64.StdEncoding.EncodeToString(random), "data", "value")
		objects = append(objects, sandbox.With(o, "true", "metadata", "labels", "bench"))
	}
	return objects
}

func (s *savedScene) delete() (cost, string) {
	return s.sweep(s.fleet, report.Summary{result.Deleted: 1}, "run", s.policy, "--all", "--yes", s.key)
}

func (s *savedScene) restore(from string) cost {
	c, _ := s.sweep(s.fleet, report.Summary{result.Restored: 1}, "restore", from, "--yes", s.key)
	return c
}

func (s *savedScene) mustHave(want int) {
	var found int
	for _, resource := range []string{"configmaps", "secrets"} {
		list, err := s.member.Resource(resource).List(s.Context(), metav1.ListOptions{LabelSelector: "bench=true"})
		sandbox.Must(s, err)
		found += len(list.Items)
	}
	if found != want {
		s.Fatalf("there are %d objects, not %d", found, want)
	}
}

func backupCost(l *lab) {
	s := l.newSavedScene()
	l.rounds, l.budget = 2*l.rounds-1, 3*l.budget
	for _, count := range []int{l.size(40, 2), l.size(1000, 4)} {
		fmt.Printf("\n%d objects:\n", count)
		costs := l.compare(job{prepare: func() { s.member.Create(savedObjects(count, 1<<10)...) }, verify: func() { s.mustHave(0) }},
			l.fleetsweep(s.fleet, result.Deleted, s.policy, "--no-backup").named("fleetsweep --no-backup"),
			l.fleetsweep(s.fleet, result.Deleted, s.policy, s.key))
		l.atMost("with a backup / without", ratio(costs[1].wall, costs[0].wall), 1.15)
	}
}

func restoreSpeed(l *lab) {
	s, count := l.newSavedScene(), l.size(1000, 4)
	objects := savedObjects(count, 1<<10)
	var manifest strings.Builder
	for _, o := range objects {
		text, err := o.MarshalJSON()
		sandbox.Must(l, err)
		fmt.Fprintf(&manifest, "%s\n", text)
	}
	path := filepath.Join(l.TempDir(), "objects.json")
	sandbox.Must(l, os.WriteFile(path, []byte(manifest.String()), 0o600))
	s.member.Create(objects...)

	var run string
	costs := l.compare(job{prepare: func() { _, run = s.delete() }, verify: func() { s.mustHave(count) }},
		contender{"fleetsweep restore", func() cost { return s.restore(run) }},
		l.kubectl(s.fleet, "kubectl create -f", "kubectl create -f "+path))
	l.atLeast("kubectl / fleetsweep", ratio(costs[1].wall, costs[0].wall), 5)
}

func backupMemory(l *lab) {
	var deletes, restores []cost
	for _, count := range []int{l.size(200, 2), l.size(2000, 4)} {
		l.within(func(l *lab) {
			s := l.newSavedScene()
			s.member.Create(savedObjects(count, 96<<10)...)
			deleted, run := s.delete()
			restored := s.restore(run)
			s.mustHave(count)
			archive, err := os.Stat(l.loadReport(run).LastRun().Backup.File)
			sandbox.Must(l, err)
			fmt.Printf("an archive of %d MiB: the run peaks at %d MiB, and the restore at %d MiB\n",
				archive.Size()/mebibyte, deleted.peakBytes/mebibyte, restored.peakBytes/mebibyte)
			deletes, restores = append(deletes, deleted), append(restores, restored)
		})
	}
	l.atMost("the run's peak with ten times the archive", float64(deletes[1].peakBytes)/float64(deletes[0].peakBytes), 1.5)
	l.atMost("the restore's peak with ten times the archive", float64(restores[1].peakBytes)/float64(restores[0].peakBytes), 1.5)
}
