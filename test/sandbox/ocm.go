package sandbox

// The resources of Open Cluster Management on a member, and the Klusterlet's finalizer.
const (
	OCMKlusterlets  = "klusterlets.operator.open-cluster-management.io"
	OCMAppliedWorks = "appliedmanifestworks.work.open-cluster-management.io"
	OCMFinalizer    = "operator.open-cluster-management.io/klusterlet-cleanup"
)

// InstallOCM applies the agent's CRDs, real or stand-ins (see [Upstream]), and the objects of the klusterlet operator.
func (c *Cluster) InstallOCM() {
	c.t.Helper()
	c.InstallUpstream("ocm/0000_00_operator.open-cluster-management.io_klusterlets.crd.yaml",
		CRD{Name: OCMKlusterlets, Kind: "Klusterlet", ClusterScoped: true})
	c.InstallUpstream("ocm/0000_01_work.open-cluster-management.io_appliedmanifestworks.crd.yaml",
		CRD{Name: OCMAppliedWorks, Kind: "AppliedManifestWork", ClusterScoped: true})
	const namespace, name = "open-cluster-management", "klusterlet"
	c.ApplyObjects(append(ClusterRole(name), NewObject("v1", "ServiceAccount", namespace, name), Deployment(namespace, name))...)
}

// Klusterlet builds a Klusterlet with the operator's finalizer.
func Klusterlet(name, clusterName, mode string) *Object {
	object := NewObject("operator.open-cluster-management.io/v1", "Klusterlet", "", name)
	object.SetFinalizers([]string{OCMFinalizer})
	return With(With(object, clusterName, "spec", "clusterName"), mode, "spec", "deployOption", "mode")
}
