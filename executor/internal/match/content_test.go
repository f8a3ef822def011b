package match

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

func TestAnExpressionSeesAllThatItReads(t *testing.T) {
	o, err := kube.ParseObject(new(kube.BuiltIn("deployments")), []byte(`{
		"metadata": {"name": "web", "generation": 2, "labels": {"app": "shop"}, "managedFields": [{"manager": "helm"}]},
		"spec": {"replicas": 3, "ratio": 0.5}, "status": null, "count": 7}`))
	require.NoError(t, err)
	for _, source := range []string{
		`object.spec.replicas % 2 == 1 && object.spec.ratio == 0.5 && object.count % 2 == 1`,
		`object.metadata.labels.app == "shop" && object.metadata.generation == 2 && object.kind == "Deployment"`,
		`has(object.spec) && !has(object.data) && has(object.status) && object.?spec.replicas.orValue(0) == 3`,
		`object.metadata.managedFields[0].manager == "helm"`,
		`object["spec"].replicas == 3 && "count" in object`,
	} {
		e, err := step.Compile(source)
		require.NoError(t, err)
		content, err := contentOf(o, e.Use(step.ObjectVar))
		require.NoError(t, err)
		holds, err := e.Holds(step.Vars{Object: content})
		assert.NoError(t, err, source)
		assert.True(t, holds, source)
	}
}
