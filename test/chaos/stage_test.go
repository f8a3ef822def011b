package chaos

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fleetsweep/fleetsweep/fleet/report"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

const (
	plugs   = "plugs.example.com"
	sockets = "sockets.example.com"

	// An operator takes liveFinalizer off; nobody takes the others off, and only deadFinalizer may be forced.
	liveFinalizer    = "example.com/live"
	deadFinalizer    = "example.com/dead"
	foreignFinalizer = "other.example/hold"

	webhookName = "plug-operator"
	faultedRuns = 3
)

const policy = `
apiVersion: fleetsweep.io/v1
kind: Policy
metadata: {name: unplug}
spec:
  steps:
    - name: plugs
      delete: [{resource: plugs.example.com, selector: sweep=yes}]
      settle: 0s
      record: {id: .spec.id}
      force: {finalizers: [example.com/*], webhooks: [plug-operator]}
    - name: sockets
      delete: [{resource: sockets.example.com, selector: sweep=yes}]
      settle: 0s
      record: {id: .spec.id}
      force: {finalizers: [example.com/*]}
`

// stage is one member and its hub, which schedule after schedule is played on.
type stage struct {
	hub, member *sandbox.Cluster
	// users take turns in the member's Secret.
	users [2]sandbox.Access
	tally *tally
}

func newStage(t *testing.T, tally *tally) *stage {
	t.Helper()
	s := &stage{member: pool.Lease(t, 1)[0], hub: pool.SharedHub(t), tally: tally}
	s.member.Install(sandbox.CRD{Name: plugs, Kind: "Plug"}, sandbox.CRD{Name: sockets, Kind: "Socket"})
	for _, resource := range []string{plugs, sockets} {
		s.member.Operate(sandbox.Operator{Resource: resource, Finalizer: liveFinalizer, Delay: 20 * time.Millisecond})
	}
	for i := range s.users {
		s.users[i] = s.member.NewUser(sandbox.Allow("*", "*", "*"))
	}
	return s
}

// play runs one schedule: a few runs under faults, and then retries without any, which must finish the job.
func (s *stage) play(t *testing.T, seed int64) {
	t.Helper()
	rng := rand.New(rand.NewPCG(uint64(seed), 0))
	w := newWorld(t, s.member.For(t), rng)
	f := newFaults(s.hub.For(t), w.member, s.users, s.tally)
	cli := sandbox.NewCLI(t)
	cli.Env = append(cli.Env, "KUBECONFIG="+f.hubLink.KubeconfigFile(t))

	command, runs := []string{"run", cli.WriteFile("policy.yaml", policy), "--all"}, 0
	invoke := func(schedule []fault, force bool, flags ...string) *report.Report {
		runs++
		path := filepath.Join(cli.Home, fmt.Sprintf("report-%d.json", runs))
		args := slices.Concat(command, flags, []string{"--yes", "--report", path})
		if force {
			args = append(args, "--force")
		}
		mark := w.member.Mark()
		ended := f.run(cli, args, schedule)
		t.Logf("faults %v\n%s", schedule, ended)
		require.NotContains(t, ended.Stdout+ended.Stderr, "panic:")

		r, err := report.Load(path)
		if err != nil {
			require.Contains(t, []int{2, -1, 130}, ended.Code, "a run that started leaves a report or a journal: %v", err)
			require.Empty(t, w.member.AuditSince(mark).Writes().Strings(), "no journal, no write")
			return nil
		}
		w.judge(r, ended.Code, force, w.member.AuditSince(mark))
		w.judgeBackup(cli, path)
		command = []string{"retry", path}
		return r
	}

	if rng.IntN(4) == 0 {
		plan := filepath.Join(cli.Home, "plan.json")
		planned := f.run(cli, []string{"plan", command[1], "--all", "--report", plan}, nil)
		require.Zero(t, planned.Code, "%s", planned)
		command = []string{"apply", plan}
	}
	for range 1 + rng.IntN(faultedRuns) {
		invoke(newSchedule(rng), rng.IntN(3) > 0, "--wait", []string{"0s", "150ms"}[rng.IntN(2)], "--connect-timeout", "400ms")
	}
	w.judgeLeftovers(invoke(nil, true, "--wait", "0s"))
	w.releaseForeign()
	last := invoke(nil, true, "--wait", "0s")
	require.NotNil(t, last)
	require.True(t, last.Clusters[0].Outcome.Finished(), "a retry without faults finishes the job: %+v", last.Clusters[0])
	w.restore(f, cli, rng, command[1])
	w.clear()
}
