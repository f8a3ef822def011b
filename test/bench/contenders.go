package main

import (
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/fleet/report"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

// fleet is the same members in two forms: Secrets on a hub for fleetsweep, and files for the peers.
type fleet struct {
	hub         *sandbox.Cluster
	env         []string
	members     []sandbox.Access
	folder      string
	kubeconfigs []string
}

func memberName(i int) string { return fmt.Sprintf("member-%04d", i) }

// newFleet registers members as trials, in a namespace of their own on the shared hub.
func (l *lab) newFleet(members ...sandbox.Access) *fleet {
	f := &fleet{hub: l.pool.SharedHub(l), members: members, folder: l.TempDir()}
	f.env = []string{"KUBECONFIG=" + f.hub.KubeconfigFile(l)}
	secrets := make([]*sandbox.Object, len(members))
	for i, member := range members {
		secrets[i] = sandbox.MemberSecret(memberName(i), member, "kyma-project.io/broker-plan-name=trial")
		path := filepath.Join(f.folder, memberName(i))
		sandbox.Must(l, os.WriteFile(path, member.Kubeconfig(), 0o600))
		f.kubeconfigs = append(f.kubeconfigs, path)
	}
	f.hub.Create(secrets...)
	return f
}

// sweep measures a fleetsweep command that writes a report, and checks that report and the exit code.
func (l *lab) sweep(f *fleet, want report.Summary, args ...string) (c cost, reportPath string) {
	exitCode := 0
	if want.Unfinished() > 0 {
		exitCode = 1
	}
	reportPath = filepath.Join(l.TempDir(), "report.json")
	c, _ = l.measure(f.env, exitCode, slices.Concat([]string{l.programs.fleetsweep, args[0], "--report", reportPath}, args[1:])...)
	if got := l.loadReport(reportPath).Summary; !maps.Equal(got, want) {
		l.Fatalf("fleetsweep %s: outcomes are %v, not %v", strings.Join(args, " "), got, want)
	}
	return c, reportPath
}

func (l *lab) loadReport(path string) *report.Report {
	loaded, err := report.Load(path)
	sandbox.Must(l, err)
	return loaded
}

// fleetsweep is `fleetsweep run ARGS --all --yes`, which has to give every member the outcome.
func (l *lab) fleetsweep(f *fleet, outcome result.Outcome, args ...string) contender {
	return contender{"fleetsweep", func() cost {
		c, _ := l.sweep(f, report.Summary{outcome: len(f.members)}, slices.Concat([]string{"run"}, args, []string{"--all", "--yes"})...)
		return c
	}}
}

func (c contender) named(name string) contender {
	c.name = name
	return c
}

// peer is a method of test/bench/peer.
func (l *lab) peer(f *fleet, method string, flags ...string) contender {
	return contender{method, func() cost {
		c, _ := l.measure(nil, 0, slices.Concat([]string{l.programs.peer}, flags, []string{method}, f.kubeconfigs)...)
		return c
	}}
}

// kubectl is a shell script that runs for each member, 32 at once, with KUBECONFIG set and a warm discovery cache.
func (l *lab) kubectl(f *fleet, name, script string) contender {
	cache := l.TempDir()
	env := []string{"KUBECACHEDIR=" + cache, "PATH=" + filepath.Dir(l.programs.kubectl) + string(filepath.ListSeparator) + os.Getenv("PATH")}
	l.measure(env, 0, l.programs.kubectl, "--kubeconfig", f.kubeconfigs[0], "api-resources")
	// The cache has a folder for each address, and all members have the same kinds.
	folder := func(member sandbox.Access) string {
		address, err := url.Parse(member.URL)
		sandbox.Must(l, err)
		return filepath.Join(cache, "discovery", address.Hostname()+"_"+address.Port())
	}
	for _, member := range f.members[1:] {
		sandbox.Must(l, os.Symlink(folder(f.members[0]), folder(member)))
	}
	const forEach = `script=$1; shift; printf '%s\0' "$@" | xargs -0 -n 1 -P 32 sh -ec "export KUBECONFIG=\"\$0\"; $script"`
	return contender{name, func() cost {
		c, _ := l.measure(env, 0, slices.Concat([]string{"sh", "-c", forEach, "sh", script}, f.kubeconfigs)...)
		return c
	}}
}
