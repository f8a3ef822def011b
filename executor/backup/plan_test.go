package backup

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/inventory/kube/names"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

func contentsOf(t *testing.T, filter Filter, records ...*Record) *Contents {
	s := newShelf(t)
	parts, err := s.parts("a", commit(t, s.writer().Saver("a"), records...))
	require.NoError(t, err)
	all, err := Load(parts, &filter)
	require.NoError(t, err)
	require.Len(t, all, 1)
	return all[0]
}

func TestPlan(t *testing.T) {
	// Everything that has a namespace is in a. An object's UID is its name, unless it is "name@uid".
	o := func(resource, name, metadata string, fields ...string) *kube.Object {
		name, uid, _ := strings.Cut(name+"@"+name, "@")
		uid, _, _ = strings.Cut(uid, "@")
		if names.ScopeOf(resource) != names.ClusterScoped {
			metadata = "namespace: a, " + metadata
		}
		return object(t, resource, fmt.Sprintf("metadata: {name: %s, uid: %s, %s}\n%s", name, uid, metadata, strings.Join(fields, "\n")))
	}
	ownedBy := func(name string) string {
		return fmt.Sprintf("ownerReferences: [{apiVersion: example.com/v1, kind: Widget, name: %s, uid: %[1]s}]", name)
	}
	volume := func(policy string) *kube.Object {
		return o("persistentvolumes", "pv", "", "spec: {persistentVolumeReclaimPolicy: "+policy+", claimRef: {namespace: a, name: data-db-0, uid: data-db-0}}")
	}
	const terminating = "deletionTimestamp: '2030-01-01T00:00:00Z'"
	var (
		claim    = o("persistentvolumeclaims", "data-db-0", "", "spec: {volumeName: pv}")
		database = o("statefulsets", "db", "", "spec: {volumeClaimTemplates: [{metadata: {name: data}}]}")
		backend  = []*kube.Object{o("services", "hook", ""), o("deployments", "operator", "")}
		webhook  = o("validatingwebhookconfigurations", "guard", "", "webhooks: [{clientConfig: {service: {namespace: a, name: hook}}}]")
		operated = o("widgets", "top", "finalizers: [example.com/cleanup]")
		chain    = []*kube.Object{o("widgets", "top", ""), o("widgets", "middle", ownedBy("top")), o("secrets", "leaf", ownedBy("middle"))}
	)
	for name, c := range map[string]struct {
		saved, live []*kube.Object
		filter      Filter
		include     []Class
		want        string
	}{
		"a claim whose data is gone, and what would use it": {
			saved: []*kube.Object{claim, volume("Delete"), database},
			want:  "pv omitted storage-deleted, data-db-0 omitted not-included, db omitted not-included",
		},
		"the same on request": {
			saved: []*kube.Object{claim, volume("Delete"), database}, include: []Class{Volumes},
			want: "pv omitted storage-deleted, data-db-0 planned, db planned",
		},
		"a retained volume that was deleted too": {saved: []*kube.Object{claim, volume("Retain")}, want: "pv planned, data-db-0 planned"},
		"a retained volume that is there":        {saved: []*kube.Object{claim}, live: []*kube.Object{volume("Retain")}, want: "data-db-0 planned"},
		"a volume that is about to be deleted":   {saved: []*kube.Object{claim}, live: []*kube.Object{volume("Delete")}, want: "data-db-0 omitted not-included"},
		"a StatefulSet that a filter picks": {
			saved: []*kube.Object{claim, volume("Retain"), database}, filter: Filter{Names: []string{"db"}},
			want: "pv planned, data-db-0 planned, db planned",
		},
		"a StatefulSet whose old claim is still there": {
			saved: []*kube.Object{claim, database}, live: []*kube.Object{o("persistentvolumeclaims", "data-db-0", terminating), volume("Retain")},
			want: "data-db-0 stuck terminating, db stuck terminating",
		},
		"a webhook whose backend has to wait": {
			saved: append(backend, webhook), live: []*kube.Object{o("deployments", "operator", terminating)},
			want: "hook planned, operator stuck terminating, guard stuck terminating",
		},
		"a webhook whose Service is omitted": {
			saved: []*kube.Object{operated, o("services", "hook", ownedBy("top")), webhook},
			want:  "hook omitted owner-omitted, top omitted not-included, guard omitted owner-omitted",
		},
		"what belongs to an omitted object": {
			saved: append([]*kube.Object{operated}, chain[1:]...),
			want:  "leaf omitted owner-omitted, middle omitted owner-omitted, top omitted not-included",
		},
		"an owner that was deleted later":       {saved: chain[1:], want: "leaf omitted owner-omitted, middle omitted owner-gone"},
		"an owner that has come back":           {saved: chain[1:], live: []*kube.Object{o("widgets", "top@new", "")}, want: "leaf planned, middle planned"},
		"an owner that the filter leaves out":   {saved: chain, filter: Filter{Resources: []string{"Secret"}}, want: "leaf planned"},
		"garbage that is not yet collected":     {saved: chain, live: chain[1:], want: "leaf stuck terminating, middle stuck terminating, top planned"},
		"a delete that never happened":          {saved: chain, live: chain, want: "leaf exists, middle exists, top exists"},
		"a namespace that is still terminating": {saved: chain[:1], live: []*kube.Object{o("namespaces", "a", terminating)}, want: "top stuck terminating"},
		"the first of two with one name": {
			saved: []*kube.Object{chain[0], o("widgets", "top@second", "finalizers: [example.com/cleanup]")}, want: "top planned",
		},
		"the version before the delete, not what was left of it": {
			saved: []*kube.Object{operated, o("widgets", "top", terminating)}, want: "top omitted not-included",
		},
		"what would run or provision": {
			saved: []*kube.Object{
				o("jobs", "job", ""), o("jobs", "paused", "", "spec: {suspend: true}"), o("pods", "once", "", "spec: {restartPolicy: Never}"),
				o("services", "lb", "", "spec: {type: LoadBalancer}"), o("serviceaccounts", "default", ""),
			},
			want: "lb omitted not-included, job omitted not-included, paused planned, once omitted not-included",
		},
	} {
		t.Run(name, func(t *testing.T) {
			var records []*Record
			for _, saved := range c.saved {
				records = append(records, NewRecord(step.Member, saved, nil))
			}
			live := NewLive()
			for _, there := range append([]*kube.Object{o("namespaces", "a", "")}, c.live...) {
				live.Put(there)
			}
			var got []string
			for _, task := range contentsOf(t, c.filter, records...).Plan(live, Options{Include: c.include}).Tasks {
				got = append(got, strings.TrimSpace(fmt.Sprint(task.Name, " ", task.Outcome, " ", task.Cause)))
			}
			assert.Equal(t, c.want, strings.Join(got, ", "))
		})
	}
}

func TestEditsAreRevertedUnlessSomeoneHasChangedTheValueSince(t *testing.T) {
	before := object(t, "widgets", "metadata: {name: w, uid: w, finalizers: [a/b], labels: {changed: old, taken: old}}")
	live := object(t, "widgets", "metadata: {name: w, uid: w, finalizers: [c/d], labels: {changed: new, added: new, taken: theirs, other: x}}")
	edit := &Edit{Finalizers: []string{"a/b"}, Labels: map[string]string{"changed": "new", "added": "new", "taken": "new"}}
	cluster := NewLive()
	cluster.Put(live)
	task := contentsOf(t, Filter{}, NewRecord(step.Member, before, edit)).Plan(cluster, Options{}).Tasks[0]

	patch, err := task.Patch(before, live, false)
	require.NoError(t, err)
	assert.Equal(t, []string{"c/d", "a/b"}, patch.Metadata.Finalizers)
	assert.Equal(t, map[string]*string{"changed": new("old"), "added": nil}, patch.Metadata.Labels)

	patch, err = task.Patch(before, before, false)
	require.NoError(t, err)
	assert.Nil(t, patch)
}
