package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"filippo.io/age"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admission/v1"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

const restoreDeleteSecrets = "\n- {name: secrets, settle: 0s, delete: [{resource: secrets, namespaces: [default]}]}"

// newRestoreScene is a member without controllers.
func newRestoreScene(t *testing.T) ruleScene {
	s := ruleScene{newFixture(t, 1)}
	s.member.Install(ruleWidgetCRD)
	return s
}

func (s ruleScene) addSecret(name string) {
	s.add("Secret", "default/"+name, "", "stringData: {password: "+restorePassword+"}")
}

func TestBackupIsMadeOnlyWhereAskedAndNeeded(t *testing.T) {
	t.Parallel()
	s := newRestoreScene(t)
	savesNothing := func(run ruleRun) {
		t.Helper()
		files, err := os.ReadDir(filepath.Dir(run.reportPath))
		require.NoError(t, err)
		assert.Len(t, files, 1)
		assert.NoDirExists(t, filepath.Join(s.cli.Home, ".config", "fleetsweep"))
		assert.Contains(t, s.restore(run).exits(2).Stderr, "nothing to restore")
	}

	mark := s.member.Mark()
	savesNothing(s.sweep(restoreDeleteSecrets).ends(result.Clean))
	with := s.member.AuditSince(mark).Strings()
	mark = s.member.Mark()
	s.sweep(restoreDeleteSecrets, "--no-backup").ends(result.Clean)
	assert.ElementsMatch(t, s.member.AuditSince(mark).Strings(), with, "a clean member gets no request for the backup")

	s.addSecret("a")
	savesNothing(s.sweep(restoreDeleteSecrets, "--no-backup").ends(result.Deleted))

	s.addSecret("a")
	policy, err := os.ReadFile(s.policy(restoreDeleteSecrets))
	require.NoError(t, err)
	without := s.cli.WriteFile("without.yaml", strings.Replace(string(policy), "spec:", "spec:\n  backup: false", 1))
	savesNothing(ruleRun{s.run("run", without, "--all", "--yes")}.ends(result.Deleted))
	s.run("run", without, "--all", "--yes", "--backup", "--no-backup").exits(2)

	// No backup, no write.
	s.addSecret("a")
	mark = s.member.Mark()
	failed := ruleRun{s.run("run", without, "--all", "--yes", "--backup", "--backup-key", filepath.Join(without, "key"))}
	failed.ends(result.Failed).because(result.CauseBackup, "cannot make a backup key")
	assert.Empty(t, s.member.AuditSince(mark).Writes().Strings())

	saved := s.retry(failed, "--backup-retention", "1ms").ends(result.Deleted)
	s.restore(saved).ends(result.Restored)
	lasting := s.sweep(restoreDeleteSecrets).ends(result.Deleted)
	assert.NoFileExists(t, saved.archive(), "a later run removes what has expired, wherever it lies")
	assert.Contains(t, s.restore(saved).exits(2).Stderr, "expired")
	s.sweep(restoreDeleteSecrets, "--backup-retention", "1ms").ends(result.Clean)
	assert.FileExists(t, lasting.archive())
}

func TestRestoreRefusesBeforeAnyWrite(t *testing.T) {
	t.Parallel()
	s := newRestoreScene(t)
	s.addSecret("a")
	s.addSecret("b")
	team, err := age.GenerateHybridIdentity()
	require.NoError(t, err)
	other, err := age.GenerateHybridIdentity()
	require.NoError(t, err)
	assert.NotContains(t, s.sweep(restoreDeleteSecrets, "--backup-recipient", team.String()).exits(2).Stderr, team.String())
	run := s.sweep(restoreDeleteSecrets, "--backup-recipient", team.Recipient().String()).ends(result.Deleted)
	key, mark := "--backup-key="+s.cli.WriteFile("team.key", team.String()), s.member.Mark()
	refuses := func(want string, flags ...string) {
		t.Helper()
		assert.Contains(t, s.restore(run, flags...).exits(2).Stderr, want)
	}

	refuses("cannot read the backup key")
	refuses("encrypted for another key", "--backup-key", s.cli.WriteFile("other.key", other.String()))
	refuses("no saved object matches", key, "--name", "c")
	refuses("has no member", key, "--cluster", "member-2")
	whole, err := os.ReadFile(run.archive())
	require.NoError(t, err)
	for _, damaged := range [][]byte{whole[:len(whole)/2], []byte(strings.Replace(string(whole), "--- ", "--- A", 1)), nil} {
		require.NoError(t, os.WriteFile(run.archive(), damaged, 0o600))
		refuses("is damaged", key)
	}
	require.NoError(t, os.Remove(run.archive()))
	refuses("is missing", key)

	// The report and its archive can be moved together.
	text, err := os.ReadFile(run.reportPath)
	require.NoError(t, err)
	s.cli.WriteFile("copy/"+filepath.Base(run.archive()), string(whole))
	run.reportPath = s.cli.WriteFile("copy/renamed.json", string(text))
	assert.Contains(t, s.run("restore", run.reportPath, key).exits(2).Stderr, "--yes")
	s.restore(run, key, "--max-objects", "1").ends(result.Blocked).because(result.CauseMaxObjects)
	s.hub.Register(s.member.Name, s.member.Endpoints(1, 0)[0].Access)
	s.restore(run, key).ends(result.Blocked).because(result.CauseWrongCluster)
	s.hub.Register(s.member.Name, s.member.Access, "fleetsweep.io/keep=true")
	declined := s.cli.StartOnTerminal("restore", run.reportPath, key)
	declined.WaitForOutput("[y/N]")
	declined.Type("n\n")
	assert.Contains(t, declined.Wait().Stdout, "2 Secret")
	assert.Empty(t, s.member.AuditSince(mark).Writes().Strings())

	// What exists is not overwritten, and a refusal does not quote the Secret.
	theirs := s.add("Secret", "default/a", "", "stringData: {password: theirs}")
	s.member.AddWebhook(sandbox.Webhook{Name: "echo", Resource: "secrets", Operations: "CREATE", Deny: func(r *admissionv1.AdmissionRequest) string {
		return string(r.Object.Raw)
	}})
	denied := s.restore(run, key).ends(result.Blocked).because(result.CauseWebhookDenied)
	assert.Contains(t, s.run("retry", denied.reportPath, "--yes").exits(2).Stderr, "restore")
	s.member.Delete("validatingwebhookconfigurations", "echo")
	s.member.AwaitWebhooks()

	agreed := s.cli.StartOnTerminal("restore", run.reportPath, key)
	agreed.WaitForOutput("[y/N]")
	agreed.Type("y\n")
	require.Zero(t, agreed.Wait().Code)
	assert.True(t, s.member.Alive("secrets", "default/b"))
	assert.Equal(t, theirs.GetResourceVersion(), s.member.Get("secrets", "default/a").GetResourceVersion())
	s.hasNoLeak(run.invocation, denied.invocation)
}

func TestRestoreSaysThatACRDHasGoneSince(t *testing.T) {
	t.Parallel()
	s := newRestoreScene(t)
	s.add("Widget", "default/a", "")
	run := s.sweep(ruleDeleteWidgets).ends(result.Deleted)
	s.sweep("\n- {name: crd, settle: 0s, delete: [{resource: crds, names: [" + ruleWidgets + "]}]}").ends(result.Deleted)

	s.restore(run, "--wait", "0s").ends(result.Blocked).because(result.CauseDeletedSince, "install or restore its CRD")
	s.member.Install(ruleWidgetCRD)
	s.restore(run).ends(result.Restored)
}

func TestRestoreBringsBackTheVersionThatWasDeleted(t *testing.T) {
	t.Parallel()
	s := newRestoreScene(t)
	s.add("Widget", "default/once", "", "spec: {size: 0}")
	s.beforeFirstWrite(func(key string) { s.member.Patch(ruleWidgets, key, `{"spec":{"size":1}}`) })
	run := s.sweep(ruleDeleteWidgets).ends(result.Deleted)
	s.hub.Register(s.member.Name, s.member.Access)
	s.restore(run).ends(result.Restored)
	assert.EqualValues(t, map[string]any{"size": int64(1)}, s.member.Get(ruleWidgets, "default/once").Object["spec"])
}

func TestRestoreFollowsRetriesAndJournalsAndRevertsEdits(t *testing.T) {
	t.Parallel()
	s := newRestoreScene(t)
	for _, name := range []string{"stays", "goes"} {
		s.add("Widget", "default/"+name, "labels: {tier: gold}, "+ruleHeld)
	}
	s.add("Widget", "default/stuck", ruleHeld)
	s.addSecret("a")
	state := func() clusterState {
		state := stateOf(s.member, func(o *sandbox.Object) bool { return o.GetNamespace() == "default" }, ruleWidgets, "secrets")
		for _, o := range state {
			delete(o.Object, "managers")
		}
		return state
	}
	before := state()

	const steps = `
- {name: mark, mark: [{resource: widgets.example.com, names: [stays, goes], namespaces: [default]}], labels: {tier: none, new: x}, annotations: {a: b}}
- {name: release, release: [{resource: widgets.example.com, names: [stays, goes], namespaces: [default]}], finalizers: [example.com/cleanup]}
- name: widgets
  delete: [{resource: widgets.example.com, names: [goes, stuck], namespaces: [default]}]
  force: {finalizers: [example.com/cleanup]}` + restoreDeleteSecrets
	first := s.sweep(steps, "--wait", "0s").ends(result.Stuck)
	s.restore(first, "--name", "stuck", "--include", "operated", "--wait", "0s").ends(result.Stuck).because(result.CauseTerminating)

	// The retry is killed once the server has deleted the Secret.
	var running atomic.Pointer[sandbox.Process]
	link := s.intercept(func(x *sandbox.Exchange) {
		if x.Is("delete", "secrets") {
			x.ForwardThen(func(int) { running.Load().Kill() })
		}
	})
	killed := s.start("retry", first.reportPath, "--yes", "--force", "--wait", "0s")
	running.Store(killed.process)
	killed.wait().exits(-1)
	require.NoFileExists(t, killed.reportPath)
	require.Len(t, state(), 1)

	// So is the first restore, between the creating and the completing of an object.
	link.SetHook(func(x *sandbox.Exchange) {
		if x.Is("create", "secrets") {
			x.ForwardThen(func(int) { running.Load().Kill() })
		}
	})
	cut := s.start("restore", killed.reportPath, "--yes")
	running.Store(cut.process)
	cut.wait().exits(-1)
	link.SetHook(nil)

	partial := s.restore(ruleRun{killed}).ends(result.Restored)
	assert.Equal(t, ruleFates{
		"Secret default/a": result.ObjectRestored, "Widget default/stays": result.ObjectRestored,
		"Widget default/goes": result.ObjectRestored, "Widget default/stuck": result.ObjectOmitted,
	}, partial.fates())
	s.restore(ruleRun{killed}, "--include", "operated").ends(result.Restored)
	assert.Equal(t, before, state())
	assert.NotContains(t, fmt.Sprint(s.member.Get("secrets", "default/a").GetManagedFields()), "fleetsweep")
	s.restore(ruleRun{killed}, "--include", "operated").ends(result.Clean)
	s.hasNoLeak(first.invocation, killed, cut, partial.invocation)
}
