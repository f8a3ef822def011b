package sandbox

import (
	"fmt"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-api/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
)

// CRDs is the resource of custom resource definitions.
const CRDs = "customresourcedefinitions"

// CRD describes a stand-in kind that accepts any fields and has a status subresource.
type CRD struct {
	// Name is "plural.group".
	Name string
	Kind string
	// Version defaults to v1.
	Version       string
	ClusterScoped bool
}

// YAML returns the definition as a document that can be joined to others.
func (d CRD) YAML() string {
	plural, group, _ := strings.Cut(d.Name, ".")
	scope, version := apiextensionsv1.NamespaceScoped, d.Version
	if d.ClusterScoped {
		scope = apiextensionsv1.ClusterScoped
	}
	if version == "" {
		version = "v1"
	}
	return fmt.Sprintf(`---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %s}
spec:
  group: %s
  scope: %s
  names: {plural: %s, kind: %s}
  versions:
    - name: %s
      served: true
      storage: true
      subresources: {status: {}}
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
`, d.Name, group, scope, plural, d.Kind, version)
}

// Install applies stand-in CRDs.
func (c *Cluster) Install(definitions ...CRD) {
	c.t.Helper()
	for _, definition := range definitions {
		c.Apply(definition.YAML())
	}
}

// InstallUpstream applies the real CRD in a file (see [Upstream]) when that is there, and else its stand-in.
func (c *Cluster) InstallUpstream(file string, standIn CRD) {
	c.t.Helper()
	if path, found := Upstream(c.t, file); found {
		c.ApplyFile(path)
	} else {
		c.Install(standIn)
	}
}

func isCRD(object *Object) bool { return object.GetKind() == "CustomResourceDefinition" }

// awaitCRD waits until a kind can be used with no delay or retry.
func (c *Cluster) awaitCRD(object *Object) {
	c.t.Helper()
	var crd apiextensionsv1.CustomResourceDefinition
	Must(c.t, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &crd))
	Eventually(c.t, crd.Name+" is established", func() bool { return c.backdateEstablished(crd.Name) })

	var usable *resource
	for _, version := range crd.Spec.Versions {
		if version.Served && (usable == nil || version.Storage) {
			usable = &resource{
				Group: crd.Spec.Group, Version: version.Name, Resource: crd.Spec.Names.Plural,
				kind:       crd.Spec.Names.Kind,
				namespaced: crd.Spec.Scope == apiextensionsv1.NamespaceScoped,
			}
		}
	}
	if usable == nil {
		return
	}
	c.resources.prefer(*usable)
	Eventually(c.t, crd.Name+" is discovered", func() bool {
		served, err := c.resources.served()
		return err == nil && slices.Contains(served, *usable)
	})
	if crd.Spec.Conversion != nil && crd.Spec.Conversion.Strategy == apiextensionsv1.WebhookConverter {
		return // With a dead webhook, the cache never fills.
	}
	// The first request starts the kind's cache, and lists get 429 until that is filled.
	Eventually(c.t, crd.Name+" is cached", func() bool {
		return c.server.client.RESTClient().Get().AbsPath("apis", usable.Group, usable.Version, usable.Resource).
			Param("resourceVersion", "0").MaxRetries(0).Do(c.ctx()).Error() == nil
	})
}

// backdateEstablished reports whether a CRD is established, and makes that look long ago: for its first five seconds
// the server would hold up each create for two.
func (c *Cluster) backdateEstablished(name string) bool {
	c.t.Helper()
	var crd apiextensionsv1.CustomResourceDefinition
	Must(c.t, runtime.DefaultUnstructuredConverter.FromUnstructured(c.Get(CRDs, name).Object, &crd))
	i := slices.IndexFunc(crd.Status.Conditions, func(condition apiextensionsv1.CustomResourceDefinitionCondition) bool {
		return condition.Type == apiextensionsv1.Established && condition.Status == apiextensionsv1.ConditionTrue
	})
	if i < 0 {
		return false
	}
	patch := fmt.Appendf(nil, `[{"op":"replace","path":"/metadata/resourceVersion","value":%q},
		{"op":"replace","path":"/status/conditions/%d/lastTransitionTime","value":"2020-01-01T00:00:00Z"}]`, crd.ResourceVersion, i)
	_, err := c.Resource(CRDs).Patch(c.ctx(), name, types.JSONPatchType, patch, metav1.PatchOptions{}, "status")
	if apierrors.IsConflict(err) {
		return false
	}
	Must(c.t, err)
	return true
}
