package uninstall

import (
	"context"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-api/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
)

// earlyGroups returns the objects that have to go while the controllers run, in groups that go one after the other.
// Everything else goes after the controllers, which may need it or put it back.
func (p *planner) earlyGroups(ctx context.Context) ([][]*Object, error) {
	served, err := p.servedByInstallation(ctx)
	if err != nil {
		return nil, err
	}
	g := newGraph()
	// If every workload has a finalizer, the controller is one of them.
	hasOtherWorkload := slices.ContainsFunc(p.Objects, func(o *Object) bool {
		return isWorkload(o.Resource) && p.goes(o) && len(controllerFinalizers(o.Live)) == 0
	})
	needsController := func(o *kube.Object) bool {
		if isContainer(*o.Resource) || isRegistration(*o.Resource) || p.isBackend(o) || isWorkload(*o.Resource) && !hasOtherWorkload {
			return false
		}
		return len(controllerFinalizers(o)) > 0 || served[o.Resource.GroupResource()] || p.isReviewed(o)
	}
	var others []*kube.Object
	for _, o := range where(p.Objects, p.goes) {
		held := where(p.descendants(o.Live), needsController)
		custom := !o.Resource.IsBuiltIn()
		// The dependents of a built-in kind can go by themselves. A custom resource's controller would put them back.
		first := !o.Owner && (needsController(o.Live) || custom && len(held) > 0)
		if first {
			g.add(o)
		} else if custom && !o.Owner {
			others = append(others, o.Live)
		}
		for _, dependent := range held {
			g.add(Found(dependent))
		}
	}
	for _, o := range g.nodes {
		for _, dependent := range p.descendants(o.Live) {
			g.owns(o.Live.UID, dependent.UID)
		}
	}
	if err := p.followReferences(ctx, g, others); err != nil {
		return nil, err
	}
	return g.groups(), nil
}

// isReviewed reports whether a webhook of the installation has a say in the deletion of a custom resource. Deleting
// the webhook first would take the object past that review.
func (p *planner) isReviewed(o *kube.Object) bool {
	return !o.Resource.IsBuiltIn() && slices.ContainsFunc(p.own, func(r registration) bool { return r.reviewsDeletion(o.Resource) })
}

// servedByInstallation returns the resources that cannot be read without the installation's workloads: those of its
// aggregated APIs, and those of its CRDs with a conversion webhook.
func (p *planner) servedByInstallation(ctx context.Context) (map[schema.GroupResource]bool, error) {
	served := map[schema.GroupResource]bool{}
	for _, o := range p.Objects {
		if slices.ContainsFunc(p.own, func(r registration) bool { return r.group != "" && r.group == o.Resource.Group }) {
			served[o.Resource.GroupResource()] = true
		}
	}
	for _, d := range p.definitions {
		if !slices.ContainsFunc(d.instances, func(o *kube.Object) bool { return p.going[o.UID] && len(controllerFinalizers(o)) == 0 }) {
			continue
		}
		o, err := p.member.Get(ctx, kube.CRDs, "", d.crd.Name)
		if err != nil {
			return nil, err
		}
		crd, err := kube.Decode[apiextensionsv1.CustomResourceDefinition](o)
		if err != nil {
			return nil, err
		}
		served[d.resource.GroupResource()] = crd.Spec.Conversion != nil && crd.Spec.Conversion.Strategy == apiextensionsv1.WebhookConverter
	}
	return served, nil
}

// followReferences puts each early object before the early objects that it names. One of the others becomes early if
// it names an object whose deletion is reviewed, since a webhook may refuse that while the reference exists.
func (p *planner) followReferences(ctx context.Context, g *graph, others []*kube.Object) error {
	byName := map[string][]*kube.Object{}
	var sources []*kube.Object
	for _, o := range g.nodes {
		byName[o.Name] = append(byName[o.Name], o.Live)
		if !o.Resource.Is(kube.Secrets) && !o.Resource.Is(configMaps) {
			sources = append(sources, o.Live)
		}
	}
	if slices.ContainsFunc(sources, p.isReviewed) {
		sources = append(sources, others...)
	}
	if len(g.nodes) < 2 && len(sources) < 2 {
		return nil
	}
	sources, err := p.bodies(ctx, sources)
	if err != nil {
		return err
	}
	for _, source := range sources {
		names, err := namesIn(source)
		if err != nil {
			return err
		}
		for name := range names {
			for _, named := range byName[name] {
				inReach := named.Namespace == "" || named.Namespace == source.Namespace || names[named.Namespace]
				if !inReach || !g.has(source.UID) && !p.isReviewed(named) {
					continue
				}
				g.add(Found(source))
				g.names(source.UID, named.UID)
			}
		}
	}
	return nil
}

// namesIn returns the texts in an object's spec and annotations that could name another object or its namespace.
func namesIn(o *kube.Object) (map[string]bool, error) {
	content, err := o.Content()
	if err != nil {
		return nil, err
	}
	names := map[string]bool{}
	var walk func(value any)
	walk = func(value any) {
		switch value := value.(type) {
		case string:
			first, second, _ := strings.Cut(value, "/")
			names[first], names[second] = true, true
		case []any:
			for _, item := range value {
				walk(item)
			}
		case map[string]any:
			for _, item := range value {
				walk(item)
			}
		}
	}
	walk(content["spec"])
	for key, value := range o.Annotations {
		if key != ReleaseNameKey && key != ReleaseNamespaceKey {
			walk(value)
		}
	}
	return names, nil
}
