package sandbox

import (
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The resources of a Karmada control plane, and their finalizers.
const (
	KarmadaClusters         = "clusters.cluster.karmada.io"
	KarmadaWorks            = "works.work.karmada.io"
	KarmadaClusterFinalizer = "karmada.io/cluster-controller"
	KarmadaWorkFinalizer    = "karmada.io/execution-controller"
)

// InstallKarmada applies the Work CRD, real or a stand-in (see [Upstream]), and a CRD for Karmada's aggregated Cluster.
func (c *Cluster) InstallKarmada() {
	c.t.Helper()
	c.InstallUpstream("karmada/work.karmada.io_works.yaml", CRD{Name: KarmadaWorks, Kind: "Work", Version: "v1alpha1"})
	c.Install(CRD{Name: KarmadaClusters, Kind: "Cluster", Version: "v1alpha1", ClusterScoped: true})
}

// OperateKarmada releases deleted Works, and a deleted Cluster once it has deleted its execution namespace and seen
// that go. It needs the controllers.
func (c *Cluster) OperateKarmada() {
	c.t.Helper()
	c.Operate(Operator{Resource: KarmadaWorks, Finalizer: KarmadaWorkFinalizer})
	c.Operate(Operator{Resource: KarmadaClusters, Finalizer: KarmadaClusterFinalizer, When: func(cluster *Object) bool {
		return apierrors.IsNotFound(c.Client.CoreV1().Namespaces().Delete(c.ctx(), "karmada-es-"+cluster.GetName(), metav1.DeleteOptions{}))
	}})
}

// KarmadaCluster builds a Cluster in the mode Push or Pull, whose Ready condition has the given status.
func KarmadaCluster(name, mode, ready string) *Object {
	object := With(NewObject("cluster.karmada.io/v1alpha1", "Cluster", "", name), mode, "spec", "syncMode")
	object.SetFinalizers([]string{KarmadaClusterFinalizer})
	return With(object, []any{map[string]any{"type": "Ready", "status": ready}}, "status", "conditions")
}

// KarmadaWork builds a Work that puts the Deployment shop/<name> on a cluster.
func KarmadaWork(cluster, name string) *Object {
	object := NewObject("work.karmada.io/v1alpha1", "Work", "karmada-es-"+cluster, name)
	object.SetFinalizers([]string{KarmadaWorkFinalizer})
	return With(object, []any{Deployment("shop", name).Object}, "spec", "workload", "manifests")
}
