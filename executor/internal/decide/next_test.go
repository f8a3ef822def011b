package decide_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/fleetsweep/fleetsweep/executor/internal/decide"
	"github.com/fleetsweep/fleetsweep/executor/internal/snapshot/snapshottest"
	"github.com/fleetsweep/fleetsweep/executor/result"
)

const (
	kept    = "labels: {fleetsweep.io/keep: 'true'}"
	overdue = snapshottest.Deleted + ", finalizers: [example.com/cleanup]"

	deleteAll = "{name: a, delete: [{resource: cm, all: true}]"
	forceAll  = deleteAll + ", force: {finalizers: [example.com/*]}"
)

// outcome is the first thing that a run would do to the cluster, or else how it would end.
type outcome struct {
	// does is such as "delete a b", "forced a", "wait a", "blocked (guard)" or "done".
	does string
	// removes has the names of all that the first write sends on its way.
	removes []string
}

// first decides until an action would change the cluster, wait or finish. Each step is a YAML flow mapping without its
// closing brace.
func first(t require.TestingT, c *snapshottest.Cluster, options decide.Options, approval *result.Approval, steps ...string) outcome {
	record := result.Cluster{Approval: approval}
	require.NoError(t, yaml.UnmarshalStrict([]byte("["+strings.Join(steps, "}, ")+"}]"), &record.Steps))
	teardown, err := decide.Compile(&record, options)
	require.NoError(t, err)
	state, snap := decide.NewState(teardown, result.NewLedger(record)), snapshottest.Snapshot()

	var found outcome
	for found.does == "" {
		for _, action := range decide.Next(context.Background(), snap, teardown, state, snapshottest.Now).Actions {
			switch a := action.(type) {
			case decide.Need:
				c.Answer(snap, a.Reads)
			case decide.Observation:
				a.Apply(state, snapshottest.Now)
			case decide.CheckAccess:
				state.AccessChecked(nil)
			case decide.Track:
				state.Ledger.Apply(a.Event)
				state.Tracked(a, snapshottest.Now)
				for _, o := range a.Event.Objects {
					found.removes = append(found.removes, o.Name)
				}
			default:
				found.does = describe(action)
			}
		}
	}
	return found
}

func describe(action decide.Action) string {
	var words []string
	switch a := action.(type) {
	case decide.Delete:
		words = append(words, "delete")
		for _, w := range a.Writes {
			words = append(words, w.Name)
		}
	case decide.Patch:
		words = append(words, string(a.Edits[0].Decision.Action))
		for i := range a.Edits {
			words = append(words, a.Edits[i].Name)
		}
	case decide.Wait:
		words = append(words, "wait")
		for _, o := range a.Objects {
			words = append(words, o.Name)
		}
	case decide.Finish:
		if a.Stop != nil {
			return fmt.Sprintf("%s (%s)", a.Stop.Outcome, a.Stop.Cause)
		}
		words = append(words, "done")
		for _, o := range a.Objects {
			words = append(words, fmt.Sprintf("%s:%s", o.Name, o.Cause))
		}
	}
	return strings.Join(words, " ")
}

func TestNext(t *testing.T) {
	force, ownedBy := decide.Options{Force: true}, snapshottest.OwnedBy
	const (
		release = "{name: a, release: [{resource: cm, all: true}], finalizers: [example.com/cleanup]"
		webhook = "mutatingwebhookconfiguration hook webhooks: [{name: h, clientConfig: {service: {namespace: x, name: web}}, rules: [{}]"
	)
	for name, test := range map[string]struct {
		objects, steps []string
		options        decide.Options
		errors         map[string]error
		want           string
	}{
		"nothing to do":        {steps: []string{deleteAll}, want: "done"},
		"steps in order":       {objects: []string{"cm x/a", "secret x/s"}, steps: []string{"{name: s, delete: [{resource: secrets, all: true}]", deleteAll}, want: "delete s"},
		"a list that fails":    {steps: []string{deleteAll}, errors: map[string]error{"configmaps": errors.New("no")}, want: "failed (error)"},
		"a keep mark":          {objects: []string{"cm x/a " + kept, "cm x/b"}, steps: []string{deleteAll}, want: "delete b"},
		"a date that is over":  {objects: []string{"cm x/a labels: {fleetsweep.io/keep: '2030-01-30'}", "cm x/b labels: {fleetsweep.io/keep: '2030-01-31'}"}, steps: []string{deleteAll}, want: "delete a"},
		"a kept namespace":     {objects: []string{"ns x " + kept, "cm x/a"}, steps: []string{deleteAll}, want: "done a:keep-mark"},
		"an unread namespace":  {objects: []string{"cm x/a"}, steps: []string{deleteAll}, errors: map[string]error{"namespaces": errors.New("no")}, want: "blocked (error)"},
		"a system namespace":   {objects: []string{"cm kube-system/a"}, steps: []string{deleteAll}, want: "done a:system-namespace"},
		"own access":           {objects: []string{"sa tools/sweeper", "sa tools/other"}, steps: []string{"{name: a, delete: [{resource: sa, all: true}]"}, want: "delete other"},
		"kept by a later step": {objects: []string{"cm x/a"}, steps: []string{deleteAll, "{name: b, delete: [{resource: cm, objects: [{namespace: x, name: a, keep: why}]}]"}, want: "done a:policy a:policy"},
		"a kept dependent":     {objects: []string{"cm x/a", "secret x/s " + kept + ", " + ownedBy("a")}, steps: []string{deleteAll}, want: "blocked (cascade-kept)"},
		"a shared dependent":   {objects: []string{"cm x/a", "cm x/b", "secret x/s " + kept + ", " + ownedBy("a", "b")}, steps: []string{deleteAll}, want: "delete a"},
		"an orphaned one":      {objects: []string{"cm x/a finalizers: [orphan]", "secret x/s " + kept + ", " + ownedBy("a")}, steps: []string{deleteAll}, want: "delete a"},
		"a kind not listed":    {objects: []string{"cm x/a"}, steps: []string{deleteAll}, errors: map[string]error{"pods": errors.New("no")}, want: "blocked (error)"},
		"nor owned":            {objects: []string{"cm x/a"}, steps: []string{deleteAll + ", owns: [Secret]"}, errors: map[string]error{"pods": errors.New("no")}, want: "delete a"},
		"but owned":            {objects: []string{"cm x/a"}, steps: []string{deleteAll + ", owns: [po]"}, errors: map[string]error{"pods": errors.New("no")}, want: "blocked (error)"},
		"a kept user": {
			objects: []string{"cm x/a", "cronjob x/c " + kept + ", spec: {jobTemplate: {spec: {template: {spec: {containers: [{envFrom: [{configMapRef: {name: a}}]}]}}}}}"},
			steps:   []string{deleteAll}, want: "done a:needed-by-kept",
		},
		"a backend":           {objects: []string{"svc x/web", webhook + "}]"}, steps: []string{"{name: a, delete: [{resource: svc, all: true}]"}, want: "blocked (backend-in-use)"},
		"one that fails open": {objects: []string{"svc x/web", webhook + ", failurePolicy: Ignore}]"}, steps: []string{"{name: a, delete: [{resource: svc, all: true}]"}, want: "delete web"},
		"a kept webhook": {
			objects: []string{"svc x/web", webhook + "}], " + kept},
			steps:   []string{"{name: a, delete: [{resource: svc, all: true}, {resource: mutatingwebhookconfigurations, all: true}]"}, want: "blocked (backend-in-use)",
		},
		"a removal":        {objects: []string{"cm x/a", "secret other/s " + kept}, steps: []string{deleteAll + ", removes: [{objects: {resource: secrets, all: true}}]"}, want: "blocked (cascade-kept)"},
		"too many":         {objects: []string{"cm x/a", "secret x/s " + ownedBy("a")}, steps: []string{deleteAll}, options: decide.Options{MaxObjects: 1}, want: "blocked (max-objects)"},
		"not approved":     {objects: []string{"cm x/a"}, steps: []string{deleteAll}, options: decide.Options{PinObjects: true}, want: "blocked (unplanned)"},
		"a guard":          {objects: []string{"cm x/a", "pod x/p"}, steps: []string{deleteAll + ", unless: [{exists: {resource: po, all: true}}]"}, want: "blocked (guard)"},
		"a guard's wait":   {objects: []string{"cm x/a", "pod x/p"}, steps: []string{deleteAll + ", unless: [{exists: {resource: po, all: true}, wait: 1m}]"}, want: "wait p"},
		"within the wait":  {objects: []string{"cm x/a " + overdue}, steps: []string{forceAll + ", wait: 2h"}, options: force, want: "wait a"},
		"without the flag": {objects: []string{"cm x/a " + overdue}, steps: []string{forceAll}, want: "stuck (finalizer)"},
		"without a rule":   {objects: []string{"cm x/a " + overdue}, steps: []string{deleteAll}, options: force, want: "stuck (finalizer)"},
		"force":            {objects: []string{"cm x/a " + overdue}, steps: []string{forceAll}, options: force, want: "forced a"},
		"force and a kept dependent": {
			objects: []string{"cm x/a " + overdue, "secret x/s " + kept + ", " + ownedBy("a")}, steps: []string{forceAll}, options: force, want: "blocked (cascade-kept)",
		},
		"contents first": {
			objects: []string{"ns x " + snapshottest.Deleted + ", spec: {finalizers: [kubernetes]}", "cm x/a " + overdue},
			steps:   []string{"{name: a, delete: [{resource: ns, names: [x]}], force: {finalizers: [kubernetes, example.com/*]}"}, options: force, want: "forced a",
		},
		"a release":                {objects: []string{"cm x/a finalizers: [example.com/cleanup]"}, steps: []string{release}, want: "released a"},
		"a release that is force":  {objects: []string{"cm x/a " + overdue}, steps: []string{release}, want: "stuck (finalizer)"},
		"its controller has gone":  {objects: []string{"cm x/a " + overdue}, steps: []string{release + ", unless: [{exists: {resource: po, all: true}, controller: true}]"}, want: "released a"},
		"a guard that looks away":  {objects: []string{"cm x/a " + overdue}, steps: []string{release + ", unless: [{exists: {resource: po, all: true}, controller: true, exceptTerminating: true}]"}, want: "stuck (finalizer)"},
		"a mark that is there too": {objects: []string{"cm x/a labels: {k: v}", "cm x/b"}, steps: []string{"{name: a, mark: [{resource: cm, all: true}], labels: {k: v}"}, want: "marked b"},
	} {
		c := snapshottest.New(t, test.objects...)
		c.Errors = test.errors
		assert.Equal(t, test.want, first(t, c, test.options, nil, test.steps...).does, name)
	}
}

// collected returns what the garbage collector deletes after these objects, by a model that shares no code with decide.
func collected(owners map[string][]string, deleted []string) []string {
	for before := -1; before != len(deleted); {
		before = len(deleted)
		for name, its := range owners {
			if len(its) > 0 && !slices.Contains(deleted, name) && !slices.ContainsFunc(its, func(owner string) bool { return !slices.Contains(deleted, owner) }) {
				deleted = append(deleted, name)
			}
		}
	}
	return deleted
}

func TestNoDeleteTakesAKeptOrUnapprovedObjectAlong(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		owners, protected, approval := map[string][]string{}, map[string]bool{}, &result.Approval{}
		var objects, names []string
		for i := range rapid.IntRange(1, 9).Draw(r, "objects") {
			name, marks := fmt.Sprint("o", i), ""
			if i > 0 {
				owners[name] = rapid.SliceOfNDistinct(rapid.SampledFrom(names), 0, min(i, 2), rapid.ID).Draw(r, "owners")
			}
			switch rapid.IntRange(0, 5).Draw(r, "protection") {
			case 0:
				protected[name] = true
			case 1:
				protected[name], marks = true, ", "+kept
				fallthrough
			default:
				approval.UIDs = append(approval.UIDs, types.UID(name))
			}
			kind := rapid.SampledFrom([]string{"cm", "secret"}).Draw(r, "kind")
			objects, names = append(objects, kind+" x/"+name+" "+snapshottest.OwnedBy(owners[name]...)+marks), append(names, name)
		}
		// The order of a list says nothing about who owns whom.
		c := snapshottest.New(t, rapid.Permutation(objects).Draw(r, "order")...)

		got := first(r, c, decide.Options{PinObjects: true}, approval, deleteAll)
		require.Equal(r, got, first(r, c, decide.Options{PinObjects: true}, approval, deleteAll), "a decision follows from its inputs")
		if deleted, found := strings.CutPrefix(got.does, "delete "); found {
			for _, name := range collected(owners, strings.Fields(deleted)) {
				require.False(r, protected[name], "%s goes with %s", name, deleted)
				require.Contains(r, got.removes, name, "all that goes is on record")
			}
		}
	})
}

func BenchmarkNext(b *testing.B) {
	for _, size := range []int{2000, 20_000} {
		objects := make([]string, size)
		for i := range objects {
			objects[i] = fmt.Sprintf("cm team-%d/o%d", i%50, i)
		}
		c := snapshottest.New(b, objects...)
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			for b.Loop() {
				first(b, c, decide.Options{}, nil, deleteAll)
			}
		})
	}
}
