package sandbox

import (
	"cmp"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"
)

// Object is a Kubernetes object of any kind.
type Object = unstructured.Unstructured

// Key returns "namespace/name", or the name of a cluster-scoped object.
func Key(object metav1.Object) string { return cache.MetaObjectToName(object).String() }

// Resource returns a client for a resource, across namespaces.
func (c *Cluster) Resource(name string) dynamic.NamespaceableResourceInterface {
	c.t.Helper()
	found, err := c.resources.named(name)
	Must(c.t, err)
	return c.Dynamic.Resource(found.GroupVersionResource)
}

// Find returns an object, or nil if it is not there.
func (c *Cluster) Find(resource, key string) *Object {
	c.t.Helper()
	client, name := c.locate(resource, key)
	object, err := client.Get(c.ctx(), name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	Must(c.t, err)
	return object
}

// Get returns an object that has to be there.
func (c *Cluster) Get(resource, key string) *Object {
	c.t.Helper()
	object := c.Find(resource, key)
	if object == nil {
		c.t.Fatalf("%s has no %s %s", c.Name, resource, key)
	}
	return object
}

// Exists reports whether an object is there, terminating or not.
func (c *Cluster) Exists(resource, key string) bool {
	c.t.Helper()
	return c.Find(resource, key) != nil
}

// Gone reports whether an object is not there.
func (c *Cluster) Gone(resource, key string) bool {
	c.t.Helper()
	return !c.Exists(resource, key)
}

// Alive reports whether an object is there and nobody has deleted it.
func (c *Cluster) Alive(resource, key string) bool {
	c.t.Helper()
	object := c.Find(resource, key)
	return object != nil && object.GetDeletionTimestamp() == nil
}

// Terminating reports whether an object has been deleted and is still there.
func (c *Cluster) Terminating(resource, key string) bool {
	c.t.Helper()
	object := c.Find(resource, key)
	return object != nil && object.GetDeletionTimestamp() != nil
}

// WaitGone waits until an object is not there.
func (c *Cluster) WaitGone(resource, key string) {
	c.t.Helper()
	Eventually(c.t, resource+" "+key+" is gone", func() bool { return c.Gone(resource, key) })
}

// WaitTerminating waits until an object has been deleted and is held by a finalizer.
func (c *Cluster) WaitTerminating(resource, key string) {
	c.t.Helper()
	Eventually(c.t, resource+" "+key+" is terminating", func() bool { return c.Terminating(resource, key) })
}

// List returns the objects of a resource in all namespaces.
func (c *Cluster) List(resource string) []Object {
	c.t.Helper()
	list, err := c.Resource(resource).List(c.ctx(), metav1.ListOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	Must(c.t, err)
	return list.Items
}

// Keys returns the sorted keys of a resource's objects in all namespaces.
func (c *Cluster) Keys(resource string) []string {
	c.t.Helper()
	var keys []string
	for _, object := range c.List(resource) {
		keys = append(keys, Key(&object))
	}
	slices.Sort(keys)
	return keys
}

// Patch sends a JSON merge patch, to the object or to a subresource such as "status".
func (c *Cluster) Patch(resource, key, patch string, subresource ...string) *Object {
	c.t.Helper()
	client, name := c.locate(resource, key)
	object, err := client.Patch(c.ctx(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{}, subresource...)
	Must(c.t, err)
	return object
}

// Delete deletes an object, and does not wait.
func (c *Cluster) Delete(resource, key string) {
	c.t.Helper()
	client, name := c.locate(resource, key)
	Must(c.t, client.Delete(c.ctx(), name, metav1.DeleteOptions{}))
}

func (c *Cluster) locate(resource, key string) (client dynamic.ResourceInterface, name string) {
	c.t.Helper()
	found, err := c.resources.named(resource)
	Must(c.t, err)
	namespace, name, err := cache.SplitMetaNamespaceKey(key)
	Must(c.t, err)
	return c.clientFor(found, namespace), name
}

func (c *Cluster) clientFor(r resource, namespace string) dynamic.ResourceInterface {
	client := c.Dynamic.Resource(r.GroupVersionResource)
	if !r.namespaced {
		return client
	}
	return client.Namespace(cmp.Or(namespace, c.Namespace))
}
