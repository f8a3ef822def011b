package executor

import (
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

var (
	services       = kube.Resource{Version: "v1", Name: "services", Kind: "Service"}
	endpointSlices = kube.Resource{Group: discoveryv1.GroupName, Version: "v1", Name: "endpointslices", Kind: "EndpointSlice"}

	webhookConfigurations = []kube.Resource{
		{Group: admissionv1.GroupName, Version: "v1", Name: "mutatingwebhookconfigurations", Kind: "MutatingWebhookConfiguration"},
		{Group: admissionv1.GroupName, Version: "v1", Name: "validatingwebhookconfigurations", Kind: "ValidatingWebhookConfiguration"},
	}
)

// webhook is one admission webhook. A mutating one has all the fields that matter here too.
type webhook struct {
	admissionv1.ValidatingWebhook
	configuration *kube.Object
}

func webhooksOf(configuration *kube.Object) ([]admissionv1.ValidatingWebhook, error) {
	decoded, err := kube.Decode[admissionv1.ValidatingWebhookConfiguration](configuration)
	return decoded.Webhooks, err
}

// deadWebhooks returns the webhooks, among those that pick accepts, whose Service is missing or has no
// ready endpoint.
func (p *pass) deadWebhooks(cluster *kube.Cluster, pick func(*webhook) bool) ([]*webhook, error) {
	all, err := p.webhooks(cluster)
	if err != nil {
		return nil, err
	}
	var dead []*webhook
	for _, hook := range all {
		if hook.ClientConfig.Service == nil || !pick(hook) {
			continue
		}
		alive, err := p.hasBackend(cluster, hook.ClientConfig.Service)
		if err != nil {
			return nil, err
		}
		if !alive {
			dead = append(dead, hook)
		}
	}
	return dead, nil
}

func (p *pass) webhooks(cluster *kube.Cluster) ([]*webhook, error) {
	if all, ok := p.knownWebhooks[cluster]; ok {
		return all, nil
	}
	var all []*webhook
	for _, resource := range webhookConfigurations {
		list, err := p.list(cluster, kube.Query{Resource: resource, Body: true})()
		if err != nil {
			return nil, err
		}
		for _, configuration := range list.Items {
			hooks, err := webhooksOf(configuration)
			if err != nil {
				return nil, err
			}
			for _, hook := range hooks {
				all = append(all, &webhook{hook, configuration})
			}
		}
	}
	p.knownWebhooks[cluster] = all
	return all, nil
}

func (p *pass) hasBackend(cluster *kube.Cluster, ref *admissionv1.ServiceReference) (bool, error) {
	readSlices := p.list(cluster, kube.Query{
		Resource: endpointSlices, Namespace: ref.Namespace, Selector: discoveryv1.LabelServiceName + "=" + ref.Name, Body: true,
	})
	found, err := p.list(cluster, kube.Query{Resource: services, Namespace: ref.Namespace, Name: ref.Name, Body: true})()
	if err != nil || len(found.Items) == 0 {
		return false, err
	}
	service, err := kube.Decode[corev1.Service](found.Items[0])
	if err != nil || service.Spec.Type == corev1.ServiceTypeExternalName {
		return true, err
	}
	list, err := readSlices()
	if err != nil {
		return false, err
	}
	for _, o := range list.Items {
		slice, err := kube.Decode[discoveryv1.EndpointSlice](o)
		if err != nil || slices.ContainsFunc(slice.Endpoints, func(e discoveryv1.Endpoint) bool { return e.Conditions.Ready == nil || *e.Conditions.Ready }) {
			return true, err
		}
	}
	return false, nil
}

// deadGate returns a dead webhook, not yet bypassed, on which the operation fails for an object.
func (p *pass) deadGate(cluster *kube.Cluster, operation admissionv1.OperationType, o *kube.Object) (_ *webhook, found bool) {
	dead, _ := p.deadWebhooks(cluster, func(hook *webhook) bool { // a diagnosis makes do without
		return len(p.bypassed[webhookKey{cluster, hook.Name}]) == 0 && p.gates(cluster, hook, operation, o)
	})
	if len(dead) == 0 {
		return nil, false
	}
	return dead[0], true
}

// gates reports whether an operation on an object fails when the webhook does.
func (p *pass) gates(cluster *kube.Cluster, hook *webhook, operation admissionv1.OperationType, o *kube.Object) bool {
	covers := func(rule admissionv1.RuleWithOperations) bool {
		return (slices.Contains(rule.Operations, operation) || slices.Contains(rule.Operations, admissionv1.OperationAll)) &&
			step.MatchAny(rule.APIGroups, o.Resource.Group) &&
			(step.MatchAny(rule.Resources, o.Resource.Name) || slices.Contains(rule.Resources, "*/*"))
	}
	if hook.FailurePolicy != nil && *hook.FailurePolicy == admissionv1.Ignore ||
		!slices.ContainsFunc(hook.Rules, covers) || !selects(hook.ObjectSelector, o) {
		return false
	}
	if o.Namespace == "" {
		return !o.Resource.Is(kube.Namespaces) || selects(hook.NamespaceSelector, o)
	}
	list, err := p.list(cluster, kube.Query{Resource: kube.Namespaces, Name: o.Namespace})()
	return err != nil || len(list.Items) == 0 || selects(hook.NamespaceSelector, list.Items[0])
}

func selects(selector *metav1.LabelSelector, o *kube.Object) bool {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return selector == nil || err != nil || parsed.Matches(labels.Set(o.Labels))
}
