package builtin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/inventory/kube/names"
	"github.com/fleetsweep/fleetsweep/policies"
	"github.com/fleetsweep/fleetsweep/policies/internal/uninstall"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

const manifestIsTwin = `other.metadata.uid != object.metadata.uid && has(object.spec) && has(other.spec) && other.spec == object.spec`

// manifestOnMember is a manifest in one member's terms.
type manifestOnMember struct {
	*manifest
	// objects has the owner first, if its kind is served.
	objects []*uninstall.Object
	owner   *uninstall.Object
	listed  map[identity]bool
	// absent are the objects whose kinds are not served.
	absent []identity
	// defaulted counts the objects that need a namespace, and name none.
	defaulted int
}

func (m *manifest) resolve(ctx context.Context, env policies.Env) (policies.Resolution, error) {
	member, err := env.Connect(ctx, step.Member)
	if err != nil {
		return policies.Resolution{}, err
	}
	catalog, err := member.Discover(ctx)
	if err != nil {
		return policies.Resolution{}, err
	}
	on := &manifestOnMember{manifest: m, listed: map[identity]bool{}}
	if err := on.locate(ctx, member); err != nil {
		return policies.Resolution{}, err
	}
	if err := on.refuseMisspeltKinds(ctx, member, catalog); err != nil {
		return policies.Resolution{}, err
	}
	installation, err := uninstall.Read(ctx, member, on.objects)
	if err != nil {
		return policies.Resolution{}, err
	}
	if err := on.checkOwnerKind(); err != nil {
		return policies.Resolution{}, err
	}
	plan, err := m.removal.plan(ctx, member, catalog, installation, member.Earliest(env.Now))
	if err != nil {
		return policies.Resolution{}, err
	}
	on.guardOwner(plan.Steps)
	keepWhatHelmAdopts(plan)
	return validated(policies.Resolution{
		Steps: plan.Steps, Notes: slices.Concat(absentNote(on.absent), on.namespaceNote()),
		Reason: "not-installed", Message: "None of the manifest's objects is there.",
	})
}

// locate finds each object's resource. A kind that is absent has no objects.
func (on *manifestOnMember) locate(ctx context.Context, member *kube.Reader) error {
	if on.Owner != nil {
		switch served, err := member.Resolve(ctx, on.Owner.groupKind().String()); {
		case err == nil:
			on.owner = locateIn(served, *on.Owner, on.namespace)
			on.owner.Owner = true
			on.add(on.owner, *on.Owner)
		case !errors.Is(err, kube.ErrAbsent):
			return fmt.Errorf("parameter owner: %w", err)
		}
	}
	kinds, err := resolveKinds(ctx, member, on.Objects)
	if err != nil {
		return err
	}
	for _, id := range on.Objects {
		if o := kinds.locate(id, on.namespace); o != nil {
			on.add(o, id)
		} else {
			on.absent = append(on.absent, id)
		}
	}
	return nil
}

func (on *manifestOnMember) add(o *uninstall.Object, id identity) {
	if on.listed[keyOf(o)] {
		return
	}
	on.listed[keyOf(o)], on.objects = true, append(on.objects, o)
	if id.Namespace == "" && o.Namespace != "" {
		on.defaulted++
	}
}

// namespaceNote shows an assumption that is wrong for the output of helm template -n, which names no namespaces.
func (on *manifestOnMember) namespaceNote() []string {
	if on.defaulted == 0 || on.namespace != metav1.NamespaceDefault {
		return nil
	}
	return []string{fmt.Sprintf("The manifest names no namespace for %d of its objects, so default is assumed; --set namespace=NAME chooses another.", on.defaulted)}
}

// checkOwnerKind refuses to delete objects without the owner's guards, as a misspelt kind would have it. A kind
// that the manifest defines may have gone in an earlier run.
func (on *manifestOnMember) checkOwnerKind() error {
	if on.Owner == nil || on.owner != nil || !slices.ContainsFunc(on.objects, func(o *uninstall.Object) bool { return o.Live != nil }) {
		return nil
	}
	for _, crd := range []string{on.Owner.groupKind().String(), guessResource(*on.Owner).String()} {
		if on.listed[identity{Group: kube.CRDs.Group, Kind: kube.CRDs.Name, Name: crd}] {
			return nil
		}
	}
	return &policies.Refusal{Reason: "unknown-owner-kind", Message: "The member has the manifest's objects, but does not serve the owner's kind " +
		on.Owner.groupKind().String() + ": correct owner, or leave it out if its CRD is gone."}
}

// guardOwner keeps objects from being deleted under an owner that still wants them.
func (on *manifestOnMember) guardOwner(steps []step.Step) {
	if on.owner == nil {
		return
	}
	siblings := step.Guard{Exists: every(targetOf(on.owner.Resource)), Optional: true}
	for i := range steps {
		var guard step.Guard
		switch custom := !on.owner.Resource.IsBuiltIn(); {
		case steps[i].Name == uninstall.OwnerStep && !custom:
			continue
		case steps[i].Name == uninstall.OwnerStep:
			guard, guard.Match, guard.Advice = siblings, manifestIsTwin, "it has the same spec, and so the same objects: they are still in use"
		case custom && on.owner.Live == nil:
			guard, guard.Advice = siblings, "the owner is gone, and this may own the objects now: check owner, or leave it out"
		default:
			owner := uninstall.Targets([]*uninstall.Object{on.owner})[0]
			guard = step.Guard{Exists: owner, Optional: true, Advice: "the owner would put the objects back: take its keep mark off"}
		}
		steps[i].Unless = append(steps[i].Unless, guard)
	}
}

// keepWhatHelmAdopts spares an object that a release takes over after the plan. It cannot where objects still carry the
// mark of a release that is gone.
func keepWhatHelmAdopts(plan uninstall.Plan) {
	if slices.ContainsFunc(plan.Going, func(o *kube.Object) bool { return o.Annotations[uninstall.ReleaseNameKey] != "" }) {
		return
	}
	for i := range plan.Steps {
		plan.Steps[i].Keep = append(slices.Clip(plan.Steps[i].KeepMarks()), step.KeepMark{Key: uninstall.ReleaseNameKey})
	}
}

// outline does without a cluster, to show the policy.
func (m *manifest) outline() []step.Step {
	on := &manifestOnMember{manifest: m}
	guess := func(id identity) *uninstall.Object {
		o := &uninstall.Object{Resource: guessResource(id), Namespace: id.Namespace, Name: id.Name}
		if o.Namespace == "" && names.ScopeOf(o.Resource.String()) == names.Namespaced {
			o.Namespace = m.namespace
		}
		on.objects = append(on.objects, o)
		return o
	}
	if m.Owner != nil {
		on.owner = guess(*m.Owner)
		on.owner.Owner = true
	}
	for _, id := range m.Objects {
		guess(id)
	}
	steps := uninstall.Outline(on.objects, m.removal.Options)
	on.guardOwner(steps)
	return steps
}

func guessResource(id identity) kube.Resource {
	if builtIn, ok := names.BuiltIn(id.groupKind().String()); ok {
		return kube.Resource{Group: builtIn.Group, Name: builtIn.Plural}
	}
	if id.Kind == strings.ToLower(id.Kind) && strings.HasSuffix(id.Kind, "s") {
		return kube.Resource{Group: id.Group, Name: id.Kind}
	}
	guessed, _ := meta.UnsafeGuessKindToResource(id.groupKind().WithVersion(""))
	return kube.Resource{Group: id.Group, Name: guessed.Resource}
}
