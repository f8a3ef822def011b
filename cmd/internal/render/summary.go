package render

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/fleet/report"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

const defaultHeight = 24

// Summary writes the one screen that ends a plan or a run: what a plan would do, the members by cause, and the
// command to run next. It ignores the format. Filters narrow everything but the counts.
func Summary(w io.Writer, r *report.Report, o Options) error {
	return SummaryPacked(w, report.AsPacked(r), o)
}

// SummaryPacked is Summary for a packed report.
func SummaryPacked(w io.Writer, r *report.Packed, o Options) error {
	v, err := newView(r, o)
	if err != nil {
		return err
	}
	height := cmp.Or(o.Height, defaultHeight)
	top, bottom := v.heading(max(1, height/12-1)), v.commandLines(slices.Concat(v.lookCommands(), v.nextCommands()))
	// Two rows stay free: for the blank line above the sections, and for the prompt.
	room := height - screenRows(top, o.Width) - screenRows(bottom, o.Width) - 2
	body := v.layOut(v.sections(), room)
	return buffered(w, func(out *printer) error {
		out.lines(top...)
		out.paragraph(body)
		out.lines(bottom...)
		return nil
	})
}

// heading says how the job stands and, for a plan, what was asked. Each fact may take a number of rows.
func (v *view) heading(factRows int) []string {
	color, run := palette(v.Color), v.whole.LastRun()
	lines := wrap(Text(v.headline())+between(" (", duration(took(run.Started, run.Finished)), ")"), v.Width)
	for i := range lines {
		lines[i] = color.paint(bold, lines[i])
	}
	if v.isPlan() {
		for _, fact := range v.request().entries {
			if line := fact.label + ": " + Text(fact.text); fact.label == digestLabel {
				lines = append(lines, line) // in one piece, so that it can be copied
			} else {
				lines = append(lines, wrapWithin(line, v.Width, factRows)...)
			}
		}
	}
	lines = append(lines, wrap("Members: "+cmp.Or(outcomeCounts(v.whole.Summary, color), "none"), v.Width)...)
	if objects := v.allObjects.String(); objects != "" {
		lines = append(lines, wrap("Objects: "+objects, v.Width)...)
	}
	if note := v.filterNote(); note != "" {
		lines = append(lines, wrap(note, v.Width)...)
	}
	return lines
}

// sections returns all that a summary has to say about the members that are shown.
func (v *view) sections() []section {
	unfinished, finished := v.causeSections()
	notes := v.sentenceSection("note", func(m *member) []string { return m.Notes })
	if !v.isPlan() {
		return []section{v.warningSection(), unfinished, finished, v.forceSection(), v.leftSection(), v.irreversibleSection(), notes}
	}
	forced := v.effectSection(verbForce, verbBypass, string(step.Release))
	forced.entries = append(forced.entries, v.forceSection().entries...)
	differing, usual := v.groupSections()
	return []section{
		v.warningSection(),
		// First what is lost for good, forced or stripped,
		v.irreversibleSection(), forced, v.leftSection(),
		// then the members that differ from the rest,
		unfinished, differing, v.terminatingSection(),
		// and then the totals.
		v.effectSection(string(step.Delete), result.StepCreate, result.StepRevert), v.effectSection(verbCascade), v.effectSection(string(step.Mark)),
		v.effectSection(verbKeep), usual, finished, notes,
	}
}

// points returns the summary for a page, which has more room than a screen.
func (v *view) points() (points []entry) {
	const most = 12 // of each section
	for _, s := range v.sections() {
		for _, e := range s.shorten(most) {
			e.text, e.detail = clip(e.text, maxText), clip(e.detail, maxText)
			points = append(points, e)
		}
	}
	return points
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
		routine := c.Outcome == result.Planned || c.Outcome == result.Deleted || c.Outcome == result.Restored || c.Outcome == result.Changed || c.Outcome == result.Clean && c.Reason == ""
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

// sentenceSection lists what is said about the members. Each sentence appears once, with the members that have it.
func (v *view) sentenceSection(label string, sentencesOf func(*member) []string) section {
	var sentences tally[string]
	for _, m := range v.members {
		for _, sentence := range sentencesOf(m) {
			sentences.add(sentence, m.Name, nil)
		}
	}
	var s section
	for _, g := range sentences.largestFirst() {
		s.add(entry{label: label, text: g.key + " (" + g.where() + ")", brief: g.key})
	}
	return s
}
