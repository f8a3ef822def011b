package builtin

import (
	"slices"
	"strings"

	"github.com/fleetsweep/fleetsweep/policies/step"
)

const admissionGroup = "admissionregistration.k8s.io"

// The steps of a manifest, in order.
const (
	manifestOwner = iota
	manifestCustomResources
	manifestRegistrations
	manifestWorkloads
	manifestRest
	manifestContainers
)

var manifestStepNames = [...]string{"owner", "custom-resources", "webhooks-and-apiservices", "workloads", "configuration", "namespaces-and-crds"}

var manifestWorkloadResources = []string{"deployments", "statefulsets", "daemonsets", "replicasets", "replicationcontrollers", "cronjobs", "jobs", "pods"}

// manifestStepOf puts an object before what it needs in order to go.
func manifestStepOf(t step.Target) int {
	resource := step.ParseResource(t.Resource)
	switch {
	case resource.Group == admissionGroup:
		return manifestRegistrations
	case !step.IsBuiltIn(resource):
		return manifestCustomResources
	case slices.Contains(manifestWorkloadResources, resource.Resource):
		return manifestWorkloads
	}
	switch resource.Resource {
	case "ingresses": // its controller may be in the manifest, and has a finalizer on it
		return manifestCustomResources
	case "apiservices":
		return manifestRegistrations
	case "namespaces", crds:
		return manifestContainers
	default:
		return manifestRest
	}
}

const (
	manifestIsOwned = `has(object.metadata.ownerReferences)`
	// manifestIsForeign looks an object up in params.listed, which has the manifest's instances between commas.
	manifestIsForeign = `!` + manifestIsOwned + ` && !params.listed.contains("," + object.kind + " " + ` +
		`(has(object.metadata.namespace) ? object.metadata.namespace + "/" : "") + object.metadata.name + ",")`
	manifestIsTwin = `other.metadata.uid != object.metadata.uid && has(object.spec) && has(other.spec) && other.spec == object.spec`
)

func (on *manifestOnMember) steps() []step.Step {
	steps := make([]step.Step, len(manifestStepNames))
	steps[manifestOwner].Delete = on.owner
	for _, t := range on.targets {
		s := &steps[manifestStepOf(t)]
		s.Delete = append(s.Delete, t)
	}
	if on.deleteInstances {
		on.takeInstances(&steps[manifestCustomResources])
	} else if len(on.defined) > 0 {
		on.guardInstances(steps)
	}

	for i := range steps {
		s := &steps[i]
		s.Name, s.Force = manifestStepNames[i], on.force
		s.Unless = append(s.Unless, on.ownerGuards(i)...)
		if !on.ignoreGitOps {
			guardAgainstGitOps(s, on.managers)
		}
	}
	on.spareTenants(&steps[manifestContainers])
	steps[manifestRegistrations].Owns = []string{}
	steps[manifestWorkloads].Owns, steps[manifestRest].Owns = workloadOwns, workloadOwns
	// Anything may have applied a manifest, so its steps keep the quiet period in which that would show.
	return slices.DeleteFunc(steps, func(s step.Step) bool { return len(s.Delete) == 0 })
}

// takeInstances deletes every instance of the manifest's CRDs while their controller is still there.
func (on *manifestOnMember) takeInstances(s *step.Step) {
	for _, resource := range on.defined {
		s.Delete = slices.DeleteFunc(s.Delete, func(t step.Target) bool { return t.Resource == resource.String() })
		s.Delete = append(s.Delete, every(targetOf(resource)))
	}
}

// guardInstances blocks from the first step on: by the time a CRD is refused, the controller of its instances is gone.
func (on *manifestOnMember) guardInstances(steps []step.Step) {
	const advice = "it is an instance of one of the manifest's CRDs: delete it, or set instances=delete"
	var (
		foreign, owned []step.Guard
		listed         []string
	)
	for _, resource := range on.defined {
		foreign = append(foreign, step.Guard{Exists: where(targetOf(resource), manifestIsForeign), Advice: advice})
		// Those that have an owner may be on their way out.
		owned = append(owned, step.Guard{Exists: where(targetOf(resource), manifestIsOwned), Wait: step.NewDuration(step.DefaultWait), Advice: advice})
		for _, t := range slices.Concat(on.owner, on.targets) {
			if t.Resource == resource.String() {
				for _, ref := range t.Objects {
					listed = append(listed, identity{Kind: t.Kind, Namespace: ref.Namespace, Name: ref.Name}.String())
				}
			}
		}
	}
	params := map[string]string{"listed": "," + strings.Join(listed, ",") + ","}
	for i := range manifestContainers {
		steps[i].Unless, steps[i].Params = slices.Clone(foreign), params
	}
	steps[manifestWorkloads].Unless = append(steps[manifestWorkloads].Unless, owned...)
}

// ownerGuards keep objects from being deleted under an owner that still wants them.
func (on *manifestOnMember) ownerGuards(at int) []step.Guard {
	if len(on.owner) == 0 {
		return nil
	}
	siblings := every(targetOf(resourceOf(on.owner[0])))
	switch {
	case step.IsBuiltIn(step.ParseResource(siblings.Resource)):
	case at == manifestOwner:
		return []step.Guard{{Exists: siblings, Match: manifestIsTwin, Advice: "it has the same spec, and so the same objects: they are still in use"}}
	case on.ownerGone:
		return []step.Guard{{Exists: siblings, Advice: "the owner is gone, and this may own the objects now: check owner, or leave it out"}}
	}
	if at == manifestOwner {
		return nil
	}
	return []step.Guard{{Exists: on.owner[0], Advice: "the owner would put the objects back: take its keep mark off"}}
}
