package e2e

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/fleet/report"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

// fixture is a hub, members that are registered on it, and a fleetsweep whose KUBECONFIG leads to that hub.
type fixture struct {
	t   *testing.T
	hub *sandbox.Cluster
	// members are named member-1, member-2, … and member is the first of them.
	members []*sandbox.Cluster
	member  *sandbox.Cluster
	cli     *sandbox.CLI
}

// newFixture leases members, and a namespace on the shared hub. Each member is registered with the labels, which are
// "key=value". The caller calls t.Parallel first.
func newFixture(t *testing.T, members int, labels ...string) *fixture {
	t.Helper()
	leased := pool.Lease(t, members)
	return assembleFixture(t, pool.SharedHub(t), leased, labels)
}

// newFixtureWithOwnHub is newFixture with a whole server for the hub; the members' Secrets are in "default".
func newFixtureWithOwnHub(t *testing.T, members int, labels ...string) *fixture {
	t.Helper()
	leased := pool.Lease(t, members+1)
	hub := leased[members]
	hub.Name = "hub"
	return assembleFixture(t, hub, leased[:members], labels)
}

func assembleFixture(t *testing.T, hub *sandbox.Cluster, members []*sandbox.Cluster, labels []string) *fixture {
	t.Helper()
	f := &fixture{t: t, hub: hub, members: members, cli: sandbox.NewCLI(t)}
	if len(members) > 0 {
		f.member = members[0]
	}
	for _, member := range members {
		hub.Register(member.Name, member.Access, labels...)
	}
	f.useHub(hub.Access)
	return f
}

// useHub sets how later commands reach the hub: through a link, say, or as another user.
func (f *fixture) useHub(access sandbox.Access) {
	f.t.Helper()
	f.cli.Env = append(f.cli.Env, "KUBECONFIG="+access.KubeconfigFile(f.t))
}

// invocation is one command. Its Result is set once wait has returned.
type invocation struct {
	sandbox.Result
	t          *testing.T
	process    *sandbox.Process
	reportPath string
}

// start starts fleetsweep. A command that writes a report gets a new --report, unless args have one.
func (f *fixture) start(args ...string) *invocation {
	f.t.Helper()
	run := &invocation{t: f.t}
	if i := slices.Index(args, "--report"); i >= 0 && i+1 < len(args) {
		run.reportPath = args[i+1]
	} else if len(args) > 0 && slices.Contains([]string{"plan", "run", "apply", "retry"}, args[0]) {
		run.reportPath = filepath.Join(f.t.TempDir(), "report.json")
		args = slices.Concat(args, []string{"--report", run.reportPath})
	}
	run.process = f.cli.Start(args...)
	return run
}

// run runs fleetsweep to its end.
func (f *fixture) run(args ...string) *invocation {
	f.t.Helper()
	return f.start(args...).wait()
}

func (i *invocation) wait() *invocation {
	i.t.Helper()
	i.Result = i.process.Wait()
	return i
}

// exits stops the test, showing all output, unless the command ended with this code.
func (i *invocation) exits(code int) *invocation {
	i.t.Helper()
	require.Equal(i.t, code, i.Code, "%s", i.Result)
	return i
}

// report reads the report that the command wrote, or its journal if it was killed or is still running.
func (i *invocation) report() *report.Report {
	i.t.Helper()
	loaded, err := report.Load(i.reportPath)
	require.NoError(i.t, err, "%s", i.Result)
	return loaded
}

// cluster returns a member's entry in the report.
func (i *invocation) cluster(name string) result.Cluster {
	i.t.Helper()
	clusters := i.report().Clusters
	at := slices.IndexFunc(clusters, func(c result.Cluster) bool { return c.Name == name })
	require.GreaterOrEqual(i.t, at, 0, "the report has no member %s: %s", name, i.Result)
	return clusters[at]
}

// outcomes returns each member's outcome in the report, by name.
func (i *invocation) outcomes() map[string]result.Outcome {
	i.t.Helper()
	outcomes := map[string]result.Outcome{}
	for _, c := range i.report().Clusters {
		outcomes[c.Name] = c.Outcome
	}
	return outcomes
}
