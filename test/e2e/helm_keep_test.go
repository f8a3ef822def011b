package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fleetsweep/fleetsweep/executor/result"
)

func TestHelmUninstallRunsNoHookWhileSomethingOfTheReleaseIsKept(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	m := f.member
	newHelm(t, m).install("web", writeChart(t, "shop", helmSettings+
		helmHook("ConfigMap", "before", "pre-delete", 0, "")+helmHook("ConfigMap", "after", "post-delete", 0, "")+
		"---\n{apiVersion: v1, kind: Secret, metadata: {name: licence, annotations: {helm.sh/resource-policy: keep}}}\n"+
		strings.NewReplacer("Deployment", "StatefulSet", "{name: operator}", "{name: db}").Replace(manifestOperator), ""))
	m.Apply("{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data-db-0}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}")
	const unmark = `{"metadata":{"labels":{"fleetsweep.io/keep":null}}}`

	// A mark counts whenever it was set.
	plan := f.run("plan", "helm-uninstall", "--all", "--set", "release=web").exits(0)
	m.Patch("persistentvolumeclaims", "default/data-db-0", trialKeep)
	applied := f.start("apply", plan.reportPath, "--yes")
	assert.Contains(t, applied.endsAs(result.Blocked).Message, "data-db-0")
	assert.True(t, m.Gone("configmaps", "default/before") && m.Alive("configmaps", "default/web"))

	m.Patch("persistentvolumeclaims", "default/data-db-0", unmark)
	f.start("retry", applied.reportPath, "--yes").endsAs(result.Kept)
	assert.True(t, m.Alive("configmaps", "default/before") && m.Alive("configmaps", "default/after"), "Helm's own mark holds no hook")
}
