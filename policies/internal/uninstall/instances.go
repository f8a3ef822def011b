package uninstall

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies"
	"github.com/fleetsweep/fleetsweep/policies/internal/prose"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// InstancesAdvice is the way out where other instances of the CRDs block.
const InstancesAdvice = "delete those first, or run again with --set instances=delete or --set instances=keep"

// definition is one of the installation's CRDs.
type definition struct {
	crd       *Object
	resource  kube.Resource
	instances []*kube.Object
}

func definedBy(crdName string) kube.Resource {
	resource := schema.ParseGroupResource(crdName)
	return kube.Resource{Group: resource.Group, Name: resource.Resource}
}

// groups returns the API groups of the installation's CRDs.
func (in *Installation) groups() (groups []string) {
	for _, crd := range in.of(kube.CRDs) {
		groups = append(groups, definedBy(crd.Name).Group)
	}
	slices.Sort(groups)
	return slices.Compact(groups)
}

func (p *planner) findInstances(ctx context.Context) error {
	lists := map[schema.GroupResource]*kube.List{}
	for _, list := range p.scan.Lists {
		lists[list.Query.Resource.GroupResource()] = list
	}
	for _, crd := range p.of(kube.CRDs) {
		// A CRD that another release has taken over has that release's controller.
		if crd.Live == nil || p.ofOtherRelease(crd.Live) && crd.Keep != "" {
			continue
		}
		list := lists[definedBy(crd.Name).GroupResource()]
		if list == nil {
			var err error
			if list, err = p.member.List(ctx, kube.Query{Resource: definedBy(crd.Name)}); err != nil {
				return err
			}
		}
		p.definitions = append(p.definitions, &definition{crd: crd, resource: list.Query.Resource, instances: list.Items})
	}
	return nil
}

// takeInstances deals with the instances that would outlive the installation. It returns a refusal if any would lose
// its CRD, or the controller of its finalizers, and the user has not allowed that.
func (p *planner) takeInstances() *policies.Refusal {
	listed := uidsOf(p.Objects)
	if p.Instances == DeleteInstances {
		p.adoptInstances(listed)
	}
	var foreign, stranded []string
	for _, d := range p.definitions {
		crdStays := p.stays(d.crd)
		for _, o := range where(d.instances, func(o *kube.Object) bool { return !p.going[o.UID] }) {
			kept, held := listed[o.UID] || p.isMarked(o), controllerFinalizers(o)
			switch {
			case p.Instances != KeepInstances && !kept && (len(held) > 0 || !crdStays):
				foreign = append(foreign, Found(o).String())
			case p.Instances != KeepInstances && len(held) > 0 && p.losesController():
				stranded = append(stranded, fmt.Sprintf("%s (%s)", Found(o), strings.Join(held, ", ")))
			case !p.stays(d.crd):
				d.crd.Keep = "its instance " + Found(o).String() + " stays"
			}
		}
	}
	switch {
	case len(foreign) > 0:
		return &policies.Refusal{Reason: "other-instances", Message: "The installation's CRDs have other instances, which need the CRD or its controller: " +
			prose.List(foreign) + "; " + InstancesAdvice + "."}
	case len(stranded) > 0:
		return &policies.Refusal{Reason: "other-instances", Message: "Kept objects have finalizers whose controller would go: " + prose.List(stranded) +
			"; take their keep marks off, or run again with --set instances=keep."}
	default:
		return nil
	}
}

// adoptInstances takes in each instance that is not taken along by its owner.
func (p *planner) adoptInstances(listed map[types.UID]bool) {
	for _, owned := range []bool{false, true} {
		for _, d := range p.definitions {
			for _, o := range d.instances {
				if len(o.OwnerReferences) > 0 == owned && !listed[o.UID] && !p.going[o.UID] {
					p.adopt(o)
				}
			}
		}
	}
}

// losesController reports whether a workload goes, which may be the controller of the CRDs.
func (p *planner) losesController() bool {
	return slices.ContainsFunc(p.Objects, func(o *Object) bool { return isWorkload(o.Resource) && p.goes(o) })
}

// newcomers selects the instances that somebody makes after the plan, and that would stand in the way as well.
func (p *planner) newcomers(d *definition, withFinalizers bool) step.Target {
	target := targetOf(d.resource)
	target.Where = "!has(object.metadata.ownerReferences)"
	if withFinalizers {
		target.Where += " && has(object.metadata.finalizers)"
	}
	for _, o := range d.instances {
		if len(o.OwnerReferences) == 0 {
			target.ExceptNames = append(target.ExceptNames, o.Name)
		}
	}
	slices.Sort(target.ExceptNames)
	target.ExceptNames = slices.Compact(target.ExceptNames)
	return target
}

// noteStranded lists the objects that stay with a finalizer of the installation's controller: any on an instance of its
// CRDs, and elsewhere one in the domain of a CRD's group.
func (p *planner) noteStranded() {
	if !p.losesController() {
		return
	}
	var patterns []string
	defined := map[schema.GroupResource]bool{}
	for _, d := range p.definitions {
		defined[d.resource.GroupResource()] = true
		patterns = append(patterns, finalizersIn(d.resource.Group)...)
	}
	for _, o := range p.surroundings() {
		held := where(controllerFinalizers(o), func(f string) bool { return defined[o.Resource.GroupResource()] || step.MatchAny(patterns, f) })
		if len(held) > 0 && !p.going[o.UID] {
			p.leaves = append(p.leaves, Found(o).Leftover("it stays with the finalizer "+strings.Join(held, ", ")+", whose controller may be gone"))
		}
	}
}
