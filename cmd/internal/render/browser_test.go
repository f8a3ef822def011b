package render_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetsweep/fleetsweep/cmd/internal/render"
	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/fleet/report"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

type browser struct {
	t   testing.TB
	ctx context.Context
}

func startBrowser(t testing.TB) browser {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(sandbox.Need(t, "chromium")),
		chromedp.DisableGPU, chromedp.WindowSize(1280, 900), chromedp.WSURLReadTimeout(2*time.Minute),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND"))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	ctx, stopClock := context.WithTimeout(context.Background(), 5*time.Minute)
	ctx, stopBrowser := chromedp.NewExecAllocator(ctx, options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(func() { closeTab(); stopBrowser(); stopClock() })
	b := browser{t, ctx}
	b.do(chromedp.Navigate("about:blank"))
	return b
}

func savePage(t testing.TB, r *report.Report, o render.Options) (url string) {
	t.Helper()
	o.Format = render.FormatHTML
	path := filepath.Join(t.TempDir(), "report.html")
	require.NoError(t, os.WriteFile(path, []byte(write(t, r, o)), 0o600))
	return "file://" + path
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	require.NoError(b.t, chromedp.Do(b.ctx, steps...))
}

func evaluate[T any](b browser, expression string) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
	require.NoError(b.t, err, expression)
	return value
}

func (b browser) texts(selector string) []string {
	b.t.Helper()
	return evaluate[[]string](b, fmt.Sprintf(`[...document.querySelectorAll(%q)].map((e) => e.textContent)`, selector))
}

func (b browser) await(selector string, want ...string) {
	b.t.Helper()
	sandbox.Eventually(b.t, fmt.Sprintf("%s is %q", selector, want), func() bool {
		return strings.Join(b.texts(selector), "\n") == strings.Join(want, "\n")
	})
}

func (b browser) click(selector string) { b.t.Helper(); b.do(chromedp.Click(chromedp.CSS(selector))) }

func (b browser) search(text string) {
	b.t.Helper()
	evaluate[bool](b, `document.getElementById("search").select(), true`)
	b.do(chromedp.SendKeys(chromedp.CSS("#search"), text))
}

const listed = "#list td:first-child"

func TestHTMLInABrowser(t *testing.T) {
	shared := startBrowser(t)
	open := func(t *testing.T, url string) browser {
		b := browser{t, shared.ctx}
		b.do(chromedp.Navigate(url))
		return b
	}

	t.Run("search finds members by what they hold", func(t *testing.T) {
		b := open(t, savePage(t, smallRun(), render.Options{}))
		b.await(listed, "trial-3", "trial-4", "trial-2", "trial-1", "trial-5")
		for _, c := range [][2]string{{"GA-trial-5", "trial-5"}, {"no-answer", "trial-4"}, {"shop/cache", "trial-1"}, {"btp-db", "trial-2"}} {
			b.search(c[0])
			b.await(listed, c[1])
		}
		b.search("decision")
		b.await("#list", "No member matches.")
	})
	t.Run("tiles filter by outcome", func(t *testing.T) {
		b := open(t, savePage(t, smallRun(), render.Options{}))
		b.click(".tile[data-tone=forced]")
		b.click(".tile[data-tone=stuck]")
		b.await(listed, "trial-3", "trial-2")
	})
	t.Run("a member opens from the list, the timeline and a link", func(t *testing.T) {
		url := savePage(t, smallRun(), render.Options{})
		b := open(t, url+"#member=trial-2")
		b.await("dialog[open] h3", "Objects 2", "Decisions 1", "Leftovers 1")
		assert.Contains(t, b.texts("#details")[0], "left behind: instanceID=btp-db")
		b.do(chromedp.KeyEvent(kb.Escape))
		b.await("dialog[open]")

		b.click("#list a")
		b.await("dialog[open] h2", "trial-3stuck")
		assert.Contains(t, b.texts("#details")[0], "the broker answered 502")
		b.click("#close")
		b.await("dialog[open]")

		b.click("#timeline") // its middle is the fourth lane
		b.await("dialog[open] h2", "trial-4unreachable")
	})
	t.Run("a long list grows on request", func(t *testing.T) {
		b := open(t, savePage(t, largeFleet(report.ModeRun, 300, 2), render.Options{}))
		assert.Len(t, b.texts(listed), 100)
		b.click("#list .more")
		b.await("#list tr:nth-child(300) .pill", string(result.Skipped))
	})
	t.Run("what is left behind can be searched", func(t *testing.T) {
		b := open(t, savePage(t, smallRun(), render.Options{LeftBehind: true}))
		b.await(listed, "trial-2", "trial-2", "trial-4")
		b.search("hana")
		b.await(listed, "trial-2")
	})
	t.Run("markup stays text", func(t *testing.T) {
		text := strings.Join(awkwardPieces, "")
		b := open(t, savePage(t, reportOf(text, report.ModeRun), render.Options{Outcomes: []result.Outcome{result.Stuck}}))
		b.await(listed, render.Text(text)+"stuck")
		b.click("#list a")
		b.await("dialog[open] h2", render.Text(text)+"stuckstuck")
		assert.Contains(t, b.texts("#details td"), render.Text(text))
		assert.Empty(t, b.texts("img"))
	})
	t.Run("the page may load nothing", func(t *testing.T) {
		b := open(t, savePage(t, smallRun(), render.Options{}))
		assert.Zero(t, evaluate[int](b, `performance.getEntriesByType("resource").length`))
		assert.Equal(t, "connect-src", evaluate[string](b, `new Promise((resolve) => {
			addEventListener("securitypolicyviolation", (event) => resolve(event.effectiveDirective));
			fetch("data:,").then(() => resolve("allowed"), () => {});
		})`))
	})
}

// BenchmarkPageInABrowser opens the page of 5,000 members with 500,000 objects. By the browser's own clock, it
// reports when the members are first painted, when all objects are loaded, and how long a search of them takes.
func BenchmarkPageInABrowser(b *testing.B) {
	url, tab := savePage(b, largeFleet(report.ModeRun, 5000, 100), render.Options{}), startBrowser(b)
	var painted, loaded, search float64
	for b.Loop() {
		tab.do(chromedp.Navigate("about:blank"), chromedp.Navigate(url))
		search += evaluate[float64](tab, `new Promise((resolve) => {
			const box = Object.assign(document.getElementById("search"), {value: "item-4999-99"}), started = performance.now();
			new MutationObserver(() => resolve(performance.now() - started)).observe(document.getElementById("list"), {childList: true});
			box.dispatchEvent(new Event("input"));
		})`)
		tab.await(listed, "trial-4999")
		painted += evaluate[float64](tab, `performance.getEntriesByName("members-shown")[0].startTime`)
		loaded += evaluate[float64](tab, `performance.getEntriesByType("navigation")[0].domContentLoadedEventEnd`)
	}
	b.ReportMetric(painted/float64(b.N), "ms-to-list")
	b.ReportMetric(loaded/float64(b.N), "ms-to-load")
	b.ReportMetric(search/float64(b.N), "ms-to-search")
}
