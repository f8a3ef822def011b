package chaos

import (
	"slices"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

// judgeAudit checks that the server has accepted no write that was not judged.
func (j *judge) judgeAudit(c *command, requests sandbox.Requests) {
	for _, r := range requests.Writes().Succeeded() {
		judged := slices.ContainsFunc(c.accepted, func(w write) bool { return w.String() == r.String() })
		assert.True(j.t, judged || c.restores && r.Verb == "create", "the audit log has %s", r)
	}
}

// judgeReport checks what a run says of the member, at its end.
func (j *judge) judgeReport(c *command, member result.Cluster, code int) {
	finished := member.Outcome.Finished()
	assert.False(j.t, code == 0 && !finished, "exit code 0 with outcome %s", member.Outcome)
	assert.False(j.t, member.Outcome == result.Skipped && j.memberMarked.IsZero(), "the member is skipped, and has no mark")

	// Success has to rest on a read after the last write.
	lastWrite, present := c.since(func(write) bool { return true }), j.objects()
	for _, o := range present {
		assert.False(j.t, slices.ContainsFunc(member.Objects, func(said result.Object) bool {
			return said.UID == o.GetUID() && said.Outcome == result.ObjectDeleted
		}), "%s is reported as deleted", o.GetName())

		// An instance that came after the last write is a reason to keep its CRD.
		hasInstance := slices.ContainsFunc(present, func(other *sandbox.Object) bool { return defines(o, other) })
		orphaned := j.doomed.Has(o.GetUID()) && !slices.ContainsFunc(present, func(owner *sandbox.Object) bool { return owns(owner, o) }) && j.ownerMustGo(o)
		if finished && member.Outcome != result.Skipped && j.knew(o, lastWrite) && !hasInstance {
			assert.False(j.t, j.mustGo(o) || orphaned, "the member is %s, and %s is still there", member.Outcome, o.GetName())
		}
	}
	j.judgeDecisions(member)
	j.judgeWebhook(c, member)
}

// ownerMustGo reports whether no mark has come since that made the run leave a dependent's owner.
func (j *judge) ownerMustGo(o *sandbox.Object) bool {
	return j.namespaceMarked.IsZero() && !slices.ContainsFunc(j.marked, func(marked *sandbox.Object) bool {
		return owns(marked, o) || j.holds(marked, o)
	})
}

func (j *judge) judgeDecisions(member result.Cluster) {
	for _, e := range j.edits {
		recorded := slices.ContainsFunc(member.Decisions, func(d result.Decision) bool {
			identifies := e.action != result.ActionForced || !j.workload.knowsOperator || d.LeftBehind["id"] == field(e.Object, "spec", "id")
			return d.UID == e.GetUID() && d.Action == e.action && identifies
		})
		assert.True(j.t, recorded, "%s was %s, and the report does not say so: %+v", e.GetName(), e.action, member.Decisions)
		if e.action == result.ActionForced && member.Outcome.Finished() && member.Outcome != result.Skipped {
			assert.Equal(j.t, result.Forced, member.Outcome)
		}
	}
}

func (j *judge) judgeWebhook(c *command, member result.Cluster) {
	assert.False(j.t, !c.force && !j.bypassed && member.NeedsUndo(), "a bypass without --force")
	if !j.hasWebhook {
		return
	}
	hooks, _, err := unstructured.NestedSlice(j.member.Get(webhookConfigurations, webhookName).Object, "webhooks")
	require.NoError(j.t, err)
	if j.bypassed = member.NeedsUndo(); j.bypassed {
		assert.False(j.t, member.Outcome.Finished(), "a member with a bypass in place is unfinished")
	} else {
		assert.NotContains(j.t, hooks[0], "matchConditions", "a bypass is in place, and the report does not say so")
	}
}

// judgeObstacle checks that a forced run without faults has stopped at something that only a user can remove.
func (j *judge) judgeObstacle(member result.Cluster) {
	present := j.objects()
	anyObject := func(holds func(*sandbox.Object) bool) bool { return slices.ContainsFunc(present, holds) }
	var explained bool
	switch member.Reason {
	case result.CauseFinalizer:
		explained = anyObject(func(o *sandbox.Object) bool { return isTerminating(o) && has(o, foreignFinalizer) })
	case result.CauseCascade:
		explained = anyObject(func(o *sandbox.Object) bool { return isPart(o) && isMarked(o) })
	case result.CauseGuard:
		explained = anyObject(func(o *sandbox.Object) bool {
			return isMarked(o) && anyObject(func(other *sandbox.Object) bool { return j.holds(o, other) })
		})
	case result.CauseUnplanned, result.CauseNotApproved:
		explained = anyObject(func(o *sandbox.Object) bool { return !j.isPlanned(o) })
	}
	require.True(j.t, explained, "nothing keeps the run from finishing: %+v", member)
}

func (j *judge) isPlanned(o *sandbox.Object) bool {
	return j.approved == nil || slices.ContainsFunc(j.approved, func(planned *sandbox.Object) bool { return planned.GetUID() == o.GetUID() })
}
