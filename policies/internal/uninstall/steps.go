package uninstall

import (
	"fmt"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// OwnerStep is the name of the step that deletes the objects with Owner set.
const OwnerStep = "owner"

// WorkloadOwns is what Kubernetes' own controllers make for workloads, Services and ServiceAccounts.
var WorkloadOwns = []string{"replicasets", "pods", "jobs", "controllerrevisions", "endpointslices", "secrets"}

// stages sorts the objects by when they go, apart from those that also have to go early.
type stages struct {
	owners, registrations, controllers, rest, containers []*Object
}

func (p *planner) stages() (s stages) {
	// Workloads get a step of their own if they may be controllers, which shows in their having rights or kinds.
	controls := slices.ContainsFunc(p.Objects, func(o *Object) bool {
		return o.Resource.Group == rbacv1.GroupName || o.Resource.Is(kube.CRDs) || isRegistration(o.Resource) || !o.Resource.IsBuiltIn()
	})
	for _, o := range p.Objects {
		switch {
		case o.Unlisted:
		case o.Owner:
			s.owners = append(s.owners, o)
		case isContainer(o.Resource):
			s.containers = append(s.containers, o)
		case isRegistration(o.Resource) && o.adopted:
			// Its controller would register it again, and it must not outlast its backend: they go together. The
			// next step takes what the controller registers while it shuts down.
			exact := *o
			exact.UID = o.Live.UID
			s.controllers, s.rest = append(s.controllers, &exact), append(s.rest, o)
		case isRegistration(o.Resource):
			s.registrations = append(s.registrations, o)
		case isWorkload(o.Resource) && controls:
			s.controllers = append(s.controllers, o)
		default:
			s.rest = append(s.rest, o)
		}
	}
	return s
}

func (p *planner) steps(early [][]*Object) []step.Step {
	stages := p.stages()
	steps := []step.Step{{Name: OwnerStep, Delete: Targets(stages.owners)}}
	if len(early) == 0 {
		early = [][]*Object{nil}
	}
	for i, group := range early {
		s := step.Step{Name: "before-controllers", Delete: Targets(group)}
		if i > 0 {
			s.Name = fmt.Sprintf("%s-%d", s.Name, i+1)
		}
		steps = append(steps, s)
	}
	steps = append(steps,
		step.Step{Name: "webhooks-and-apiservices", Delete: Targets(stages.registrations), Owns: []string{}},
		step.Step{Name: "workloads", Delete: Targets(stages.controllers), Owns: WorkloadOwns},
	)
	rest := step.Step{Name: "configuration", Delete: Targets(stages.rest), Unless: p.awaitPods(stages.controllers), IncludeRecreated: true}
	p.coverNewcomers(steps, &rest)
	if !slices.ContainsFunc(rest.Delete, func(t step.Target) bool { return !step.IsBuiltIn(step.ParseResource(t.Resource)) }) {
		rest.Owns = []string{}
		if slices.ContainsFunc(stages.rest, func(o *Object) bool {
			return isWorkload(o.Resource) || o.Resource.Is(services) || o.Resource.Is(kube.BuiltIn("serviceaccounts"))
		}) {
			rest.Owns = WorkloadOwns
		}
	}
	containers := step.Step{Name: "namespaces-and-crds", Delete: Targets(stages.containers)}
	if len(p.of(kube.Namespaces)) > 0 {
		containers.Contents = append([]step.Target{}, Targets(p.contents)...)
	}
	steps = append(steps, rest, containers)

	steps = slices.DeleteFunc(steps, func(s step.Step) bool { return len(s.Delete) == 0 })
	force := p.force()
	for i := range steps {
		steps[i].Force, steps[i].RetryDenied, steps[i].Hints = force, true, p.Hints
		if steps[i].Name == "workloads" {
			steps[i].Leaves = p.leaves
		}
	}
	return steps
}

// coverNewcomers treats the instances that appear after the plan like those that it saw. before has the owner's step
// and all others that need the controllers.
func (p *planner) coverNewcomers(before []step.Step, after *step.Step) {
	for _, d := range p.definitions {
		switch p.Instances {
		case KeepInstances:
		case DeleteInstances:
			before[1].Delete = append(before[1].Delete, p.newcomers(d, true))
			all := targetOf(d.resource)
			all.All = true
			// This takes what the controller has put back too.
			after.Delete = slices.DeleteFunc(after.Delete, func(t step.Target) bool {
				return t.Resource == all.Resource && !slices.ContainsFunc(t.Objects, func(ref step.ObjectRef) bool { return ref.Keep != "" })
			})
			after.Delete = append(after.Delete, all)
		default:
			guard := step.Guard{Exists: p.newcomers(d, p.stays(d.crd)), Optional: true, Advice: InstancesAdvice}
			for i := range before {
				before[i].Unless = append(before[i].Unless, guard)
			}
		}
	}
}

// awaitPods holds a step until the controllers have shut down. Until then they need their rights and settings, and may
// put objects back.
func (p *planner) awaitPods(controllers []*Object) []step.Guard {
	var running []*Object
	for _, o := range controllers {
		if p.goes(o) {
			for _, pod := range where(p.descendants(o.Live), func(o *kube.Object) bool { return o.Resource.Is(pods) }) {
				running = append(running, &Object{Resource: pods, Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID})
			}
		}
	}
	if len(running) == 0 {
		return nil
	}
	return []step.Guard{{Exists: Targets(running)[0], Wait: step.NewDuration(step.DefaultWait), Advice: "the Pod has not shut down: check its node, and retry"}}
}
