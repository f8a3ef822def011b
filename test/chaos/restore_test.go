package chaos

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"

	"github.com/stretchr/testify/require"

	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

// judgeBackup checks that all that a run has deleted, or begun to, can be read from the archives of its report.
func (w *world) judgeBackup(cli *sandbox.CLI, report string) {
	w.t.Helper()
	present := w.present()
	deleted := slices.DeleteFunc(slices.Clone(w.things), func(t thing) bool {
		now := present[t.GetName()]
		return now != nil && now.GetDeletionTimestamp() == nil
	})
	if len(deleted) == 0 {
		return
	}
	printed := cli.Run("restore", report, "--include", "operated", "-o", "yaml")
	require.Zero(w.t, printed.Code, "%s", printed)
	saved := map[string]*sandbox.Object{}
	for _, o := range sandbox.Parse(w.t, printed.Stdout) {
		saved[o.GetName()] = o
	}
	for _, thing := range deleted {
		w.judgeCopy(thing, saved[thing.GetName()], "is deleted, and not in the backup")
	}
}

func (w *world) judgeCopy(original thing, duplicate *sandbox.Object, missing string) {
	w.t.Helper()
	require.NotNil(w.t, duplicate, "%s %s", original.GetName(), missing)
	require.Equal(w.t, original.Object.Object["spec"], duplicate.Object["spec"])
	require.Equal(w.t, original.GetLabels(), duplicate.GetLabels())
	// The foreign finalizer may have been taken off before the object was deleted.
	taken := func(finalizer string) bool { return w.released && finalizer == foreignFinalizer }
	require.ElementsMatch(w.t, slices.DeleteFunc(original.GetFinalizers(), taken), slices.DeleteFunc(duplicate.GetFinalizers(), taken), original.GetName())
}

// restore brings everything back: under faults, and then without any, which must finish the job.
func (w *world) restore(f *faults, cli *sandbox.CLI, rng *rand.Rand, report string) {
	w.t.Helper()
	w.removeWebhook()
	if !slices.ContainsFunc(w.things, func(t thing) bool { return !t.protected }) {
		return
	}
	for i, schedule := range [][]fault{newSchedule(rng), newSchedule(rng), nil} {
		args := []string{"restore", report, "--include", "operated", "--yes", "--report", filepath.Join(cli.Home, fmt.Sprintf("restore-%d.json", i))}
		if schedule != nil {
			args = append(args, "--wait", "0s", "--connect-timeout", "400ms")
		}
		ended := f.run(cli, args, schedule)
		w.t.Logf("faults %v\n%s", schedule, ended)
		require.NotContains(w.t, ended.Stdout+ended.Stderr, "panic:")
		if schedule != nil && ended.Code != 0 {
			continue
		}
		require.Zero(w.t, ended.Code, "a restore without faults finishes the job")
		w.judgeRestored()
		return
	}
}

func (w *world) judgeRestored() {
	w.t.Helper()
	present := w.present()
	for _, thing := range w.things {
		now := present[thing.GetName()]
		w.judgeCopy(thing, now, "is not restored")
		require.Equal(w.t, thing.protected, now.GetResourceVersion() == thing.GetResourceVersion(), thing.GetName())
		require.Equal(w.t, thing.GetManagedFields()[0].Manager, now.GetManagedFields()[0].Manager, "%s was left incomplete", thing.GetName())
	}
}
