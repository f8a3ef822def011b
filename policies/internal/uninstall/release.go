package uninstall

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies"
	"github.com/fleetsweep/fleetsweep/policies/internal/prose"
)

// The annotations with which Helm marks the objects of a release.
const (
	ReleaseNameKey      = "meta.helm.sh/release-name"
	ReleaseNamespaceKey = "meta.helm.sh/release-namespace"
)

// Release names a Helm release.
type Release struct{ Namespace, Name string }

func (r Release) String() string { return r.Namespace + "/" + r.Name }

// ReleaseOf returns the release that an object is marked as part of, if any.
func ReleaseOf(o *kube.Object) (_ Release, marked bool) {
	release := Release{Namespace: o.Annotations[ReleaseNamespaceKey], Name: o.Annotations[ReleaseNameKey]}
	return release, release.Name != ""
}

// RecordQueries returns the lists of Helm's release records, which are Secrets or ConfigMaps.
func RecordQueries(namespace string, requirements ...string) []kube.Query {
	selector := strings.Join(append([]string{"owner=helm"}, requirements...), ",")
	return []kube.Query{
		{Resource: kube.Secrets, Namespace: namespace, Selector: selector},
		{Resource: configMaps, Namespace: namespace, Selector: selector},
	}
}

func (p *planner) ofOtherRelease(o *kube.Object) bool {
	release, marked := ReleaseOf(o)
	return marked && !slices.Contains(p.Releases, release)
}

// refuseOtherReleases blocks if an object that is to go belongs to a release that is still installed.
func (p *planner) refuseOtherReleases(ctx context.Context) error {
	owned := map[Release][]string{}
	for _, o := range p.Objects {
		if p.goes(o) && p.ofOtherRelease(o.Live) {
			release, _ := ReleaseOf(o.Live)
			owned[release] = append(owned[release], o.String())
		}
	}
	for _, release := range slices.SortedFunc(maps.Keys(owned), func(a, b Release) int { return strings.Compare(a.String(), b.String()) }) {
		if installed, err := p.isInstalled(ctx, release); err != nil {
			return err
		} else if installed {
			return &policies.Refusal{Reason: "helm-managed", Message: "The Helm release " + release.String() + " owns " + prose.List(owned[release]) +
				": remove it with fleetsweep run helm-uninstall --set release=" + release.Name + " --set namespace=" + release.Namespace + "."}
		}
	}
	return nil
}

func (p *planner) isInstalled(ctx context.Context, release Release) (bool, error) {
	for _, query := range RecordQueries(release.Namespace, "status notin (superseded,uninstalled)") {
		records, err := p.member.List(ctx, query)
		if err != nil {
			return false, err
		}
		if slices.ContainsFunc(records.Items, func(o *kube.Object) bool { return o.Labels["name"] == release.Name }) {
			return true, nil
		}
	}
	return false, nil
}
