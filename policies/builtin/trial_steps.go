package builtin

import (
	"maps"
	"slices"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetsweep/fleetsweep/policies/internal/uninstall"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

const (
	trialDoneLabel = "fleetsweep.io/decommissioned"
	// trialWait leaves a cloud time to take down a load balancer or a disk.
	trialWait = 10 * time.Minute
)

var (
	trialVolumes  = step.Target{Resource: "persistentvolumes"}
	trialGateways = step.Target{Resource: "gateways.gateway.networking.k8s.io", Version: "v1", Kind: "Gateway"}
)

// hasNoOwner leaves an object that has an owner to go with it. Deleted first, it would be made again.
const hasNoOwner = "!has(object.metadata.ownerReferences)"

func (t *trial) steps(record *step.Target) []step.Step {
	btp := btpSteps(t.spared())
	for n := range btp {
		s := &btp[n]
		for i := range s.Delete {
			s.Delete[i] = t.unlessExcepted(s.Delete[i])
			s.Spares = t.except.in(metav1.NamespaceDefault)
		}
	}
	custom, workloads, rest := t.emptyDefault()
	steps := slices.Concat(
		t.stopArgoCD(), t.flux.off(t.spared()), btp, t.removeBalancers(), []step.Step{custom}, t.removeExtensions(),
		[]step.Step{workloads, rest, t.namespaces(false), t.namespaces(true)},
	)
	// A guard counts only where its step has targets, so each step after the one that stops Argo CD has these.
	for i := 1; i < len(steps); i++ {
		steps[i].Unless = slices.Concat(steps[i].Unless, t.argo.stopped())
	}
	return actingSteps(append(steps, t.volumes(), t.reportMarks(), t.record(record))...)
}

// spared selects the namespaces that somebody asked to leave, and whose contents the executor does not keep by itself.
// Guards look them up, so a mark counts whenever it was set.
func (t *trial) spared() (spared []step.Target) {
	for _, ofFlux := range []bool{false, true} {
		spared = append(spared, where(t.usersNamespaces(ofFlux), step.WhereKept(trialKeepMarks(ofFlux))))
	}
	if excepted := t.values.List("exceptNamespaces"); len(excepted) > 0 {
		spared = append(spared, namespacesNamed(excepted))
	}
	return spared
}

func (t *trial) usersNamespaces(ofFlux bool) step.Target {
	return step.Target{Resource: "namespaces", Selector: partOfFlux(ofFlux), ExceptNames: t.exempt}
}

func partOfFlux(is bool) string {
	if is {
		return partOfLabel + "=flux"
	}
	return partOfLabel + "!=flux"
}

// ofUser narrows a target to what the user made and has not excepted.
func (t *trial) ofUser(target step.Target) step.Target {
	target.All, target.Selector, target.ExceptNamespaces = false, notPlatforms, t.exempt
	return t.unlessExcepted(target)
}

func (t *trial) unlessExcepted(target step.Target) step.Target {
	if t.except.cover(step.ParseResource(target.Resource)) {
		target.ExceptNamespaces = slices.Concat(target.ExceptNamespaces, []string{metav1.NamespaceDefault})
	}
	return target
}

// removal is a step that removes a user's things. It leaves out the spared namespaces, and keeps those that a kept BTP
// object needs.
func (t *trial) removal(name string, belongsTo namespaceTest) step.Step {
	s := t.sparingBTP(name, belongsTo)
	s.Unless = append(sparing(t.spared(), belongsTo, step.Skip, ""), s.Unless...)
	return s
}

func (t *trial) sparingBTP(name string, belongsTo namespaceTest) step.Step {
	s := step.Step{
		Name: name, Wait: step.NewDuration(trialWait), Params: map[string]string{},
		// A user's operators and webhooks go with their namespaces, and may leave anything waiting for them.
		Force: &step.Force{Finalizers: []string{"*"}, Webhooks: []string{"*"}},
	}
	// Only kept BTP objects outlive the steps for them.
	for _, kept := range []step.Target{btpInstances, btpBindings} {
		s.Unless = append(s.Unless, step.Guard{
			Exists: kept, Match: belongsTo("other.metadata.namespace"), Then: step.Keep,
			Advice: "take the keep mark off that to have its namespace emptied",
		})
	}
	for i, namespace := range slices.Sorted(maps.Keys(t.credentials)) {
		key := "credentials" + strconv.Itoa(i)
		s.Params[key] = namespace
		s.Unless = append(s.Unless, step.Guard{
			Exists: t.credentials[namespace], Match: belongsTo("params." + key), Then: step.Keep,
			Advice: "the BTP operator needs namespace " + namespace + " to deprovision that: take the keep mark off it to have both deleted",
		})
	}
	return s
}

// removeBalancers comes early, since the controller that takes a load balancer down may be one of the user's.
func (t *trial) removeBalancers() []step.Step {
	owners := t.removal("load-balancer-owners", inNamespace)
	for _, target := range t.balancerOwners {
		owners.Delete = append(owners.Delete, t.ofUser(target))
	}
	owners.Owns, owners.Spares = append([]string{"services"}, uninstall.WorkloadOwns...), t.except.in(metav1.NamespaceDefault)

	balancers := step.Step{
		Name: "load-balancers",
		Delete: []step.Target{
			t.ofUser(where(trialGateways, hasNoOwner)), t.ofUser(step.Target{Resource: "ingresses", Where: hasNoOwner}),
			t.ofUser(step.Target{Resource: "services", Where: `object.spec.type == "LoadBalancer" && ` + hasNoOwner}),
		},
		Unless: sparing(t.spared(), inNamespace, step.Skip, ""), Owns: owners.Owns, Spares: owners.Spares, Wait: owners.Wait,
		Force: &step.Force{Webhooks: []string{"*"}},
	}
	return []step.Step{owners, balancers}
}

// emptyDefault does for the one namespace that cannot be deleted what deleting does for the others.
func (t *trial) emptyDefault() (custom, workloads, rest step.Step) {
	custom, workloads, rest = t.removal("default-custom-resources", inNamespace),
		t.removal("default-workloads", inNamespace), t.removal("default-rest", inNamespace)
	for _, target := range t.inDefault {
		s := &rest
		switch resource := step.ParseResource(target.Resource); {
		case !step.IsBuiltIn(resource):
			s = &custom
		case resource.Group == "apps", resource.Group == "batch", target.Resource == "pods", target.Resource == "replicationcontrollers":
			s = &workloads
		}
		target.Selector = notPlatforms
		s.Delete = append(s.Delete, within(metav1.NamespaceDefault, where(target, hasNoOwner)))
	}
	custom.Spares = t.except.in(metav1.NamespaceDefault)
	workloads.Spares, rest.Spares = custom.Spares, custom.Spares
	return custom, workloads, rest
}

func (t *trial) namespaces(ofFlux bool) step.Step {
	s := t.sparingBTP("namespaces", func(namespace string) string { return "object.metadata.name == " + namespace })
	if ofFlux {
		s.Name = "namespaces-of-flux"
		for _, marked := range t.usersMarks {
			s.Unless = append(s.Unless, step.Guard{
				Exists: marked, Match: "object.metadata.name == other.metadata.namespace", Advice: "that is marked to keep: move it, or take the mark off",
			})
		}
	}
	s.Keep = trialKeepMarks(ofFlux)
	// As a target, default is only ever reported as kept, which is right if it has a keep mark.
	target := where(t.usersNamespaces(ofFlux), `object.metadata.name != "default" || `+step.WhereKept(s.Keep))
	target.Selector += "," + notPlatforms
	s.Delete = []step.Target{target}
	return s
}

// volumes handles the volumes whose claims are gone. It never deletes one that its provisioner has to, since
// that can leak the disk.
func (t *trial) volumes() step.Step {
	const same = "object.metadata.uid == other.metadata.uid"
	spared := sparing(t.spared(), func(namespace string) string { return "object.spec.claimRef.namespace == " + namespace }, step.Skip, "")
	claimed := where(trialVolumes, "has(object.spec.claimRef)")
	claimed.ExceptNames = t.exemptVolumes
	s := step.Step{
		Name:   "volumes",
		Delete: []step.Target{claimed},
		Unless: slices.Concat(spared, []step.Guard{{
			Exists: every(step.Target{Resource: "persistentvolumeclaims"}), Then: step.Skip,
			Match: `object.spec.claimRef.namespace + "/" + object.spec.claimRef.name == other.metadata.namespace + "/" + other.metadata.name`,
		}, {
			Exists: where(trialVolumes, `object.spec.persistentVolumeReclaimPolicy == "Delete"`), Match: same,
			Advice: "its provisioner has yet to delete it and its disk: check that, then retry",
		}}),
		Owns: []string{},
	}
	if t.values["retainedVolumes"] == "delete" {
		s.Leaves = t.retained
		return s
	}
	s.Unless = append(s.Unless, step.Guard{
		Exists: every(trialVolumes), Match: same, Then: step.Keep,
		Advice: "its reclaim policy keeps its disk: change that to Delete, or use --set retainedVolumes=delete to drop the object alone",
	})
	return s
}

// reportMarks has all that is marked reported as kept, which holds the record back.
func (t *trial) reportMarks() step.Step {
	// The guard always holds, so that nothing is deleted even as a mark runs out.
	return step.Step{Name: "marked-objects", Delete: t.marks, Unless: []step.Guard{{Exists: every(step.Target{Resource: "namespaces"}), Then: step.Keep}}}
}

func (t *trial) record(record *step.Target) step.Step {
	s := step.Step{Name: "record", On: step.Hub, IfNothingKept: true}
	switch {
	case record == nil:
	case t.deletesRecord():
		s.Delete, s.Wait = []step.Target{*record}, step.NewDuration(btpWait)
	case t.values["record"] == "mark":
		// Other tools' marks ask for the record not to be deleted, which a label does not do.
		s.Mark, s.Labels, s.Keep = []step.Target{*record}, map[string]string{trialDoneLabel: "true"}, []step.KeepMark{}
	}
	return s
}
