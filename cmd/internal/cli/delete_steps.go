package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/fleetsweep/fleetsweep/inventory/kube/names"
	"github.com/fleetsweep/fleetsweep/policies/builtin"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// namespaceOfObject is CEL, and is empty for an object that is in no namespace.
const namespaceOfObject = `object.metadata.?namespace.orValue("")`

const pods = "pods"

// isNoReplacement is CEL. It spares the Pod that a controller makes in the place of a deleted one, which would otherwise
// count as a target that has come back, and be deleted twice more.
const isNoReplacement = `(timestamp(object.metadata.creationTimestamp) < now || ` +
	`!object.metadata.?ownerReferences.orValue([]).exists(owner, owner.?controller.orValue(false)))`

// deleteHints name the command's words, where the general advice would name the fields of a policy file.
var deleteHints = []step.Hint{
	{UnlessForceable: true, Advice: "repair its controller, or run the command again with --force before -- and --finalizer NAME after it"},
	{Cause: step.ForDeadWebhook, Advice: "bring it back, or remove the webhook with the command that diagnose prints"},
	{Cause: step.ForBackend, Advice: "delete that first, or in the same command"},
}

// steps returns valid steps that do what the words say. They are plain data, so a policy file can say the same.
func (w *objectWords) steps(stdin io.Reader) (steps []step.Step, err error) {
	switch {
	case len(w.files) > 0:
		if steps, err = w.manifestSteps(stdin); err != nil {
			return nil, err
		}
	case len(w.named) > 0:
		steps = []step.Step{{Name: "objects", Delete: w.exactTargets(w.named)}}
	default:
		steps = []step.Step{w.filteredStep()}
	}
	for i := range steps {
		if len(w.finalizers) > 0 {
			steps[i].Force = &step.Force{Finalizers: w.finalizers}
		}
	}
	if errs := step.Validate(steps, field.NewPath("steps")); len(errs) > 0 {
		// The field's path is in a policy that the user has not seen.
		return nil, usageError(w.line.cmd, fmt.Errorf("after --: %s", errs[0].ErrorBody()))
	}
	return steps, nil
}

// target has the filters that hold however the objects are chosen.
func (w *objectWords) target(resource string) step.Target {
	t := step.Target{Resource: resource, Selector: w.selector(), OlderThan: w.olderThan, Where: w.where}
	if resource == pods {
		return narrowed(t, isNoReplacement)
	}
	return t
}

// selectsPods reports whether a step has Pods among its targets.
func selectsPods(s step.Step) bool {
	return slices.ContainsFunc(s.Delete, func(t step.Target) bool { return t.Resource == pods })
}

func (w *objectWords) filteredStep() step.Step {
	s := step.Step{Name: "objects"}
	for _, resource := range w.resources {
		t := w.target(resource)
		if w.namespace != "" {
			t.Namespaces = []string{w.namespace}
		} else if !w.allNamespaces && names.ScopeOf(resource) == names.UnknownScope {
			// Only the member knows whether the resource is namespaced. If it is, the missing -n must not mean -A.
			s.Unless = append(s.Unless, step.Guard{
				Exists: narrowed(t, namespaceOfObject+` != ""`), Optional: true,
				Advice: resource + " are namespaced, so give -n NAMESPACE or -A after --",
			})
		}
		t.All = t.Namespaces == nil && t.Selector == "" && t.OlderThan == nil && t.Where == ""
		s.Delete = append(s.Delete, t)
	}
	return s
}

// narrowed returns the target with one more condition.
func narrowed(t step.Target, condition string) step.Target {
	if t.Where != "" {
		condition += " && (" + t.Where + ")"
	}
	t.Where = condition
	return t
}

// exactTargets returns a target for each resource. An object without a namespace gets that of -n. The executor fails
// a member on which a custom resource turns out to need a namespace, or to have none.
func (w *objectWords) exactTargets(objects []namedObject) (targets []step.Target) {
	index, seen := map[string]int{}, sets.New[namedObject]()
	for _, o := range objects {
		if o.namespace = cmp.Or(o.namespace, w.namespace); names.ScopeOf(o.resource) == names.ClusterScoped {
			o.namespace = ""
		}
		if seen.Has(o) {
			continue
		}
		seen.Insert(o)
		i, found := index[o.resource]
		if !found {
			i, targets = len(targets), append(targets, w.target(o.resource))
			index[o.resource] = i
		}
		targets[i].Objects = append(targets[i].Objects, step.ObjectRef{Namespace: o.namespace, Name: o.name})
	}
	return targets
}

// manifestSteps deletes custom resources while their controller still runs, and CRDs and namespaces last.
func (w *objectWords) manifestSteps(stdin io.Reader) ([]step.Step, error) {
	entries, err := builtin.ListManifests(w.files, w.recursive, stdin)
	if err != nil {
		return nil, fmt.Errorf("-f: %w", err)
	}
	var custom, unplaced, builtIn, containers []namedObject
	for _, entry := range entries {
		o := namedObject{canonicalResource(entry.Kind + "." + cmp.Or(entry.Group, "v1")), entry.Namespace, entry.Name}
		switch scope := names.ScopeOf(o.resource); {
		case scope == names.UnknownScope && !strings.Contains(entry.Group, "."):
			return nil, fmt.Errorf("-f: Kubernetes has no kind %s in the group %q: correct the apiVersion and kind of %s, or take it out", entry.Kind, entry.Group, o.name)
		case scope == names.Namespaced && o.namespace == "" && w.namespace == "":
			return nil, w.missingNamespace(fmt.Sprintf("the manifest gives %s no namespace", entry))
		case scope != names.ClusterScoped && o.namespace != "" && w.namespace != "" && o.namespace != w.namespace:
			return nil, w.line.without("namespace").refusef("the manifest has %s, which -n %s contradicts", entry, w.namespace)
		case scope == names.UnknownScope && o.namespace == "" && w.namespace != "":
			unplaced = append(unplaced, o)
		case scope == names.UnknownScope:
			custom = append(custom, o)
		case o.resource == "namespaces" || o.resource == canonicalResource("crds"):
			containers = append(containers, o)
		default:
			builtIn = append(builtIn, o)
		}
	}
	return slices.DeleteFunc([]step.Step{
		{Name: "custom-resources", Delete: slices.Concat(w.exactTargets(custom), w.eitherScopeTargets(unplaced))},
		{Name: "objects", Delete: w.exactTargets(builtIn)},
		{Name: "crds-and-namespaces", Delete: w.exactTargets(containers)},
	}, func(s step.Step) bool { return len(s.Delete) == 0 }), nil
}

// eitherScopeTargets selects objects by name, in the namespace of -n or in none. A manifest may hold both sorts.
func (w *objectWords) eitherScopeTargets(objects []namedObject) []step.Target {
	targets := w.exactTargets(objects)
	for i, t := range targets {
		for _, ref := range t.Objects {
			t.Names = append(t.Names, ref.Name)
		}
		t.Objects = nil
		targets[i] = narrowed(t, namespaceOfObject+` in ["", `+strconv.Quote(w.namespace)+"]")
	}
	return targets
}
