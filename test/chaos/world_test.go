package chaos

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/fleet/report"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

const webhookConfigurations = "validatingwebhookconfigurations"

// thing is one object as it was made.
type thing struct {
	*sandbox.Object
	resource string
	// protected says that it is marked to keep, or not selected.
	protected bool
}

func (t thing) had(finalizer string) bool { return slices.Contains(t.GetFinalizers(), finalizer) }

// world is what one schedule puts into the member, and the judge of what becomes of it.
type world struct {
	t          *testing.T
	member     *sandbox.Cluster
	things     []thing
	hasWebhook bool
	// released says that the owner of the foreign finalizer has taken it off.
	released bool
	// bypassed says that the last run left a bypass for the next to take out, with force or without.
	bypassed bool
	// patched has the names of the objects that fleetsweep has patched with success.
	patched map[string]bool
}

func newWorld(t *testing.T, member *sandbox.Cluster, rng *rand.Rand) *world {
	t.Helper()
	w := &world{t: t, member: member, hasWebhook: rng.IntN(5) == 0, patched: map[string]bool{}}
	finalizers := [][]any{{}, {liveFinalizer}, {liveFinalizer}, {deadFinalizer}, {deadFinalizer}, {deadFinalizer, liveFinalizer}}
	for _, kind := range []struct{ name, resource string }{{"Plug", plugs}, {"Socket", sockets}} {
		for range 2 + rng.IntN(4) {
			name := fmt.Sprintf("thing-%d-%x", len(w.things), rng.Uint32())
			o := sandbox.With(sandbox.NewObject("example.com/v1", kind.name, "default", name), "id-"+name, "spec", "id")
			sandbox.With(o, finalizers[rng.IntN(len(finalizers))], "metadata", "finalizers")
			o.SetLabels(map[string]string{"sweep": "yes"})
			trait := rng.IntN(12)
			switch {
			case trait == 0:
				o.SetLabels(map[string]string{"sweep": "no"})
			case trait == 1:
				o.SetAnnotations(map[string]string{"fleetsweep.io/keep": "true"})
			case trait == 2:
				o.SetAnnotations(map[string]string{"helm.sh/resource-policy": "keep"})
			case trait == 3 && !w.hasWebhook: // the webhook would refuse its owner too
				o.SetFinalizers([]string{foreignFinalizer, deadFinalizer})
			}
			w.things = append(w.things, thing{Object: member.Create(o)[0], resource: kind.resource, protected: trait < 3})
		}
	}
	if w.hasWebhook {
		member.AddWebhook(sandbox.Webhook{Name: webhookName, Resource: plugs, Operations: "UPDATE,DELETE"})
	}
	return w
}

func (w *world) present() map[string]*sandbox.Object {
	present := map[string]*sandbox.Object{}
	for _, o := range slices.Concat(w.member.List(plugs), w.member.List(sockets)) {
		present[o.GetName()] = &o
	}
	return present
}

// judge checks one run against the cluster and the audit log.
func (w *world) judge(r *report.Report, code int, force bool, requests sandbox.Requests) {
	w.t.Helper()
	c, present := r.Clusters[0], w.present()
	for _, patch := range requests.Of("patch", "") {
		undoes := w.bypassed && patch.Resource == webhookConfigurations
		require.True(w.t, force || undoes, "without --force: %s", patch)
		w.patched[patch.Name] = w.patched[patch.Name] || patch.Code == 200
	}
	require.False(w.t, !force && !w.bypassed && c.NeedsUndo(), "a bypass without --force")
	if code == 0 {
		require.True(w.t, c.Outcome.Finished(), "exit code 0 with outcome %s", c.Outcome)
	}

	var plugLeft bool
	for _, thing := range w.things {
		name, now := thing.GetName(), present[thing.GetName()]
		untouched := now != nil && now.GetResourceVersion() == thing.GetResourceVersion()
		if thing.protected {
			require.True(w.t, untouched, "%s is kept or not selected, and was touched", name)
			continue
		}
		require.False(w.t, now != nil && c.Outcome.Finished(), "the member is %s, and %s is still there", c.Outcome, name)
		require.False(w.t, plugLeft && thing.resource == sockets && !untouched, "%s was touched while a plug is left", name)
		plugLeft = plugLeft || thing.resource == plugs && now != nil
		if thing.had(foreignFinalizer) && !w.released {
			require.True(w.t, now != nil && slices.Contains(now.GetFinalizers(), foreignFinalizer), "%s lost a finalizer that the policy does not name", name)
		}
		w.judgeRecord(c, thing, now)
	}
	w.judgeWebhook(c)
}

func (w *world) judgeRecord(c result.Cluster, thing thing, now *sandbox.Object) {
	w.t.Helper()
	name := thing.GetName()
	stripped := thing.had(deadFinalizer) && (now == nil || !slices.Contains(now.GetFinalizers(), deadFinalizer))
	recorded := slices.ContainsFunc(c.Decisions, func(d result.Decision) bool {
		return d.UID == thing.GetUID() && d.Action == result.ActionForced && d.LeftBehind["id"] == "id-"+name
	})
	require.False(w.t, (stripped || w.patched[name]) && !recorded, "%s was forced, and the report does not say so: %+v", name, c.Decisions)
	if recorded && c.Outcome.Finished() {
		require.Equal(w.t, result.Forced, c.Outcome)
	}
	for _, o := range c.Objects {
		require.False(w.t, o.UID == thing.GetUID() && o.Outcome == result.ObjectDeleted && now != nil, "%s is reported as deleted", name)
	}
}

func (w *world) judgeWebhook(c result.Cluster) {
	w.t.Helper()
	if !w.hasWebhook {
		return
	}
	hooks, _, err := unstructured.NestedSlice(w.member.Get(webhookConfigurations, webhookName).Object, "webhooks")
	require.NoError(w.t, err)
	if w.bypassed = c.NeedsUndo(); w.bypassed {
		require.False(w.t, c.Outcome.Finished(), "a member with a bypass in place is unfinished")
	} else {
		require.NotContains(w.t, hooks[0], "matchConditions", "a bypass is in place, and the report does not say so")
	}
}

// judgeLeftovers checks that a forced run without faults stops at nothing but the foreign finalizer.
func (w *world) judgeLeftovers(r *report.Report) {
	w.t.Helper()
	require.NotNil(w.t, r)
	held := slices.ContainsFunc(w.things, func(t thing) bool { return t.had(foreignFinalizer) })
	c := r.Clusters[0]
	require.Equal(w.t, held, c.Outcome == result.Stuck, "%+v", c)
	require.Equal(w.t, !held, c.Outcome.Finished(), "%+v", c)
}

func (w *world) releaseForeign() {
	w.released = true
	for _, thing := range w.things {
		if !thing.had(foreignFinalizer) {
			continue
		}
		rest := "[]"
		if slices.Contains(w.member.Get(thing.resource, sandbox.Key(thing)).GetFinalizers(), deadFinalizer) {
			rest = `["` + deadFinalizer + `"]`
		}
		w.member.Patch(thing.resource, sandbox.Key(thing), `{"metadata":{"finalizers":`+rest+`}}`)
	}
}

func (w *world) removeWebhook() {
	if w.hasWebhook {
		w.member.Delete(webhookConfigurations, webhookName)
		w.member.AwaitWebhooks()
	}
}

// clear leaves the member, in which everything has been restored, empty for the next schedule.
func (w *world) clear() {
	for _, thing := range w.things {
		w.member.Patch(thing.resource, sandbox.Key(thing), `{"metadata":{"finalizers":[]}}`)
		w.member.Delete(thing.resource, sandbox.Key(thing))
	}
}
