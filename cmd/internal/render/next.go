package render

import (
	"cmp"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/fleet/report"
)

// suggestion is a command that is ready to paste into a shell.
type suggestion struct{ Label, Command string }

// lookCommands show more of the report.
func (v *view) lookCommands() []suggestion {
	if v.ReportPath == "" {
		return nil
	}
	look := append([]suggestion{v.suggest("Details", "report")}, v.undoCommands()...)
	if v.isPlan() {
		look = []suggestion{v.suggest("Details", "report", "-o", "wide")}
	}
	if v.left.count(statusForced)+v.left.count(statusReleased)+v.left.count(statusRemains)+v.left.unseen() > 0 {
		look = append(look, v.orphanCommand()...)
	}
	return look
}

// orphanCommand prints the list of what is left behind.
func (v *view) orphanCommand() []suggestion {
	if v.ReportPath == "" {
		return nil
	}
	return []suggestion{v.suggest("Left behind", "report", "--left-behind", "-o", "csv")}
}

// nextCommands carry the job on, with the brakes that it had. The last is the one to run, and forces only where a
// plan was made with force.
func (v *view) nextCommands() []suggestion {
	r, run := v.whole, v.whole.LastRun()
	if v.ReportPath == "" || r.IsRestore() {
		return nil
	}
	brakes := brakeFlags(r.LatestBrakes())
	var flags []string
	var others []suggestion
	verb := "retry"
	switch {
	case v.isPlan() && r.Summary[result.Planned] > 0 && !run.Finished.IsZero():
		verb, flags = "apply", []string{"--digest", v.digest()}
		if r.Summary.Unfinished() > 0 { // apply would leave those members alone
			others = append(others, v.suggest("Plan rest", "retry", brakes...))
		}
		if run.Wait != nil {
			flags = append(flags, "--wait", run.Wait.String())
		}
		if run.Force {
			return append(others, v.suggest("Next", verb, slices.Concat(flags, brakes, []string{"--force"})...))
		}
	case r.Summary.Unfinished() == 0:
		return nil
	case v.isPlan():
		return []suggestion{v.suggest("Next", verb, brakes...)}
	case len(v.bypassed) == 0 && !slices.ContainsFunc(r.Clusters, retryCanFinish):
		return []suggestion{v.suggest("Next", verb, append(brakes, "--dry-run")...)}
	case run.Wait != nil && !run.Force: // a wait that was cut for force is too short for an operator
		flags = []string{"--wait", run.Wait.String()}
	}
	flags = append(flags, brakes...)
	if names, all := v.membersToForce(); len(names) > 0 {
		label := "To force"
		if len(names) < all {
			label += fmt.Sprintf(" %d of %s", len(names), number(all))
		}
		force := []string{"--cluster", shellQuote(strings.Join(names, ",")), "--force"}
		others = append(others, v.suggest(label, verb, slices.Concat(flags, force)...))
	}
	return append(others, v.suggest("Next", verb, flags...))
}

// maxNamesLength keeps the command that forces members short enough to read before it is run.
const maxNamesLength = 200

// membersToForce returns the first names of the shown members that force would free, and how many there are in all.
func (v *view) membersToForce() (names []string, all int) {
	var length int
	for _, name := range v.forcing.members {
		if !fitsClusterFlag(name) {
			continue
		}
		if length += len(name) + 1; len(names) == 0 || length <= maxNamesLength {
			names = append(names, name)
		}
	}
	return names, len(v.forcing.members)
}

// fitsClusterFlag is false for a name that --cluster would read as that of other members.
func fitsClusterFlag(name string) bool {
	return !strings.Contains(name, ",") && strings.TrimSpace(name) == name
}

func brakeFlags(b report.Brakes) (flags []string) {
	for _, flag := range []struct{ name, value string }{
		{"--max-clusters", strconv.Itoa(b.MaxClusters)},
		{"--max-objects", strconv.Itoa(b.MaxObjects)},
		{"--waves", b.Waves},
		{"--max-failures", b.MaxFailures},
		{"--max-open", strconv.Itoa(b.MaxOpen)},
	} {
		if flag.value != "" && flag.value != "0" {
			flags = append(flags, flag.name, shellQuote(flag.value))
		}
	}
	if b.Timeout != nil {
		flags = append(flags, "--timeout", b.Timeout.String())
	}
	return flags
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
	return !c.Outcome.Finished() && c.Reason != result.CauseUnplanned && c.Reason != result.CauseNotApproved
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
