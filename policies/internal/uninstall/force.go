package uninstall

import (
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	apiextensionsv1 "k8s.io/apiextensions-api/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// controlPlaneFinalizers are taken off by the control plane, whatever is uninstalled.
var controlPlaneFinalizers = []string{
	metav1.FinalizerOrphanDependents, metav1.FinalizerDeleteDependents, batchv1.JobTrackingFinalizer,
	apiextensionsv1.CustomResourceCleanupFinalizer, "kubernetes.io/pvc-protection", "kubernetes.io/pv-protection",
}

// controllerFinalizers returns the finalizers that only a controller in the cluster can take off.
func controllerFinalizers(o *kube.Object) []string {
	return where(o.Finalizers, func(f string) bool { return !slices.Contains(controlPlaneFinalizers, f) })
}

// force covers the installation's own webhooks, and the finalizers that its controller and its owner's would use.
func (p *planner) force() *step.Force {
	force := &step.Force{Finalizers: p.Finalizers, Webhooks: slices.Clone(p.Webhooks)}
	groups := p.groups()
	for _, o := range p.Objects {
		if o.Owner {
			groups = append(groups, o.Resource.Group)
		}
		if (o.Resource.Is(validatingWebhooks) || o.Resource.Is(mutatingWebhooks)) && !p.stays(o) {
			force.Webhooks = append(force.Webhooks, o.Name)
		}
	}
	if p.Finalizers == nil {
		for _, group := range groups {
			force.Finalizers = append(force.Finalizers, finalizersIn(domainOf(group))...)
		}
		slices.Sort(force.Finalizers)
		force.Finalizers = slices.Compact(force.Finalizers)
	}
	if len(force.Finalizers)+len(force.Webhooks) == 0 {
		return nil
	}
	return force
}

// domainOf goes one label up from a subdomain: operator.kyma-project.io has sample.kyma-project.io/finalizer.
func domainOf(group string) string {
	if strings.Count(group, ".") > 1 {
		_, group, _ = strings.Cut(group, ".")
	}
	return group
}

// finalizersIn returns the patterns for the finalizers of a domain and its subdomains.
func finalizersIn(domain string) []string {
	if !strings.Contains(domain, ".") {
		return nil
	}
	return []string{domain, domain + "/*", "*." + domain, "*." + domain + "/*"}
}
