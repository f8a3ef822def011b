package builtin

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fleetsweep/fleetsweep/policies/internal/uninstall"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

const (
	fluxReconcileKey = fluxOperatorGroup + "/reconcile"
	// fluxPausedKey tells our pause from a user's, so that a later run can go on.
	fluxPausedKey = "fleetsweep.io/paused"

	fluxPausedByUser = `has(object.metadata.annotations) && !("` + fluxPausedKey + `" in object.metadata.annotations) && ` +
		`"` + fluxReconcileKey + `" in object.metadata.annotations && ` +
		`object.metadata.annotations["` + fluxReconcileKey + `"].lowerAscii() == "disabled"`
	// fluxControllerApp knows a controller's Pods, and those of its shards, when their Deployment is already gone.
	fluxControllerApp = `object.metadata.labels.app.matches(` +
		`"^((source|kustomize|helm|notification|image-reflector|image-automation)-controller|source-watcher)(-|$)")`
)

// fluxTenantResources keep Flux's namespace, whoever made them.
var fluxTenantResources = []string{"deployments", "statefulsets", "daemonsets", "cronjobs", "persistentvolumeclaims"}

func (f *flux) uninstall() []step.Step {
	steps := slices.Concat([]step.Step{f.pause(), f.pauseResourceSets(), f.removeControllers()},
		f.removeObjects(), []step.Step{f.components(), f.definitions()}, f.removeInstance())
	if f.dropNamespace {
		steps = append(steps, f.removeNamespace())
	}
	return actingSteps(steps...)
}

func (f *flux) pause() step.Step {
	pause := step.Step{
		Name: "flux-pause", Mark: f.instance(), Keep: fluxKeepMarks(),
		Annotations: map[string]string{fluxReconcileKey: "disabled", fluxPausedKey: "true"},
	}
	if f.namespace != "" && f.hasInstance {
		pause.Unless = []step.Guard{{
			Exists: where(f.instance()[0], fluxPausedByUser),
			Advice: "somebody paused this FluxInstance: take off its annotation " + fluxReconcileKey + " to have Flux removed",
		}}
	}
	return pause
}

// pauseResourceSets stops flux-operator from putting Flux objects back. It does not delete the ResourceSets.
func (f *flux) pauseResourceSets() step.Step {
	s := step.Step{
		Name: "flux-pause-resourcesets", Annotations: map[string]string{fluxReconcileKey: "disabled"}, IfNothingKept: true,
		// Other tools' marks ask for a ResourceSet not to be deleted, which a pause does not do.
		Keep: []step.KeepMark{},
	}
	if len(f.resourceSets) > 0 {
		s.Mark = []step.Target{every(targetOf(fluxResourceSets))}
	}
	return s
}

func (f *flux) removeControllers() step.Step {
	return step.Step{
		Name: "flux-controllers",
		Delete: slices.Concat(f.listed("deployments"), f.operatorToStop(),
			[]step.Target{f.labelled(within(f.namespace, step.Target{Resource: "deployments", Selector: fluxComponent}))}),
		// The operator of an instance that is kept, and so not paused, would put them back.
		IfNothingKept: true,
		Keep:          fluxKeepMarks(), Owns: uninstall.WorkloadOwns,
	}
}

// operatorToStop is flux-operator where all of Flux is to stop: its ResourceSets apply and prune objects too.
func (f *flux) operatorToStop() []step.Target {
	if f.namespace != "" {
		return nil
	}
	return fluxOperator
}

// releaseObjects leaves no finalizer that waits for a controller.
func (f *flux) releaseObjects(name string, targets []step.Target, marks []step.KeepMark) step.Step {
	finalizers := []string{"finalizers.fluxcd.io"}
	for _, kind := range f.kinds {
		if own := schema.ParseGroupResource(kind).Group + "/finalizer"; !slices.Contains(finalizers, own) {
			finalizers = append(finalizers, own)
		}
	}
	return step.Step{
		Name: name, Release: targets, Finalizers: finalizers,
		Unless: slices.Concat(f.shared(step.Skip), f.stopped()), Keep: marks,
	}
}

// stopped holds a step while a controller can run. A Deployment goes before its Pods do, and a ReplicaSet can
// make new ones until it is collected.
func (f *flux) stopped() []step.Guard {
	var guards []step.Guard
	for _, target := range slices.Concat([]step.Target{within(f.namespace, step.Target{Resource: "deployments", Selector: fluxComponent})}, f.operatorToStop()) {
		guards = append(guards, step.Guard{
			Exists: target, Controller: true,
			Advice: "a Flux controller that runs would prune workloads: take the keep mark off it or its FluxInstance, or delete it",
		})
	}
	running := []step.Target{
		within(f.namespace, step.Target{Resource: "replicasets", Selector: "app", Where: fluxControllerApp}),
		within(f.namespace, step.Target{Resource: "pods", Selector: "app", Where: fluxControllerApp}),
	}
	if f.operatorToStop() != nil {
		running = append(running, step.Target{Resource: "replicasets", Selector: fluxOperatorLabel}, step.Target{Resource: "pods", Selector: fluxOperatorLabel})
	}
	for _, target := range append(running, f.controllers...) {
		guards = append(guards, step.Guard{
			Exists: target, Wait: step.NewDuration(step.DefaultWait), Controller: true,
			Advice: "a Flux controller that runs would prune workloads: see why it does not stop, then retry",
		})
	}
	return guards
}

// shared holds what another installation uses too. Its controllers may watch every namespace.
func (f *flux) shared(then step.Consequence) []step.Guard {
	if f.namespace == "" {
		return nil
	}
	const advice = "another Flux installation uses it"
	others := []string{f.namespace}
	return []step.Guard{
		{Exists: step.Target{Resource: "deployments", Selector: fluxComponent, ExceptNamespaces: others}, Then: then, Advice: advice},
		{Exists: step.Target{Resource: "pods", Selector: "app in (kustomize-controller,helm-controller)", ExceptNamespaces: others}, Then: then, Advice: advice},
	}
}

// removeObjects honours every keep mark on a user's objects. Those that a FluxInstance syncs with have flux-operator's marks.
func (f *flux) removeObjects() []step.Step {
	remove := func(prefix, selector string, marks []step.KeepMark) []step.Step {
		return []step.Step{f.releaseObjects(prefix+"-finalizers", f.fluxObjects(selector), marks), {
			Name: prefix + "-objects", Delete: f.fluxObjects(selector),
			Unless: slices.Concat(f.shared(step.Skip), f.stopped()), Keep: marks, Owns: []string{},
		}}
	}
	if !f.hasInstance {
		return remove("flux", "", nil)
	}
	return append(remove("flux", "!"+fluxInstanceLabel, nil), remove("flux-sync", fluxInstanceLabel, fluxKeepMarks())...)
}

func (f *flux) components() step.Step {
	targets := slices.DeleteFunc(slices.Clone(f.inventory), func(t step.Target) bool {
		return t.Resource == "deployments.apps" || step.ParseResource(t.Resource) == step.ParseResource(crds) || slices.Contains(f.kinds, t.Resource)
	})
	for _, resource := range []string{"services", "networkpolicies", "resourcequotas", "serviceaccounts"} {
		targets = append(targets, f.labelled(within(f.namespace, step.Target{Resource: resource, Selector: fluxComponent})))
	}
	const instance = fluxComponent + "," + instanceLabel
	for _, resource := range []string{"clusterrolebindings", "clusterroles"} {
		targets = append(targets, f.labelled(step.Target{Resource: resource, Selector: instance + "=" + f.namespace}))
	}
	sharedRole := step.Guard{
		Exists: step.Target{Resource: "clusterrolebindings", Selector: instance + "," + instanceLabel + "!=" + f.namespace},
		Match:  `object.metadata.name == other.roleRef.name && object.kind == "ClusterRole"`, Then: step.Skip,
	}
	return step.Step{
		Name: "flux-components", Delete: targets,
		Unless: append(f.stopped(), sharedRole), Keep: fluxKeepMarks(), Owns: uninstall.WorkloadOwns,
	}
}

func (f *flux) definitions() step.Step {
	s := step.Step{Name: "flux-crds", Keep: fluxKeepMarks(), Owns: []string{}, Params: map[string]string{}}
	if len(f.controllers) == 0 && len(f.elsewhere) > 0 {
		return s // they are the other installation's alone
	}
	s.Delete = f.listed(crds)
	if len(f.kinds) > 0 {
		s.Delete = append(s.Delete, f.labelled(named(crds, "", f.kinds...)))
	}
	s.Unless = slices.Concat(f.shared(step.Keep), f.stopped())
	for i, kind := range f.kinds {
		key := fmt.Sprintf("crd%d", i)
		s.Params[key] = kind
		s.Unless = append(s.Unless, step.Guard{
			Exists: step.Target{Resource: kind, All: true}, Match: "object.metadata.name == params." + key, Then: step.Keep,
			Advice: "take the keep mark off that object to have its CRD deleted",
		})
	}
	return s
}

// removeInstance comes last, so that the inventory is there for as long as it is needed. A live operator lets a
// paused instance go by itself, and would put its finalizer back.
func (f *flux) removeInstance() []step.Step {
	if !f.hasInstance {
		return nil
	}
	guards := f.stopped()
	for _, operator := range fluxOperator {
		guards = append(guards, step.Guard{Exists: where(operator, "object.?status.availableReplicas.orValue(0) > 0"), Then: step.Skip, Controller: true})
	}
	finalizers := []string{fluxOperatorGroup + "/finalizer"}
	return []step.Step{
		{Name: "flux-instance-finalizer", Release: f.instance(), Finalizers: finalizers, Unless: guards, Keep: fluxKeepMarks()},
		{
			Name: "flux-instance", Delete: f.instance(), Unless: f.stopped(), Keep: fluxKeepMarks(), Owns: []string{},
			Force: &step.Force{Finalizers: finalizers},
		},
	}
}

func (f *flux) removeNamespace() step.Step {
	tenants := []step.Target{{Resource: "secrets", Selector: "owner=helm"}, targetOf(fluxResourceSets)}
	for _, resource := range slices.Concat(fluxTenantResources, f.kinds) {
		tenants = append(tenants, step.Target{Resource: resource})
	}
	s := step.Step{Name: "flux-namespace", Delete: []step.Target{named("namespaces", "", f.namespace)}, Keep: f.namespaceKeepMarks()}
	for _, tenant := range tenants {
		s.Unless = append(s.Unless, step.Guard{Exists: within(f.namespace, tenant), Then: step.Keep, Advice: "it would go with the namespace"})
	}
	s.Unless = append(s.Unless, f.stopped()...)
	return s
}

func (f *flux) instance() []step.Target {
	if !f.hasInstance {
		return nil
	}
	return []step.Target{within(f.namespace, every(targetOf(fluxInstances)))}
}

func (f *flux) fluxObjects(selector string) (targets []step.Target) {
	for _, kind := range f.kinds {
		targets = append(targets, step.Target{Resource: kind, Selector: selector, All: selector == ""})
	}
	return targets
}

// listed returns the inventory's objects of one resource.
func (f *flux) listed(resource string) []step.Target {
	return slices.DeleteFunc(slices.Clone(f.inventory), func(t step.Target) bool {
		return step.ParseResource(t.Resource) != step.ParseResource(resource)
	})
}

// labelled leaves to the inventory what that lists: there, an object that has lost its owner labels stays.
func (f *flux) labelled(t step.Target) step.Target {
	t.ExceptNames = f.inventory.names(t.Resource)
	return t
}
