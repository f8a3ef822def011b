package kube

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestASearchSharesOnlyObjectsThatHaveNotChanged(t *testing.T) {
	list := func(versions ...string) *List {
		l := &List{}
		for i, version := range versions {
			o, err := NewObject(&Secrets, fmt.Appendf(nil, `{"metadata":{"name":"a","uid":"%d","resourceVersion":%q}}`, i, version))
			require.NoError(t, err)
			l.Items = append(l.Items, o)
		}
		return l
	}
	held, fresh := list("1", "2", ""), list("1", "3", "", "4")

	shareUnchanged(fresh, held)

	assert.Same(t, held.Items[0], fresh.Items[0])
	assert.Equal(t, "3", fresh.Items[1].ResourceVersion)
	assert.NotSame(t, held.Items[2], fresh.Items[2], "without a version, nothing shows that it is the same")
	assert.Len(t, fresh.Items, 4)
}
