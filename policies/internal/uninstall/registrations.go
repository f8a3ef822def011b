package uninstall

import (
	"context"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
)

// registration is a webhook configuration or an APIService.
type registration struct {
	*kube.Object
	// backends has the Service of each webhook, or of the API. One that has none is the zero name.
	backends []types.NamespacedName
	rules    []registrationv1.RuleWithOperations
	// group is the API group that an APIService serves.
	group string
}

// registrationBody has the fields of both kinds.
type registrationBody struct {
	Webhooks []registrationv1.ValidatingWebhook `json:"webhooks"`
	Spec     struct {
		Group   string                           `json:"group"`
		Service *registrationv1.ServiceReference `json:"service"`
	} `json:"spec"`
}

// readRegistrations passes over a kind that this identity may not list. Its objects then stay, and the executor judges
// whether their backends can go.
func readRegistrations(ctx context.Context, member *kube.Reader) ([]registration, error) {
	resources := []kube.Resource{validatingWebhooks, mutatingWebhooks, apiServices}
	found := make([][]registration, len(resources))
	var reads errgroup.Group
	for i, resource := range resources {
		reads.Go(func() error {
			all, err := member.List(ctx, kube.Query{Resource: resource, Body: true})
			if kube.IsDenied(err) {
				return nil
			} else if err != nil {
				return err
			}
			for _, o := range all.Items {
				body, err := kube.Decode[registrationBody](o)
				if err != nil {
					return err
				}
				found[i] = append(found[i], body.registration(o))
			}
			return nil
		})
	}
	err := reads.Wait()
	return slices.Concat(found...), err
}

func (body *registrationBody) registration(o *kube.Object) registration {
	r := registration{Object: o}
	if service := body.Spec.Service; service != nil {
		r.group, r.backends = body.Spec.Group, []types.NamespacedName{{Namespace: service.Namespace, Name: service.Name}}
	}
	for _, webhook := range body.Webhooks {
		r.backends, r.rules = append(r.backends, backendOf(webhook.ClientConfig)), append(r.rules, webhook.Rules...)
	}
	return r
}

// backendOf also knows a Service by its address, NAME.NAMESPACE.svc.
func backendOf(config registrationv1.WebhookClientConfig) types.NamespacedName {
	if config.Service != nil {
		return types.NamespacedName{Namespace: config.Service.Namespace, Name: config.Service.Name}
	}
	if config.URL != nil {
		if address, err := url.Parse(*config.URL); err == nil {
			if labels := strings.Split(address.Hostname(), "."); len(labels) >= 3 && labels[2] == "svc" {
				return types.NamespacedName{Namespace: labels[1], Name: labels[0]}
			}
		}
	}
	return types.NamespacedName{}
}

// reviewsDeletion reports whether one of the webhooks is asked before an object of the resource is deleted.
func (r *registration) reviewsDeletion(resource *kube.Resource) bool {
	return slices.ContainsFunc(r.rules, func(rule registrationv1.RuleWithOperations) bool {
		return hasOrAll(rule.Operations, registrationv1.Delete) && hasOrAll(rule.APIGroups, resource.Group) &&
			(hasOrAll(rule.Resources, resource.Name) || slices.Contains(rule.Resources, "*/*"))
	})
}

func hasOrAll[T ~string](items []T, item T) bool {
	return slices.Contains(items, item) || slices.Contains(items, "*")
}

// coversOnly reports whether the webhooks concern no API group but the given ones.
func (r *registration) coversOnly(groups []string) bool {
	return len(r.rules) > 0 && !slices.ContainsFunc(r.rules, func(rule registrationv1.RuleWithOperations) bool {
		return slices.ContainsFunc(rule.APIGroups, func(group string) bool { return !slices.Contains(groups, group) })
	})
}

// adoptRegistrations takes in the webhooks and APIServices that the installation has registered for itself: those
// served by its Services, and those in its namespaces that review nothing but its own kinds.
func (p *planner) adoptRegistrations() {
	listed, ownServices, homes := uidsOf(p.Objects), map[types.NamespacedName]bool{}, map[string]bool{}
	for _, o := range p.Objects {
		switch {
		case o.Resource.Is(services):
			ownServices[types.NamespacedName{Namespace: o.Namespace, Name: o.Name}] = !p.stays(o)
		case p.stays(o):
		case o.Resource.Is(kube.Namespaces):
			homes[o.Name] = true
		case isWorkload(o.Resource):
			homes[o.Namespace] = true
		}
	}
	for _, o := range p.surroundings() {
		if name := (types.NamespacedName{Namespace: o.Namespace, Name: o.Name}); o.Resource.Is(services) && !listed[o.UID] {
			ownServices[name] = p.going[o.UID]
		}
	}
	groups := p.groups()
	for _, r := range p.registrations {
		foreign := func(backend types.NamespacedName) bool {
			own, known := ownServices[backend]
			return !own && (known || !homes[backend.Namespace] || !r.coversOnly(groups))
		}
		if !listed[r.UID] && len(r.backends) > 0 && !slices.ContainsFunc(r.backends, foreign) && p.ownersGo(r.Object) && !p.ofOtherRelease(r.Object) {
			p.adopt(r.Object)
		}
		if p.going[r.UID] {
			p.own = append(p.own, r)
		}
	}
}

// surroundings returns every object of the scan, in a fixed order.
func (p *planner) surroundings() (all []*kube.Object) {
	if p.scan != nil {
		for _, list := range p.scan.Lists {
			all = append(all, list.Items...)
		}
	}
	return all
}

// isBackend reports whether a Service serves one of the installation's webhooks or APIs.
func (p *planner) isBackend(o *kube.Object) bool {
	return o.Resource.Is(services) && slices.ContainsFunc(p.own, func(r registration) bool {
		return slices.Contains(r.backends, types.NamespacedName{Namespace: o.Namespace, Name: o.Name})
	})
}
