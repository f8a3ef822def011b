package controller

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/yaml"

	"github.com/fleetsweep/fleetsweep/inventory"
	"github.com/fleetsweep/fleetsweep/policies"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

func TestStepsOnTheHubMustNameTheirOwnNamespace(t *testing.T) {
	const own, other = `{resource: secrets, namespaces: [fleet]}`, `{resource: secrets, namespaces: [other]}`
	for text, want := range map[string]string{
		`{delete: [` + other + `], unless: [{exists: ` + other + `, via: {namespace: other}}]}`: "",
		`{"on": hub, delete: [` + own + `], unless: [{"on": member, exists: ` + other + `}]}`:   "",
		`{"on": hub, mark: [{objects: [{namespace: fleet, name: a}]}]}`:                         "",
		`{unless: [{"on": hub, exists: ` + other + `, via: {namespace: fleet}}]}`:               "",

		`{"on": hub, delete: [` + own + `, ` + other + `]}`:                     "delete[1]",
		`{"on": hub, release: [{all: true}]}`:                                   "release[0]",
		`{"on": hub, mark: [{namespaces: [fleet*]}]}`:                           "mark[0]",
		`{"on": hub, delete: [{objects: [{name: fleet}]}]}`:                     "delete[0]",
		`{"on": hub, unless: [{exists: ` + other + `}]}`:                        "unless[0].exists",
		`{unless: [{"on": hub, exists: ` + other + `}]}`:                        "unless[0].exists",
		`{unless: [{"on": hub, exists: ` + own + `, via: {namespace: other}}]}`: "unless[0].via.namespace",
		`{removes: [{"on": hub, objects: ` + other + `}]}`:                      "removes[0].objects",
		`{"on": hub, force: {first: [` + other + `]}}`:                          "force.first[0]",
		`{"on": hub, force: {webhooks: [a]}}`:                                   "force.webhooks",
	} {
		var s step.Step
		require.NoError(t, yaml.UnmarshalStrict([]byte(text), &s))
		errs := outsideNamespace([]step.Step{s}, "fleet", field.NewPath("steps"))
		if want == "" {
			assert.Empty(t, errs, text)
		} else if assert.Len(t, errs, 1, text) {
			assert.Equal(t, "steps[0]."+want, errs[0].Field)
		}
	}
}

func TestResolvedStepsAreConfinedToo(t *testing.T) {
	policy, err := policies.FromSteps("test", []step.Step{{Name: "a", On: step.Hub, Delete: []step.Target{{Resource: "nodes", All: true}}}})
	require.NoError(t, err)
	_, err = confined{Policy: policy, namespace: "fleet"}.Resolve(t.Context(), policies.Env{})
	var refusal *policies.Refusal
	require.ErrorAs(t, err, &refusal)
	assert.Equal(t, reasonOutside, refusal.Reason)
}

func TestSourcesBeyondTheNamespaceAreRefusedWithoutTheSchema(t *testing.T) {
	for _, from := range []string{"contexts", "files=" + t.TempDir(), "karmada", "ocm"} {
		_, err := openInventory(inventory.Settings{From: from}, nil, &Options{})
		assert.ErrorContains(t, err, "is not for a Sweep")
	}
}
