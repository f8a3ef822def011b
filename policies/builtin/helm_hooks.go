package builtin

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies"
	"github.com/fleetsweep/fleetsweep/policies/internal/uninstall"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// runs reports whether a part is a hook that is run for one of the events.
func (on *helmOnMember) runs(part *helmPart, events ...string) bool {
	release := part.release
	return on.runHooks && part.hook >= 0 && part.object != nil && release.keep == "" && !release.isUninstalled() &&
		slices.ContainsFunc(part.definition().Events, func(event string) bool { return slices.Contains(events, event) })
}

func (p *helmPart) definition() *helmHook { return &p.release.latest().Hooks[p.hook] }

// deletesAsHook reports whether an object that is there is replaced by a delete hook, which then accounts for it.
func (on *helmOnMember) deletesAsHook(part *helmPart) bool {
	return on.runs(part, "pre-delete", "post-delete") && on.creation(part).Replace
}

// hookStep runs the hooks of one event as Helm does: for each release, by weight and then by name.
func (on *helmOnMember) hookStep(event string) (step.Step, error) {
	hooks := slices.DeleteFunc(slices.Clone(on.parts), func(part *helmPart) bool { return !on.runs(part, event) })
	slices.SortStableFunc(hooks, func(a, b *helmPart) int {
		return cmp.Or(cmp.Compare(a.release.String(), b.release.String()),
			cmp.Compare(a.definition().Weight, b.definition().Weight), cmp.Compare(a.definition().Name, b.definition().Name))
	})
	s := step.Step{
		Name: event + "-hooks", Owns: uninstall.WorkloadOwns,
		Hints: []step.Hint{
			{Cause: step.ForNotCreated, Advice: "repair that and retry" + orSkip},
			{Cause: step.ForJobFailed, Advice: "repair what it needs and retry" + orSkip},
			{Cause: step.ForJobRunning, Advice: "look at its events and logs and retry to wait for it again" + orSkip},
		},
	}
	for i, part := range hooks {
		if i > 0 && hooks[i-1].definition() == part.definition() {
			return s, &policies.Refusal{Reason: "hook-list", Message: fmt.Sprintf(
				"A %s hook of the release %s is a List, which cannot be run: use helm uninstall, or --set hooks=skip.", event, part.release)}
		}
		creation := on.creation(part)
		if s.Create = append(s.Create, creation); !creation.DeleteOnSuccess {
			on.leave(part.object, part.leftAs)
		}
	}
	s.Unless = on.hookGuards(hooks)
	return s, nil
}

const orSkip = ", or run again with --set hooks=skip"

// hookGuards block hooks while something of their releases is marked to keep, since a hook may delete it all the same.
// Helm's own mark does not count: the chart that has the hook sets it.
func (on *helmOnMember) hookGuards(hooks []*helmPart) (guards []step.Guard) {
	var objects exactTargets
	var claims []step.Target
	for _, part := range on.parts {
		o := part.object
		if o == nil || part.leftAs == helmHooks || !slices.ContainsFunc(hooks, func(hook *helmPart) bool { return hook.release == part.release }) {
			continue
		}
		objects.add(o.Resource, step.ObjectRef{Namespace: o.Namespace, Name: o.Name})
		if o.Resource.Is(kube.BuiltIn("statefulsets")) {
			claims = append(claims, named("persistentvolumeclaims", o.Namespace, "*-"+o.Name+"-*"))
		}
	}
	for _, target := range slices.Concat(objects, claims) {
		guards = append(guards, step.Guard{
			Exists: where(target, step.WhereKept(marksThatKeepRecords())), Optional: true,
			Advice: "that is marked to keep, and a hook may delete it all the same: take the mark off" + orSkip,
		})
	}
	return guards
}

func (on *helmOnMember) creation(part *helmPart) step.Creation {
	o, latest, deletePolicies := part.object, part.release.latest(), part.definition().DeletePolicies
	creation := step.Creation{
		Resource: o.Resource.String(), Version: schema.FromAPIVersionAndKind(part.APIVersion, part.Kind).Version, Kind: o.Resource.Kind,
		Namespace: o.Namespace, Name: o.Name,
		From: step.Source{
			Resource: latest.record.Resource.Name, Namespace: latest.record.Namespace, Name: latest.record.Name,
			Key: helmRecordKey, Digest: latest.digest, Path: fmt.Sprintf(".hooks[%d].manifest", part.hook),
		},
	}
	if !o.Resource.Is(kube.CRDs) { // Helm never deletes a CRD that is a hook
		creation.Replace = !part.foreign && (len(deletePolicies) == 0 || slices.Contains(deletePolicies, "before-hook-creation"))
		creation.DeleteOnSuccess = slices.Contains(deletePolicies, "hook-succeeded") || slices.Contains(on.include, helmHooks)
		creation.DeleteOnFailure = slices.Contains(deletePolicies, "hook-failed")
	}
	return creation
}
