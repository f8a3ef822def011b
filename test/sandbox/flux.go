package sandbox

import (
	"context"
	"errors"
	"fmt"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Some of Flux's resources, and its finalizer.
const (
	FluxKustomizations  = "kustomizations.kustomize.toolkit.fluxcd.io"
	FluxGitRepositories = "gitrepositories.source.toolkit.fluxcd.io"
	FluxResourceSets    = "resourcesets.fluxcd.controlplane.io"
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

// OperateResourceSet makes a ResourceSet with its objects, and stands in for flux-operator: unless the ResourceSet is
// paused, it puts those objects back, and prunes them when the ResourceSet is deleted.
func (c *Cluster) OperateResourceSet(namespace, name string, objects ...*Object) {
	c.t.Helper()
	const finalizer = "fluxcd.controlplane.io/finalizer"
	c.Install(CRD{Name: FluxResourceSets, Kind: "ResourceSet"})
	set := NewObject("fluxcd.controlplane.io/v1", "ResourceSet", namespace, name)
	set.SetFinalizers([]string{finalizer})
	c.Create(append([]*Object{set}, objects...)...)

	isPaused := func(set *Object) bool { return set.GetAnnotations()["fluxcd.controlplane.io/reconcile"] == "disabled" }
	c.Operate(Operator{Resource: FluxResourceSets, Finalizer: finalizer, Clean: func(ctx context.Context, set *Object) (err error) {
		for _, object := range objects {
			if !isPaused(set) {
				err = errors.Join(err, ignoreNotFound(c.guessClient(object).Delete(ctx, object.GetName(), metav1.DeleteOptions{})))
			}
		}
		return err
	}})

	ctx, cancel := context.WithCancel(c.ctx())
	var reconciling sync.WaitGroup
	reconciling.Go(func() {
		for sleep(ctx, operatorRetry/4) {
			if live, err := c.guessClient(set).Get(ctx, name, metav1.GetOptions{}); err != nil || isPaused(live) || live.GetDeletionTimestamp() != nil {
				continue
			}
			for _, object := range objects {
				_, _ = c.guessClient(object).Create(ctx, object, metav1.CreateOptions{}) // It is usually there.
			}
		}
	})
	c.t.Cleanup(func() {
		cancel()
		reconciling.Wait()
	})
}
