package render

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html/template"
	"slices"
	"sync"
	"time"

	"github.com/fleetsweep/fleetsweep/executor/result"
)

var (
	//go:embed page/page.html
	pageSource string
	//go:embed page/page.css
	pageStyle string
	//go:embed page/page.js
	pageScript string

	pageTemplate = sync.OnceValues(func() (*template.Template, error) { return template.New("page").Parse(pageSource) })
)

// These bound each section of the page's summary.
const (
	majorPoints = 8
	minorPoints = 4
)

// page is what the template shows without a script. The template escapes markup, and Text the rest.
type page struct {
	Policy, Title, Note string
	Style               template.CSS
	Script              template.JS
	Facts, Points       []point
	Tiles               []tile
	Next                []suggestion
	Runs                [][]string
	LeftBehind          bool
	Members             []pageMember
}

type point struct{ Label, Text, Detail string }

// tile is an outcome's count, and its stretch of the bar in percent.
type tile struct {
	Outcome      result.Outcome
	Count        string
	Start, Width float64
}

// pageMember is what the script needs to list, draw and find a member. Its tables follow the script, so that a large
// page works while the rest is still being read.
type pageMember struct {
	Name     string      `json:"name"`
	Outcome  string      `json:"outcome"`
	Reason   string      `json:"reason"`
	Objects  string      `json:"objects"`
	Took     string      `json:"took"`
	Run      string      `json:"run"`
	Started  int64       `json:"started,omitempty"`
	Finished int64       `json:"finished,omitempty"`
	Forces   []int64     `json:"forces,omitempty"`
	Facts    [][2]string `json:"facts"`
}

func (v *view) writeHTML(out *printer) error {
	members := v.worstFirst()
	p := v.newPage(v.headline())
	p.Tiles, p.Next, p.Members = v.tiles(), v.nextCommands(), make([]pageMember, len(members))
	for _, s := range v.sections() {
		limit := minorPoints
		if s.major {
			limit = majorPoints
		}
		for _, e := range s.shorten(limit) {
			p.Points = append(p.Points, point{e.label, Text(e.text), Text(e.detail)})
		}
	}
	for i, c := range members {
		p.Members[i] = newPageMember(c)
	}
	if err := p.begin(out); err != nil {
		return err
	}
	for i, c := range members {
		for n, t := range detailTables(c) {
			if err := t.embed(out, fmt.Sprintf("table-%d-%d", i, n)); err != nil {
				return err
			}
		}
	}
	out.lines("</body></html>")
	return nil
}

func (v *view) writeOrphansHTML(out *printer) error {
	p := v.newPage("Left behind by " + v.whole.Policy.Name)
	p.LeftBehind, p.Note = true, ""
	verdict, _ := v.orphanVerdict()
	for _, line := range verdict {
		p.Points = append(p.Points, point{Text: Text(line)})
	}
	if err := p.begin(out); err != nil {
		return err
	}
	err := v.orphanRecords().embed(out, "orphans")
	out.lines("</body></html>")
	return err
}

func (v *view) newPage(title string) *page {
	r := v.whole
	//nolint:gosec // The style and the script are ours.
	p := &page{Title: Text(title), Note: v.filterNote(), Style: template.CSS(pageStyle), Script: template.JS(pageScript)}
	p.Policy = fmt.Sprintf("default-src 'none'; style-src %s; script-src %s; base-uri 'none'; form-action 'none'; "+
		"require-trusted-types-for 'script'", hashSource(pageStyle), hashSource(pageScript))
	for _, fact := range [][2]string{
		{"Started", timestamp(r.Runs[0].Started)},
		{"Objects", objectCounts(r.Clusters...)},
		{"Parameters", pairs(r.Policy.Parameters)},
		{"Inventory", r.Inventory.From + between(" in ", r.Inventory.Namespace, "")},
		{"Selector", r.Selection.Selector},
		{"Pinned", string(r.Pin)},
	} {
		if fact[1] != "" {
			p.Facts = append(p.Facts, point{Label: fact[0], Text: Text(fact[1])})
		}
	}
	for _, run := range r.Runs {
		command := run.Command
		if run.DryRun {
			command += " --dry-run"
		}
		if run.Force {
			command += " --force"
		}
		p.Runs = append(p.Runs, texts([]string{
			run.ID, command, timestamp(run.Started), join(", ", duration(took(run.Started, run.Finished)), string(run.Stopped)), run.Caller, run.Reason,
		}))
	}
	return p
}

func (p *page) begin(out *printer) error {
	t, err := pageTemplate()
	if err != nil {
		return err
	}
	return t.Execute(out, p)
}

func hashSource(s string) string {
	sum := sha256.Sum256([]byte(s))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

func (v *view) tiles() []tile {
	var tiles []tile
	var start float64
	for _, outcome := range result.Outcomes() {
		if n := v.shown.Summary[outcome]; n > 0 {
			width := 100 * float64(n) / float64(len(v.shown.Clusters))
			tiles = append(tiles, tile{outcome, number(n), start, width})
			start += width
		}
	}
	return tiles
}

func newPageMember(c *result.Cluster) pageMember {
	m := pageMember{
		Name: Text(c.Name), Outcome: string(c.Outcome), Reason: Text(why(c.Reason, c.Message)), Objects: objectCounts(*c),
		Took: duration(took(c.Started, c.Finished)), Run: Text(c.Run), Started: milliseconds(c.Started), Finished: milliseconds(c.Finished),
		Facts: [][2]string{},
	}
	for _, e := range facts(c).entries {
		m.Facts = append(m.Facts, [2]string{e.label, Text(e.text)})
	}
	for i := range c.Decisions {
		if d := &c.Decisions[i]; d.Action == result.ActionForced && d.Run == c.Run && !d.Time.IsZero() {
			m.Forces = append(m.Forces, d.Time.UnixMilli())
		}
	}
	m.Forces = slices.Compact(m.Forces)
	return m
}

func milliseconds(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMilli()
}

// embed writes the table as a data block, which a browser neither runs nor lays out: the header on one line, and
// the rows on the next. encoding/json escapes every < and >.
func (t table) embed(out *printer, id string) error {
	out.text(`<script type="application/json" id="`, id, `">[`)
	var separator string
	write := func(row []string, next string) error {
		encoded, err := json.Marshal(texts(row))
		out.text(separator, string(encoded))
		separator = next
		return err
	}
	if err := write(t.header, ",\n"); err != nil {
		return err
	}
	for row := range t.rows {
		if err := write(row, ","); err != nil {
			return err
		}
	}
	out.lines("]</script>")
	return nil
}
