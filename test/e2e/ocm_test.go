package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

const (
	ocmAgentNamespace = sandbox.OCMAgentNamespace
	ocmOperatorKey    = "open-cluster-management/klusterlet"
)

func ocmAppliedWork(name, agentID string) *sandbox.Object {
	work := sandbox.NewObject("work.open-cluster-management.io/v1", "AppliedManifestWork", "", name)
	return sandbox.With(work, map[string]any{"agentID": agentID, "hubHash": "hash", "manifestWorkName": name}, "spec")
}

func ocmHostedSecret(namespace string, managed sandbox.Access) *sandbox.Object {
	secret := sandbox.NewObject("v1", "Secret", namespace, "external-managed-kubeconfig")
	return sandbox.With(secret, string(managed.Kubeconfig()), "stringData", "kubeconfig")
}

// Each mode goes by the Klusterlet's own name and namespace, not by the usual ones, which another cluster name has here.
func TestOCMUnjoinRemovesOnlyTheKlusterletsOfItsClusterNameInEveryMode(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	m := f.member
	m.InstallOCM()
	m.CreateNamespace(ocmAgentNamespace)
	other := m.Create(sandbox.Klusterlet("klusterlet", "other", "Default"))[0]
	m.Create(ocmAppliedWork("of-the-other-agent", string(other.GetUID())))
	var namespaces []string
	for name, mode := range map[string]string{"a": "Default", "b": "Singleton", "c": "Hosted", "d": "SingletonHosted"} {
		namespace := "open-cluster-management-" + name
		m.Create(sandbox.With(sandbox.Klusterlet(name, "edge", mode), namespace, "spec", "namespace"))
		if name >= "c" {
			namespace = name
		}
		m.Create(ocmHostedSecret(namespace, m.Access))
		namespaces = append(namespaces, namespace)
	}
	m.CreateNamespace("open-cluster-management-c")
	m.StartControllers()
	m.OperateOCM()

	f.teardown("ocm-unjoin", "--set", "clusterName=edge").goesAsPlanned(result.Deleted)

	assert.Equal(t, []string{"klusterlet"}, m.Keys(sandbox.OCMKlusterlets))
	for _, namespace := range namespaces {
		assert.True(t, m.Gone("namespaces", namespace), namespace)
	}
	assert.True(t, m.Alive("namespaces", ocmAgentNamespace))
	assert.True(t, m.Alive("namespaces", "open-cluster-management-c"), "a hosted Klusterlet's spec.namespace is on another cluster")
	assert.True(t, m.Alive("deployments", ocmOperatorKey))
}

// A slow finalizer is seen to go through a watch, not by asking again (open-cluster-management-io/clusteradm#130).
func TestOCMUnjoinWatchesTheKlusterletAndThenRemovesTheOperator(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	m := f.member
	m.InstallOCM()
	m.Create(sandbox.Klusterlet("klusterlet", "member-1", "Singleton"))

	run := f.teardown("ocm-unjoin").begin()
	m.WaitTerminating(sandbox.OCMKlusterlets, "klusterlet")
	sandbox.Eventually(t, "the Klusterlet is watched", func() bool { return len(m.Audit().Of("watch", sandbox.OCMKlusterlets)) > 0 })
	assert.True(t, m.Alive("deployments", ocmOperatorKey), "the operator has to finish its clean-up")
	m.OperateOCM()
	got := run.endsAs(result.Deleted)

	assert.Equal(t, []string{sandbox.OCMAppliedWorks}, m.Keys(sandbox.CRDs))
	for resource, key := range map[string]string{
		"deployments": ocmOperatorKey, "serviceaccounts": ocmOperatorKey, "clusterroles": "klusterlet", "clusterrolebindings": "klusterlet",
	} {
		assert.True(t, m.Gone(resource, key), resource)
	}
	require.Len(t, got.Leftovers, 1)
	assert.Equal(t, "ManagedCluster", got.Leftovers[0].Kind)
}

// A busy machine can only add to the delay, so the best of a few tries is the tool's own
// (open-cluster-management-io/clusteradm#130).
func TestOCMUnjoinNoticesWithinASecondThatTheKlusterletHasGone(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	m := f.member
	m.InstallOCM()
	var delays []time.Duration
	for range 5 {
		m.Create(sandbox.Klusterlet("klusterlet", "member-1", "Default"))
		run := f.teardown("ocm-unjoin", "--set", "purgeOperator=false").begin("--wait", "1h")
		run.process.WaitForOutput("waiting for Klusterlet")

		released := time.Now()
		m.Patch(sandbox.OCMKlusterlets, "klusterlet", noFinalizers)
		run.endsAs(result.Deleted)

		looks := m.Audit().Of("list", sandbox.OCMKlusterlets).Where(func(r sandbox.Request) bool { return r.Received.After(released) })
		require.NotEmpty(t, looks)
		if delays = append(delays, looks[0].Received.Sub(released)); slices.Min(delays) < time.Second {
			return
		}
	}
	t.Fatalf("it took %v to look again", delays)
}

// The guard neither fails open, nor ends in success.
func TestOCMUnjoinIsBlockedByItsAppliedWorksOrByNotSeeingThem(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	m := f.member
	m.InstallOCM()
	m.CreateNamespace(ocmAgentNamespace)
	klusterlet := m.Create(sandbox.Klusterlet("klusterlet", "member-1", "Default"))[0]
	m.Create(ocmAppliedWork("hash-shop", string(klusterlet.GetUID())), ocmAppliedWork("hash-foreign", "another-agent"))
	unjoin := f.teardown("ocm-unjoin", "--force")

	account := accountOf(unjoin.endsUntouched(result.Blocked))
	assert.Contains(t, account, "hash-shop")
	assert.NotContains(t, account, "hash-foreign")

	m.Delete(sandbox.OCMAppliedWorks, "hash-shop")
	refuse := func(resource string) {
		f.hub.Register(m.Name, m.Link(func(x *sandbox.Exchange) {
			if x.Is("", resource) {
				x.Fail(http.StatusForbidden)
			}
		}).Access)
	}
	refuse(sandbox.OCMAppliedWorks)
	assert.Contains(t, accountOf(unjoin.endsUntouched(result.Blocked)), "appliedmanifestworks")
	refuse(sandbox.OCMKlusterlets)
	unjoin.endsUntouched(result.Failed)
}

func TestOCMUnjoinLooksForAHostedKlusterletsWorksAndKeptObjectsOnTheManagedCluster(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 2)
	m, managed := f.member, f.members[1]
	m.InstallOCM()
	managed.InstallOCM()
	klusterlet := m.Create(sandbox.Klusterlet("klusterlet-hosted-x", "member-1", "SingletonHosted"))[0]
	managed.Create(ocmAppliedWork("hash-shop", string(klusterlet.GetUID())))
	unjoin := f.teardown("ocm-unjoin")

	assert.Contains(t, accountOf(unjoin.endsUntouched(result.Blocked)), "external-managed-kubeconfig")

	m.Create(ocmHostedSecret("klusterlet-hosted-x", managed.Access))
	assert.Contains(t, accountOf(unjoin.endsUntouched(result.Blocked)), "hash-shop")

	// The operator would delete these on the managed cluster.
	managed.Delete(sandbox.OCMAppliedWorks, "hash-shop")
	managed.Install(ruleWidgetCRD)
	managed.ApplyObjects(append(sandbox.OCMAgent("klusterlet-hosted-x"), sandbox.NewObject("example.com/v1", "Widget", sandbox.OCMAddonNamespace, "data"))...)
	for resource, key := range map[string]string{
		"namespaces": ocmAgentNamespace, ruleWidgets: sandbox.OCMAddonNamespace + "/data", "clusterroles": "open-cluster-management:klusterlet-hosted-x-work:agent",
	} {
		managed.Patch(resource, key, trialKeep)
		assert.Contains(t, unjoin.endsUntouched(result.Blocked).Message, key)
		managed.Patch(resource, key, `{"metadata":{"labels":null}}`)
	}
	unjoin.ends(result.Stuck, "--wait", "0s")

	m.Patch(sandbox.OCMKlusterlets, "klusterlet-hosted-x", noFinalizers)
	klusterlet = m.Create(sandbox.Klusterlet("klusterlet-hosted-x", "member-1", "SingletonHosted"))[0]
	managed.Create(ocmAppliedWork("hash-shop", string(klusterlet.GetUID())))
	got := unjoin.ends(result.Stuck, "--set", "appliedWorks=leave", "--wait", "1s")
	assert.Equal(t, []string{"Klusterlet klusterlet-hosted-x"}, namesWith(got, result.ObjectStuck))
	assert.Empty(t, managed.Audit().Writes())
}

func TestOCMUnjoinFinishesAfterAPartialRun(t *testing.T) {
	t.Parallel()
	const namespace = "open-cluster-management-edge"
	f := newFixture(t, 1)
	m := f.member
	m.InstallOCM()
	m.CreateNamespace(namespace)
	m.CreateNamespace(ocmAgentNamespace)
	m.Create(sandbox.With(sandbox.Klusterlet("edge", "member-1", "Default"), namespace, "spec", "namespace"))
	unjoin := f.teardown("ocm-unjoin")

	unjoin.ends(result.Stuck, "--wait", "1s")
	m.Patch(sandbox.OCMKlusterlets, "edge", noFinalizers)
	m.StartControllers()
	unjoin.ends(result.Deleted)

	assert.True(t, m.Gone("namespaces", namespace))
	assert.True(t, m.Alive("namespaces", ocmAgentNamespace), "it was not this Klusterlet's")
	assert.True(t, m.Gone("deployments", ocmOperatorKey))
	assert.True(t, m.Gone(sandbox.CRDs, sandbox.OCMKlusterlets))
}

func TestOCMUnjoinFinishesWhatAnotherToolLeft(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	m := f.member
	m.InstallOCM()
	m.CreateNamespace(ocmAgentNamespace)
	m.Create(ocmAppliedWork("hash-shop", "a-klusterlet-that-is-gone"))
	unjoin := f.teardown("ocm-unjoin")
	assert.Contains(t, accountOf(unjoin.endsUntouched(result.Blocked)), "hash-shop")

	m.Delete(sandbox.OCMAppliedWorks, "hash-shop")
	m.StartControllers()
	unjoin.ends(result.Deleted)
	assert.True(t, m.Gone("namespaces", ocmAgentNamespace))
	assert.True(t, m.Gone("deployments", ocmOperatorKey))
}

func TestOCMUnjoinForcesADeadOperatorsFinalizerAndCanLeaveTheOperator(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	m := f.member
	m.InstallOCM()
	m.Create(sandbox.Klusterlet("klusterlet", "member-1", "Default"))

	got := f.teardown("ocm-unjoin", "--set", "purgeOperator=false").ends(result.Forced, "--wait", "1s", "--force")

	require.Len(t, got.Decisions, 1)
	assert.Equal(t, "member-1", got.Decisions[0].LeftBehind["clusterName"])
	assert.Empty(t, m.Keys(sandbox.OCMKlusterlets))
	assert.True(t, m.Alive("deployments", ocmOperatorKey))
}

// open-cluster-management-io/clusteradm#169
func TestOCMUnjoinTellsNoOCMFromAnotherClusterName(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	m := f.member
	m.CreateNamespace(ocmAgentNamespace)
	unjoin := f.teardown("ocm-unjoin")
	assert.EqualValues(t, "not-installed", unjoin.endsUntouched(result.Clean).Reason)

	m.InstallOCM()
	m.Create(sandbox.Klusterlet("klusterlet", "other", "Default"))
	got := unjoin.endsUntouched(result.Clean)
	assert.EqualValues(t, "other-cluster-name", got.Reason)
	assert.Contains(t, got.Message, `"other"`)
}

func TestOCMUnjoinForcesAHostedKlusterletThatHasLostItsManagedCluster(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	m := f.member
	m.InstallOCM()
	m.Create(sandbox.Klusterlet("ours", "member-1", "Hosted"), ocmHostedSecret("ours", m.Access), sandbox.Klusterlet("theirs", "edge", "Hosted"))
	m.CreateNamespace("theirs")
	m.StartControllers()
	stuck := f.teardown("ocm-unjoin").begin("--wait", "0")
	stuck.endsAs(result.Stuck)

	m.Delete("namespaces", "ours")
	m.WaitGone("namespaces", "ours")
	f.start("retry", stuck.reportPath, "--yes", "--force", "--wait", "0").endsAs(result.Forced)
	assert.True(t, m.Gone(sandbox.OCMKlusterlets, "ours"))

	// The same goes for one that somebody else has deleted.
	unjoin := f.teardown("ocm-unjoin", "--set", "clusterName=edge", "--force", "--wait", "0")
	unjoin.endsUntouched(result.Blocked)
	m.Delete(sandbox.OCMKlusterlets, "theirs")
	unjoin.begin().wait() // With no wait, the namespace may outlast the run.
	assert.True(t, m.Gone(sandbox.OCMKlusterlets, "theirs"))
	m.WaitGone("namespaces", "theirs")
}

func TestOCMUnjoinTakesTheClusterNameFromAFileWithoutItsExtension(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	m := f.member
	m.InstallOCM()
	m.Create(sandbox.Klusterlet("klusterlet", "edge", "Default"))
	m.OperateOCM()
	folder := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(folder, "edge.kubeconfig.yaml"), m.Kubeconfig(), 0o600))

	f.run("run", "ocm-unjoin", "--from", "files="+folder, "--all", "--yes", "--set", "purgeOperator=false").exits(0)

	assert.Empty(t, m.Keys(sandbox.OCMKlusterlets))
}

func TestOCMUnjoinRefusesCredentialsThatGoWithTheAgent(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	m := f.member
	m.InstallOCM()
	m.ApplyObjects(append(sandbox.OCMAgent("klusterlet"), sandbox.Klusterlet("klusterlet", "member-1", "Default"),
		sandbox.NewObject("v1", "ServiceAccount", sandbox.OCMAddonNamespace, "fleetsweep"))...)
	m.Applyf(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: managed-account},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin},
  subjects: [{kind: ServiceAccount, namespace: %s, name: fleetsweep}]}`, sandbox.OCMAddonNamespace)
	f.hub.Register(m.Name, m.ServiceAccount(sandbox.OCMAddonNamespace, "fleetsweep"))

	got := f.teardown("ocm-unjoin").endsUntouched(result.Blocked)

	assert.Equal(t, result.CauseOwnAccess, got.Reason)
	assert.Contains(t, got.Message, "--from contexts")
}

func TestOCMUnjoinRemovesWhatAForcedOperatorLeavesButNotAnAgentHostedElsewhere(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	m := f.member
	m.InstallOCM()
	m.ApplyObjects(sandbox.OCMAgent("klusterlet")...)
	m.Delete("secrets", ocmAgentNamespace+"/hub-kubeconfig-secret")
	unjoin := f.teardown("ocm-unjoin", "--set", "purgeOperator=false")
	rights := func() []string {
		return slices.DeleteFunc(slices.Concat(m.Keys("clusterroles"), m.Keys("clusterrolebindings"), m.Keys("roles")),
			func(key string) bool { return !strings.Contains(key, "open-cluster-management:") })
	}

	// With no Klusterlet and no hub credentials, this is the managed side of a hosted agent.
	unjoin.endsUntouched(result.Clean)

	m.Create(sandbox.Klusterlet("klusterlet", "member-1", "Default"))
	m.StartControllers()
	stuck := unjoin.begin("--wait", "0")
	stuck.endsAs(result.Stuck)
	require.Len(t, rights(), 5)
	forcing := f.start("retry", stuck.reportPath, "--yes", "--force", "--wait", "1s")
	m.WaitGone("namespaces", ocmAgentNamespace)
	m.WaitGone("namespaces", sandbox.OCMAddonNamespace)
	assert.NotEmpty(t, btpDecisions(forcing.wait().cluster(m.Name), result.ActionForced))
	assert.Empty(t, rights())

	// Rights that another tool left are found without their Klusterlet.
	m.ApplyObjects(sandbox.ClusterRole("open-cluster-management:earlier-work:agent")...)
	unjoin.ends(result.Deleted)
	assert.Empty(t, rights())
}

func TestOCMUnjoinTakesBothNamespacesAlongAndListsTheWorksThatItLeaves(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	m := f.member
	m.InstallOCM()
	m.ApplyObjects(sandbox.OCMAgent("klusterlet")...)
	klusterlet := m.Create(sandbox.Klusterlet("klusterlet", "member-1", "Default"))[0]
	work := m.Create(ocmAppliedWork("hash-shop", string(klusterlet.GetUID())))[0]
	m.Applyf("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: applied, %s}}", ruleOwnedBy(work))
	m.Create(sandbox.NewObject("v1", "ConfigMap", ocmAgentNamespace, "notes"), sandbox.Deployment(sandbox.OCMAddonNamespace, "addon"))
	m.StartControllers()
	m.OperateOCM()
	unjoin := f.teardown("ocm-unjoin", "--set", "appliedWorks=leave")

	for resource, key := range map[string]string{"configmaps": ocmAgentNamespace + "/notes", "deployments": sandbox.OCMAddonNamespace + "/addon"} {
		m.Patch(resource, key, trialKeep)
		assert.Contains(t, unjoin.endsUntouched(result.Blocked).Message, key)
		m.Patch(resource, key, `{"metadata":{"labels":null}}`)
	}

	got := unjoin.goesAsPlanned(result.Deleted)
	assert.Contains(t, namesWith(got, result.ObjectCascade), "Deployment "+sandbox.OCMAddonNamespace+"/addon")
	left := []string{"AppliedManifestWork hash-shop", "ConfigMap shop/applied"}
	assert.Equal(t, append(left, "ManagedCluster member-1"), leftoverNames(got))
	assert.Equal(t, left, leftoverNames(f.teardown("ocm-unjoin").endsUntouched(result.Clean)), "a later run still lists them")
}
