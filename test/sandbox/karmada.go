package sandbox

import (
	"context"
	"errors"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// The resources of a Karmada control plane, and their finalizers.
const (
	KarmadaClusters         = "clusters.cluster.karmada.io"
	KarmadaWorks            = "works.work.karmada.io"
	KarmadaBindings         = "resourcebindings.work.karmada.io"
	KarmadaClusterFinalizer = "karmada.io/cluster-controller"
	KarmadaWorkFinalizer    = "karmada.io/execution-controller"
)

// InstallKarmada applies the Work CRD, real or a stand-in (see [Upstream]), and stand-ins for ResourceBinding and
// Karmada's aggregated Cluster.
func (c *Cluster) InstallKarmada() {
	c.t.Helper()
	c.InstallUpstream("karmada/work.karmada.io_works.yaml", CRD{Name: KarmadaWorks, Kind: "Work", Version: "v1alpha1"})
	c.Install(CRD{Name: KarmadaClusters, Kind: "Cluster", Version: "v1alpha1", ClusterScoped: true},
		CRD{Name: KarmadaBindings, Kind: "ResourceBinding", Version: "v1alpha2"})
}

var errNotYet = errors.New("the clean-up cannot be done yet")

// OperateKarmada stands in for Karmada's controllers, and needs Kubernetes' own. While a Cluster is ready, a deleted Work
// takes its objects off the member of that name, unless it preserves them. While it is not, only the Cluster's deletion
// releases a Work, and never a preserving one in Push mode. A deleted Cluster is released once its execution namespace has
// gone, and no ResourceBinding names it.
func (c *Cluster) OperateKarmada(members ...*Cluster) {
	c.t.Helper()
	clusters, bindings := c.Resource(KarmadaClusters), c.Resource(KarmadaBindings)
	c.Operate(Operator{Resource: KarmadaWorks, Finalizer: KarmadaWorkFinalizer, Clean: func(ctx context.Context, work *Object) error {
		cluster, err := clusters.Get(ctx, strings.TrimPrefix(work.GetNamespace(), "karmada-es-"), metav1.GetOptions{})
		if err != nil {
			return err
		}
		preserves, _, _ := unstructured.NestedBool(work.Object, "spec", "preserveResourcesOnDeletion")
		if !hasItem(cluster, "status", "True", "status", "conditions") {
			if cluster.GetDeletionTimestamp() == nil || preserves && text(cluster, "spec", "syncMode") == "Push" {
				return errNotYet
			}
			return nil
		}
		for _, member := range members {
			if member.Name == cluster.GetName() && !preserves {
				return member.deleteManifests(ctx, work)
			}
		}
		return nil
	}})
	c.Operate(Operator{Resource: KarmadaClusters, Finalizer: KarmadaClusterFinalizer, Clean: func(ctx context.Context, cluster *Object) error {
		if !apierrors.IsNotFound(c.Client.CoreV1().Namespaces().Delete(ctx, "karmada-es-"+cluster.GetName(), metav1.DeleteOptions{})) {
			return errNotYet
		}
		list, err := bindings.List(ctx, metav1.ListOptions{})
		if err == nil && slices.ContainsFunc(list.Items, func(b Object) bool { return hasItem(&b, "name", cluster.GetName(), "spec", "clusters") }) {
			return errNotYet
		}
		return err
	}})
}

func (c *Cluster) deleteManifests(ctx context.Context, work *Object) (err error) {
	for _, manifest := range items(work, "spec", "workload", "manifests") {
		err = errors.Join(err, ignoreNotFound(c.guessClient(manifest).Delete(ctx, manifest.GetName(), metav1.DeleteOptions{})))
	}
	return err
}

// items returns the objects in a list field.
func items(object *Object, path ...string) (found []*Object) {
	list, _, _ := unstructured.NestedSlice(object.Object, path...)
	for _, item := range list {
		if fields, ok := item.(map[string]any); ok {
			found = append(found, &Object{Object: fields})
		}
	}
	return found
}

func hasItem(object *Object, field, value string, path ...string) bool {
	return slices.ContainsFunc(items(object, path...), func(item *Object) bool { return text(item, field) == value })
}

// KarmadaCluster builds a Cluster in the mode Push or Pull, whose Ready condition has the given status.
func KarmadaCluster(name, mode, ready string) *Object {
	object := With(NewObject("cluster.karmada.io/v1alpha1", "Cluster", "", name), mode, "spec", "syncMode")
	object.SetFinalizers([]string{KarmadaClusterFinalizer})
	return With(object, []any{map[string]any{"type": "Ready", "status": ready}}, "status", "conditions")
}

// KarmadaWork builds a Work that puts the Deployment shop/<name> on a cluster.
func KarmadaWork(cluster, name string) *Object {
	return KarmadaWorkFor(cluster, Deployment("shop", name))
}

// KarmadaWorkFor builds a Work that puts an object on a cluster, and has that object's name.
func KarmadaWorkFor(cluster string, manifest *Object) *Object {
	object := NewObject("work.karmada.io/v1alpha1", "Work", "karmada-es-"+cluster, manifest.GetName())
	object.SetFinalizers([]string{KarmadaWorkFinalizer})
	return With(object, []any{manifest.DeepCopy().Object}, "spec", "workload", "manifests")
}
