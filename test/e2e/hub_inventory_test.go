package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetsweep/fleetsweep/executor/result"
	v1 "github.com/fleetsweep/fleetsweep/fleet/api/v1"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

func TestASweepReadsTheInventoryOnlyInTheNamespacesThatWereAllowed(t *testing.T) {
	t.Parallel()
	f := newFixtureWithOwnHub(t, 1)
	f.hub.Install(sandbox.CRD{Name: "clusters.cluster.x-k8s.io", Kind: "Cluster", Version: "v1beta2"})
	register := func(namespace string, access sandbox.Access) {
		f.hub.Applyf(`
{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {name: web, namespace: %[1]s}}
---
{apiVersion: v1, kind: Secret, metadata: {name: web-kubeconfig, namespace: %[1]s}, stringData: {value: %[2]q}}`, namespace, access.Kubeconfig())
	}
	register("default", f.member.Access)
	for _, namespace := range []string{"team-a", "team-b", "team-c"} {
		register(namespace, f.member.Unreachable())
	}
	f.applyChart("rbac.sources={capi,argocd}", "inventoryNamespaces={team-a,team-b}")
	f.startChartHub()
	viewer := f.personWithRole("viewer")
	outcomes := func() map[string]result.Outcome {
		return viewer.run("report", "sweep/tidy", "--report", t.TempDir()+"/report.json").exits(0).outcomes()
	}
	const spec = hubRecording + ", from: capi"

	f.applySweep(spec)
	f.runSweep(1)
	assert.Equal(t, map[string]result.Outcome{"web": result.Clean}, outcomes(), "the default is the Sweep's own")

	f.applySweep(spec + ", inventoryNamespaces: [team-a, team-c]")
	assert.Contains(t, readyMessage(f.sweepStatus()), "add team-c to the chart's inventoryNamespaces")
	f.applySweep(`all: true, from: capi, inventoryNamespaces: [team-a], policy: {steps: [{name: a, "on": hub, delete: [{resource: secrets, namespaces: [team-a]}]}]}`)
	assert.Contains(t, readyMessage(f.sweepStatus()), "only its own namespace", "it may read the inventory there, and no more")

	f.applySweep(spec + ", inventoryNamespaces: [default, team-a, team-b]")
	f.runSweep(2)
	assert.Equal(t, map[string]result.Outcome{"default/web": result.Clean, "team-a/web": result.Unreachable, "team-b/web": result.Unreachable}, outcomes())

	litter := hubLitter(f.member, "a")
	register("team-a", f.member.Access)
	f.applySweep(spec + ", inventoryNamespaces: [default, team-a]")
	f.annotateSweep(v1.RetryAnnotation, "1")
	f.awaitRun(3)
	assert.Equal(t, map[string]result.Outcome{"default/web": result.Clean, "team-a/web": result.Deleted, "team-b/web": result.Skipped}, outcomes())
	assert.True(t, f.member.Gone("configmaps", litter))
	assert.Empty(t, f.hub.Audit().Where(func(r sandbox.Request) bool { return r.Namespace == "team-c" }).Strings())

	// An Argo CD entry for a part of a cluster.
	litter = hubLitter(f.member, "b")
	f.addArgoCluster("shared", "shared", f.member.URL, fmt.Sprintf(`{"bearerToken": %q, "tlsClientConfig": {"caData": %q}}`, f.member.Token, inBase64(f.member.CA)))
	f.hub.Patch("secrets", "shared", `{"stringData": {"namespaces": "shop"}}`)
	f.applySweep(hubRecording + ", from: argocd")
	status := f.runSweep(4)
	require.Len(t, status.UnfinishedClusters, 1)
	assert.Equal(t, result.CauseUnsafeCredentials, status.UnfinishedClusters[0].Reason)
	assert.True(t, f.member.Alive("configmaps", litter))
	assert.Empty(t, f.hubRefusals())
}
