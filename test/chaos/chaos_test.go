// Package chaos runs seeded schedules of faults and changes against real API servers, and judges each command by the
// state of the cluster and by its audit log.
//
// CHAOS_SCHEDULES sets how many schedules run, and CHAOS_SEED the first seed. A failure names its seed.
package chaos

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

// Each server runs one schedule at a time, since a schedule may restart it. A schedule spends much of its time waiting,
// so a long campaign repays the start of more servers.
const (
	fewServers, manyServers = 4, 6
	longCampaign            = 100
)

var pool = sandbox.NewPool(manyServers)

func TestMain(m *testing.M) { os.Exit(pool.RunTests(m)) }

func setting(t *testing.T, name, fallback string) int64 {
	t.Helper()
	value, err := strconv.ParseInt(cmp.Or(os.Getenv(name), fallback), 10, 64)
	require.NoError(t, err, name)
	return value
}

func TestFaults(t *testing.T) {
	first, count := setting(t, "CHAOS_SEED", "1"), setting(t, "CHAOS_SCHEDULES", "16")
	var (
		taken atomic.Int64
		tally tally
	)
	t.Cleanup(func() { t.Logf("%d schedules: %s", count, &tally) })
	servers := min(fewServers, count)
	if count >= longCampaign {
		servers = manyServers
	}
	for i := range servers {
		t.Run(fmt.Sprint("server-", i), func(t *testing.T) {
			t.Parallel()
			member := pool.Lease(t, 1)[0]
			stage := newStage(t, member, &tally)
			for n := taken.Add(1) - 1; n < count; n = taken.Add(1) - 1 {
				if !t.Run(fmt.Sprint("seed-", first+n), func(t *testing.T) { stage.play(t, first+n) }) {
					t.Logf("to run it again: CHAOS_SEED=%d make chaos SCHEDULES=1", first+n)
					member.Reset()
					stage = newStage(t, member, &tally)
				}
			}
		})
	}
}
