package builtin

import (
	"cmp"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

const (
	crds               = "customresourcedefinitions"
	apiServices        = "apiservices"
	validatingWebhooks = "validatingwebhookconfigurations"
	mutatingWebhooks   = "mutatingwebhookconfigurations"
)

// targetOf returns a target, still without a filter, for a resource that the cluster serves.
func targetOf(r kube.Resource) step.Target {
	return step.Target{Resource: r.GroupResource().String(), Version: r.Version, Kind: r.Kind}
}

// resourceOf is the reverse of targetOf.
func resourceOf(t step.Target) kube.Resource {
	resource, version, kind := t.Type()
	return kube.Resource{Group: resource.Group, Version: version, Name: resource.Resource, Kind: kind}
}

// named returns a target for objects of a built-in resource. The namespace is empty for a cluster-scoped one.
func named(resource, namespace string, names ...string) step.Target {
	return within(namespace, step.Target{Resource: resource, Names: names})
}

// within narrows a target to a namespace, unless that is empty.
func within(namespace string, t step.Target) step.Target {
	if namespace != "" {
		t.Namespaces, t.All = []string{namespace}, false
	}
	return t
}

func every(t step.Target) step.Target {
	t.All = true
	return t
}

func where(t step.Target, condition string) step.Target {
	t.Where, t.All = condition, false
	return t
}

// anyNamed is named for a list that may be empty, and then has no target.
func anyNamed(resource string, names []string) []step.Target {
	if len(names) == 0 {
		return nil
	}
	return []step.Target{named(resource, "", names...)}
}

// namespacesNamed selects namespaces by patterns. The condition keeps the target valid where one is a lone *.
func namespacesNamed(patterns []string) step.Target {
	return where(named("namespaces", "", patterns...), "true")
}

func compareRefs(a, b step.ObjectRef) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

// namespaceTest returns the condition under which `object` belongs to the namespace that an expression gives.
type namespaceTest func(namespace string) string

func inNamespace(namespace string) string {
	return "object.metadata.?namespace.orValue('') == " + namespace
}

// sparing returns the guards that hold what belongs to the namespaces.
func sparing(namespaces []step.Target, belongsTo namespaceTest, then step.Consequence, advice string) []step.Guard {
	guards := make([]step.Guard, len(namespaces))
	for i, t := range namespaces {
		guards[i] = step.Guard{Exists: t, Match: belongsTo("other.metadata.name"), Then: then, Advice: advice}
	}
	return guards
}

// actingSteps returns the steps that have targets, with no quiet period: these policies stop or check for whatever
// would put an object back.
func actingSteps(steps ...step.Step) []step.Step {
	var acting []step.Step
	for _, s := range steps {
		if _, targets := s.Action(); len(targets) > 0 {
			s.Settle = step.NewDuration(0)
			acting = append(acting, s)
		}
	}
	return acting
}

// validated checks steps that hold names from a cluster.
func validated(r policies.Resolution) (policies.Resolution, error) {
	return r, step.Validate(r.Steps, field.NewPath("steps")).ToAggregate()
}

func remaindersOf(targets []step.Target, on step.Side, reason string) (remainders []step.Remainder) {
	for _, target := range targets {
		remainders = append(remainders, step.Remainder{Objects: target, On: on, Reason: reason})
	}
	return remainders
}

func removalsOf(targets []step.Target, on step.Side) (removals []step.Removal) {
	for _, target := range targets {
		removals = append(removals, step.Removal{Objects: target, On: on})
	}
	return removals
}
