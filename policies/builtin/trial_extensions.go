package builtin

import (
	"context"
	"slices"
	"strconv"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apiextensionsv1 "k8s.io/apiextensions-api/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// trialExtensions are the names of the objects that make the API server call a Service of the user's. Left without
// their backends, they would keep every namespace from going.
type trialExtensions struct {
	apiServices, validating, mutating []string
	// converted are the resources that have a conversion webhook.
	converted []kube.Served
	// aggregated are the resources of the APIServices that answer.
	aggregated []kube.Resource
}

// groups returns the API groups of the APIServices, whose names are VERSION.GROUP.
func (e trialExtensions) groups() (groups []string) {
	for _, name := range e.apiServices {
		groups = append(groups, schema.ParseGroupResource(name).Group)
	}
	return groups
}

func (s *trialSurvey) findExtensions(ctx context.Context, member *kube.Reader) (err error) {
	e := &s.extensions
	if e.validating, err = s.usersWebhooks(s.validating); err != nil {
		return err
	}
	if e.mutating, err = s.usersWebhooks(s.mutating); err != nil {
		return err
	}
	for _, o := range s.apiServices.Items {
		api, err := kube.Decode[struct {
			Spec struct {
				Service admissionv1.ServiceReference `json:"service"`
			} `json:"spec"`
		}](o)
		if err != nil {
			return err
		}
		if !isPlatforms(o) && s.removesBackend(api.Spec.Service.Namespace) {
			e.apiServices = append(e.apiServices, o.Name)
		}
	}
	groups := e.groups()
	for _, list := range s.scan.Lists {
		if slices.Contains(groups, list.Query.Resource.Group) {
			e.aggregated = append(e.aggregated, list.Query.Resource)
		}
	}
	return s.findConverted(ctx, member)
}

// removesBackend reports whether the Services in a namespace go. A kept object keeps its whole namespace.
func (s *trialSurvey) removesBackend(namespace string) bool {
	if namespace == metav1.NamespaceDefault {
		return s.empties(namespace) && !s.except.cover(step.ParseResource("services"))
	}
	return s.empties(namespace) && !slices.ContainsFunc(s.scan.Contents[namespace], s.isKept)
}

// usersWebhooks returns the configurations whose webhooks all lose their backends.
func (s *trialSurvey) usersWebhooks(configurations *kube.List) (names []string, _ error) {
	for _, o := range configurations.Items {
		// A mutating configuration has the same fields, as far as they are read here.
		configuration, err := kube.Decode[admissionv1.ValidatingWebhookConfiguration](o)
		if err != nil {
			return nil, err
		}
		stays := func(hook admissionv1.ValidatingWebhook) bool {
			return hook.ClientConfig.Service == nil || !s.removesBackend(hook.ClientConfig.Service.Namespace)
		}
		if len(configuration.Webhooks) > 0 && !isPlatforms(o) && !slices.ContainsFunc(configuration.Webhooks, stays) {
			names = append(names, o.Name)
		}
	}
	return names, nil
}

func (s *trialSurvey) findConverted(ctx context.Context, member *kube.Reader) error {
	// Whole CRDs are large, and a conversion webhook needs a Service.
	if !slices.ContainsFunc(s.services.Items, func(o *kube.Object) bool { return o.Name != "kubernetes" && s.empties(o.Namespace) }) {
		return nil
	}
	list, err := member.List(ctx, kube.Query{Resource: kube.CRDs, Selector: notPlatforms, Body: true})
	if err != nil {
		return err
	}
	for _, o := range list.Items {
		crd, err := kube.Decode[struct {
			Spec struct {
				Scope      apiextensionsv1.ResourceScope            `json:"scope"`
				Conversion apiextensionsv1.CustomResourceConversion `json:"conversion"`
			} `json:"spec"`
		}](o)
		if err != nil {
			return err
		}
		hook := crd.Spec.Conversion.Webhook
		if hook == nil || hook.ClientConfig == nil || hook.ClientConfig.Service == nil || !s.removesBackend(hook.ClientConfig.Service.Namespace) {
			continue
		}
		resource := schema.ParseGroupResource(o.Name)
		s.extensions.converted = append(s.extensions.converted, kube.Served{
			Group: resource.Group, Name: resource.Resource, Namespaced: crd.Spec.Scope == apiextensionsv1.NamespaceScoped,
		})
	}
	return nil
}

// removeExtensions comes before the steps that remove their backends.
func (t *trial) removeExtensions() []step.Step {
	e := t.extensions
	instances := t.removal("converted-resources", inNamespace)
	definitions := t.removal("converted-crds", func(namespace string) string {
		return "object.spec.conversion.?webhook.clientConfig.service.namespace.orValue('') == " + namespace
	})
	for _, resource := range e.converted {
		target := t.ofUser(targetOf(resource.Resource))
		if !resource.Namespaced {
			target.ExceptNamespaces = nil
		}
		instances.Delete = append(instances.Delete, target)
		definitions.Delete = append(definitions.Delete, named(crds, "", resource.String()))
	}

	// An object in no namespace may own one anywhere.
	instances.Spares = append(t.except.in(metav1.NamespaceDefault), namespacesNamed(t.exempt))

	webhooks := t.removal("webhooks", func(namespace string) string {
		return "object.?webhooks.orValue([]).exists(w, w.clientConfig.?service.namespace.orValue('') == " + namespace + ")"
	})
	webhooks.Delete, webhooks.Owns = slices.Concat(anyNamed(validatingWebhooks, e.validating), anyNamed(mutatingWebhooks, e.mutating)), []string{}

	apis := t.removal("api-services", func(namespace string) string { return "object.spec.?service.namespace.orValue('') == " + namespace })
	apis.Delete, apis.Owns = anyNamed(apiServices, e.apiServices), []string{}
	// Without its APIService, a kept object could no longer be seen, and would not keep its namespace.
	for i, resource := range e.aggregated {
		key := "group" + strconv.Itoa(i)
		apis.Params[key] = resource.Group
		apis.Unless = append(apis.Unless, step.Guard{
			Exists: where(targetOf(resource), step.WhereKept(step.DefaultKeepMarks())), Match: "object.spec.group == params." + key,
			Advice: "it serves that object: take the keep mark off it, or list the namespace of the API's Service under exceptNamespaces",
		})
	}
	return []step.Step{instances, definitions, webhooks, apis}
}
