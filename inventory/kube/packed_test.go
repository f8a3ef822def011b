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
