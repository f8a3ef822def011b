package builtin

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/internal/uninstall"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

const (
	helmResourcePolicy = "helm.sh/resource-policy"
	helmHookKey        = "helm.sh/hook"
)

// helmPart is an object as one release mentions it.
type helmPart struct {
	manifestObject
	release *helmRelease
	// leftAs is helmCRDs or helmHooks for an object that Helm does not uninstall.
	leftAs string
	// hook is the index among the latest revision's hooks, or -1.
	hook int
	// object is nil if the kind is not served.
	object *uninstall.Object
	// foreign says that an object has a hook's name, and is no hook.
	foreign bool
}

// parts returns the objects of the release's manifests, of its hooks, and of its chart's folder crds.
func (r *helmRelease) parts() (parts []*helmPart, err error) {
	add := func(revision *helmRevision, manifest, leftAs string, hook int) {
		objects, decodeErr := revision.objectsIn(manifest)
		err = cmp.Or(err, decodeErr)
		for _, o := range objects {
			if o.Metadata.Name == "" { // Helm 3 lets the server name a hook. This way each run gives it the same name.
				o.Metadata.Name = o.Metadata.GenerateName + revision.digest[:5]
			}
			parts = append(parts, &helmPart{manifestObject: o, release: r, leftAs: leftAs, hook: hook})
		}
	}
	for _, revision := range r.revisions {
		if revision.Info.Status != "uninstalled" {
			add(revision, revision.Manifest, "", -1)
		}
	}
	latest := r.latest()
	for i, hook := range latest.Hooks {
		add(latest, hook.Manifest, helmHooks, i)
	}
	for _, file := range latest.Chart.Files {
		if strings.HasPrefix(file.Name, "crds/") && isManifestFile(file.Name) {
			add(latest, strings.TrimPrefix(string(file.Data), "\ufeff"), helmCRDs, -1)
		}
	}
	return parts, err
}

// locateParts returns each object that the releases mention, once.
func (on *helmOnMember) locateParts(ctx context.Context) (objects []*uninstall.Object, _ error) {
	var ids, absent []identity
	for _, release := range on.releases {
		parts, err := release.parts()
		if err != nil {
			return nil, err
		}
		for _, part := range parts {
			on.parts, ids = append(on.parts, part), append(ids, part.identity())
		}
	}
	kinds, err := resolveKinds(ctx, on.member, ids)
	if err != nil {
		return nil, err
	}
	for _, part := range on.parts {
		o := kinds.locate(part.identity(), part.release.target().Namespace)
		if o == nil {
			absent = append(absent, part.identity())
			continue
		}
		if on.byKey[keyOf(o)] == nil {
			on.byKey[keyOf(o)], objects = o, append(objects, o)
		}
		if part.object = on.byKey[keyOf(o)]; part.leftAs == helmHooks && o.Resource.Is(kube.CRDs) {
			part.leftAs = helmCRDs
		}
	}
	on.notes = append(on.notes, absentNote(absent)...)
	return objects, nil
}

// classify says of each object whether it goes, is kept, or is left as Helm leaves it. It returns the namespaces that
// have to outlast the records in them.
func (on *helmOnMember) classify(ctx context.Context, in *uninstall.Installation) (lastNamespaces []*uninstall.Object, _ error) {
	for i, release := range on.releases {
		for _, o := range append([]*kube.Object{on.homes[i].Live}, release.records...) {
			if step.KeptBy(o, nil, on.now) != "" {
				release.keep = identityOf(o).String() + " is marked " + step.KeepKey + ", which keeps the release; take the mark off to let it go"
				release.keepRecords = release.keep
			}
		}
	}
	sharedCharts, err := on.sharedCharts(ctx)
	if err != nil {
		return nil, err
	}
	for _, part := range on.parts {
		part.foreign = part.hook >= 0 && part.object != nil && part.object.Live != nil && part.object.Live.Annotations[helmHookKey] == ""
	}
	// The manifest that owns an object decides for it, before any other mention.
	decided := map[*uninstall.Object]bool{}
	for _, decides := range []func(*helmPart) bool{(*helmPart).isOwned, (*helmPart).isManifest, func(*helmPart) bool { return true }} {
		for _, part := range on.parts {
			if part.object != nil && !decided[part.object] && decides(part) {
				decided[part.object] = true
				on.classifyPart(part, sharedCharts)
			}
		}
	}
	for _, claim := range in.Claims() {
		if !slices.Contains(on.include, helmClaims) {
			on.leave(claim, helmClaims)
		} else if on.byKey[keyOf(claim)] == nil {
			in.Objects = append(in.Objects, claim)
		}
	}
	in.Objects = slices.DeleteFunc(in.Objects, func(o *uninstall.Object) bool {
		isHome := o.Resource.Is(kube.Namespaces) && slices.ContainsFunc(on.homes, func(home *uninstall.Object) bool { return home.Name == o.Name })
		if isHome && !o.Unlisted {
			lastNamespaces = append(lastNamespaces, o)
		}
		return isHome || o.Unlisted && !o.Resource.Is(kube.CRDs)
	})
	return lastNamespaces, nil
}

func (p *helmPart) isManifest() bool { return p.leftAs == "" }

// isOwned is Helm's own test of whether an object that is there belongs to the release.
func (p *helmPart) isOwned() bool {
	live := p.object.Live
	if live == nil || !p.isManifest() {
		return false
	}
	owner, _ := uninstall.ReleaseOf(live)
	return owner == p.release.target() && live.Labels["app.kubernetes.io/managed-by"] == "Helm"
}

func (on *helmOnMember) classifyPart(part *helmPart, sharedCharts map[string]uninstall.Release) {
	o, release := part.object, part.release
	var owner uninstall.Release
	if o.Live != nil {
		owner, _ = uninstall.ReleaseOf(o.Live)
	}
	if !part.isManifest() {
		isOwn := o.Live != nil && owner.Name == "" && !part.foreign
		other, shared := sharedCharts[release.latest().Chart.Metadata.Name]
		switch {
		case !isOwn || release.keep != "":
			o.Unlisted, o.Live = true, nil
		case !slices.Contains(on.include, part.leftAs):
			o.Unlisted = true
			if !on.deletesAsHook(part) {
				on.leave(o, part.leftAs)
			}
		case part.leftAs == helmCRDs && shared:
			o.Keep = "the release " + other.String() + " has the same chart, and needs it"
		default:
			o.UID = o.Live.UID // a delete hook may get the same name
		}
		return
	}
	switch {
	case release.keep != "":
		o.Keep = release.keep
	case owner.Name != "" && owner != release.target():
		o.Keep = "it now belongs to the release " + owner.String()
	case o.Live != nil && !part.isOwned():
		o.Keep = "it does not carry the label and annotations of the release " + release.String() + ", so Helm would leave it too"
	case part.Metadata.Annotations.ResourcePolicy != nil: // Helm deletes no object that has it, whatever its value
		o.Keep = "the chart marks it " + helmResourcePolicy
	default:
		o.While = map[string]string{uninstall.ReleaseNameKey: release.Name, uninstall.ReleaseNamespaceKey: release.target().Namespace}
		if o.Live == nil {
			return
		}
		if mark := step.KeptBy(o.Live, marksThatKeepRecords(), on.now); mark != "" {
			release.keepRecords = o.String() + " is marked " + mark + ", so the release is not gone yet; take the mark off to let both go"
		}
	}
}

func (on *helmOnMember) leave(o *uninstall.Object, as string) {
	on.leaves = append(on.leaves, o.Leftover("Helm leaves it; --set include="+as+" deletes it with the release"))
}

// sharedCharts returns, by the name of its chart, a release that stays. It is needed only to delete a chart's CRDs.
func (on *helmOnMember) sharedCharts(ctx context.Context) (map[string]uninstall.Release, error) {
	if !slices.Contains(on.include, helmCRDs) || !slices.ContainsFunc(on.parts, func(p *helmPart) bool { return p.leftAs == helmCRDs }) {
		return nil, nil
	}
	all, err := helmSelection{}.find(ctx, on.member)
	shared := map[string]uninstall.Release{}
	for _, other := range all {
		if !other.isUninstalled() && !slices.ContainsFunc(on.releases, func(r *helmRelease) bool { return r.Release == other.Release && r.keep == "" }) {
			shared[other.latest().Chart.Metadata.Name] = other.Release
		}
	}
	return shared, err
}
