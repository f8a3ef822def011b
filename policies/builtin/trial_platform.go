package builtin

import (
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// platformNamespaces are the names and patterns of the namespaces that come with a cluster, and are not its user's.
var platformNamespaces = []string{
	kubernetesNamespaces,
	"kyma-system", "kyma-integration", "istio-system", "compass-system",
	"openshift", "openshift-*",
	"cattle-*", "fleet-system", "fleet-default", "fleet-local", "cluster-fleet-*", // Rancher
	"garden", "gardener-system-*",
	"gke-*", "gmp-system", "gmp-public", "config-management-*", "configconnector-operator-system", "cnrm-system", // GKE
	"aks-*", "app-routing-system", "gatekeeper-system", // AKS
	"amazon-*", "aws-observability", // EKS
	"ibm-system", "ibm-cert-store", "ibm-operators",
	"calico-system", "calico-apiserver", "tigera-operator", // the network of several of these
}

// notPlatforms selects the objects that no platform has labelled as its own.
const notPlatforms = "operator.kyma-project.io/managed-by!=kyma," +
	"gardener.cloud/role!=system-component,shoot.gardener.cloud/no-cleanup!=true,resources.gardener.cloud/managed-by!=gardener," +
	"kubernetes.azure.com/managedby!=aks,!addonmanager.kubernetes.io/mode"

var notPlatformsSelector, _ = labels.Parse(notPlatforms) // every step that has it is validated

// platformAnnotations are on the namespaces that a platform manages or needs.
var platformAnnotations = []step.KeepMark{
	{Key: "management.cattle.io/system-namespace", Value: "true"},
	{Key: "resources.gardener.cloud/origin"},
}

func isPlatforms(o *kube.Object) bool {
	return !notPlatformsSelector.Matches(labels.Set(o.Labels)) || slices.ContainsFunc(platformAnnotations, func(mark step.KeepMark) bool {
		value, found := o.Annotations[mark.Key]
		return found && (mark.Value == "" || mark.Value == value)
	})
}

// defaultFixtures are put into the namespace default by Kubernetes, Istio and OpenShift.
var defaultFixtures = map[string][]string{
	"services":                               {"kubernetes", "openshift"},
	"endpointslices.discovery.k8s.io":        {"kubernetes"},
	"serviceaccounts":                        {"default", "builder", "deployer"},
	"configmaps":                             {"kube-root-ca.crt", "istio-ca-root-cert", "istio-ca-crl", "openshift-service-ca.crt"},
	"rolebindings.rbac.authorization.k8s.io": {"system:*"},
	"endpoints":                              {"*"},
}
