package render_test

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"encoding/xml"
	"flag"
	"io"
	"regexp"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/fleetsweep/fleetsweep/cmd/internal/render"
	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/fleet/report"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

var awkwardPieces = []string{
	"</script>", "<!--", "<script>", "<img src=x onerror=alert(1)>", "]]>", "&amp;", `"`, "'", `\`, "{{.Title}}",
	"=1+1", "+1", "-1", "@SUM(A1)", "＝1", ";", ",", " ", "\u00a0", "\t", "\r", "\n", "\n\n# heading\n",
	"\x1b[2J", "\x1b]8;;x\a", "\u009b31m", "\x00", "\b", "\x7f", "\xff", "\u202e", "\u2066", "\u200f", "\u2028", "\u0085", "\U000e0001",
	"|", "`", "**", "_", "[a](b)", "![a](b)", "https://example.com", "www.example.com",
	"null", "no", "1e3", "0x1f", "2026-01-01", "~", ": ", " #", "- ", "---", "*a", "&a", "!!binary", "é", "名前", "word",
}

func awkwardText() *rapid.Generator[string] {
	piece := rapid.OneOf(rapid.SampledFrom(awkwardPieces), rapid.SampledFrom(awkwardPieces), rapid.StringN(1, 4, -1))
	return rapid.Map(rapid.SliceOfN(piece, 1, 6), func(pieces []string) string { return strings.Join(pieces, "") })
}

// reportOf has s in every field that takes text.
func reportOf(s string, mode report.Mode) *report.Report {
	ref := result.Ref{Group: s, Kind: s, Namespace: s, Name: s, UID: types.UID(s)}
	values := map[string]string{s: s, s + "/account": s}
	var members []result.Cluster
	for _, outcome := range []result.Outcome{result.Stuck, result.Planned, result.Unreachable} {
		c := member(s+string(outcome), outcome, 0, 1e9,
			result.Object{Ref: ref, Step: s, Outcome: result.ObjectPlanned, Cause: result.Cause(s), Message: s},
			result.Object{Ref: ref, Step: s, Outcome: result.ObjectKept, Cause: result.Cause(s)},
			result.Object{Ref: ref, Outcome: result.ObjectOutcome(s)})
		c.ID, c.Run, c.Reason, c.Message, c.Labels, c.Notes, c.Absent = types.UID(s), s, result.Cause(s), s, values, []string{s}, []string{s}
		c.Steps = []step.Step{{Name: s, Force: &step.Force{Finalizers: []string{s}, Webhooks: []string{s}}}}
		c.Leftovers = []step.Leftover{{Group: s, Kind: s, Namespace: s, Name: s, Reason: s}}
		for _, action := range []result.Action{result.ActionForced, result.ActionWithheld, result.Action(s)} {
			c.Decisions = append(c.Decisions, result.Decision{
				Ref: ref, Action: action, Reason: s, Finalizers: []string{s}, LeftBehind: values, Run: s,
				Forceable: true, Bypass: &result.Bypass{Webhook: s},
			})
		}
		members = append(members, c)
	}
	r := newReport(mode, members...)
	r.Policy.Name, r.Policy.Parameters, r.Warnings, r.Selection.Selector, r.Inventory.From = s, values, []string{s}, s, s
	run := r.LastRun()
	run.ID, run.Command, run.Caller, run.Reason, run.Stopped, run.Force = s, s, s, s, result.Cause(s), true
	return r
}

// checkSeeded runs a property with a fixed seed, unless -rapid.seed gives another.
func checkSeeded(t *testing.T, property func(*rapid.T)) {
	t.Helper()
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		require.NoError(t, seed.Set("1"))
	}
	rapid.Check(t, property)
}

func requireVisible(t require.TestingT, out string) {
	require.True(t, utf8.ValidString(out), "%q", out)
	if at := strings.IndexFunc(out, func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }); at >= 0 {
		require.Failf(t, "a character is not visible", "%q", out[max(0, at-60):min(len(out), at+20)])
	}
}

func TestAwkwardTextStaysTextInEveryFormat(t *testing.T) {
	checkSeeded(t, func(t *rapid.T) {
		text := awkwardText().Draw(t, "text")
		mode := rapid.SampledFrom([]report.Mode{report.ModePlan, report.ModeRun}).Draw(t, "mode")
		r, harmless := reportOf(text, mode), reportOf("x", mode)
		if strings.Contains(text, ",") || strings.TrimLeftFunc(text, unicode.IsSpace) != text {
			harmless = reportOf("x,x", mode) // No command can name such members, so one line is missing.
		}
		requireVisible(t, summary(t, r, render.Options{ReportPath: text, Width: rapid.IntRange(0, 120).Draw(t, "width")}))
		for _, name := range render.Formats() {
			for _, o := range []render.Options{{}, {LeftBehind: true}, {Objects: true}} {
				o.Format, o.ReportPath = render.Format(name), "r.json"
				if o.LeftBehind && name == "junit" || o.Objects && (name == "junit" || name == "html" || name == "name") {
					continue
				}
				out := write(t, r, o)
				requireVisible(t, out)
				requireSameStructure(t, r, o, out, write(t, harmless, o))
			}
		}
	})
}

var (
	markdownEscape = regexp.MustCompile(`\\[[:punct:]]`)
	markdownMarkup = regexp.MustCompile("(?m)^- |^#+ |^    .*|\n|[|`*_\\[\\]<>&~]|://|(?i:www\\.)")
	htmlTag        = regexp.MustCompile(`<[!/]?[\w-]*`)
)

// requireSameStructure compares the output with that for a report of the same shape with harmless text.
func requireSameStructure(t require.TestingT, r *report.Report, o render.Options, out, harmless string) {
	switch o.Format {
	case render.FormatTable, render.FormatWide, render.FormatName:
		require.Equal(t, strings.Count(harmless, "\n"), strings.Count(out, "\n"), out)
	case render.FormatJSON:
		require.True(t, json.Valid([]byte(out)), out)
		if !o.LeftBehind && !o.Objects {
			want, err := json.Marshal(r)
			require.NoError(t, err)
			require.JSONEq(t, string(want), out)
		}
	case render.FormatYAML:
		got, err := yaml.YAMLToJSONStrict([]byte(out))
		require.NoError(t, err, out)
		o.Format = render.FormatJSON
		require.JSONEq(t, write(t, r, o), string(got))
	case render.FormatCSV:
		records := readCSV(t, out)
		require.Len(t, records, len(readCSV(t, harmless)))
		for _, record := range records {
			for cell := range strings.SplitSeq(strings.Join(record, ";"), ";") {
				first, _ := utf8.DecodeRuneInString(strings.TrimSpace(cell))
				require.NotContains(t, "=+-@＝", string(first), out)
			}
		}
	case render.FormatMarkdown:
		markup := func(s string) []string {
			return markdownMarkup.FindAllString(markdownEscape.ReplaceAllString(digest.ReplaceAllString(s, ""), "x"), -1)
		}
		require.Equal(t, markup(harmless), markup(out), out)
	case render.FormatJUnit:
		require.Equal(t, xmlElements(t, harmless), xmlElements(t, out))
	case render.FormatHTML:
		require.Equal(t, htmlTag.FindAllString(harmless, -1), htmlTag.FindAllString(out, -1))
	}
}

func readCSV(t require.TestingT, text string) [][]string {
	records, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	require.NoError(t, err, text)
	return records
}

func xmlElements(t require.TestingT, text string) (names []string) {
	for decoder := xml.NewDecoder(strings.NewReader(text)); ; {
		token, err := decoder.Token()
		if err != nil {
			require.ErrorIs(t, err, io.EOF, text)
			return names
		}
		if element, ok := token.(xml.StartElement); ok {
			names = append(names, element.Name.Local)
		}
	}
}

func TestAwkwardTextStaysTextInProgress(t *testing.T) {
	text := strings.Join(awkwardPieces, "")
	var out bytes.Buffer
	progress := render.NewProgress(&out, render.Terminal{})
	progress.Update(result.Progress{Cluster: text, State: result.Settled, Result: &reportOf(text, report.ModeRun).Clusters[0]})
	progress.Close()
	requireVisible(t, out.String())
	require.Equal(t, 1, strings.Count(out.String(), "\n"))
}

func TestTextSpellsOutWhatWouldNotBeSeen(t *testing.T) {
	require.Equal(t, `a b \x1b[31m \u009b \u202e \x7f é 名 �`, render.Text("a\nb \x1b[31m \u009b \u202e \x7f é 名 \xff"))
}
