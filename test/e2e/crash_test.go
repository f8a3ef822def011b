package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/fleet/report"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

const crashValves = "valves.example.com"

// crashPolicy forces its way past a dead webhook and a dead operator, and then deletes the member's own record.
const crashPolicy = `
apiVersion: fleetsweep.io/v1
kind: Policy
metadata: {name: retire}
spec:
  steps:
    - name: valves
      delete: [{resource: valves.example.com, all: true}]
      settle: 0s
      record: {id: .spec.id}
      force: {finalizers: [example.com/drain], webhooks: [valve-operator]}
    - name: record
      on: hub
      delete: [{resource: secrets, namespaces: [%s], names: [member-1]}]
      settle: 0s
`

func newCrashFixture(t *testing.T) (f *fixture, args []string) {
	t.Helper()
	f = newFixture(t, 1)
	f.member.Install(sandbox.CRD{Name: crashValves, Kind: "Valve"})
	f.member.AddWebhook(sandbox.Webhook{Name: "valve-operator", Resource: crashValves, Operations: "UPDATE"})
	policy := f.cli.WriteFile("retire.yaml", fmt.Sprintf(crashPolicy, f.hub.Namespace))
	return f, []string{"run", policy, "--all", "--yes", "--force", "--wait", "0s"}
}

func (f *fixture) addValves() {
	for _, name := range []string{"in", "out"} {
		valve := sandbox.With(sandbox.NewObject("example.com/v1", "Valve", "default", name), "id-"+name, "spec", "id")
		valve.SetFinalizers([]string{"example.com/drain"})
		f.member.Create(valve)
	}
}

// requireForcedValvesOnRecord checks that no valve has gone without a decision that identifies it.
func (f *fixture) requireForcedValvesOnRecord(path string) {
	f.t.Helper()
	r, err := report.Load(path)
	require.NoError(f.t, err)
	recorded := map[string]bool{}
	for _, d := range r.Clusters[0].Decisions {
		recorded[d.LeftBehind["id"]] = recorded[d.LeftBehind["id"]] || d.Action == result.ActionForced
	}
	for _, name := range []string{"in", "out"} {
		require.True(f.t, f.member.Exists(crashValves, "default/"+name) || recorded["id-"+name], "valve %s was forced without a record", name)
	}
}

func (f *fixture) requireRetryRetires(path string) {
	f.t.Helper()
	f.requireForcedValvesOnRecord(path)
	retry := f.run("retry", path, "--yes", "--force", "--wait", "0s").exits(0)
	require.Equal(f.t, result.Forced, retry.cluster("member-1").Outcome)
	f.requireForcedValvesOnRecord(retry.reportPath)
	require.Empty(f.t, f.member.Keys(crashValves))
	require.True(f.t, f.hub.Gone("secrets", "member-1"))
	require.NotContains(f.t, fmt.Sprint(f.member.Get("validatingwebhookconfigurations", "valve-operator").Object["webhooks"]), "fleetsweep")
}

// karmada-io/karmada#4779
func TestRetryFinishesARunKilledAfterAnyWrite(t *testing.T) {
	t.Parallel()
	f, args := newCrashFixture(t)
	var (
		writesLeft atomic.Int64
		victim     = make(chan *sandbox.Process, 1)
	)
	killer := func(x *sandbox.Exchange) {
		if x.IsWrite() && writesLeft.Add(-1) == 0 {
			x.ForwardThen(func(int) { (<-victim).Kill() })
		}
	}
	link := f.member.Link(killer)
	f.useHub(f.hub.Link(killer).Access)

	for nth := int64(1); ; nth++ {
		f.addValves()
		f.hub.Register("member-1", link.Access)
		writesLeft.Store(nth)
		run := f.start(args...)
		victim <- run.process
		if run.wait().Code == 0 {
			require.Greater(t, nth, int64(7), "deletes, refused patches, the bypass, patches, the record and the undo")
			return
		}
		require.NoFileExists(t, run.reportPath)

		journal, err := os.OpenFile(report.JournalPath(run.reportPath), os.O_APPEND|os.O_WRONLY, 0)
		require.NoError(t, err)
		_, err = journal.WriteString(`{"cluster":"member-1","decisions":[{"kind":"Val`)
		require.NoError(t, err)
		require.NoError(t, journal.Close())
		f.requireRetryRetires(run.reportPath)
	}
}

// A limit on the size of files fails a write part-way, as a full disk does, and needs no privilege.
func TestRetryFinishesARunWhoseDiskFilledUp(t *testing.T) {
	t.Parallel()
	f, args := newCrashFixture(t)
	shell := sandbox.NewRunner(t, "sh")
	shell.Env = f.cli.Env
	var cutShort int
	for blocks := 1; ; blocks += 2 {
		f.addValves()
		f.hub.Register("member-1", f.member.Access)
		path, mark := filepath.Join(t.TempDir(), "report.json"), f.member.Mark()
		script := "ulimit -f " + strconv.Itoa(blocks) + `; "$@" 2>&1 | cat; exit 0`
		ran := shell.Run(append([]string{"-c", script, "sh", f.cli.Program, "--report", path}, args...)...)

		r, err := report.Load(path)
		if err != nil {
			require.Empty(t, f.member.AuditSince(mark).Writes().Strings(), "no journal, no write: %s", ran)
			f.run(args...).exits(0)
			continue
		}
		if r.Clusters[0].Outcome.Finished() {
			require.Greater(t, cutShort, 3)
			f.requireForcedValvesOnRecord(path)
			return
		}
		cutShort++
		f.requireRetryRetires(path)
	}
}
