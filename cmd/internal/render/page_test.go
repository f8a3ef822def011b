package render_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetsweep/fleetsweep/cmd/internal/render"
	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/fleet/report"
)

const listed = "#list td:first-child :is(a, b)"

// TestHTMLInABrowser shares one browser, since starting it takes longer than most of these tests.
func TestHTMLInABrowser(t *testing.T) {
	shared := startBrowser(t)
	for name, test := range map[string]func(*testing.T, browser){
		"search":   testSearch,
		"filters":  testFilters,
		"panel":    testMemberPanel,
		"address":  testBackAndReload,
		"layout":   testNothingIsOffScreen,
		"contrast": testContrast,
		"download": testDownloads,
		"print":    testPrint,
		"safety":   testTextStaysText,
	} {
		t.Run(name, func(t *testing.T) { test(t, browser{t, shared.ctx}) })
	}
}

// open shows a report, with the fragment of the address if there is one.
func (b browser) open(r *report.Report, o render.Options, fragment ...string) {
	b.t.Helper()
	o.ReportPath = "r.json"
	b.do(chromedp.Navigate(savePage(b.t, r, o) + strings.Join(fragment, "")))
}

func testSearch(t *testing.T, b browser) {
	b.open(smallRun(), render.Options{})
	b.await(listed, "trial-3", "trial-4", "trial-2", "trial-1", "trial-5")
	for _, c := range [][2]string{
		{"GA-trial-5", "trial-5"}, {"no-answer", "trial-4"}, {"shop/cache", "trial-1"}, {"btp-db", "trial-2"},
		{"uid-orders", "trial-3"}, {"cache  serviceinstance", "trial-1"}, {"502 stuck", "trial-3"},
	} {
		b.search(c[0])
		b.await(listed, c[1])
	}
	b.search("decision")
	b.await("#list", "No member matches.")

	// The hit is the last of 41 objects.
	b.open(trialPlan(8), render.Options{})
	b.search(uuid(43, 1))
	b.await("#list .hits", "ServiceInstance shop/db-1-39 · "+uuid(43, 1))
	b.click("#list a")
	b.await("#details h3", "Objects 1 of 41")
	b.await("#details mark", uuid(43, 1))
	b.click("#details .actions button")
	b.await("#details h3", "Objects 41")

	b.open(smallRun(), render.Options{LeftBehind: true})
	b.await(listed, "trial-2", "trial-2", "trial-4")
	b.search("HANA shop/db")
	b.await(listed, "trial-2")
	assert.Contains(t, b.texts("code"), "fleetsweep report r.json --left-behind -o csv")
}

func testFilters(t *testing.T, b browser) {
	b.open(smallRun(), render.Options{})
	b.click(".tile[data-tone=forced]")
	b.click(".tile[data-tone=stuck]")
	b.await(listed, "trial-3", "trial-2")
	b.click("#unfinished")
	b.await(listed, "trial-3", "trial-4")

	b.search("id-trial-1")
	b.await(".chip", "stuck", "unreachable")
	b.await("#hidden-hits", "The filter hides 1 member that the search finds.")
	b.click("#hidden-hits + button")
	b.await(listed, "trial-1")

	b.open(trialPlan(8), render.Options{})
	b.click(`[data-group="3"]`)
	b.await(listed, uuid(1, 1))

	b.open(largeFleet(report.ModeRun, 300, 2), render.Options{})
	assert.Len(t, b.texts(listed), 100)
	b.click("#list .more")
	b.await("#list tr:nth-child(300) .pill", string(result.Skipped))
	before := evaluate[float64](b, `document.querySelector(".tiles").scrollIntoView(), scrollY`)
	require.Positive(t, before)
	b.click(".tile[data-tone=stuck]")
	b.await(".chip", "stuck")
	assert.InDelta(t, before, evaluate[float64](b, `scrollY`), 1, "the page stays still")
}

func testMemberPanel(t *testing.T, b browser) {
	b.open(smallRun(), render.Options{}, "#member=trial-2")
	b.await("dialog[open] h3", "Objects 2", "Decisions 1", "Leftovers 1")
	assert.Contains(t, b.texts("#details")[0], "left behind: instanceID=btp-db")
	b.do(chromedp.KeyEvent(kb.Escape))
	b.await("dialog[open]")

	at := evaluate[[]float64](b, `((link) => (link.scrollIntoView(), ((box) => [box.x + 5, box.y + 5])(link.getBoundingClientRect())))(document.querySelector("#list a"))`)
	b.do(chromedp.MouseClickXY(at[0], at[1]), chromedp.MouseClickXY(at[0], at[1], chromedp.ClickCount(2)))
	b.await("dialog[open] h2", "trial-3stuck")
	assert.Contains(t, b.texts("#details")[0], "the broker answered 502")
	b.do(chromedp.DragAndDropXY(600, 90, 50, 90))
	assert.True(t, evaluate[bool](b, `document.querySelector("dialog").open`), "a drag out of the panel leaves it open")
	b.do(chromedp.MouseClickXY(50, 90))
	b.await("dialog[open]")

	b.click("#timeline") // its middle is the fourth lane
	b.await("dialog[open] h2", "trial-4unreachable")
	b.click("#close")
	b.await("dialog[open]")

	b.open(smallRun(), render.Options{}, "#member=nobody")
	b.await("#notice", "This report has no member “nobody”.")
}

func testBackAndReload(t *testing.T, b browser) {
	for _, c := range []struct {
		report                  *report.Report
		outcome, search, member string
		filtered                []string
	}{
		{smallRun(), "stuck", "orders", "trial-3", []string{"trial-3"}},
		{smallPlan(), "planned", "ledger", "trial-1", []string{"trial-2", "trial-1"}},
	} {
		b.open(c.report, render.Options{})
		all := b.texts(listed)
		b.click(".tile[data-tone=" + c.outcome + "]")
		b.search(c.search)
		b.await("#count", "1 of 5 match “"+c.search+"”")
		b.click("#list a")
		b.await("dialog[open] h2", c.member+c.outcome)

		b.do(chromedp.Reload())
		b.await("dialog[open] h2", c.member+c.outcome)
		b.back()
		b.await("dialog[open]")
		b.await(listed, c.member)
		assert.Equal(t, c.search, evaluate[string](b, `document.getElementById("search").value`))
		b.back()
		b.await("#count", fmt.Sprint(len(c.filtered), " of 5"))
		b.await(listed, c.filtered...)
		b.await(".chip", c.outcome)
		b.back()
		b.await(listed, all...)
	}

	b.open(smallRun(), render.Options{LeftBehind: true})
	b.search("hana")
	b.await(listed, "trial-2")
	b.do(chromedp.Reload())
	b.await(listed, "trial-2")
	b.back()
	b.await(listed, "trial-2", "trial-2", "trial-4")
}

// eachPage opens a plan, a run, a member of each, and a list of what is left behind.
func (b browser) eachPage(plan, run *report.Report, check func(name string)) {
	for _, r := range []*report.Report{plan, run} {
		b.open(r, render.Options{}, "#search=shop")
		check(string(r.Mode))
		b.click("#list a")
		b.do(chromedp.WaitVisible(chromedp.CSS("#details table")))
		check("a member of a " + string(r.Mode))
	}
	b.open(run, render.Options{LeftBehind: true})
	check("left behind")
}

func testNothingIsOffScreen(t *testing.T, b browser) {
	for _, width := range []int64{390, 1024, 1280} {
		b.resize(width)
		b.eachPage(trialPlan(5), forcedTrials(5), func(name string) { assert.Empty(t, b.offScreen(), "%s at %d px", name, width) })
	}
}

func testContrast(t *testing.T, b browser) {
	run := largeFleet(report.ModeRun, 400, 1)
	for _, theme := range []string{"light", "dark"} {
		b.emulate("screen", theme)
		b.eachPage(smallPlan(), run, func(name string) { assert.Empty(t, b.pale(), "%s in the %s theme", name, theme) })
	}
	b.open(run, render.Options{})
	b.emulate("print", "dark")
	assert.Empty(t, b.pale(), "on paper")
}

func testDownloads(t *testing.T, b browser) {
	csv := func(r *report.Report, o render.Options) [][]string {
		o.Format = render.FormatCSV
		return readCSV(t, write(t, r, o))
	}
	awkward := "=" + strings.Join(awkwardPieces, "")
	for _, r := range []*report.Report{reportOf(awkward, report.ModePlan), reportOf(awkward, report.ModeRun)} {
		b.open(r, render.Options{})
		assert.Equal(t, csv(r, render.Options{}), readCSV(t, b.download("#download-members")))
		assert.ElementsMatch(t, csv(r, render.Options{Objects: true}), readCSV(t, b.download("#download-objects")))
		assert.Equal(t, csv(r, render.Options{LeftBehind: true}), readCSV(t, b.download("#download-orphans")))
	}

	run := forcedTrials(34)
	b.open(run, render.Options{LeftBehind: true})
	assert.Equal(t, csv(run, render.Options{LeftBehind: true}), readCSV(t, b.download("#download-orphans")), "not only the first page")

	b.open(smallRun(), render.Options{}, "#outcome=stuck")
	assert.Equal(t, csv(smallRun(), render.Options{Objects: true, Clusters: []string{"trial-3"}}), readCSV(t, b.download("#download-objects")))
}

func testPrint(t *testing.T, b browser) {
	requireIn := func(text, wanted string) {
		t.Helper()
		require.Contains(t, text, wanted)
	}
	plan, run := trialPlan(101), forcedTrials(34) // each has just over a page of rows
	b.open(plan, render.Options{})
	text := b.printed()
	requireIn(text, plan.Digest())
	for _, c := range plan.Clusters {
		requireIn(text, c.Name+" planned")
		requireIn(text, c.Labels["kyma-project.io/subaccount-id"])
		requireIn(text, string(c.Objects[len(c.Objects)-1].UID))
	}
	assert.Len(t, b.texts(listed), 100, "the page is as it was")

	b.open(run, render.Options{LeftBehind: true})
	text = b.printed()
	for _, c := range run.Clusters {
		for _, d := range c.Decisions {
			requireIn(text, d.LeftBehind["instanceID"])
			requireIn(text, string(d.UID))
		}
	}

	b.open(smallRun(), render.Options{})
	text = b.printed()
	for _, wanted := range []string{stuckMessage, noAnswer, "shop/cache", "the broker answered 502", "instanceID=btp-db", "pv-7"} {
		requireIn(text, wanted)
	}

	b.open(run, render.Options{}, "#member="+uuid(1, 1))
	text = b.printed()
	for _, o := range run.Clusters[1].Objects {
		assert.Equal(t, 1, strings.Count(text, string(o.UID)), "each object of an open member is printed once")
	}
	assert.NotContains(t, text, uuid(1, 2))
}

func testTextStaysText(t *testing.T, b browser) {
	text := strings.Join(awkwardPieces, "")
	b.open(reportOf(text, report.ModeRun), render.Options{Outcomes: []result.Outcome{result.Stuck}})
	b.await(listed, render.Text(text)+"stuck")
	b.click("#list a")
	b.await("dialog[open] h2", render.Text(text)+"stuckstuck")
	assert.Contains(t, b.texts("#details td"), render.Text(text))
	assert.Empty(t, b.texts("img"))

	assert.Zero(t, evaluate[int](b, `performance.getEntriesByType("resource").length`))
	assert.Equal(t, "connect-src", evaluate[string](b, `new Promise((resolve) => {
		addEventListener("securitypolicyviolation", (event) => resolve(event.effectiveDirective));
		fetch("data:,").then(() => resolve("allowed"), () => {});
	})`))
}
