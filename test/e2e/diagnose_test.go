package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

// savedDiagnosis is what a program reads of the JSON.
type savedDiagnosis struct {
	Causes []struct {
		Cause, Name, Summary string
		Clusters, Commands   []string
	}
	Clusters []result.Diagnosis
}

func (f *fixture) diagnose(exitCode int, flags ...string) (d savedDiagnosis) {
	f.t.Helper()
	run := f.run(append([]string{"diagnose", "--stuck-for", "0s", "-o", "json"}, flags...)...).exits(exitCode)
	require.NoError(f.t, json.Unmarshal([]byte(run.Stdout), &d))
	return d
}

// causes returns the members of each cause, by "cause name".
func (d savedDiagnosis) causes() map[string][]string {
	causes := map[string][]string{}
	for _, c := range d.Causes {
		causes[c.Cause+" "+c.Name] = c.Clusters
	}
	return causes
}

// sceneOn is for a scene's helpers on one of several members.
func (f *fixture) sceneOn(member *sandbox.Cluster) ruleScene {
	one := *f
	one.member = member
	return ruleScene{&one}
}

// newAilingFleet has two members that share a stuck finalizer. The first also has a namespace that waits for it. The
// second has a dead webhook, a dead API, and an object whose namespace is gone.
func newAilingFleet(t *testing.T) *fixture {
	t.Helper()
	f := newFixture(t, 2)
	first, second := f.sceneOn(f.members[0]), f.sceneOn(f.members[1])

	first.member.Install(ruleWidgetCRD)
	first.member.StartControllers()
	first.add("Widget", "shop/a", ruleHeld, "status: {conditions: [{type: Ready, status: 'False', message: the bucket is not empty}]}")
	first.add("Widget", "default/live", ruleHeld)
	first.member.Delete("namespaces", "shop")
	first.member.WaitTerminating(ruleWidgets, "shop/a")

	for _, key := range []string{"default/b", "kube-system/c"} {
		second.add("ConfigMap", key, ruleHeld)
		second.member.Delete("configmaps", key)
	}
	second.add("ConfigMap", "lost/d", "")
	second.member.Delete("namespaces", "lost")
	namespace, err := second.member.Client.CoreV1().Namespaces().Get(t.Context(), "lost", metav1.GetOptions{})
	require.NoError(t, err)
	namespace.Spec.Finalizers = nil
	_, err = second.member.Client.CoreV1().Namespaces().Finalize(t.Context(), namespace, metav1.UpdateOptions{})
	require.NoError(t, err)
	second.member.WaitGone("namespaces", "lost")
	second.member.AddWebhook(sandbox.Webhook{Name: "retired", Resource: "secrets", Operations: "DELETE"})
	second.addDeadAPI()

	sandbox.Eventually(t, "only the Widget is left in its namespace", func() bool {
		return first.member.Gone("serviceaccounts", "shop/default") && first.member.Gone("configmaps", "shop/kube-root-ca.crt")
	})
	return f
}

func TestDiagnoseGroupsTheFleetByRootCause(t *testing.T) {
	t.Parallel()
	f := newAilingFleet(t)
	path := filepath.Join(t.TempDir(), "diagnosis.json")

	d := f.diagnose(1, "--report", path)

	assert.Equal(t, map[string][]string{
		"finalizer example.com/cleanup":              {"member-1", "member-2"},
		"webhook-dead retired.example.com":           {"member-2"},
		"apiservice-unavailable v1.dead.example.com": {"member-2"},
		"namespace-gone ":                            {"member-2"},
	}, d.causes())
	var saved savedDiagnosis
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &saved))
	assert.Equal(t, d, saved)
	assert.Contains(t, f.run("diagnose", "--report", path).exits(2).Stderr, "never overwritten")

	table := f.run("diagnose", "--stuck-for", "0s").exits(1).Stdout
	t.Log(table)
	assert.Contains(t, table, "The finalizer example.com/cleanup holds 3 objects in 3 namespaces on 2 members")
	assert.Contains(t, table, "the bucket is not empty")
	assert.Regexp(t, `waiting +member-1: Namespace shop`, table)

	// By default nothing has been terminating for long enough, but what is dead counts at once.
	assert.Equal(t, "member-2\n", f.run("diagnose", "-o", "name").exits(1).Stdout)
	assert.Contains(t, f.run("diagnose", "--cluster", "member-1").exits(0).Stdout, "1 healthy")

	plan := f.sceneOn(f.member).plan(ruleDeleteWidgets, "--cluster", "member-1").ends(result.Planned)
	assert.Regexp(t, `Widget shop/a.*example.com/cleanup remains.*the bucket is not empty`, plan.Stdout)

	for _, member := range f.members {
		assert.Empty(t, member.Audit().Writes().Strings())
	}
}

func TestDiagnosePage(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1, "env=dev")
	page := f.openPage("docs/diagnose.md")
	assert.Contains(t, page.run("fleetsweep diagnose").exits(0).Stdout, "1 healthy")

	f.sceneOn(f.member).add("ConfigMap", "default/held", ruleHeld)
	f.member.Delete("configmaps", "default/held")
	f.useHub(f.member.Access)
	assert.Contains(t, page.run("--from contexts", "staging", "sandbox").exits(0).Stdout, "1 healthy", "it has not been stuck for long")

	f.useHub(f.hub.Access)
	assert.Contains(t, page.run("--stuck-for", "1d", "0s").exits(1).Stdout, "ConfigMap default/held")
}

func TestDiagnoseNeverCallsWhatItCannotReadHealthy(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	f.hub.Register("down", f.member.Unreachable())
	f.hub.Register("narrow", f.member.NewUser(sandbox.Allow("get,list", "", "namespaces,configmaps")))
	f.hub.Register("faulty", f.member.Link(func(x *sandbox.Exchange) {
		if x.Is("list", "secrets") {
			x.Fail(500)
		}
	}).Access)

	d := f.diagnose(1)

	assert.Empty(t, d.Causes)
	health, why := map[string]result.Health{}, map[string]result.Cause{}
	for _, m := range d.Clusters {
		health[m.Name] = m.Health
		for _, unread := range m.Unread {
			why[m.Name] = unread.Cause
		}
	}
	assert.Equal(t, map[string]result.Health{"member-1": result.Healthy, "down": result.Unknown, "narrow": result.Unknown, "faulty": result.Unknown}, health)
	assert.Equal(t, map[string]result.Cause{"down": result.CauseNoConnection, "narrow": result.CauseForbidden, "faulty": result.CauseError}, why)
	assert.Contains(t, f.run("diagnose", "--cluster", "narrow").exits(1).Stdout, "no permission to list")

	assert.Contains(t, f.run("__complete", "diagnose", "--cluster", "na").exits(0).Stdout, "narrow")
	f.run("diagnose", "--stuck-for", "-1m").exits(2)
	f.run("diagnose", "--cluster", "misspelt").exits(2)
	f.run("diagnose", "--report", filepath.Join(t.TempDir(), "missing", "diagnosis.json")).exits(2)
}

func TestDiagnoseFindsDeadConversionWebhooksAndTheNamespacesThatDeadAPIsHold(t *testing.T) {
	t.Parallel()
	s := ruleScene{newFixture(t, 1)}
	s.member.Apply(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gadgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {plural: gadgets, kind: Gadget}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}
    - {name: v2, served: true, storage: false, schema: {openAPIV3Schema: {type: object}}}
  conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {service: {namespace: default, name: missing}}}}
---
{apiVersion: example.com/v1, kind: Gadget, metadata: {namespace: default, name: one}}`)
	s.addDeadAPI()
	s.member.CreateNamespace("empty")
	s.member.Delete("namespaces", "empty")

	d := s.diagnose(1)

	require.Len(t, d.Causes, 2)
	assert.Equal(t, "The unavailable APIService v1.dead.example.com holds 1 object on 1 member", d.Causes[0].Summary)
	assert.Equal(t, "The dead conversion webhook of CRD gadgets.example.com can make deletions hang on 1 member", d.Causes[1].Summary)
	assert.Empty(t, d.Causes[1].Commands, "the CRD still has an object")
}

func TestDiagnosePrintsCommandsThatFreeTheFleet(t *testing.T) {
	t.Parallel()
	f := newAilingFleet(t)
	// The shell has no KUBECONFIG, so the commands have to lead to the hub themselves.
	d := f.diagnose(1, "--kubeconfig", f.hub.KubeconfigFile(t))
	shell := sandbox.NewRunner(t, "sh")
	shell.Env = []string{"FLEETSWEEP=" + f.cli.Program}

	for _, cause := range d.Causes {
		require.NotEmpty(t, cause.Commands, cause.Summary)
		for _, command := range cause.Commands {
			ran := shell.Run("-c", strings.Replace(command, "fleetsweep delete", `"$FLEETSWEEP" delete --yes`, 1))
			require.Zero(t, ran.Code, "%s", ran)
		}
	}

	f.member.WaitGone("namespaces", "shop")
	assert.True(t, f.member.Alive(ruleWidgets, "default/live"))
	assert.NotEmpty(t, f.member.Get(ruleWidgets, "default/live").GetFinalizers())
	f.diagnose(0)
}
