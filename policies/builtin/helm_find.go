package builtin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies"
	"github.com/fleetsweep/fleetsweep/policies/internal/prose"
	"github.com/fleetsweep/fleetsweep/policies/internal/uninstall"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// helmMaxName is the longest name that Helm allows a release.
const helmMaxName = 53

// helmSelection chooses releases. A list that is nil matches all.
type helmSelection struct{ names, namespaces, charts []string }

// helmRelease is one release on a member.
type helmRelease struct {
	uninstall.Release
	// records has the metadata of every revision, the latest first.
	records []*kube.Object
	// revisions are those whose objects may be there: the latest and, if that did not succeed, those back to one that did.
	revisions []*helmRevision
	// keep says why the release stays as a whole, and keepRecords why it is still listed afterwards.
	keep, keepRecords string
}

func (r *helmRelease) latest() *helmRevision { return r.revisions[0] }

// target is the release as its objects name it. Flux may store the records in another namespace than the objects.
func (r *helmRelease) target() uninstall.Release {
	return uninstall.Release{Namespace: cmp.Or(r.latest().Namespace, r.Namespace), Name: r.Name}
}

// isUninstalled reports whether only its history is left, as after helm uninstall --keep-history.
func (r *helmRelease) isUninstalled() bool { return r.latest().Info.Status == "uninstalled" }

func checkReleaseName(pattern string) error {
	if name := strings.ReplaceAll(pattern, "*", "x"); len(name) > helmMaxName || len(validation.IsDNS1123Subdomain(name)) > 0 {
		return fmt.Errorf("no release can have this name: use at most %d lower-case letters, digits, - and dots, and give its namespace with --set namespace", helmMaxName)
	}
	return nil
}

// find returns the releases that are selected, in the order of their names.
func (s helmSelection) find(ctx context.Context, member *kube.Reader) ([]*helmRelease, error) {
	var namespace string
	if len(s.namespaces) == 1 && !step.IsPattern(s.namespaces[0]) {
		namespace = s.namespaces[0]
	}
	var requirements []string
	if len(s.names) > 0 && !slices.ContainsFunc(s.names, step.IsPattern) {
		requirements = []string{"name in (" + strings.Join(s.names, ",") + ")"}
	}
	// The current revisions are read whole at once. Their history is large, and rarely needed.
	queries := uninstall.RecordQueries(namespace, requirements...)
	for _, current := range uninstall.RecordQueries(namespace, append(requirements, "status!=superseded")...) {
		current.Body = true
		queries = append(queries, current)
	}
	lists, err := listEach(ctx, member, queries...)
	if err != nil {
		return nil, err
	}
	var releases []*helmRelease
	for _, release := range s.group(lists) {
		if err := release.readRevisions(ctx, member); err != nil {
			return nil, err
		}
		if s.charts == nil || release.latest().isOf(s.charts) {
			releases = append(releases, release)
		}
	}
	return releases, s.refuseNamesakes(releases)
}

// group sorts records into releases. Of a record that two lists have, it takes the later.
func (s helmSelection) group(lists []*kube.List) []*helmRelease {
	records := map[uninstall.Release]map[types.UID]*kube.Object{}
	for _, list := range lists {
		for _, o := range list.Items {
			release := uninstall.Release{Namespace: o.Namespace, Name: o.Labels["name"]}
			if !strings.HasPrefix(o.Name, "sh.helm.release.v1."+release.Name+".v") ||
				s.names != nil && !step.MatchAny(s.names, release.Name) || s.namespaces != nil && !step.MatchAny(s.namespaces, release.Namespace) {
				continue
			}
			if records[release] == nil {
				records[release] = map[types.UID]*kube.Object{}
			}
			records[release][o.UID] = o
		}
	}
	var releases []*helmRelease
	for release, byUID := range records {
		releases = append(releases, &helmRelease{Release: release, records: slices.SortedFunc(maps.Values(byUID), func(a, b *kube.Object) int {
			return cmp.Or(revisionOf(b)-revisionOf(a), cmp.Compare(a.UID, b.UID))
		})})
	}
	slices.SortFunc(releases, func(a, b *helmRelease) int { return cmp.Compare(a.String(), b.String()) })
	return releases
}

func (r *helmRelease) readRevisions(ctx context.Context, member *kube.Reader) error {
	for _, record := range r.records {
		if !record.HasBody() {
			var err error
			if record, err = member.Get(ctx, *record.Resource, record.Namespace, record.Name); errors.Is(err, kube.ErrNotFound) {
				return fmt.Errorf("release %s is being changed: retry when Helm has finished", r)
			} else if err != nil {
				return err
			}
		}
		revision, err := decodeRevision(record)
		if err != nil {
			return err
		}
		r.revisions = append(r.revisions, revision)
		if slices.Contains([]string{"deployed", "superseded", "uninstalled"}, revision.Info.Status) {
			break
		}
	}
	return nil
}

// refuseNamesakes keeps a name that was meant for one release from taking those of other teams.
func (s helmSelection) refuseNamesakes(releases []*helmRelease) error {
	for _, name := range s.names {
		var found []string
		for _, release := range releases {
			if release.Name == name {
				found = append(found, release.Namespace)
			}
		}
		if s.namespaces == nil && len(found) > 1 {
			return &policies.Refusal{Reason: "ambiguous-release", Message: fmt.Sprintf(
				"The namespaces %s each have a release %s: choose with --set namespace=NAME, or take all with --set namespace='*'.", prose.List(found), name)}
		}
	}
	return nil
}
