package render

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/fleet/report"
)

const defaultHeight = 24

// Summary writes the one screen that ends a plan or a run: members by cause, worst first, what a plan would
// do, and the command to run next. It takes no notice of the format. Filters narrow all but the counts.
func Summary(w io.Writer, r *report.Report, o Options) error {
	v, err := newView(r, o)
	if err != nil {
		return err
	}
	top, bottom := v.heading(), v.commandLines(slices.Concat(v.lookCommands(), v.nextCommands()))
	if note := v.filterNote(); note != "" {
		top = append(top, wrap(note, o.Width)...)
	}
	// Two rows stay free: for the blank line above the sections, and for the prompt.
	room := cmp.Or(o.Height, defaultHeight) - screenRows(top, o.Width) - screenRows(bottom, o.Width) - 2
	body := v.layOut(v.sections(), room)
	return buffered(w, func(out *printer) error {
		out.lines(top...)
		if len(body) > 0 {
			out.lines("")
		}
		out.lines(body...)
		out.lines(bottom...)
		return nil
	})
}

func (v *view) heading() []string {
	color, run := palette(v.Color), v.whole.LastRun()
	lines := wrap(Text(v.headline())+between(" (", duration(took(run.Started, run.Finished)), ")"), v.Width)
	for i := range lines {
		lines[i] = color.paint(bold, lines[i])
	}
	lines = append(lines, wrap("Members: "+cmp.Or(outcomeCounts(v.whole.Summary, color), "none"), v.Width)...)
	if objects := objectCounts(v.whole.Clusters...); objects != "" {
		lines = append(lines, wrap("Objects: "+objects, v.Width)...)
	}
	return lines
}

// sections returns all that a summary has to say about the members that are shown.
func (v *view) sections() []section {
	unfinished, finished := v.causeSections()
	sections := []section{v.warningSection(), unfinished}
	if v.isPlan() {
		sections = append(sections, v.planSections()...)
	}
	return append(sections, finished, v.forceSection(), v.leftSection(), v.noteSection())
}

func (v *view) warningSection() section {
	var s section
	for _, warning := range v.warnings() {
		s.add(entry{label: "warning", text: warning, brief: warning})
	}
	return s
}

// causeSections groups members by outcome and reason. Those that need no explanation are left out.
func (v *view) causeSections() (unfinished, finished section) {
	type cause struct {
		outcome result.Outcome
		reason  result.Cause
	}
	var causes tally[cause]
	for _, c := range v.worstFirst() {
		routine := c.Outcome == result.Planned || c.Outcome == result.Deleted || c.Outcome == result.Clean && c.Reason == ""
		if !routine {
			causes.add(cause{c.Outcome, c.Reason}, c.Name, func() string { return c.Message })
		}
	}
	groups := causes.largestFirst()
	unfinished.major = true
	slices.SortStableFunc(groups, func(a, b *group[cause]) int { return rank(a.key.outcome) - rank(b.key.outcome) })
	for _, g := range groups {
		reason := between(" (", string(g.key.reason), ")")
		e := entry{
			label:  string(g.key.outcome),
			text:   fmt.Sprintf("%s%s: %s", plural(g.count, "member"), reason, some(g.members)),
			detail: g.examples[0],
			brief:  fmt.Sprintf("%s %s%s", number(g.count), g.key.outcome, reason),
		}
		if slices.ContainsFunc(g.examples, func(message string) bool { return message != e.detail }) {
			e.detail = between(g.members[0]+": ", e.detail, "")
		}
		if g.key.outcome.Finished() {
			finished.add(e)
		} else {
			unfinished.add(e)
		}
	}
	return unfinished, finished
}

func (v *view) noteSection() section {
	var notes tally[string]
	for i := range v.shown.Clusters {
		c := &v.shown.Clusters[i]
		for _, note := range c.Notes {
			notes.add(note, c.Name, nil)
		}
	}
	var s section
	for _, g := range notes.largestFirst() {
		s.add(entry{label: "note", text: g.key + " (" + g.where() + ")", brief: g.key})
	}
	return s
}
