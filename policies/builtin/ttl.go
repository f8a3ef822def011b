package builtin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

func ttlObjects() policies.Definition {
	return policies.Definition{
		Name:    "ttl-objects",
		Summary: "Delete objects that are past " + expiresKey + ", or past kube-janitor's or Kyverno's TTL marks",
		Parameters: []policies.Parameter{
			{Name: "resources", Type: policies.List, Optional: true, Check: ttlCheckResources,
				Description: "look only at these resources; without it, at all"},
			{Name: "exceptResources", Type: policies.List, Optional: true, Check: policies.CheckPatterns,
				Description: "resources, API groups or patterns to leave out"},
			{Name: "namespaces", Type: policies.List, Optional: true, Check: policies.CheckPatterns,
				Description: "look only at these namespaces or patterns, and what is in them"},
			{Name: "exceptNamespaces", Type: policies.List, Optional: true, Check: policies.CheckPatterns,
				Description: "namespaces or patterns to leave out, with what is in them"},
			{Name: "finalizers", Type: policies.List, Optional: true, Check: policies.CheckPatterns,
				Description: "finalizers or patterns that --force may remove; without it, none"},
		},
		Build: func(values policies.Values, _ string) (policies.Rules, error) {
			t := &ttl{
				resources: values.List("resources"), exceptResources: values.List("exceptResources"),
				namespaces: values.List("namespaces"), exceptNamespaces: values.List("exceptNamespaces"),
				finalizers: values.List("finalizers"),
			}
			return t.rules(), nil
		},
	}
}

func ttlCheckResources(list string) error {
	for _, name := range policies.SplitList(list) {
		if err := step.CheckResource(name); err != nil {
			return fmt.Errorf("%q: %w", name, err)
		}
	}
	return nil
}

// ttl is ttl-objects with its parameters.
type ttl struct {
	resources, exceptResources   []string
	namespaces, exceptNamespaces []string
	finalizers                   []string
}

func (t *ttl) rules() policies.Rules {
	rules := policies.Rules{Resolve: t.resolve, Remarks: []string{"The steps list the objects that have expired on each member."}}
	typical := t.resources
	if typical == nil {
		typical = []string{"configmaps", "namespaces"}
		rules.Reads = []policies.Read{{Resource: "*"}}
		rules.Remarks = append(rules.Remarks, "It needs the same verbs on every resource that has a mark; --set resources= narrows that.")
	}
	var targets []step.Target
	for _, resource := range typical {
		ref := step.ObjectRef{Name: "expired", While: map[string]string{janitorTTL: "1h"}}
		targets = append(targets, step.Target{Resource: resource, Objects: []step.ObjectRef{ref}})
	}
	rules.Steps = t.steps(targets)
	return rules
}

func (t *ttl) resolve(ctx context.Context, env policies.Env) (policies.Resolution, error) {
	member, err := env.Connect(ctx, step.Member)
	if err != nil {
		return policies.Resolution{}, err
	}
	lists, err := t.read(ctx, member)
	if err != nil {
		return policies.Resolution{}, err
	}
	var resolution policies.Resolution
	byUID := map[types.UID]*kube.Object{}
	for _, list := range lists {
		if list.Absent {
			resolution.Notes = append(resolution.Notes, fmt.Sprintf("%s is not served", list.Query.Resource))
		}
		for _, o := range list.Items {
			byUID[o.UID] = o
		}
	}
	var targets []step.Target
	for _, list := range lists {
		if refs := t.expired(list, byUID, env.Now); refs != nil {
			target := targetOf(list.Query.Resource)
			target.Objects = refs
			targets = append(targets, target)
		}
	}
	slices.SortFunc(targets, func(a, b step.Target) int { return cmp.Compare(a.Resource, b.Resource) })
	resolution.Steps = t.steps(targets)
	return resolution, nil
}

// read lists every resource that is in scope, or fails.
func (t *ttl) read(ctx context.Context, member *kube.Reader) ([]*kube.List, error) {
	if t.resources == nil {
		return listEverything(ctx, member, true, t.exceptResources)
	}
	var queries []kube.Query
	for _, name := range t.resources {
		query := kube.Query{Resource: resourceOf(step.Target{Resource: name})}
		if !excepted(t.exceptResources, query.Resource.GroupResource()) && !slices.Contains(queries, query) {
			queries = append(queries, query)
		}
	}
	return listEach(ctx, member, queries...)
}

func (t *ttl) expired(list *kube.List, byUID map[types.UID]*kube.Object, now time.Time) (refs []step.ObjectRef) {
	for _, o := range list.Items {
		namespace := o.Namespace
		if o.Resource.Is(kube.Namespaces) {
			namespace = o.Name
		}
		if namespace != "" && step.MatchAny(t.exceptNamespaces, namespace) ||
			t.namespaces != nil && (namespace == "" || !step.MatchAny(t.namespaces, namespace)) {
			continue
		}
		ref, found := ttlJudge(o, now)
		if owner := metav1.GetControllerOfNoCopy(o); !found || owner != nil && ttlInherits(o, byUID[owner.UID]) {
			continue
		}
		// A reference names its namespace, which the executor takes for leave to act in a system one.
		if ref.Keep == "" && step.MatchAny([]string{kubernetesNamespaces}, namespace) && !slices.Contains(t.namespaces, namespace) {
			ref.Keep = "it has expired, but belongs to Kubernetes: use --set namespaces=" + namespace + " to take it"
		}
		refs = append(refs, ref)
	}
	return refs
}

// steps deletes objects before the namespaces and CRDs that hold them.
func (t *ttl) steps(targets []step.Target) []step.Step {
	steps := []step.Step{{Name: "objects"}, {Name: "namespaces"}, {Name: "crds"}}
	for _, target := range targets {
		s := &steps[0]
		switch step.ParseResource(target.Resource) {
		case kube.Namespaces.GroupResource():
			s = &steps[1]
		case kube.CRDs.GroupResource():
			s = &steps[2]
		}
		s.Delete = append(s.Delete, target)
		if t.finalizers != nil {
			s.Force = &step.Force{Finalizers: t.finalizers}
		}
	}
	return actingSteps(steps...)
}
