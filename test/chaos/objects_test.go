package chaos

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

const (
	domain = "example.com"

	plugKind      = "Plug"
	socketKind    = "Socket"
	configMapKind = "ConfigMap"
	secretKind    = "Secret"
	crdKind       = "CustomResourceDefinition"

	// The start of a name says whether manifests list the object, or whether it is a ConfigMap that goes with a plug.
	listed   = "listed-"
	unlisted = "unlisted-"
	part     = "part-"

	// The operator takes liveFinalizer off, and nobody takes the others off. Force may not take foreignFinalizer.
	liveFinalizer    = domain + "/live"
	deadFinalizer    = domain + "/dead"
	foreignFinalizer = "other.example/hold"

	keepKey     = "fleetsweep.io/keep"
	helmKeepKey = "helm.sh/resource-policy"
)

var definitions = []sandbox.CRD{{Name: "plugs." + domain, Kind: plugKind}, {Name: "sockets." + domain, Kind: socketKind}}

func newBlank(kind, name string) *sandbox.Object {
	switch kind {
	case crdKind:
		return sandbox.NewObject("apiextensions.k8s.io/v1", kind, "", name)
	case plugKind, socketKind:
		return sandbox.NewObject(domain+"/v1", kind, "default", name)
	default:
		return sandbox.NewObject("v1", kind, "default", name)
	}
}

func isCustom(o *sandbox.Object) bool { return o.GroupVersionKind().Group == domain }

func isPart(o *sandbox.Object) bool { return strings.HasPrefix(o.GetName(), part) }

func isTerminating(o *sandbox.Object) bool { return o.GetDeletionTimestamp() != nil }

func isForceable(finalizer string) bool { return strings.HasPrefix(finalizer, domain+"/") }

func has(o *sandbox.Object, finalizer string) bool {
	return slices.Contains(o.GetFinalizers(), finalizer)
}

func hasOwnMark(o *sandbox.Object) bool {
	return o.GetLabels()[keepKey] != "" || o.GetAnnotations()[keepKey] != ""
}

func isMarked(o *sandbox.Object) bool { return hasOwnMark(o) || o.GetAnnotations()[helmKeepKey] != "" }

func owns(owner, o *sandbox.Object) bool {
	return slices.ContainsFunc(o.GetOwnerReferences(), func(ref metav1.OwnerReference) bool { return ref.UID == owner.GetUID() })
}

// namedPart returns the ConfigMap that the operator removes with a plug, although that does not own it.
func namedPart(plug *sandbox.Object) string { return field(plug, "spec", "part") }

func defines(crd, o *sandbox.Object) bool {
	return crd.GetKind() == crdKind && field(crd, "spec", "names", "kind") == o.GetKind()
}

// goesWith reports whether an object goes when another is deleted.
func goesWith(o, other *sandbox.Object) bool {
	return owns(other, o) || namedPart(other) == o.GetName() || defines(other, o)
}

func field(o *sandbox.Object, path ...string) string {
	value, _, _ := unstructured.NestedString(o.Object, path...)
	return value
}

// content returns what an object holds besides its metadata and status.
func content(o *sandbox.Object) *sandbox.Object {
	rest := o.DeepCopy()
	delete(rest.Object, "metadata")
	delete(rest.Object, "status")
	return rest
}
