package render

import (
	"cmp"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"github.com/fleetsweep/fleetsweep/executor/result"
)

// suggestion is a command that is ready to paste into a shell.
type suggestion struct{ Label, Command string }

// lookCommands show more of the report.
func (v *view) lookCommands() []suggestion {
	if v.ReportPath == "" {
		return nil
	}
	look := []suggestion{v.suggest("Details", "report")}
	if v.isPlan() {
		look = []suggestion{v.suggest("Details", "report", "-o", "wide")}
	}
	for o := range v.orphans() {
		if o.Status == statusForced || o.Status == statusRemains {
			return append(look, v.suggest("Left behind", "report", "--left-behind", "-o", "csv"))
		}
	}
	return look
}

// nextCommands carry the job on. The last is the one to run, and forces only where a plan was made with force.
func (v *view) nextCommands() []suggestion {
	r, run := v.whole, v.whole.LastRun()
	if v.ReportPath == "" {
		return nil
	}
	var flags []string
	var others []suggestion
	verb := "retry"
	switch {
	case v.isPlan() && r.Summary[result.Planned] > 0 && !run.Finished.IsZero():
		verb, flags = "apply", []string{"--digest", r.Digest()}
		if r.Summary.Unfinished() > 0 { // apply would leave those members alone
			others = append(others, v.suggest("Plan rest", "retry"))
		}
		if run.Wait != nil {
			flags = append(flags, "--wait", run.Wait.String())
		}
		if run.Force {
			return append(others, v.suggest("Next", verb, append(flags, "--force")...))
		}
	case r.Summary.Unfinished() == 0:
		return nil
	case v.isPlan():
		return []suggestion{v.suggest("Next", verb)}
	case !slices.ContainsFunc(r.Clusters, retryCanFinish):
		return []suggestion{v.suggest("Next", verb, "--dry-run")}
	case run.Wait != nil && !run.Force: // a wait that was cut for force is too short for an operator
		flags = []string{"--wait", run.Wait.String()}
	}
	if slices.ContainsFunc(r.Clusters, func(c result.Cluster) bool { return len(forceable(&c)) > 0 }) {
		others = append(others, v.suggest("To force", verb, append(flags, "--force")...))
	}
	return append(others, v.suggest("Next", verb, flags...))
}

func (v *view) suggest(label, verb string, flags ...string) suggestion {
	path := v.ReportPath
	if strings.HasPrefix(path, "-") {
		path = "./" + path
	}
	return suggestion{label, join(" ", cmp.Or(v.Program, "fleetsweep"), verb, shellQuote(path), strings.Join(flags, " "))}
}

// retryCanFinish is false where a retry would only stop at the same approval again.
func retryCanFinish(c result.Cluster) bool {
	return c.NeedsUndo() || !c.Outcome.Finished() && c.Reason != result.CauseUnplanned && c.Reason != result.CauseNotApproved
}

// commandLines are never cut or wrapped, so that they can be copied.
func (v *view) commandLines(commands []suggestion) []string {
	if len(commands) == 0 {
		return nil
	}
	var width int
	for _, s := range commands {
		width = max(width, len(s.Label))
	}
	lines := []string{""}
	for i, s := range commands {
		if i == len(commands)-1 {
			s.Command = palette(v.Color).paint(bold, s.Command)
		}
		lines = append(lines, s.Label+": "+padding(s.Label, width)+s.Command)
	}
	return lines
}

func shellQuote(s string) string {
	safe := "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./:,@%="
	if runtime.GOOS == "windows" {
		safe += `\`
	}
	switch {
	case strings.Trim(s, safe) == "" && !strings.HasPrefix(s, "="): // zsh expands a leading =
		return s
	case runtime.GOOS == "windows":
		return `"` + Text(s) + `"`
	case Text(s) == s:
		return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
	}
	var escaped strings.Builder
	for i := range len(s) {
		if strings.IndexByte(safe, s[i]) >= 0 {
			escaped.WriteByte(s[i])
		} else {
			fmt.Fprintf(&escaped, `\%03o`, s[i])
		}
	}
	return "$'" + escaped.String() + "'"
}
