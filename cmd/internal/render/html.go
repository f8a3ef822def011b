package render

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"encoding/json"
	"encoding/json/jsontext"
	jsonv2 "encoding/json/v2"
	"errors"
	"fmt"
	"html/template"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/fleetsweep/fleetsweep/executor/result"
)

var (
	//go:embed page
	pageFiles embed.FS

	pageTemplate = sync.OnceValues(func() (*template.Template, error) { return template.ParseFS(pageFiles, "page/page.html") })
)

// page is what the template shows without a script. The template escapes markup, and Text escapes the rest.
type page struct {
	Policy, Title, Note string
	Style               template.CSS
	Script              template.JS
	Facts, Points       []point
	Commands            []suggestion
	Tiles               []tile
	// Unfinished stands for several outcomes, which it lists with commas.
	Unfinished *tile
	RunColumns []string
	Runs       [][]string
	// LeftBehind says that the page is the list of what is left behind. On other pages, Orphans counts its rows.
	LeftBehind bool
	Orphans    string
	Data       pageData
}

type point struct {
	Label, Text, Detail string
	Group               int
}

// tile is an outcome's count, and its stretch of the bar in percent.
type tile struct {
	Outcome, Count string
	Start, Width   float64
}

// pageData is what the script starts with. The members' tables follow the script, so that a large page works while
// the browser is still reading it.
type pageData struct {
	// Name begins the names of downloaded files.
	Name string `json:"name"`
	Plan bool   `json:"plan"`
	// Header and ObjectHeader are those of the CSV files.
	Header       []string     `json:"header"`
	ObjectHeader []string     `json:"objectHeader"`
	Members      []pageMember `json:"members"`
}

// pageMember is what the script needs to list, draw and find a member.
type pageMember struct {
	Name    string      `json:"name"`
	Outcome string      `json:"outcome"`
	Summary string      `json:"summary"`
	Objects string      `json:"objects"`
	Facts   [][2]string `json:"facts"`
	Record  []string    `json:"record"`

	// These are for a plan.
	Group    string      `json:"group,omitempty"`
	Age      string      `json:"age,omitempty"`
	Expires  string      `json:"expires,omitempty"`
	Accounts [][2]string `json:"accounts,omitempty"`

	// These are for a run. Times are in Unix milliseconds.
	Took     string  `json:"took,omitempty"`
	Run      string  `json:"run,omitempty"`
	Started  int64   `json:"started,omitempty"`
	Finished int64   `json:"finished,omitempty"`
	Forces   []int64 `json:"forces,omitempty"`
}

func (v *view) writeHTML(out *printer) error {
	p, err := v.newPage(v.headline(), "search.js", "member.js", "timeline.js", "members.js")
	if err != nil {
		return err
	}
	p.Note, p.Commands = v.filterNote(), v.nextCommands()
	p.Tiles, p.Unfinished = v.tiles()
	for _, e := range v.points() {
		p.Points = append(p.Points, point{e.label, Text(e.text), Text(e.detail), e.group})
	}
	if rows := v.left.total(); rows > 0 {
		p.Orphans, p.Commands = plural(rows, "row"), append(v.orphanCommand(), p.Commands...)
	}
	members, records := v.worstFirst(), v.memberRecords()
	p.Data.Header, p.Data.ObjectHeader = texts(records.header), objectRecords(nil).header
	for record := range records.rows {
		p.Data.Members = append(p.Data.Members, v.newPageMember(members[len(p.Data.Members)], record))
	}
	if err := p.write(out); err != nil {
		return err
	}
	positions := make(map[*member]int, len(members))
	for i, m := range members {
		positions[m] = i
	}
	if err := out.printEach(members, func(out *printer, m *member) error { return v.embedTables(out, v.details(m), positions[m]) }); err != nil {
		return err
	}
	return v.endPage(out)
}

// embedTables writes the tables of the member that the page lists at a position.
func (v *view) embedTables(out *printer, c *result.Cluster, position int) error {
	tables := v.decisionTables(c)
	if len(c.Objects) > 0 {
		tables = slices.Insert(tables, 0, titledTable{"Objects", objectRecords(slices.Values(v.objectsOf(c)))})
	}
	for n, t := range tables {
		if err := t.embed(out, fmt.Sprintf("table-%d-%d", position, n)); err != nil {
			return err
		}
	}
	return nil
}

func (v *view) writeOrphansHTML(out *printer) error {
	p, err := v.newPage("Left behind by "+v.whole.Policy.Name, "orphans.js")
	if err != nil {
		return err
	}
	p.LeftBehind, p.Commands = true, v.orphanCommand()
	for _, line := range v.orphanLegend() {
		p.Points = append(p.Points, point{Text: Text(line)})
	}
	if err := p.write(out); err != nil {
		return err
	}
	return v.endPage(out)
}

// newPage starts a page with what both kinds have, and with the scripts of its own kind.
func (v *view) newPage(title string, scripts ...string) (*page, error) {
	style, styleErr := readPageFiles("page.css")
	script, scriptErr := readPageFiles(append([]string{"common.js"}, scripts...)...)
	//nolint:gosec // The style and the script are ours.
	p := &page{
		Title: Text(title), Style: template.CSS(style), Script: template.JS(script),
		RunColumns: []string{"ID", "Command", "Started", "Time", "Caller", "Reason"},
		Data:       pageData{Name: Text(v.whole.Policy.Name), Plan: v.isPlan(), Members: []pageMember{}},
	}
	p.Policy = fmt.Sprintf("default-src 'none'; style-src %s; script-src %s; base-uri 'none'; form-action 'none'; "+
		"require-trusted-types-for 'script'", hashSource(style), hashSource(script))
	facts := v.request()
	facts.addFact("Objects", v.allObjects.String())
	for _, fact := range facts.entries {
		p.Facts = append(p.Facts, point{Label: fact.label, Text: Text(fact.text)})
	}
	for _, run := range v.whole.Runs {
		ended := join(", ", duration(took(run.Started, run.Finished)), string(run.Stopped))
		p.Runs = append(p.Runs, texts([]string{run.ID, commandOf(&run), timestamp(run.Started), ended, run.Caller, run.Reason}))
	}
	return p, errors.Join(styleErr, scriptErr)
}

func readPageFiles(names ...string) (string, error) {
	var joined []byte
	for _, name := range names {
		content, err := pageFiles.ReadFile("page/" + name)
		if err != nil {
			return "", err
		}
		joined = append(joined, content...)
	}
	return string(joined), nil
}

// write writes the page up to the end of its script.
func (p *page) write(out *printer) error {
	t, err := pageTemplate()
	if err != nil {
		return err
	}
	if err := t.Execute(out, p); err != nil {
		return err
	}
	// The template would hold several copies of the data. These options escape every < and >.
	out.text(`<script type="application/json" id="data">`)
	err = jsonv2.MarshalWrite(out, p.Data, json.DefaultOptionsV1())
	out.lines("</script>")
	return errors.Join(err, t.ExecuteTemplate(out, "script", p))
}

// endPage writes the list of what is left behind, which every page offers.
func (v *view) endPage(out *printer) error {
	err := titledTable{"Left behind", v.orphanRecords()}.embed(out, "orphans")
	out.lines("</body></html>")
	return err
}

func hashSource(s string) string {
	sum := sha256.Sum256([]byte(s))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

// tiles returns a tile for each outcome, and one for all unfinished members.
func (v *view) tiles() (tiles []tile, unfinished *tile) {
	var start float64
	var open []string
	for _, outcome := range result.Outcomes() {
		if n := v.shown.Summary[outcome]; n > 0 {
			width := 100 * float64(n) / float64(len(v.members))
			tiles = append(tiles, tile{string(outcome), number(n), start, width})
			start += width
			if !outcome.Finished() {
				open = append(open, string(outcome))
			}
		}
	}
	if len(open) > 0 {
		unfinished = &tile{Outcome: strings.Join(open, ","), Count: number(v.shown.Summary.Unfinished())}
	}
	return tiles, unfinished
}

func (v *view) newPageMember(m *member, record []string) pageMember {
	shown := pageMember{
		Name: Text(m.Name), Outcome: string(m.Outcome), Summary: Text(why(m.Reason, m.Message)), Objects: m.objects.String(),
		Facts: [][2]string{}, Record: texts(record),
	}
	for _, e := range v.facts(m).entries {
		shown.Facts = append(shown.Facts, [2]string{e.label, Text(e.text)})
	}
	if !v.isPlan() {
		shown.Took, shown.Run = duration(took(m.Started, m.Finished)), Text(m.Run)
		shown.Started, shown.Finished, shown.Forces = milliseconds(m.Started), milliseconds(m.Finished), m.forcedAt
		return shown
	}
	shown.Group, shown.Age, shown.Expires = m.groupName(), v.age(m.Cluster), v.expiry(m.Cluster)
	if m.group > 0 {
		shown.Summary = Text(describeActions(m))
	}
	for _, key := range slices.Sorted(maps.Keys(m.Labels)) {
		if v.accounts[key] {
			shown.Accounts = append(shown.Accounts, [2]string{Text(path.Base(key)), Text(m.Labels[key])})
		}
	}
	return shown
}

func milliseconds(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMilli()
}

// embed writes the table as a data block, which a browser neither runs nor lays out: the header on one line, and
// the rows on the next. Every < and > is escaped.
func (t titledTable) embed(out *printer, id string) error {
	out.text(`<script type="application/json" id="`, id, `" data-title="`, t.title, `">[`)
	var separator string
	write := func(row []string, next string) error {
		out.text(separator)
		separator = next
		return jsonv2.MarshalWrite(out, texts(row), jsontext.EscapeForHTML(true))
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
