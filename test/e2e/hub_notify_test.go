package e2e

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	v1 "github.com/fleetsweep/fleetsweep/fleet/api/v1"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

const (
	hubWebhookToken = "T000-very-secret"
	hubNotifying    = hubRun + ", notify: {secretRef: {name: hook}"
)

// serveHubWebhook serves a webhook on loopback, and puts its URL into the Secret "hook".
func (f *fixture) serveHubWebhook(handle http.HandlerFunc) *httptest.Server {
	server := httptest.NewServer(handle)
	f.t.Cleanup(server.Close)
	f.hub.Applyf("apiVersion: v1\nkind: Secret\nmetadata: {name: hook}\nstringData: {url: %q}", server.URL+"/"+hubWebhookToken+"\n")
	return server
}

func TestHubPostsASummaryOfEachRun(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	hubLitter(f.member, "a")
	bodies := make(chan []byte, 8)
	f.serveHubWebhook(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		bodies <- body
	})
	next := func() map[string]any {
		sandbox.Eventually(t, "a notification", func() bool { return len(bodies) > 0 })
		var body map[string]any
		require.NoError(t, json.Unmarshal(<-bodies, &body))
		return body
	}
	f.startHub()

	f.applySweep(hubNotifying + "}")
	plain := next()
	assert.Equal(t, hubSweep, plain["sweep"])
	assert.Equal(t, "Ready", plain["state"])
	assert.Equal(t, map[string]any{"deleted": 1.0}, plain["summary"])

	f.applySweep(hubNotifying + ", format: slack, onlyProblems: true}")
	f.awaitRun(2)
	f.hub.Register("dead", f.member.Unreachable())
	f.annotateSweep(v1.RunAnnotation, "1")
	assert.Contains(t, next()["text"], "Run 3 (run mode): 1 unreachable, 1 clean\n• dead is unreachable")
}

func TestADeadWebhookNeitherFailsNorDelaysASweep(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	var hanging atomic.Int32
	server := f.serveHubWebhook(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		hanging.Add(1)
		<-r.Context().Done()
	})
	hub := f.startHub()
	f.applySweep(hubNotifying + "}")
	assert.Equal(t, v1.StateReady, f.awaitRun(1).State)
	sandbox.Eventually(t, "a call that gets no answer", func() bool { return hanging.Load() > 0 })

	litter := hubLitter(f.member, "a")
	f.annotateSweep(v1.RunAnnotation, "1")
	assert.Equal(t, v1.StateReady, f.awaitRun(2).State)
	assert.True(t, f.member.Gone("configmaps", litter))
	assert.Zero(t, hub.metrics()[`fleetsweep_notifications_total{result="failed"}`], "the first notification is still being tried")

	require.NoError(t, server.Listener.Close())
	server.CloseClientConnections()
	hub.awaitMetric(`fleetsweep_notifications_total{result="failed"}`, 2)
	assert.Contains(t, f.awaitEvent("NotificationFailed"), "no connection")
	assert.Equal(t, v1.StateReady, f.sweepStatus().State)

	_, metrics := hub.get("/metrics")
	report, err := os.ReadFile(f.hubReportPath("latest.json"))
	require.NoError(t, err)
	visible := hub.Stderr() + metrics + string(report) + f.hubKubectl("", "get", "sweeps,events", "-o=yaml").Stdout
	assert.NotContains(t, visible, hubWebhookToken)
	assert.NotContains(t, visible, strings.TrimPrefix(server.URL, "http://"))
}
