package names_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fleetsweep/fleetsweep/inventory/kube/names"
)

func TestBuiltInTakesEverySpellingOfKubectl(t *testing.T) {
	for name, want := range map[string]string{
		"pvc": "persistentvolumeclaims", "PersistentVolumeClaim": "persistentvolumeclaims", "pods.v1": "pods", "pods.v1.": "pods",
		"deployment.apps": "deployments.apps", "Deploy.v1.Apps": "deployments.apps", "sc.storage": "storageclasses.storage.k8s.io",
		"deployments.app": "", "deployments.v1": "", "services.serving.knative.dev": "", "widgets": "",
	} {
		got, found := names.BuiltIn(name)
		assert.Equal(t, want != "", found, name)
		assert.Equal(t, want, got.String(), name)
	}
}

func TestAGroupIsNotTakenForALongerOne(t *testing.T) {
	widgets := names.Resource{Group: "example.com.au", Plural: "widgets", Kind: "Widget"}
	assert.False(t, names.Parse("widgets.example.com").Means(widgets))
	assert.True(t, names.Parse("Widget.v1beta2.example.com.au").Means(widgets))
}
