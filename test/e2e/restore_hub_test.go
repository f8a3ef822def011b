package e2e

import (
	"path/filepath"
	"syscall"
	"testing"

	"filippo.io/age"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"

	v1 "github.com/fleetsweep/fleetsweep/fleet/api/v1"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

func TestControllerSavesOnlyWithAPublicKey(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	archives := func() []string {
		found, err := filepath.Glob(f.hubReportPath("*.backup"))
		require.NoError(t, err)
		return found
	}

	keyless := f.startHub()
	hubLitter(f.member, "unsaved")
	f.applySweep(hubRun + ", history: 1, wait: 0s")
	condition := meta.FindStatusCondition(f.awaitRun(1).Conditions, v1.ConditionBackup)
	assert.Equal(t, "NoRecipient", condition.Reason)
	assert.Contains(t, condition.Message, "Nothing is saved")
	assert.Empty(t, archives())
	keyless.Signal(syscall.SIGTERM)
	keyless.Wait()

	team, err := age.GenerateHybridIdentity()
	require.NoError(t, err)
	f.startHub("--backup-recipient", team.Recipient().String())
	saved, held := hubLitter(f.member, "saved"), hubLitter(f.member, "held", "example.com/held")
	assert.True(t, meta.IsStatusConditionTrue(f.runSweep(2).Conditions, v1.ConditionBackup))

	// The retry's report is the only one left, and still needs the first archive.
	hubRelease(f.member, held)
	f.annotateSweep(v1.RetryAnnotation, "again")
	first := f.hubReportPath(f.awaitRun(3).LastRun.Continues)
	sandbox.Eventually(t, "the first report has left the history", func() bool {
		found, _ := filepath.Glob(first)
		return len(found) == 0
	})
	f.run("restore", f.hubReportPath("latest.json"), "--yes", "--name", "saved", "--backup-key", f.cli.WriteFile("team.key", team.String())).exits(0)
	assert.True(t, f.member.Alive("configmaps", saved))
	assert.NoDirExists(t, filepath.Join(f.cli.Home, ".config", "fleetsweep"))

	f.member.Delete("configmaps", saved)
	f.runSweep(4)
	sandbox.Eventually(t, "the archive has gone with its reports", func() bool { return len(archives()) == 0 })
}
