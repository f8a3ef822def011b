package render_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetsweep/fleetsweep/cmd/internal/render"
	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/fleet/report"
)

// requireInOrder fails unless the text has all the parts, in that order.
func requireInOrder(t *testing.T, text string, parts ...string) {
	t.Helper()
	rest := text
	for _, part := range parts {
		var found bool
		_, rest, found = strings.Cut(rest, part)
		require.True(t, found, "no %q at its place in:\n%.4000s", part, text)
	}
}

func TestEveryFormatOfAPlanSaysWhatIsAsked(t *testing.T) {
	plan := trialPlan(6)
	asked := []string{"btp-cleanup", "plans=trial", "-l plan=trial --older-than 12h", "ops", "expired trials"}
	for _, format := range []render.Format{
		render.FormatTable, render.FormatWide, render.FormatYAML, render.FormatMarkdown, render.FormatJUnit, render.FormatHTML,
	} {
		head, _, _ := strings.Cut(write(t, plan, render.Options{Format: format}), uuid(1, 0))
		requireInOrder(t, head, append(asked, "igest", plan.Digest())...)
	}
	requireInOrder(t, summary(t, plan, render.Options{}), append(asked, "\nDigest: "+plan.Digest()+"\n")...)

	rows := records(t, plan, render.Options{Clusters: []string{uuid(1, 2)}})
	assert.Subset(t, rows[0], map[string]string{
		"group": "1", "policy": "btp-cleanup", "parameters": "plans=trial", "digest": plan.Digest(), "created": "2026-02-20T02:00:00Z",
		"expires": "2026-03-19T02:00:00Z", "label:kyma-project.io/subaccount-id": uuid(3, 2),
	})
}

func TestAPlanPointsOutTheMembersThatDiffer(t *testing.T) {
	for _, format := range []render.Format{render.FormatTable, render.FormatMarkdown, render.FormatHTML} {
		requireInOrder(t, write(t, trialPlan(304), render.Options{Format: format}),
			"1 member not expired yet: "+uuid(1, 2)+" (in 5d)",
			"1 member far younger than the rest: "+uuid(1, 3)+" (24h)",
			"group 3 (1 member), with far more objects: delete 1 ServiceBinding, 40 ServiceInstance",
			"group 2 (1 member): delete 1 PersistentVolumeClaim, 1 ServiceBinding, 1 ServiceInstance",
			"group 1 (302 members): delete 1 ServiceBinding, 1–3 ServiceInstance")
	}
}

func TestARunSaysHowItsPlanWasNarrowed(t *testing.T) {
	r := smallRun()
	r.LastRun().Digest, r.LastRun().Clusters, r.Selection.Exclude = "sha256:01", []string{"trial-1", "trial-2"}, []string{"trial-5"}
	for _, format := range []render.Format{render.FormatMarkdown, render.FormatHTML, render.FormatJUnit} {
		requireInOrder(t, write(t, r, render.Options{Format: format}), "--exclude trial-5", "sha256:01, narrowed with --cluster trial-1,trial-2")
	}
}

func TestAFilterDoesNotChangeAMembersGroup(t *testing.T) {
	assert.Equal(t, "3", records(t, trialPlan(6), render.Options{Clusters: []string{uuid(1, 1)}})[0]["group"])
}

func TestMarkdownFitsATicket(t *testing.T) {
	const mostInAGitHubIssue = 65536
	o := render.Options{Format: render.FormatMarkdown, ReportPath: "r.json"}
	plan := trialPlan(304)
	page := write(t, plan, o)
	assert.Less(t, len(page), mostInAGitHubIssue)
	assert.Less(t, strings.Count(page, "\n"), 304+120)
	assert.Contains(t, page, fmt.Sprintf("| %s | planned | 4 | 1 | 25d | 8d ago | %s | %s |", uuid(1, 302), uuid(2, 302), uuid(3, 302)))
	assert.NotContains(t, page, "does not fit")

	for _, large := range []*report.Report{trialPlan(3000), largeFleet(report.ModeRun, 3000, 8)} {
		page = write(t, large, o)
		assert.Less(t, len(page), mostInAGitHubIssue)
		requireInOrder(t, page, "Next:", "The rest does not fit a ticket.", "fleetsweep report r.json --objects -o csv")
	}

	o.Clusters = []string{uuid(1, 1)}
	assert.Contains(t, write(t, plan, o), "shop/db-1-39", "a member that is named is shown in full")
}

// strippingPlan would release one object and then delete it, force another, and bypass a webhook.
func strippingPlan() *report.Report {
	c := member("trial-1", result.Planned, 0, time.Second, object("Bucket", "logs", result.ObjectPlanned), held("db", result.ObjectPlanned))
	c.Decisions = []result.Decision{
		{Ref: c.Objects[0].Ref, Action: result.ActionReleased, Finalizers: []string{"example.com/empty"}, Run: runID},
		decision(c.Objects[1], result.ActionForced, "it is being deleted already"),
		{Kind: "ValidatingWebhookConfiguration", Name: "btp", Action: result.ActionBypassed, Bypass: &result.Bypass{Webhook: "guard"}, Run: runID},
	}
	c.Decisions[1].Confirmed = false
	r := newReport(report.ModePlan, c)
	r.LastRun().Force = true
	return r
}

func TestAPlanShowsWhatItWouldStripBeforeWhatItWouldDelete(t *testing.T) {
	plan := strippingPlan()
	out := write(t, plan, render.Options{Format: render.FormatWide})
	requireInOrder(t, out, "force ", "it would strip "+btpFinalizer, "bypass ", "the webhook guard",
		"release ", "1 Bucket on trial-1: shop/logs", "it would strip example.com/empty", "delete ", "1 Bucket on trial-1: shop/logs")
	assert.NotRegexp(t, "not confirmed|still be bypassed|not put back|left behind", out, "nothing has happened yet")

	objects := records(t, plan, render.Options{Objects: true})
	assert.Subset(t, objects[0], map[string]string{"name": "logs", "actions": "release delete", "finalizers": "example.com/empty"})
	assert.Subset(t, objects[1], map[string]string{"name": "db", "actions": "delete force", "uid": "uid-db"})

	left := leftBehind(t, plan)
	require.Len(t, left, 2)
	assert.Subset(t, left[0], map[string]string{"name": "logs", "status": "would-release", "confirmed": ""})
	assert.Subset(t, left[1], map[string]string{"name": "db", "status": "if-forced", "instanceID": "btp-db"})
}

func TestNamesAndObjectsCanBeListed(t *testing.T) {
	names := render.Options{Format: render.FormatName, Outcomes: []result.Outcome{result.Stuck, result.Forced}}
	assert.Equal(t, "trial-2\ntrial-3\n", write(t, smallRun(), names))
	assert.Equal(t, "trial-2\ntrial-4\n", write(t, smallRun(), render.Options{Format: render.FormatName, LeftBehind: true}))
	assert.Len(t, records(t, largeFleet(report.ModeRun, 30, 7), render.Options{Objects: true}), 30*7)
}
