package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetsweep/fleetsweep/executor/result"
	v1 "github.com/fleetsweep/fleetsweep/fleet/api/v1"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

// No operator runs. One instance has no finalizer, so it goes without force and lives on in BTP too.
func TestBTPIDsOfWhatASweepLeavesAreInItsOrphanRecords(t *testing.T) {
	t.Parallel()
	f := newFixtureWithOwnHub(t, 1, btpTrial)
	unasked := sandbox.BTPInstance("shop", "unasked")
	unasked.SetFinalizers(nil)
	f.member.InstallBTP()
	f.member.Create(unasked, sandbox.BTPInstance("shop", "db"), sandbox.BTPBinding("shop", "login", "db"))
	f.startHub()
	f.applySweep(`policy: {name: btp-cleanup, set: {active: "true"}}, all: true, mode: run, maxClusters: 1, schedule: "@yearly", wait: 100ms`)
	require.Equal(t, hubSummary{result.Stuck: 1}, f.runSweep(1).Summary)
	assert.Empty(t, f.hub.Keys(hubOrphans))

	f.run("retry", "sweep/tidy", "--cluster", f.member.Name, "--force", "--reason", "expired", "--wait", "0s", "--yes").exits(0)

	f.awaitStatus("three orphans", func(s *v1.SweepStatus) bool { return s.Orphans == 3 })
	ids := map[string]map[string]string{}
	for _, o := range f.hub.List(hubOrphans) {
		record := hubDecode[v1.OrphanRecord](f, &o).Spec
		assert.EqualValues(t, f.member.ID(), record.ClusterID)
		for _, forced := range record.Forced {
			ids[forced.Name] = forced.LeftBehind
		}
		for _, leftover := range record.Leftovers {
			ids[leftover.Name] = leftover.IDs
		}
	}
	assert.Subset(t, ids["login"], map[string]string{"bindingID": "binding-login", "instanceID": "instance-db", "subaccountID": "subaccount-1"})
	assert.Subset(t, ids["db"], map[string]string{"instanceID": "instance-db", "subaccountID": "subaccount-1"})
	assert.Subset(t, ids["unasked"], map[string]string{"instanceID": "instance-unasked", "subaccountID": "subaccount-1"})
	listed := f.run("report", "sweep/tidy", "--left-behind", "-o", "csv").exits(0).Stdout
	for _, id := range []string{"binding-login", "instance-db", "instance-unasked"} {
		assert.Contains(t, listed, id)
	}
	assert.Empty(t, btpObjects(f.member))
}
