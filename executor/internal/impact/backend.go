package impact

import (
	"cmp"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-api/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fleetsweep/fleetsweep/executor/internal/snapshot"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
)

// The resources that tell the API server to call a Service.
var (
	APIServices           = kube.BuiltIn("apiservices")
	WebhookConfigurations = []kube.Resource{kube.BuiltIn("mutatingwebhookconfigurations"), kube.BuiltIn("validatingwebhookconfigurations")}
)

// Webhook is one admission webhook. A mutating one has all the fields that matter here too.
type Webhook struct {
	admissionv1.ValidatingWebhook
	Configuration snapshot.Object
}

// FailsClosed reports whether a request is refused when a call to the webhook fails.
func (w *Webhook) FailsClosed() bool {
	return w.FailurePolicy == nil || *w.FailurePolicy == admissionv1.Fail
}

// Service returns the webhook's Service, and false if it is called by a URL.
func (w *Webhook) Service() (types.NamespacedName, bool) {
	if ref := w.ClientConfig.Service; ref != nil {
		return types.NamespacedName{Namespace: ref.Namespace, Name: ref.Name}, true
	}
	return types.NamespacedName{}, false
}

// WebhooksOf returns the webhooks of a configuration that was read whole.
func WebhooksOf(configuration *kube.Object) ([]admissionv1.ValidatingWebhook, error) {
	decoded, err := kube.Decode[admissionv1.ValidatingWebhookConfiguration](configuration)
	return decoded.Webhooks, err
}

// Webhooks returns the admission webhooks of a cluster. With an error, it returns those that it could read.
func Webhooks(view *snapshot.View, source snapshot.Source) ([]*Webhook, error) {
	type key snapshot.Source
	type webhooks struct {
		all []*Webhook
		err error
	}
	found := snapshot.Derive(view, key(source), func() (found webhooks) {
		for _, resource := range WebhookConfigurations {
			list := view.ListIfAllowed(source, kube.Query{Resource: resource, Body: true})
			found.err = cmp.Or(found.err, list.Err)
			for _, configuration := range list.Items {
				hooks, err := WebhooksOf(configuration.Object)
				found.err = cmp.Or(found.err, err)
				for _, hook := range hooks {
					found.all = append(found.all, &Webhook{hook, configuration})
				}
			}
		}
		return found
	})
	return found.all, found.err
}

// Registration is an object that has the API server call a Service, and fail requests if that does not answer.
type Registration struct {
	snapshot.Object
	Service types.NamespacedName
}

// Registrations returns the admission webhooks that fail closed, the aggregated APIs and the conversion webhooks.
// With an error, it returns those that it could read.
func Registrations(view *snapshot.View, source snapshot.Source, catalog *kube.Catalog) ([]Registration, error) {
	hooks, err := Webhooks(view, source)
	var all []Registration
	for _, hook := range hooks {
		if service, ok := hook.Service(); ok && hook.FailsClosed() && len(hook.Rules) > 0 {
			all = append(all, Registration{hook.Configuration, service})
		}
	}

	list := view.ListIfAllowed(source, kube.Query{Resource: APIServices, Body: true})
	err = cmp.Or(err, list.Err)
	for _, o := range list.Items {
		api, decodeErr := kube.Decode[struct {
			Spec struct {
				Service *admissionv1.ServiceReference `json:"service"`
			} `json:"spec"`
		}](o.Object)
		if err = cmp.Or(err, decodeErr); api.Spec.Service != nil {
			all = append(all, Registration{o, types.NamespacedName{Namespace: api.Spec.Service.Namespace, Name: api.Spec.Service.Name}})
		}
	}

	conversions, conversionErr := ConversionWebhooks(view, source, catalog)
	return append(all, conversions...), cmp.Or(err, conversionErr)
}

// ConversionWebhooks returns the CRDs that call a Service. CRDs are large, so it reads the body only of those that serve
// several versions, or whose metadata does not rule a webhook out.
func ConversionWebhooks(view *snapshot.View, source snapshot.Source, catalog *kube.Catalog) (all []Registration, err error) {
	candidates, hasCustom := sets.New[string](), false
	for _, served := range catalog.Resources {
		if served.IsBuiltIn() || !strings.Contains(served.Group, ".") {
			continue
		}
		if hasCustom = true; served.MultiVersion {
			candidates.Insert(served.String())
		}
	}
	if !hasCustom {
		return nil, nil
	}
	crds := view.ListIfAllowed(source, kube.Query{Resource: kube.CRDs})
	for _, crd := range crds.Items {
		if !crd.NoConversionWebhook {
			candidates.Insert(crd.Name)
		}
	}
	err = crds.Err
	for _, name := range sets.List(candidates) {
		list := view.ListIfAllowed(source, kube.Query{Resource: kube.CRDs, Name: name, Body: true})
		err = cmp.Or(err, list.Err)
		for _, o := range list.Items {
			crd, decodeErr := kube.Decode[conversion](o.Object)
			err = cmp.Or(err, decodeErr)
			if service := crd.service(); service != nil {
				all = append(all, Registration{o, types.NamespacedName{Namespace: service.Namespace, Name: service.Name}})
			}
		}
	}
	return all, err
}

// conversion is as much of a CRD as says how its objects are converted.
type conversion struct {
	Spec struct {
		Conversion apiextensionsv1.CustomResourceConversion `json:"conversion"`
		Versions   []struct {
			Name    string `json:"name"`
			Served  bool   `json:"served"`
			Storage bool   `json:"storage"`
		} `json:"versions"`
	} `json:"spec"`
	Status apiextensionsv1.CustomResourceDefinitionStatus `json:"status"`
}

// service returns the Service that converts, or nil. None is called if only one version is served and stored.
func (c *conversion) service() *apiextensionsv1.ServiceReference {
	inUse := sets.New(c.Status.StoredVersions...)
	for _, version := range c.Spec.Versions {
		if version.Served || version.Storage {
			inUse.Insert(version.Name)
		}
	}
	if hook := c.Spec.Conversion.Webhook; len(inUse) > 1 && hook != nil && hook.ClientConfig != nil {
		return hook.ClientConfig.Service
	}
	return nil
}

// Break is a registration that would lose its backend.
type Break struct {
	Registration
	// Pods says that the Service stays, but loses its last Pod.
	Pods bool
}

// Breaks returns the registrations that stay, and whose Service or whose last Pods go with an impact. Call it once every
// target has been accepted. A Pod that is itself the target is left to whatever replaces it.
func (g *Graph) Breaks(i *Impact) (breaks []Break, _ error) {
	going := slices.DeleteFunc(i.Objects(), func(o snapshot.Object) bool {
		return !o.Resource.Is(Services) && (!o.Resource.Is(Pods) || o.UID == i.Target.UID)
	})
	if len(going) == 0 && (isWorkload(i.Target.Object) || i.Target.Resource.Is(kube.Namespaces)) && !g.view.Complete() {
		going = append(going, i.Target) // its Pods are not known yet, and the registrations can be read meanwhile
	}
	var failure error
	for _, o := range going {
		index, _ := g.search(o, o.Namespace) // the impact has any error
		registrations, err := g.registrations(o.Source, index.Catalog())
		failure = cmp.Or(failure, err)
		for _, r := range registrations[o.Namespace] {
			if r.Terminating() || g.Goes(r.UID) {
				continue
			}
			last, err := g.isLastPodOf(index, o, r.Service)
			if failure = cmp.Or(failure, err); last || o.Resource.Is(Services) && o.Name == r.Service.Name {
				breaks = append(breaks, Break{r, last})
			}
		}
	}
	return breaks, failure
}

// registrations returns a cluster's registrations by the namespace of their Service.
func (g *Graph) registrations(source snapshot.Source, catalog *kube.Catalog) (map[string][]Registration, error) {
	type key struct {
		source  snapshot.Source
		catalog *kube.Catalog
	}
	type indexed struct {
		byNamespace map[string][]Registration
		err         error
	}
	found := snapshot.Derive(g.view, key{source, catalog}, func() indexed {
		all, err := Registrations(g.view, source, catalog)
		found := indexed{map[string][]Registration{}, err}
		for _, r := range all {
			found.byNamespace[r.Service.Namespace] = append(found.byNamespace[r.Service.Namespace], r)
		}
		return found
	})
	return found.byNamespace, found.err
}

// isLastPodOf reports whether o is a Pod of the Service, and no other one stays.
func (g *Graph) isLastPodOf(index snapshot.Index, o snapshot.Object, name types.NamespacedName) (bool, error) {
	if !o.Resource.Is(Pods) {
		return false, nil
	}
	list := g.view.ListIfAllowed(o.Source, kube.Query{Resource: Services, Namespace: name.Namespace, Name: name.Name, Body: true})
	if len(list.Items) == 0 {
		return false, list.Err
	}
	service, err := kube.Decode[corev1.Service](list.Items[0].Object)
	selects := func(pod snapshot.Object) bool {
		return pod.Resource.Is(Pods) && len(service.Spec.Selector) > 0 && labels.SelectorFromValidatedSet(service.Spec.Selector).Matches(labels.Set(pod.Labels))
	}
	return selects(o) && !slices.ContainsFunc(index.Contents(o.Namespace), func(pod snapshot.Object) bool {
		return selects(pod) && !pod.Terminating() && !g.Goes(pod.UID)
	}), err
}
