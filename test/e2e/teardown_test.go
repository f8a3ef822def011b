package e2e

import (
	"path"
	"slices"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

// teardown is a built-in policy with its flags, on member-1.
type teardown struct {
	*fixture
	args []string
}

func (f *fixture) teardown(policy string, flags ...string) teardown {
	return teardown{f, slices.Concat([]string{policy, "--cluster", "member-1"}, flags)}
}

func (d teardown) begin(flags ...string) *invocation {
	d.t.Helper()
	return d.start(slices.Concat([]string{"run", "--yes"}, d.args, flags)...)
}

// ends runs the policy, which has to give the outcome.
func (d teardown) ends(outcome result.Outcome, flags ...string) result.Cluster {
	d.t.Helper()
	return d.begin(flags...).endsAs(outcome)
}

func (i *invocation) endsAs(outcome result.Outcome) result.Cluster {
	i.t.Helper()
	code := 1
	if outcome.Finished() {
		code = 0
	}
	got := i.wait().exits(code).cluster("member-1")
	require.Equal(i.t, outcome, got.Outcome, "%s\n%s", accountOf(got), i.Result)
	return got
}

// endsUntouched is ends, for a run that must send no write.
func (d teardown) endsUntouched(outcome result.Outcome, flags ...string) result.Cluster {
	d.t.Helper()
	writes := d.watchWrites()
	got := d.ends(outcome, flags...)
	require.Empty(d.t, writes().Strings())
	return got
}

// goesAsPlanned shows that a plan writes nothing, that applying it writes only to what it lists and removes all that
// it would delete, and that a run after that is clean.
func (d teardown) goesAsPlanned(outcome result.Outcome) result.Cluster {
	d.t.Helper()
	writes := d.watchWrites()
	planning := d.start(append([]string{"plan"}, d.args...)...)
	plan := planning.endsAs(result.Planned)
	require.Empty(d.t, writes().Strings())

	got := d.start("apply", planning.reportPath, "--yes").endsAs(outcome)
	var planned []string
	for _, o := range plan.Objects {
		planned = append(planned, path.Join(o.Namespace, o.Name))
	}
	for _, write := range writes() {
		assert.Contains(d.t, planned, write.Key(), "%s was not planned", write)
	}
	assert.Empty(d.t, namesWith(got, result.ObjectPlanned, result.ObjectPending, result.ObjectUnplanned))
	d.endsUntouched(result.Clean)
	return got
}

// watchWrites returns a function that gives the writes to the hub and the members from now on.
func (f *fixture) watchWrites() func() sandbox.Requests {
	clusters := append([]*sandbox.Cluster{f.hub}, f.members...)
	marks := make([]sandbox.Mark, len(clusters))
	for i, c := range clusters {
		marks[i] = c.Mark()
	}
	return func() (writes sandbox.Requests) {
		for i, c := range clusters {
			writes = append(writes, c.AuditSince(marks[i]).Writes()...)
		}
		return writes
	}
}

// accountOf is all that a member's entry says in words.
func accountOf(c result.Cluster) string {
	lines := append([]string{string(c.Reason), c.Message}, c.Notes...)
	for _, o := range c.Objects {
		lines = append(lines, o.Step+": "+o.String()+" "+string(o.Outcome)+" "+o.Message)
	}
	return strings.Join(lines, "\n")
}

func namesWith(c result.Cluster, outcomes ...result.ObjectOutcome) (names []string) {
	for _, o := range c.Objects {
		if slices.Contains(outcomes, o.Outcome) {
			names = append(names, o.String())
		}
	}
	return names
}

// assertWritesInOrder checks that each write was made, and first made after the one before it.
func assertWritesInOrder(t require.TestingT, requests sandbox.Requests, writes ...string) {
	made := requests.Writes().Succeeded().Strings()
	var order []string
	for _, write := range made {
		if slices.Contains(writes, write) && !slices.Contains(order, write) {
			order = append(order, write)
		}
	}
	assert.Equal(t, writes, order, "all writes: %v", made)
}

func withFinalizers(object *sandbox.Object, finalizers ...string) *sandbox.Object {
	object.SetFinalizers(append(object.GetFinalizers(), finalizers...))
	return object
}

func withLabel(object *sandbox.Object, key, value string) *sandbox.Object {
	return sandbox.With(object, value, "metadata", "labels", key)
}

func withAnnotation(object *sandbox.Object, key, value string) *sandbox.Object {
	return sandbox.With(object, value, "metadata", "annotations", key)
}

const noFinalizers = `{"metadata":{"finalizers":null}}`
