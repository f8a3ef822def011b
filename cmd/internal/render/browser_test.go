package render_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	cdpbrowser "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/fleetsweep/fleetsweep/cmd/internal/render"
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

// download clicks a button, and returns the file that the browser saves.
func (b browser) download(selector string) string {
	b.t.Helper()
	folder := b.t.TempDir()
	_, err := chromedp.CallBrowser(b.ctx, cdpbrowser.SetDownloadBehavior,
		cdpbrowser.SetDownloadBehaviorParams{Behavior: cdpbrowser.SetDownloadBehaviorBehaviorAllow, DownloadPath: folder})
	require.NoError(b.t, err)
	b.click(selector)
	var content []byte
	sandbox.Eventually(b.t, "the file is saved", func() bool {
		if files, _ := filepath.Glob(filepath.Join(folder, "*.csv")); len(files) > 0 {
			content, _ = os.ReadFile(files[0])
		}
		return len(content) > 0
	})
	return string(content)
}

// printed returns the text of the page as a PDF of A4 sheets, with single spaces between its words.
func (b browser) printed() string {
	b.t.Helper()
	pdf, err := chromedp.Run(b.ctx, chromedp.PrintToPDF(chromedp.PDFPaper(chromedp.PaperA4)))
	require.NoError(b.t, err)
	extract := exec.CommandContext(b.ctx, sandbox.Need(b.t, "pdftotext"), "-raw", "-", "-")
	extract.Stdin = bytes.NewReader(pdf)
	text, err := extract.Output()
	require.NoError(b.t, err)
	return strings.Join(strings.Fields(string(text)), " ")
}

// emulate sets the medium and the system's theme until the test ends.
func (b browser) emulate(media, theme string) {
	b.t.Helper()
	set := func(params emulation.SetEmulatedMediaParams) {
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, params)
		require.NoError(b.t, err)
	}
	set(emulation.SetEmulatedMediaParams{Media: media, Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: theme}}})
	b.t.Cleanup(func() { set(emulation.SetEmulatedMediaParams{}) })
}

// resize sets the window's width until the test ends.
func (b browser) resize(width int64) {
	b.t.Helper()
	b.do(chromedp.EmulateViewport(width, 844))
	b.t.Cleanup(func() { b.do(chromedp.ResetViewport()) })
}

// back presses the browser's Back button.
func (b browser) back() { b.t.Helper(); evaluate[bool](b, `history.back(), true`) }

// everyText calls a function with the text and the element of each text node that is shown, and returns what it
// returns, unless that is empty.
func (b browser) everyText(function string) []string {
	b.t.Helper()
	return evaluate[[]string](b, `(() => {
		const found = [], walker = document.createTreeWalker(document.querySelector("dialog[open]") ?? document.body, NodeFilter.SHOW_TEXT);
		for (let node; (node = walker.nextNode()); ) {
			if (node.data.trim() && node.parentElement.checkVisibility()) found.push((`+function+`)(node, node.parentElement));
		}
		return found.filter(Boolean);
	})()`)
}

// offScreen returns the texts that reach beyond the window or their table.
func (b browser) offScreen() []string {
	b.t.Helper()
	return b.everyText(`(node, parent) => {
		const range = document.createRange();
		range.selectNode(node);
		const box = range.getBoundingClientRect(), edge = parent.closest(".table")?.getBoundingClientRect().right ?? innerWidth;
		return (box.left < 0 || box.right > Math.min(edge, innerWidth) + 1) && node.data;
	}`)
}

// pale returns the texts with less contrast than WCAG AA asks for, which is 4.5 to 1.
func (b browser) pale() []string {
	b.t.Helper()
	return b.everyText(`(node, parent) => {
		const pen = (globalThis.pen ??= new OffscreenCanvas(1, 1).getContext("2d", {willReadFrequently: true}));
		const luminance = (colors) => {
			for (const color of colors) Object.assign(pen, {fillStyle: color}).fillRect(0, 0, 1, 1);
			const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map((c) => c / 255).map((c) => c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4);
			return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
		};
		const behind = [];
		for (let e = parent; e && !matchMedia("print").matches; e = e.parentElement) behind.unshift(getComputedStyle(e).backgroundColor);
		const ratio = luminance(["white", ...behind, getComputedStyle(parent).color]) / luminance(["white", ...behind]);
		return Math.max(ratio, 1 / ratio) < 4.5 && node.data + ": " + ratio.toFixed(2);
	}`)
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
