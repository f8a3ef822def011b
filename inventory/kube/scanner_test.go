package kube

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

func TestASearchSharesOnlyObjectsThatHaveNotChanged(t *testing.T) {
	object := func(uid, version string) *Object {
		o, err := NewObject(&Secrets, fmt.Appendf(nil, `{"metadata":{"name":"a","uid":%q,"resourceVersion":%q,"annotations":{%q:"{}"}}}`,
			uid, version, corev1.LastAppliedConfigAnnotation))
		require.NoError(t, err)
		return o
	}
	held := map[types.UID]*Object{"a": object("a", "1"), "b": object("b", "")}
	thinner := &thinner{held: held}

	assert.Same(t, held["a"], thinner.thin(object("a", "1")))
	assert.NotSame(t, held["b"], thinner.thin(object("b", "")), "without a version, nothing shows that it is the same")
	changed := thinner.thin(object("a", "2"))
	assert.Equal(t, "2", changed.ResourceVersion)
	assert.Empty(t, changed.Annotations)
	assert.NotEmpty(t, held["a"].Annotations, "the held list has other readers")
}
