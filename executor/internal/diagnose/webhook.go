package diagnose

import (
	"regexp"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetsweep/fleetsweep/executor/internal/impact"
	"github.com/fleetsweep/fleetsweep/executor/internal/snapshot"
	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

var endpointSlices = kube.BuiltIn("endpointslices")

// DeadWebhooks returns the admission webhooks, among those that pick accepts, whose Service is dead. One with a URL
// is dead if the server could not connect to it. Only a refused write shows that, and refusals has those by webhook.
func DeadWebhooks(view *snapshot.View, source snapshot.Source, refusals map[string]error, pick func(*impact.Webhook) bool) ([]*impact.Webhook, error) {
	all, err := impact.Webhooks(view, source)
	if err != nil {
		return nil, err
	}
	var found []*impact.Webhook
	for _, hook := range all {
		service, ok := hook.Service()
		if !ok && couldNotConnect(refusals[hook.Name]) && pick(hook) {
			found = append(found, hook)
		}
		if !ok || !pick(hook) {
			continue
		}
		if dead, err := IsDead(view, source, service); err != nil {
			return nil, err
		} else if dead {
			found = append(found, hook)
		}
	}
	return found, nil
}

// noListener matches the errors that show nothing to be at an address. A timeout may be a webhook that is only slow.
var noListener = regexp.MustCompile(`dial tcp.*: (connection refused|no route to host|no such host)`)

func couldNotConnect(refusal error) bool {
	admission, ok := kube.AsAdmission(refusal)
	return ok && !admission.Denied && noListener.MatchString(admission.Detail)
}

// IsDead reports whether a Service is missing, or has no ready endpoint.
func IsDead(view *snapshot.View, source snapshot.Source, name types.NamespacedName) (bool, error) {
	services := view.ListIfAllowed(source, kube.Query{Resource: impact.Services, Namespace: name.Namespace, Name: name.Name, Body: true})
	endpoints := view.ListIfAllowed(source, kube.Query{
		Resource: endpointSlices, Namespace: name.Namespace, Selector: discoveryv1.LabelServiceName + "=" + name.Name, Body: true,
	})
	if len(services.Items) == 0 {
		return services.Err == nil, services.Err
	}
	service, err := kube.Decode[corev1.Service](services.Items[0].Object)
	if err != nil || service.Spec.Type == corev1.ServiceTypeExternalName {
		return false, err
	}
	for _, o := range endpoints.Items {
		slice, err := kube.Decode[discoveryv1.EndpointSlice](o.Object)
		if err != nil || slices.ContainsFunc(slice.Endpoints, func(e discoveryv1.Endpoint) bool { return e.Conditions.Ready == nil || *e.Conditions.Ready }) {
			return false, err
		}
	}
	return endpoints.Err == nil, endpoints.Err
}

// DeadWebhookFor returns a dead webhook on which an operation on the object would fail, or nil.
func (c Case) DeadWebhookFor(operation admissionv1.OperationType) *impact.Webhook {
	dead, _ := DeadWebhooks(c.View, c.Object.Source, nil, func(hook *impact.Webhook) bool {
		return (c.Bypassed == nil || !c.Bypassed(hook.Name)) && c.dependsOn(hook, operation)
	})
	if len(dead) == 0 {
		return nil
	}
	return dead[0]
}

func (c Case) deadWebhook(hook *impact.Webhook) *Diagnosis {
	evidence := "nothing accepts connections at its URL"
	if service, ok := hook.Service(); ok {
		evidence = "Service " + service.String() + " has no ready endpoint"
	}
	d := c.found(result.CauseWebhookDead, "bring it back", "webhook %s of %s is dead, as %s", hook.Name, hook.Configuration.Name, evidence)
	d.Webhook = hook
	return d
}

// dependsOn reports whether an operation on the object fails when the webhook does.
func (c Case) dependsOn(hook *impact.Webhook, operation admissionv1.OperationType) bool {
	o := c.Object
	covers := func(rule admissionv1.RuleWithOperations) bool {
		return (slices.Contains(rule.Operations, operation) || slices.Contains(rule.Operations, admissionv1.OperationAll)) &&
			step.MatchAny(rule.APIGroups, o.Resource.Group) &&
			(step.MatchAny(rule.Resources, o.Resource.Name) || slices.Contains(rule.Resources, "*/*"))
	}
	// The server never calls a webhook about the configurations of webhooks.
	if !hook.FailsClosed() || o.Resource.Group == admissionv1.GroupName || !slices.ContainsFunc(hook.Rules, covers) || !selects(hook.ObjectSelector, o) {
		return false
	}
	if o.Namespace == "" {
		return !o.Resource.Is(kube.Namespaces) || selects(hook.NamespaceSelector, o)
	}
	namespace, found, _ := c.View.Namespace(o.Source, o.Namespace)
	return !found || selects(hook.NamespaceSelector, namespace)
}

func selects(selector *metav1.LabelSelector, o snapshot.Object) bool {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return selector == nil || err != nil || parsed.Matches(labels.Set(o.Labels))
}
