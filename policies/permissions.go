package policies

import (
	"cmp"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fleetsweep/fleetsweep/policies/step"
)

// Need says when a permission is used.
type Need string

// The needs.
const (
	// Always is for every run.
	Always Need = "always"
	// ForForce is for runs with --force.
	ForForce Need = "force"
	// ForSearch widens the search for what a delete would take along or break. A run works without it.
	ForSearch Need = "optional"
)

// Permission is one RBAC rule that a policy needs.
type Permission struct {
	On   step.Side `json:"on"`
	Need Need      `json:"need"`
	// Namespace narrows the rule to one namespace, and Name to one object.
	Namespace string   `json:"namespace,omitempty"`
	Group     string   `json:"group"`
	Resource  string   `json:"resource"`
	Name      string   `json:"name,omitempty"`
	Verbs     []string `json:"verbs"`
}

const everyResource = "*"

// reach is the objects of a resource that a permission is for. Without namespaces or names, it has all.
type reach struct {
	on                step.Side
	resource          string
	namespaces, names []string
}

func everywhere(on step.Side, resource string) reach { return reach{on: on, resource: resource} }

// grants collects the permissions that the executor's requests take.
type grants struct {
	// byNamespace and byName say whether rules may be narrowed to the namespaces and names in the steps.
	byNamespace, byName bool
	verbs               map[grant]sets.Set[string]
}

// grant is a Permission without its verbs.
type grant struct {
	on        step.Side
	need      Need
	namespace string
	resource  schema.GroupResource
	name      string
}

// permissions returns the fewest permissions with which the rules work.
func (r *Rules) permissions() []Permission {
	g := &grants{byNamespace: r.Resolve == nil || r.ExactNamespaces, byName: r.Resolve == nil, verbs: map[grant]sets.Set[string]{}}
	g.addRules(r)
	if g.countNamespaces() > step.MaxNamespacedLists { // The executor would list all namespaces at once.
		g.byNamespace, g.verbs = false, map[grant]sets.Set[string]{}
		g.addRules(r)
	}
	return g.list()
}

func (g *grants) addRules(r *Rules) {
	for _, read := range r.Reads {
		all := everywhere(cmp.Or(read.On, step.Member), read.Resource)
		g.read(Always, all)
		if read.Delete {
			g.add(Always, all, "delete")
			g.add(ForForce, all, "patch")
		}
		if read.Release {
			g.add(Always, all, "patch")
		}
		if read.Create {
			g.create(all)
		}
	}
	for i := range r.Steps {
		g.step(&r.Steps[i])
	}
}

// create also covers roles and bindings, which RBAC otherwise limits to the rights that their creator has.
func (g *grants) create(to reach) {
	g.add(Always, to, "create")
	if to.resource == everyResource {
		g.add(Always, everywhere(to.on, "roles"), "bind", "escalate")
		g.add(Always, everywhere(to.on, "clusterroles"), "bind", "escalate")
	}
}

func (g *grants) add(need Need, to reach, verbs ...string) {
	key := grant{on: to.on, need: need, resource: step.ParseResource(to.resource)}
	if to.resource == everyResource {
		key.resource = schema.GroupResource{Group: rbacv1.APIGroupAll, Resource: rbacv1.ResourceAll}
	} else if group, ok := strings.CutPrefix(to.resource, "*."); ok { // RBAC has no pattern for subgroups.
		key.resource = schema.GroupResource{Group: group, Resource: rbacv1.ResourceAll}
	}
	for _, key.namespace = range orAll(to.namespaces) {
		for _, key.name = range orAll(to.names) {
			g.verbs[key] = g.verbs[key].Union(sets.New(verbs...))
		}
	}
}

func orAll(some []string) []string {
	if len(some) == 0 {
		return []string{""}
	}
	return some
}

// reachOf returns the objects that a target can select.
func (g *grants) reachOf(on step.Side, t *step.Target) reach {
	to := everywhere(on, t.Resource)
	namespaces, names := t.Bounds()
	if g.byNamespace {
		to.namespaces = namespaces
	}
	if g.byName && (g.byNamespace || namespaces == nil) {
		to.names = names
	}
	return to
}

func (g *grants) read(need Need, from reach) {
	g.add(Always, reach{on: from.on, resource: "namespaces", names: []string{"kube-system"}}, "get") // the cluster's ID
	g.add(need, from, "get")
	// RBAC narrows a list to a name only if the request asks for that one name.
	if len(from.names) > 1 || len(from.names) == 1 && from.names[0] != strings.ToLower(from.names[0]) {
		from.names = nil
	}
	g.add(need, from, "list", "watch")
	if !step.IsBuiltIn(step.ParseResource(from.resource)) {
		g.add(need, everywhere(from.on, "customresourcedefinitions"), "get") // tells an absent kind from an unserved version
	}
}

func (g *grants) step(s *step.Step) {
	on := s.Side()
	verb, targets := s.Action()
	for i := range targets {
		to := g.reachOf(on, &targets[i])
		g.read(Always, to)
		g.readKeepMarks(to)
		if verb != step.Delete {
			g.add(Always, to, "patch")
			continue
		}
		g.add(Always, to, "delete")
		g.search(s, &targets[i], to)
		g.force(s, to)
	}
	for i := range s.Removes {
		removed := g.reachOf(cmp.Or(s.Removes[i].On, on), &s.Removes[i].Objects)
		removed.names = nil // They are awaited like dependents, in whole lists.
		g.read(Always, removed)
		g.readKeepMarks(removed)
		g.searchOwned(s, removed)
	}
	g.controller(s)
	for i := range s.Unless {
		if guard := &s.Unless[i]; guard.Via != nil {
			secret := step.Target{Resource: "secrets", Objects: []step.ObjectRef{{Namespace: guard.Via.Namespace, Name: guard.Via.Name}}}
			g.add(Always, g.reachOf(cmp.Or(guard.On, on), &secret), "get")
		} else {
			g.read(Always, g.reachOf(cmp.Or(guard.On, on), &guard.Exists))
		}
	}
	if s.Force != nil && len(s.Force.Webhooks) > 0 {
		g.add(ForForce, everywhere(on, "mutatingwebhookconfigurations"), "get", "list", "patch")
		g.add(ForForce, everywhere(on, "validatingwebhookconfigurations"), "get", "list", "patch")
		g.add(ForForce, everywhere(on, "services"), "list")
		g.add(ForForce, everywhere(on, "endpointslices"), "list")
	}
}

// controller allows reading what a step spares, leaves or waits for, and waking the controller of its targets.
func (g *grants) controller(s *step.Step) {
	on := s.Side()
	for i := range s.Spares {
		g.read(Always, g.reachOf(on, &s.Spares[i]))
	}
	for i := range s.Remains {
		g.read(Always, g.reachOf(cmp.Or(s.Remains[i].On, on), &s.Remains[i].Objects))
	}
	for _, hint := range s.Hints {
		if hint.WaitsFor != nil {
			g.read(Always, g.reachOf(on, hint.WaitsFor))
		}
		for i := 0; hint.Wake && i < len(s.Delete); i++ {
			g.add(Always, g.reachOf(on, &s.Delete[i]), "patch")
		}
	}
}

// readKeepMarks allows reading the namespaces of some objects, since a keep mark there protects them.
func (g *grants) readKeepMarks(of reach) {
	g.add(Always, reach{on: of.on, resource: "namespaces", names: of.namespaces}, "get")
	if of.namespaces == nil {
		g.add(Always, everywhere(of.on, "namespaces"), "list")
	}
}

// search allows what the executor must read before it deletes a target.
func (g *grants) search(s *step.Step, t *step.Target, target reach) {
	on, resource := target.on, step.ParseResource(target.resource)
	is := func(names ...string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return resource == step.ParseResource(name) })
	}
	list := func(resources ...string) {
		for _, name := range resources {
			g.add(Always, everywhere(on, name), "list")
		}
	}
	if step.IsUsedByPods(resource) && on == step.Member { // The hub's search would need them in all namespaces.
		for _, workload := range step.Workloads { // one that is kept may need the target
			g.add(Always, reach{on: on, resource: workload, namespaces: target.namespaces}, "list")
		}
	}
	switch {
	case is("namespaces"):
		g.read(Always, everywhere(on, everyResource))
	case is("customresourcedefinitions"):
		_, crds := t.Bounds()
		if crds == nil {
			crds = []string{everyResource}
		}
		list(crds...) // their instances
	case resource.Group == rbacv1.GroupName:
		list("rolebindings", "clusterrolebindings") // the run's own access
	case is("services", "deployments", "statefulsets", "daemonsets", "replicasets"):
		list("mutatingwebhookconfigurations", "validatingwebhookconfigurations", "apiservices", "customresourcedefinitions") // what calls it
		g.add(Always, reach{on: on, resource: "services", namespaces: target.namespaces}, "list")
	case is("persistentvolumeclaims"):
		g.read(Always, everywhere(on, "persistentvolumes"))
		target.namespaces = nil // A volume may own anything.
	}
	g.searchOwned(s, target)
}

// searchOwned allows listing the kinds that a step says its objects own, where their dependents can be.
func (g *grants) searchOwned(s *step.Step, owners reach) {
	if owners.on == step.Hub { // All members share one search of the hub.
		owners.namespaces = nil
	}
	for _, resource := range s.Owns {
		g.read(Always, reach{on: owners.on, resource: resource, namespaces: owners.namespaces})
	}
	need := ForSearch
	if s.Owns == nil && !step.IsPlainData(step.ParseResource(owners.resource)) {
		need = Always
	}
	g.add(need, reach{on: owners.on, resource: everyResource, namespaces: owners.namespaces}, "list", "watch")
}

func (g *grants) force(s *step.Step, target reach) {
	if s.Force == nil {
		return
	}
	strip := func(from reach, finalizers []string) {
		if len(finalizers) == 0 {
			return
		}
		g.add(ForForce, from, "patch")
		if step.ParseResource(from.resource) != step.ParseResource("namespaces") {
			return
		}
		g.add(ForForce, everywhere(from.on, everyResource), "delete", "patch") // their contents
		if slices.Contains(finalizers, step.NamespaceFinalizer) {
			from.resource = "namespaces/finalize"
			g.add(ForForce, from, "update")
		}
	}
	strip(target, s.Force.Finalizers)
	for i := range s.Force.First {
		first := &s.Force.First[i]
		dependents := g.reachOf(target.on, &first.Target)
		g.read(ForForce, dependents)
		g.readKeepMarks(dependents)
		g.add(ForForce, dependents, "delete")
		if first.Finalizers != nil {
			strip(dependents, first.Finalizers)
		} else {
			strip(dependents, s.Force.Finalizers)
		}
	}
}

func (g *grants) countNamespaces() int {
	namespaces := sets.New[string]()
	for key := range g.verbs {
		namespaces.Insert(key.namespace)
	}
	return namespaces.Delete("").Len()
}

// list returns the permissions in order, without the verbs that a wider one has.
func (g *grants) list() (permissions []Permission) {
	for key, verbs := range g.verbs {
		for _, wider := range key.wider() {
			verbs = verbs.Difference(g.verbs[wider])
		}
		if len(verbs) > 0 {
			permissions = append(permissions, Permission{
				On: key.on, Need: key.need, Namespace: key.namespace,
				Group: key.resource.Group, Resource: key.resource.Resource, Name: key.name, Verbs: sets.List(verbs),
			})
		}
	}
	slices.SortFunc(permissions, func(a, b Permission) int {
		return cmp.Or(cmp.Compare(b.On, a.On), cmp.Compare(a.Need, b.Need), cmp.Compare(a.Namespace, b.Namespace),
			cmp.Compare(a.Group, b.Group), cmp.Compare(a.Resource, b.Resource), cmp.Compare(a.Name, b.Name))
	})
	return permissions
}

// wider returns the other grants that cover this one.
func (key grant) wider() (wider []grant) {
	for _, need := range []Need{key.need, Always} {
		for _, namespace := range []string{key.namespace, ""} {
			for _, other := range []grant{
				{key.on, need, namespace, key.resource, key.name},
				{key.on, need, namespace, key.resource, ""},
				{key.on, need, namespace, schema.GroupResource{Group: rbacv1.APIGroupAll, Resource: rbacv1.ResourceAll}, ""},
			} {
				if other != key {
					wider = append(wider, other)
				}
			}
		}
	}
	return wider
}
