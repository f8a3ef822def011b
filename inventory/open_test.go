package inventory_test

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/fleetsweep/fleetsweep/inventory"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
)

func TestMistakenSettingsAreRefused(t *testing.T) {
	t.Setenv("KUBECONFIG", filepath.Join(t.TempDir(), "absent"))
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	for says, settings := range map[string]inventory.Settings{
		"no kubeconfig for the hub":  {},
		"finds no kubeconfig":        {From: "contexts"},
		"use one of secrets, kyma":   {From: "Kyma"},
		`"kyma=eu" is unknown`:       {From: "kyma=eu"},
		"needs a folder":             {From: "files="},
		"has no hub":                 {From: "contexts", Namespace: "previews"},
		"not the name of a":          {Namespace: "a/b"},
		"--secret-selector is blank": {SecretSelector: " "},
		"are for --from secrets":     {From: "kyma", SecretSelector: "env=dev"},
	} {
		_, err := inventory.Open(settings, inventory.Options{})
		assert.ErrorContains(t, err, says)
	}
}

func TestFilledInSettingsOpenTheSameInventoryAgain(t *testing.T) {
	t.Parallel()
	options := inventory.Options{HubConfig: &rest.Config{Host: "https://me:hunter2@127.0.0.1:6443"}}
	for _, from := range []string{"", "kyma", "capi", "karmada", "ocm", "argocd", "files=kubeconfigs"} {
		first, err := inventory.Open(inventory.Settings{From: from}, options)
		require.NoError(t, err)
		t.Cleanup(first.Close)
		again, err := inventory.Open(first.Settings, options)
		require.NoError(t, err)
		t.Cleanup(again.Close)
		assert.Equal(t, first.Settings, again.Settings)
		assert.NotContains(t, first.Where(), "hunter2")
	}
}

func TestOnlySourcesThatStayInOneNamespaceAreNamespaced(t *testing.T) {
	t.Parallel()
	outside := func(from string) bool { return !inventory.IsNamespaced(from) }
	assert.Equal(t, []string{"secrets", "kyma", "capi", "argocd"}, slices.DeleteFunc(append(inventory.Sources(), "other"), outside))
}

func TestConfigsOfAProgramMakeAnInventory(t *testing.T) {
	t.Parallel()
	config := &rest.Config{Host: "https://127.0.0.1:6443"}
	inv := inventory.FromConfigs(map[string]*rest.Config{"whole": config, "broken": nil})
	defer inv.Close()
	members, err := inv.List(t.Context())
	require.NoError(t, err)
	require.Equal(t, []string{"broken", "whole"}, names(members))

	broken, err := inv.Load(t.Context(), members[0])
	require.NoError(t, err)
	assert.ErrorIs(t, broken.Err, kube.ErrBadCredentials)
	whole, err := inv.Load(t.Context(), members[1])
	require.NoError(t, err)
	assert.Equal(t, config, whole.Config)
	_, err = inv.Load(t.Context(), inventory.Member{Name: "other"})
	assert.ErrorIs(t, err, inventory.ErrGone)
}
