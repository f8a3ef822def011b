package sandbox

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/dynamic"
)

// Parse reads the objects of a YAML or JSON stream.
func Parse(t T, manifest string) []*Object {
	t.Helper()
	var objects []*Object
	decoder := yaml.NewYAMLOrJSONDecoder(strings.NewReader(manifest), 4096)
	for {
		var document runtime.RawExtension
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return objects
		}
		Must(t, err)
		if len(document.Raw) > 0 {
			object := &Object{}
			Must(t, object.UnmarshalJSON(document.Raw))
			objects = append(objects, object)
		}
	}
}

// Apply applies a YAML stream in order, on the server's side, and returns the objects as stored. It makes namespaces
// that are missing, writes a status where one is given, and waits until a CRD is served.
func (c *Cluster) Apply(manifest string) []*Object {
	c.t.Helper()
	return c.ApplyObjects(Parse(c.t, manifest)...)
}

// Applyf is Apply on a format string.
func (c *Cluster) Applyf(format string, args ...any) []*Object {
	c.t.Helper()
	return c.Apply(fmt.Sprintf(format, args...))
}

// ApplyFile is Apply on a file.
func (c *Cluster) ApplyFile(path string) []*Object {
	c.t.Helper()
	manifest, err := os.ReadFile(path)
	Must(c.t, err)
	return c.Apply(string(manifest))
}

// ApplyObjects is Apply on parsed objects.
func (c *Cluster) ApplyObjects(objects ...*Object) []*Object {
	c.t.Helper()
	stored := make([]*Object, len(objects))
	for i, object := range objects {
		var err error
		stored[i], err = c.write(object, func(client dynamic.ResourceInterface) (*Object, error) {
			return client.Apply(c.ctx(), object.GetName(), object, metav1.ApplyOptions{FieldManager: helperUser, Force: true})
		})
		Must(c.t, err)
		if isCRD(object) {
			c.awaitCRD(stored[i])
		}
	}
	return stored
}

// Create makes new objects, many at once and so in no order, and returns them as stored. Like Apply it makes
// namespaces and writes a status. CRDs need Apply.
func (c *Cluster) Create(objects ...*Object) []*Object {
	c.t.Helper()
	stored := make([]*Object, len(objects))
	Must(c.t, inParallel(len(objects), func(i int) (err error) {
		stored[i], err = c.write(objects[i], func(client dynamic.ResourceInterface) (*Object, error) {
			return client.Create(c.ctx(), objects[i], metav1.CreateOptions{FieldManager: helperUser})
		})
		return err
	}))
	return stored
}

// CreateNamespace makes a namespace, unless it is there.
func (c *Cluster) CreateNamespace(name string) {
	c.t.Helper()
	Must(c.t, c.ensureNamespace(name))
}

func (c *Cluster) ensureNamespace(name string) error {
	namespace := &corev1.Namespace{Name: name}
	_, err := c.Client.CoreV1().Namespaces().Create(c.ctx(), namespace, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

func (c *Cluster) write(object *Object, send func(dynamic.ResourceInterface) (*Object, error)) (*Object, error) {
	found, err := c.resources.ofKind(object.GroupVersionKind())
	if err != nil {
		return nil, err
	}
	client := c.clientFor(found, object.GetNamespace())
	stored, err := send(client)
	if apierrors.IsNotFound(err) && found.namespaced {
		if err = c.ensureNamespace(cmp.Or(object.GetNamespace(), c.Namespace)); err == nil {
			stored, err = send(client)
		}
	}
	if err == nil && object.Object["status"] != nil && !isCRD(object) {
		stored, err = c.writeStatus(client, stored, object.Object["status"])
	}
	if err != nil {
		return nil, fmt.Errorf("writing %s %s to %s: %w", object.GetKind(), Key(object), c.Name, err)
	}
	return stored, nil
}

func (c *Cluster) writeStatus(client dynamic.ResourceInterface, stored *Object, status any) (*Object, error) {
	patch, err := json.Marshal(map[string]any{"status": status})
	if err != nil {
		return nil, err
	}
	patched, err := client.Patch(c.ctx(), stored.GetName(), types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	if apierrors.IsNotFound(err) {
		return stored, nil // The kind has no status subresource, so the status went in with the rest.
	}
	return patched, err
}
