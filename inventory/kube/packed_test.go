package kube

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPackedBodiesReadAsTheyWereSent(t *testing.T) {
	// The second size is more than a dictionary can hold.
	for _, size := range []int{1 << 10, 100 << 10} {
		var (
			bodies  []string
			objects []*Object
		)
		shared := strings.Repeat(rand.Text(), size/26)
		for i := range 3 {
			bodies = append(bodies, fmt.Sprintf(`{"metadata":{"name":"object-%d"},"data":{"shared":%q,"own":%q}}`, i, shared, rand.Text()))
			o, err := NewObject(&Secrets, []byte(bodies[i]))
			require.NoError(t, err)
			objects = append(objects, o)
		}

		packBodies(objects)

		for i, o := range objects {
			assert.Equal(t, bodies[i], string(o.Body()))
		}
		assert.Less(t, len(objects[1].body.data), size/4)
	}
}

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
