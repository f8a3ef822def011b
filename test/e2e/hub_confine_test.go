package e2e

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/fleetsweep/fleetsweep/executor/result"
	v1 "github.com/fleetsweep/fleetsweep/fleet/api/v1"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

// The hub is an administrator here, so it is not RBAC that keeps the Sweep in.
func TestHubKeepsASweepInItsNamespace(t *testing.T) {
	t.Parallel()
	f := newFixtureWithOwnHub(t, 1)
	litter := hubLitter(f.member, "a")
	foreign := sandbox.MemberSecret("foreign", f.member.Access)
	foreign.SetNamespace("other")
	f.hub.Create(foreign, sandbox.NewObject("v1", "Secret", "default", "own"))
	f.hub.Register("itself", f.hub.Access)
	f.startHub()
	apply := func(step, members string) {
		f.applySweep(fmt.Sprintf("policy: {steps: [{name: a, %s}]}, %s, mode: run, maxClusters: 9", step, members))
	}
	const guarded = `delete: [{resource: configmaps, selector: litter}], unless: [{"on": hub, exists: {resource: secrets, namespaces: [other]}%s}]`

	for _, step := range []string{
		`"on": hub, delete: [{resource: secrets, namespaces: [other]}]`,
		`"on": hub, delete: [{resource: secrets, names: [foreign]}]`,
		`"on": hub, delete: [{resource: namespaces, names: [other]}]`,
		fmt.Sprintf(guarded, ""),
		fmt.Sprintf(guarded, ", via: {namespace: other, name: foreign}"),
	} {
		apply(step, "all: true")
		ready := meta.FindStatusCondition(f.sweepStatus().Conditions, v1.ConditionReady)
		assert.Equal(t, "InvalidSpec", ready.Reason, step)
		assert.Contains(t, ready.Message, "only its own namespace", step)
	}

	apply(fmt.Sprintf(guarded, ", via: {namespace: default, name: itself}"), "clusters: [member-1]")
	status := f.awaitRun(1)
	require.Equal(t, hubSummary{result.Blocked: 1}, status.Summary)
	assert.Contains(t, status.UnfinishedClusters[0].Message, "leads back to the hub")

	apply("delete: [{resource: secrets, namespaces: [other]}]", "all: true")
	assert.Equal(t, hubSummary{result.Clean: 1, result.Skipped: 1}, f.awaitRun(2).Summary, "the hub is skipped, and the foreign member unseen")

	apply(`"on": hub, delete: [{resource: secrets, namespaces: [default], names: [own]}]`, "clusters: [member-1]")
	assert.Equal(t, hubSummary{result.Deleted: 1}, f.awaitRun(3).Summary)
	assert.True(t, f.hub.Gone("secrets", "default/own"))

	assert.True(t, f.member.Alive("configmaps", litter))
	assert.True(t, f.hub.Alive("secrets", "other/foreign"))
	assert.Empty(t, f.hub.Audit().By("fleetsweep").Where(func(r sandbox.Request) bool {
		return r.Namespace == "other" || r.Namespace == "" && r.Verb == "list"
	}).Strings())
}

func TestHubRunsNoCommandAndReadsNoFileForAMember(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	ran := filepath.Join(t.TempDir(), "ran")
	for name, user := range map[string]*clientcmdapi.AuthInfo{
		"command": {Exec: &clientcmdapi.ExecConfig{
			APIVersion: "client.authentication.k8s.io/v1", Command: "touch", Args: []string{ran}, InteractiveMode: clientcmdapi.NeverExecInteractiveMode,
		}},
		"file": {TokenFile: f.cli.WriteFile("token", f.member.Token)},
	} {
		config, err := clientcmd.Load(f.member.Kubeconfig())
		require.NoError(t, err)
		config.AuthInfos["sandbox"] = user
		text, err := clientcmd.Write(*config)
		require.NoError(t, err)
		f.hub.Register(name, f.member.Access)
		f.hub.Patch("secrets", name, fmt.Sprintf(`{"stringData":{"kubeconfig":%q}}`, text))
	}
	f.startHub()
	f.applySweep(hubRun + ", exclude: [member-1]")

	status := f.awaitRun(1)
	require.Len(t, status.UnfinishedClusters, 2)
	for _, member := range status.UnfinishedClusters {
		assert.Equal(t, result.CauseUnsafeCredentials, member.Reason, member.Name)
	}
	assert.NoFileExists(t, ran)
	assert.Empty(t, f.member.Audit())
}

// A hub may meet an older or an edited CRD.
func TestHubReadsNoFileForASweepThatTheSchemaLetThrough(t *testing.T) {
	t.Parallel()
	f := newFixtureWithOwnHub(t, 1)
	f.hub.Install(sandbox.CRD{Name: hubSweeps, Kind: v1.Kind}, sandbox.CRD{Name: hubRetries, Kind: v1.RetryKind},
		sandbox.CRD{Name: hubReports, Kind: v1.ReportKind}, sandbox.CRD{Name: hubOrphans, Kind: v1.OrphanRecordKind})
	f.launchHub([]string{"hub", "--leader-elect=false"})
	policy := f.cli.WriteFile("policy.yaml", "{apiVersion: fleetsweep.io/v1, kind: Policy, metadata: {name: a}, spec: {steps: [{name: a, delete: [{resource: pods, all: true}]}]}}")
	manifest := f.cli.WriteFile("manifest.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a, namespace: default}\n")

	for spec, want := range map[string]string{
		"from: secrets, policy: {name: " + policy + "}":                                        "no built-in policy",
		"from: secrets, policy: {name: manifest-uninstall, set: {manifest: " + manifest + "}}": "reads files",
		hubPolicy + ", from: contexts":                                                         "is not for a Sweep",
		hubPolicy + ", from: files=" + filepath.Dir(f.member.KubeconfigFile(t)):                "is not for a Sweep",
	} {
		f.applySweep(spec + ", all: true")
		status := f.awaitStatus("an error", func(s *v1.SweepStatus) bool { return s.State == v1.StateError })
		assert.Contains(t, meta.FindStatusCondition(status.Conditions, v1.ConditionReady).Message, want)
	}
	assert.Empty(t, f.member.Audit())
}
