package sandbox

import (
	"encoding/base64"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// NewObject builds an object that has only its type and name.
func NewObject(apiVersion, kind, namespace, name string) *Object {
	object := &Object{}
	object.SetAPIVersion(apiVersion)
	object.SetKind(kind)
	object.SetNamespace(namespace)
	object.SetName(name)
	return object
}

// With sets a field to a JSON value and returns the object: With(object, "web", "metadata", "labels", "team").
// It panics if the path leads through something that is not an object.
func With(object *Object, value any, path ...string) *Object {
	if err := unstructured.SetNestedField(object.Object, value, path...); err != nil {
		panic(err)
	}
	return object
}

// MemberSecret builds the Secret that makes a cluster a member. Labels are "key=value".
func MemberSecret(name string, access Access, labels ...string) *Object {
	secret := NewObject("v1", "Secret", "", name)
	for _, label := range append([]string{"fleetsweep.io/member=true"}, labels...) {
		key, value, _ := strings.Cut(label, "=")
		With(secret, value, "metadata", "labels", key)
	}
	return With(secret, base64.StdEncoding.EncodeToString(access.Kubeconfig()), "data", "kubeconfig")
}

// Register lists a member on this hub, in its namespace. For a name that is listed, it replaces access and labels.
func (c *Cluster) Register(name string, access Access, labels ...string) {
	c.t.Helper()
	c.ApplyObjects(MemberSecret(name, access, labels...))
}
