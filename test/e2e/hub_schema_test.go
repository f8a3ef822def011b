package e2e

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetsweep/fleetsweep/policies/builtin"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

// trySweep asks the server to create a Sweep, and stores nothing. It does not ask for strict validation.
func (f *fixture) trySweep(spec string) error {
	_, err := f.hub.Resource(hubSweeps).Namespace(f.hub.Namespace).
		Create(f.t.Context(), sandbox.Parse(f.t, "---\n"+hubManifest(spec))[0], metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	return err
}

func TestHubSchemaRefusesABadSweep(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 0)
	f.installSweeps()
	const named, valid = "policy: {name: btp-cleanup}, ", "policy: {name: btp-cleanup}, all: true, "
	steps := func(fields string) string { return "all: true, policy: {steps: [{name: a, " + fields + "}]}" }

	for spec, want := range map[string]string{
		named:                               "choose the members",
		named + "all: false":                "choose the members",
		named + `selector: " "`:             "write a label selector",
		named + `selector: "a=b,,c"`:        "write a label selector",
		named + "clusters: []":              "spec.clusters",
		named + `clusters: [""]`:            "spec.clusters[0]",
		valid + "mode: run":                 "needs maxClusters",
		valid + "mode: delete":              "spec.mode",
		valid + "maxClusters: 0":            "spec.maxClusters",
		valid + "maxFailures: 0":            "give a number above 0",
		valid + "waves: all":                "spec.waves",
		valid + "olderThan: 2 weeks":        "spec.olderThan",
		valid + `schedule: ""`:              "five cron fields",
		valid + `schedule: "0 25 * * *"`:    "five cron fields",
		valid + `schedule: "0 0 2 * * *"`:   "five cron fields",
		valid + `schedule: "TZ=UTC @daily"`: "five cron fields",
		valid + "timeZone: UTC":             "goes with schedule",
		valid + "from: contexts":            "spec.from",
		valid + "from: files=kubeconfigs":   "spec.from",
		valid + "from: kyma, secretKey: a":  "go with from: secrets",

		valid + `schedule: "@daily", timeZone: Europe/Atlantis`: "name a time zone",
		"all: true, policy: {}":                                 "either the name",
		"all: true, policy: {name: policy.yaml}":                "spec.policy.name",

		steps("wait: 1m"):                                                "one of delete, release and mark",
		steps("delete: [{resource: pods}]"):                              "narrow it",
		steps("delete: [{resource: pods, names: []}]"):                   "names",
		steps(`delete: [{resource: pods, selector: "", olderThan: 1d}]`): "selector",
		steps("release: [{resource: pods, all: true}]"):                  "release and finalizers",
		steps("on: hub, delete: [{resource: pods, all: true}]"):          "put the key in quotes",
		steps("delete: [{resource: pods, all: true}], unless: [{on: hub, exists: {resource: pods, all: true}}]"): "put the key in quotes",
	} {
		assert.ErrorContains(t, f.trySweep(spec), want, spec)
	}

	for _, spec := range []string{
		named + `selector: "a.io/b=c, d != e,!f,g,h in (i, j),k notin (l),m=="`,
		valid + `schedule: "*/15 0-6,22 1 JAN-mar sun", timeZone: America/Argentina/Buenos_Aires`,
		valid + `schedule: "*/120\t007 ? * 1,,2 "`,
		valid + `schedule: "@every 1.5h"`,
		valid + `schedule: "@every 1h30m", maxFailures: 5%, waves: "1, 10%,100%"`,
		steps(`"on": hub, delete: [{resource: pods, all: true}]`),
	} {
		assert.NoError(t, f.trySweep(spec), spec)
	}
}

func TestHubSchemaExplainsAnUnquotedOnToKubectl(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 0)
	f.installSweeps()
	applied := f.hubKubectl("---\n"+hubManifest("all: true, policy: {steps: [{name: a, on: hub, delete: [{resource: pods, all: true}]}]}"), "apply", "-f-")
	assert.Equal(t, 1, applied.Code)
	assert.Contains(t, applied.Stderr, "put the key in quotes")
}

func TestHubSchemaKnowsEveryPolicyThatASweepCanRun(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 0)
	f.installSweeps()
	for _, name := range builtin.Catalog().Names() {
		err := f.trySweep("all: true, policy: {name: " + name + "}")
		assert.Equal(t, slices.Contains([]string{"manifest-uninstall", "karmada-unjoin"}, name), err != nil, "%s: %v", name, err)
	}
}

func TestHubExamplesAreValid(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 0)
	f.installSweeps()
	f.hub.CreateNamespace("fleet")
	applied := f.hubKubectl("", "apply", "-n", "fleet", "--dry-run=server", "-f", filepath.Join(sandbox.Root(t), "examples/sweeps"))
	require.Zero(t, applied.Code, "%s", applied)
	assert.Contains(t, applied.Stdout, "nightly-btp")
}
