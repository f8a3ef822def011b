package sandbox

import "fmt"

// Two of Flux's resources, and its finalizer.
const (
	FluxKustomizations  = "kustomizations.kustomize.toolkit.fluxcd.io"
	FluxGitRepositories = "gitrepositories.source.toolkit.fluxcd.io"
	FluxFinalizer       = "finalizers.fluxcd.io"
)

// Deployment builds a Deployment of one Pod, which has the label app=<name>.
func Deployment(namespace, name string) *Object {
	app := func() map[string]any { return map[string]any{"app": name} }
	object := With(NewObject("apps/v1", "Deployment", namespace, name), app(), "spec", "selector", "matchLabels")
	With(object, app(), "spec", "template", "metadata", "labels")
	return With(object, []any{map[string]any{"name": "main", "image": "example.com/none"}}, "spec", "template", "spec", "containers")
}

// ClusterRole builds a ClusterRole without rules, and a ClusterRoleBinding to it of the same name.
func ClusterRole(name string) []*Object {
	const version = "rbac.authorization.k8s.io/v1"
	role := map[string]any{"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": name}
	return []*Object{NewObject(version, "ClusterRole", "", name), With(NewObject(version, "ClusterRoleBinding", "", name), role, "roleRef")}
}

// FluxStandIn builds a small installation, labelled as the flux CLI does it.
func FluxStandIn(t T, namespace string) []*Object {
	t.Helper()
	objects := Parse(t, CRD{Name: FluxKustomizations, Kind: "Kustomization"}.YAML()+CRD{Name: FluxGitRepositories, Kind: "GitRepository"}.YAML())
	objects = append(objects, NewObject("v1", "Namespace", "", namespace))
	objects = append(objects, ClusterRole("crd-controller-"+namespace)...)
	for _, name := range []string{"kustomize-controller", "source-controller"} {
		objects = append(objects, NewObject("v1", "ServiceAccount", namespace, name), Deployment(namespace, name))
	}
	for _, object := range objects {
		object.SetLabels(map[string]string{"app.kubernetes.io/part-of": "flux", "app.kubernetes.io/instance": namespace})
	}
	return objects
}

// InstallFlux installs Flux in flux-system: the real manifest if that is at hand (see [Upstream]), else a stand-in.
func (c *Cluster) InstallFlux() []*Object {
	c.t.Helper()
	if path, found := Upstream(c.t, "flux/gotk-components.yaml"); found {
		return c.ApplyFile(path)
	}
	return c.ApplyObjects(FluxStandIn(c.t, "flux-system")...)
}

// FluxKustomization builds a Kustomization that prunes, with Flux's finalizer.
func FluxKustomization(t T, namespace, name string) *Object {
	t.Helper()
	return Parse(t, fmt.Sprintf(`
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {namespace: %s, name: %s, finalizers: [%s]}
spec: {interval: 1m, prune: true, sourceRef: {kind: GitRepository, name: repo}}
`, namespace, name, FluxFinalizer))[0]
}
