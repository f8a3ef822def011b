package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

func TestRestoredReleaseIsAsHelmKnewIt(t *testing.T) {
	t.Parallel()
	s := ruleScene{newFixture(t, 1)}
	const widget = "---\n{apiVersion: example.com/v1, kind: Widget, metadata: {name: db}, spec: {password: '{{ .Values.password }}'}}\n"
	helm, chart := newHelm(t, s.member), writeChart(t, "shop", helmSettings+helmExtra+widget, ruleWidgetCRD.YAML())
	upgrade := func(value string) {
		helm.run("upgrade", "web", chart, "-n", "shop", "--reuse-values", "--disable-openapi-validation", "--set", value)
	}
	helm.install("web", chart, "-n", "shop")
	upgrade("extra=token")
	state := func() (clusterState, string) {
		inRelease := func(o *sandbox.Object) bool { return o.GetNamespace() == "shop" || o.GetName() == ruleWidgets }
		return stateOf(s.member, inRelease, sandbox.CRDs, ruleWidgets, "configmaps", "secrets"),
			helm.run("history", "web", "-n", "shop") + helm.run("get", "all", "web", "-n", "shop")
	}
	objects, history := state()

	run := ruleRun{s.run("run", "helm-uninstall", "--all", "--yes", "--set", "release=web", "--set", "include=crds")}.ends(result.Deleted)
	require.Empty(t, helm.releases())
	require.Empty(t, s.member.Keys(sandbox.CRDs))

	assertNoValues(t, run.invocation, s.restore(run).ends(result.Restored).invocation)
	objectsNow, historyNow := state()
	assert.Equal(t, objects, objectsNow)
	assert.Equal(t, history, historyNow)

	upgrade("password=changed") // a server-side apply, which fails on any field that Helm does not manage
	assert.Equal(t, map[string]any{"password": "changed"}, s.member.Get(ruleWidgets, "shop/db").Object["spec"])
}
