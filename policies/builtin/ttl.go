package builtin

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies"
	"github.com/fleetsweep/fleetsweep/policies/internal/prose"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

func ttlObjects() policies.Definition {
	return policies.Definition{
		Name:    "ttl-objects",
		Summary: "Delete objects that are past " + expiresKey + ", or past kube-janitor's or Kyverno's TTL marks",
		Parameters: []policies.Parameter{
			{Name: "resources", Type: policies.List, Optional: true, Check: checkEach(step.CheckResource),
				Description: "look only at these resources; without it, at all"},
			{Name: "exceptResources", Type: policies.List, Optional: true, Check: checkEach(checkExceptResource),
				Description: "resources, API groups or patterns to leave out"},
			{Name: "namespaces", Type: policies.List, Optional: true, Check: policies.CheckNamespaces,
				Description: "look only at these namespaces or patterns, and what is in them"},
			{Name: "exceptNamespaces", Type: policies.List, Optional: true, Check: policies.CheckNamespaces,
				Description: "namespaces or patterns to leave out, with what is in them"},
			{Name: "finalizers", Type: policies.List, Optional: true, Check: policies.CheckPatterns,
				Description: "finalizers or patterns that --force may remove; without it, none"},
			{Name: "deploymentTime", Default: "deployment-time", Check: checkAnnotationKey,
				Description: "the annotation that holds the time of an object's last deployment, from which a TTL counts"},
		},
		Build: func(values policies.Values, _ string) (policies.Rules, error) {
			t := &ttl{
				resources: values.List("resources"), exceptResources: values.List("exceptResources"),
				namespaces: values.List("namespaces"), exceptNamespaces: values.List("exceptNamespaces"),
				finalizers: values.List("finalizers"), deploymentTime: values["deploymentTime"],
			}
			return t.rules(), nil
		},
	}
}

func checkAnnotationKey(key string) error {
	if len(content.IsLabelKey(strings.ToLower(key))) > 0 {
		return fmt.Errorf("%.64q cannot be the key of an annotation: write it like deployment-time or example.com/deployed", key)
	}
	return nil
}

// ttl is ttl-objects with its parameters.
type ttl struct {
	resources, exceptResources   []string
	namespaces, exceptNamespaces []string
	finalizers                   []string
	deploymentTime               string
}

func (t *ttl) rules() policies.Rules {
	rules := policies.Rules{Resolve: t.resolve, Remarks: []string{"The steps list the objects that have expired on each member."}}
	typical := t.resources
	if typical == nil {
		typical = []string{"configmaps", "namespaces"}
		rules.Reads = []policies.Read{{Resource: "*", Delete: true}}
		rules.Remarks = append(rules.Remarks, "It needs the same verbs on every resource that has a mark; --set resources= narrows that.")
	}
	var targets []step.Target
	for _, resource := range typical {
		ref := step.ObjectRef{Name: "expired", While: map[string]string{janitorTTL: "1h"}}
		targets = append(targets, step.Target{Resource: resource, Objects: []step.ObjectRef{ref}})
	}
	rules.Steps = t.steps(targets, exceptions{})
	return rules
}

func (t *ttl) resolve(ctx context.Context, env policies.Env) (policies.Resolution, error) {
	member, err := env.Connect(ctx, step.Member)
	if err != nil {
		return policies.Resolution{}, err
	}
	except, err := resolveExceptions(ctx, member, t.exceptResources)
	if err != nil {
		return policies.Resolution{}, err
	}
	scan := ttlScan{ttl: t, byUID: map[types.UID]*kube.Object{}, misplaced: map[string][]string{}}
	lists, absent, err := scan.read(ctx, member, except)
	if err != nil {
		return policies.Resolution{}, err
	}
	scan.now = member.Earliest(env.Now)
	for _, list := range lists {
		for _, o := range list.Items {
			scan.byUID[o.UID] = o
		}
	}
	var targets []step.Target
	for _, list := range lists {
		if refs := scan.expired(list); refs != nil {
			target := targetOf(list.Query.Resource)
			target.Objects = refs
			targets = append(targets, target)
		}
	}
	if err := scan.holdForUnexpired(ctx, member, targets); err != nil {
		return policies.Resolution{}, err
	}
	slices.SortFunc(targets, func(a, b step.Target) int { return cmp.Compare(a.Resource, b.Resource) })

	resolution := policies.Resolution{Steps: t.steps(targets, except)}
	for _, name := range absent {
		resolution.Notes = append(resolution.Notes, name+" is not served")
	}
	for _, mistake := range slices.Sorted(maps.Keys(scan.misplaced)) {
		resolution.Notes = append(resolution.Notes, mistake+", so it does not expire "+prose.List(scan.misplaced[mistake]))
	}
	return resolution, nil
}

// looksAt reports whether the parameters allow a namespace, which is empty for a cluster-scoped object.
func (t *ttl) looksAt(namespace string) bool {
	if namespace == "" {
		return t.namespaces == nil
	}
	return !step.MatchAny(t.exceptNamespaces, namespace) && (t.namespaces == nil || step.MatchAny(t.namespaces, namespace))
}

// steps deletes objects before the namespaces and CRDs that hold them.
func (t *ttl) steps(targets []step.Target, except exceptions) []step.Step {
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
	}
	spares := except.in("")
	if t.exceptNamespaces != nil {
		spares = append(spares, namespacesNamed(t.exceptNamespaces))
	}
	for i := range steps {
		s := &steps[i]
		// An expiry that is put off after the plan holds what would take the object along, too.
		s.Spares, s.Keep = spares, append(step.DefaultKeepMarks(), step.KeepMark{Key: expiresKey, Until: true})
		s.Hints = []step.Hint{{UnlessForceable: true, Advice: "repair its controller, or list the finalizer under --set finalizers= in a new run with --force"}}
		if t.finalizers != nil {
			s.Force = &step.Force{Finalizers: t.finalizers}
		}
	}
	return actingSteps(steps...)
}
