package policies

import (
	"cmp"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fleetsweep/fleetsweep/policies/step"
)

// Need says when a permission is used.
type Need string

// The needs.
const (
	// Always is for every run.
	Always Need = "always"
	// ForSearch lets a run look for dependents in kinds that its targets are not known to own. A run goes on without it.
	ForSearch Need = "optional"
	// ForForce is for runs with --force.
	ForForce Need = "force"
)

// Permission is one RBAC rule that a policy needs, in all namespaces.
type Permission struct {
	On       step.Side `json:"on"`
	Need     Need      `json:"need"`
	Group    string    `json:"group"`
	Resource string    `json:"resource"`
	// Name narrows the rule to one object.
	Name  string   `json:"name,omitempty"`
	Verbs []string `json:"verbs"`
}

const everyResource = "*"

// grants collects the permissions that the executor's requests take.
type grants []Permission

func (g *grants) add(on step.Side, need Need, resource, name string, verbs ...string) {
	r := step.ParseResource(resource)
	if resource == everyResource {
		r = schema.GroupResource{Group: "*", Resource: "*"}
	}
	p := Permission{On: cmp.Or(on, step.Member), Need: need, Group: r.Group, Resource: r.Resource, Name: name}
	i := slices.IndexFunc(*g, func(other Permission) bool { return comparePermissions(p, other) == 0 })
	if i < 0 {
		i, *g = len(*g), append(*g, p)
	}
	(*g)[i].Verbs = slices.Compact(slices.Sorted(slices.Values(slices.Concat((*g)[i].Verbs, verbs))))
}

func comparePermissions(a, b Permission) int {
	return cmp.Or(cmp.Compare(b.On, a.On), cmp.Compare(a.Need, b.Need),
		cmp.Compare(a.Group, b.Group), cmp.Compare(a.Resource, b.Resource), cmp.Compare(a.Name, b.Name))
}

func (r *Rules) permissions() []Permission {
	var g grants
	for _, read := range r.Reads {
		g.read(read.On, Always, read.Resource)
	}
	for i := range r.Steps {
		g.step(&r.Steps[i])
	}
	slices.SortFunc(g, comparePermissions)
	return g
}

func (g *grants) read(on step.Side, need Need, resource string) {
	g.add(on, Always, "namespaces", "kube-system", "get") // the cluster's ID
	g.add(on, need, resource, "", "get", "list", "watch")
	if !step.IsBuiltIn(step.ParseResource(resource)) {
		g.add(on, need, "customresourcedefinitions", "", "get") // tells an absent kind from an unserved version
	}
}

func (g *grants) step(s *step.Step) {
	on := s.Side()
	verb, targets := s.Action()
	for _, t := range targets {
		g.read(on, Always, t.Resource)
		if verb != step.Delete {
			g.add(on, Always, t.Resource, "", "patch")
			continue
		}
		g.add(on, Always, t.Resource, "", "delete")
		if s.Owns == nil {
			g.read(on, Always, everyResource)
		} else {
			g.add(on, ForSearch, everyResource, "", "get", "list", "watch")
		}
		for _, resource := range readBeforeDeleting(t.Resource) {
			g.read(on, Always, resource)
		}
		g.force(s, t.Resource)
	}
	for _, resource := range s.Owns {
		g.read(on, Always, resource)
	}
	for _, guard := range s.Unless {
		if guard.Via != nil {
			g.add(cmp.Or(guard.On, on), Always, "secrets", guard.Via.Name, "get")
		} else {
			g.read(cmp.Or(guard.On, on), Always, guard.Exists.Resource)
		}
	}
	if s.Force != nil && len(s.Force.Webhooks) > 0 {
		g.add(on, ForForce, "mutatingwebhookconfigurations", "", "get", "list", "patch")
		g.add(on, ForForce, "validatingwebhookconfigurations", "", "get", "list", "patch")
		g.add(on, ForForce, "namespaces", "", "list") // for a webhook's namespaceSelector
		g.add(on, ForForce, "services", "", "list")
		g.add(on, ForForce, "endpointslices", "", "list")
	}
}

// readBeforeDeleting lists what the executor looks at, besides dependents, before it deletes a resource.
func readBeforeDeleting(name string) []string {
	switch resource := step.ParseResource(name); {
	case resource.Group == rbacv1.GroupName:
		return []string{"rolebindings", "clusterrolebindings"} // the run's own access
	case name == "persistentvolumeclaims":
		return []string{"persistentvolumes"}
	case name == "namespaces", resource == step.ParseResource("customresourcedefinitions"):
		return []string{everyResource}
	default:
		return nil
	}
}

func (g *grants) force(s *step.Step, resource string) {
	if s.Force == nil {
		return
	}
	on := s.Side()
	forced := func(resource string, finalizers []string) {
		if len(finalizers) == 0 {
			return
		}
		g.add(on, ForForce, resource, "", "patch")
		if resource == "namespaces" {
			g.add(on, ForForce, everyResource, "", "delete", "get", "list", "patch", "watch")
		}
		if resource == "namespaces" && slices.Contains(finalizers, step.NamespaceFinalizer) {
			g.add(on, ForForce, "namespaces/finalize", "", "update")
		}
	}
	forced(resource, s.Force.Finalizers)
	for _, dependent := range s.Force.First {
		g.read(on, ForForce, dependent.Resource)
		g.add(on, ForForce, dependent.Resource, "", "delete")
		finalizers := dependent.Finalizers
		if finalizers == nil {
			finalizers = s.Force.Finalizers
		}
		forced(dependent.Resource, finalizers)
	}
}
