// Package uninstall works out what belongs to an installation on one cluster, and in which order it can go.
//
// The caller says which objects it knows of, from a manifest, a Helm release or a vendor's domain. [Read] looks them
// up, and [Installation.Plan] adds what the cluster shows to be theirs. The order follows evidence on the objects,
// such as finalizers and references, and names no product.
package uninstall

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// Instances says what happens to the instances of an installation's CRDs that it does not list itself.
type Instances string

// The choices.
const (
	// BlockOnInstances refuses to take away their CRD, or the controller of their finalizers.
	BlockOnInstances Instances = "block"
	// DeleteInstances deletes them with the installation.
	DeleteInstances Instances = "delete"
	// KeepInstances leaves them and their CRDs, and lets their controller go.
	KeepInstances Instances = "keep"
)

// Options are a policy's choices.
type Options struct {
	// Instances is BlockOnInstances by default.
	Instances Instances
	// Finalizers are what --force may remove. The default is those in the domains of the CRDs and of the owner.
	Finalizers []string
	// Webhooks are the dead webhooks that --force may bypass, besides the installation's own.
	Webhooks []string
	// Releases are the Helm releases that are being uninstalled. Any other live release keeps its objects.
	Releases []Release
	// Hints go into every step.
	Hints []step.Hint
	// KeepClaims says that the claims of StatefulSets keep their namespace, instead of going with it.
	KeepClaims bool
}

// Installation is a set of objects on one cluster.
type Installation struct {
	// Objects are all that is to go. Before Plan, the caller may set Keep and While on them, and add more.
	Objects []*Object

	member *kube.Reader
	// registrations are the cluster's webhook configurations and APIServices.
	registrations []registration
	// claims are those that the StatefulSets have made.
	claims []*Object
}

// Plan is how an installation is removed.
type Plan struct {
	// Steps is empty if nothing of the installation is there.
	Steps []step.Step
	// Going has the objects that the steps delete and that are there now.
	Going []*kube.Object
}

// planner holds what has been learned on the way to a Plan.
type planner struct {
	*Installation
	Options
	now time.Time

	// scan is nil for an installation without CRDs and namespaces, which nothing else can be part of.
	scan *kube.Scan
	// going has the objects that are deleted, and what the garbage collector takes with them.
	going map[types.UID]bool
	// definitions are the installation's CRDs that are there.
	definitions []*definition
	// own are the webhook configurations and APIServices that are deleted.
	own []registration
	// contents are what the installation has made in its namespaces, and what goes with those.
	contents []*Object
	leaves   []step.Leftover
}

// Plan returns the steps that remove the installation. The error is a *policies.Refusal if something stands in the way.
func (in *Installation) Plan(ctx context.Context, options Options, now time.Time) (Plan, error) {
	p := &planner{Installation: in, Options: options, now: now, going: map[types.UID]bool{}}
	p.add(in.Objects...)
	if err := p.readSurroundings(ctx); err != nil {
		return Plan{}, err
	}
	p.adoptRegistrations()
	if !p.anythingThere() {
		return Plan{}, nil
	}
	refusal := p.takeInstances()
	if err := p.refuseOtherReleases(ctx); err != nil {
		return Plan{}, err
	} else if refusal != nil {
		return Plan{}, refusal
	}
	if err := p.keepSharedNamespaces(ctx); err != nil {
		return Plan{}, err
	}
	early, err := p.earlyGroups(ctx)
	if err != nil {
		return Plan{}, err
	}
	p.noteStranded()
	plan := Plan{Steps: p.steps(early)}
	for _, o := range p.Objects {
		if p.goes(o) {
			plan.Going = append(plan.Going, o.Live)
		}
	}
	return plan, nil
}

// Outline returns typical steps for the objects without a look at any cluster, to show a policy.
func Outline(objects []*Object, options Options) []step.Step {
	p := &planner{Installation: &Installation{Objects: objects}, Options: options}
	var custom []*Object
	for _, o := range objects {
		if o.Resource.Is(kube.CRDs) {
			p.definitions = append(p.definitions, &definition{crd: o, resource: definedBy(o.Name)})
		} else if !o.Resource.IsBuiltIn() && !o.Owner {
			custom = append(custom, o)
		}
	}
	return p.steps([][]*Object{custom})
}

// stays reports whether an object is kept, by the caller or by a mark.
func (p *planner) stays(o *Object) bool {
	return o.Keep != "" || o.Unlisted || o.Live != nil && p.isMarked(o.Live)
}

func (p *planner) isMarked(o *kube.Object) bool {
	return step.KeptBy(o, step.DefaultKeepMarks(), p.now) != ""
}

// goes reports whether an object is there, and is to be deleted.
func (p *planner) goes(o *Object) bool { return o.Live != nil && !p.stays(o) }

// add counts objects as going, but for those that stay.
func (p *planner) add(objects ...*Object) {
	for _, o := range objects {
		if p.goes(o) {
			p.collect(o.Live)
		}
	}
}

// adopt makes an object that the caller did not list part of the installation.
func (p *planner) adopt(live *kube.Object) {
	o := Found(live)
	o.adopted = true
	p.Objects = append(p.Objects, o)
	p.add(o)
}

func (p *planner) anythingThere() bool {
	for _, o := range p.Objects {
		if o.Live != nil && !o.Unlisted {
			return true
		}
	}
	return p.Instances == DeleteInstances && len(p.definitions) > 0
}
