package sandbox

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The resources of Open Cluster Management on a member, and the Klusterlet's finalizer.
const (
	OCMKlusterlets  = "klusterlets.operator.open-cluster-management.io"
	OCMAppliedWorks = "appliedmanifestworks.work.open-cluster-management.io"
	OCMFinalizer    = "operator.open-cluster-management.io/klusterlet-cleanup"
)

// The usual namespaces of the agent and its add-ons, and the label that the operator puts on the first.
const (
	OCMAgentNamespace = "open-cluster-management-agent"
	OCMAddonNamespace = "open-cluster-management-agent-addon"
	OCMAgentLabel     = "operator.open-cluster-management.io/klusterlet"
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

// OCMAgent builds what the operator makes for a Klusterlet that is not hosted: its namespaces, and some of its rights.
func OCMAgent(klusterlet string) []*Object {
	prefix := "open-cluster-management:" + klusterlet
	return slices.Concat([]*Object{
		With(NewObject("v1", "Namespace", "", OCMAgentNamespace), klusterlet, "metadata", "labels", OCMAgentLabel),
		NewObject("v1", "Namespace", "", OCMAddonNamespace),
		NewObject("v1", "Secret", OCMAgentNamespace, "hub-kubeconfig-secret"),
		NewObject("rbac.authorization.k8s.io/v1", "Role", metav1.NamespaceSystem, ocmSystemRole(klusterlet)),
	}, ClusterRole(prefix+"-registration:agent"), ClusterRole(prefix+"-work:agent"))
}

func ocmSystemRole(klusterlet string) string {
	return "open-cluster-management:management:" + klusterlet + ":extension-apiserver"
}

// OperateOCM releases a deleted Klusterlet once it has deleted what [OCMAgent] builds. Like the real operator, it reads
// no keep mark, and takes the add-ons' namespace with the last agent.
func (c *Cluster) OperateOCM() {
	c.t.Helper()
	c.Operate(Operator{Resource: OCMKlusterlets, Finalizer: OCMFinalizer, Clean: func(ctx context.Context, klusterlet *Object) error {
		name, namespaces, rbac := klusterlet.GetName(), c.Client.CoreV1().Namespaces(), c.Client.RbacV1()
		var errs []error
		remove := func(send func(context.Context, string, metav1.DeleteOptions) error, name string) {
			errs = append(errs, ignoreNotFound(send(ctx, name, metav1.DeleteOptions{})))
		}
		for _, suffix := range []string{"-registration:agent", "-work:agent"} {
			remove(rbac.ClusterRoleBindings().Delete, "open-cluster-management:"+name+suffix)
			remove(rbac.ClusterRoles().Delete, "open-cluster-management:"+name+suffix)
		}
		remove(rbac.Roles(metav1.NamespaceSystem).Delete, ocmSystemRole(name))
		if strings.HasSuffix(text(klusterlet, "spec", "deployOption", "mode"), "Hosted") {
			remove(namespaces.Delete, name)
			return errors.Join(errs...)
		}
		own := cmp.Or(text(klusterlet, "spec", "namespace"), OCMAgentNamespace)
		others, err := namespaces.List(ctx, metav1.ListOptions{LabelSelector: OCMAgentLabel, FieldSelector: "metadata.name!=" + own})
		if err != nil {
			return err
		}
		if remove(namespaces.Delete, own); len(others.Items) == 0 {
			remove(namespaces.Delete, OCMAddonNamespace)
		}
		return errors.Join(errs...)
	}})
}
