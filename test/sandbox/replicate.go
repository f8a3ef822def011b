package sandbox

import (
	"path"

	"k8s.io/apimachinery/pkg/util/uuid"
)

// Replicate stores n copies of a custom resource, as Create or Get returned it, straight in etcd: for inputs so large
// that making them through the API would take minutes. vary gives copy i its name, and a namespace that exists.
func (c *Cluster) Replicate(stored *Object, n int, vary func(i int, replica *Object)) {
	c.t.Helper()
	kind, err := c.resources.ofKind(stored.GroupVersionKind())
	Must(c.t, err)
	Must(c.t, inParallel(n, func(i int) error {
		replica := stored.DeepCopy()
		replica.SetUID(uuid.NewUUID())
		replica.SetResourceVersion("")
		vary(i, replica)
		value, err := replica.MarshalJSON()
		if err != nil {
			return err
		}
		key := path.Join(c.server.prefix(), kind.Group, kind.Resource, Key(replica))
		_, err = c.server.plane.etcd.put(c.ctx(), keyValue{Key: []byte(key), Value: value})
		return err
	}))
}
