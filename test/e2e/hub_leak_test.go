package e2e

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetsweep/fleetsweep/executor/result"
	v1 "github.com/fleetsweep/fleetsweep/fleet/api/v1"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

// A controller that keeps a client for each cluster grows with every run: kubernetes-sigs/cluster-api#3609.
// HUB_LEAK_MEMBERS sets the size of the fleet.
func TestHubHoldsNothingBetweenScheduledRuns(t *testing.T) {
	t.Parallel()
	const runs, history = 20, 3
	members, err := strconv.Atoi(cmp.Or(os.Getenv("HUB_LEAK_MEMBERS"), "50"))
	require.NoError(t, err)
	f := newFixture(t, 1)
	links := f.member.Endpoints(members, 0)
	secrets := make([]*sandbox.Object, members)
	for i, link := range links {
		secrets[i] = sandbox.MemberSecret(fmt.Sprint("endpoint-", i), link.Access, "endpoint=true")
	}
	f.hub.Create(secrets...)
	hub := f.startHub()
	spec := fmt.Sprintf(`%s, selector: endpoint, mode: run, maxClusters: %d, history: %d, schedule: "@every 1s"`, hubPolicy, members, history)

	// restAfter lets the schedule run up to a number, and returns when no socket to a member is open.
	restAfter := func(number int64) {
		f.applySweep(spec)
		for n := int64(1); n <= number; n++ {
			if status := f.awaitRun(n); n == number {
				require.Equal(t, hubSummary{result.Clean: int32(members)}, status.Summary)
			}
		}
		f.applySweep(spec + ", suspend: true")
		f.awaitStatus("rest", func(s *v1.SweepStatus) bool { return s.CurrentRun == nil })
		for _, link := range links {
			sandbox.Eventually(t, "the member's sockets are closed", func() bool { return link.Stats().OpenConnections == 0 })
		}
	}
	restAfter(2) // The first runs fill caches that last.
	before := hub.metrics()
	assert.Positive(t, before[`rest_client_requests_total{code="200",host="",method="GET"}`])
	for series := range before {
		assert.NotContains(t, series, "127.0.0.1", "a series for each member would stay for ever")
	}
	restAfter(f.sweepStatus().LastRun.Number + runs)

	// One goroutine or socket for each run, or two KiB for each member and run, is beyond these.
	for series, slack := range map[string]float64{
		"go_goroutines": runs / 2, "process_open_fds": runs / 2, "go_gc_heap_live_bytes": 2 << 20,
	} {
		require.Contains(t, before, series)
		var now float64
		sandbox.Eventually(t, fmt.Sprintf("%s is back at %.0f", series, before[series]), func() bool {
			now = hub.metrics()[series]
			return now <= before[series]+slack
		})
		t.Logf("%s: %.0f before, %.0f after", series, before[series], now)
	}

	files, err := os.ReadDir(f.hubReportPath(""))
	require.NoError(t, err)
	assert.Len(t, files, 2*history+2, "each report with its list of orphans, the link to the latest, and the selected members")
	count := func(resource string) int {
		list, err := f.hub.Resource(resource).Namespace(f.hub.Namespace).List(t.Context(), metav1.ListOptions{})
		require.NoError(t, err)
		return len(list.Items)
	}
	assert.Equal(t, history, count(hubReports))
	assert.Zero(t, count(hubOrphans))
	// The server expires events after an hour.
	events := count("events")
	assert.LessOrEqual(t, events, 1+2*int(f.sweepStatus().LastRun.Number))
	t.Logf("files: %d, SweepReports: %d, events: %d", len(files), count(hubReports), events)
}
