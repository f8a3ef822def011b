package controller

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetsweep/fleetsweep/executor/result"
	v1 "github.com/fleetsweep/fleetsweep/fleet/api/v1"
	"github.com/fleetsweep/fleetsweep/fleet/report"
)

// Limits that keep a status and an event small, whatever the fleet's size.
const (
	maxListed       = 10
	maxMessageBytes = 800
)

// runResult sums up a run that has ended. It is much smaller than the report.
type runResult struct {
	at  time.Time
	err error
	// report is the name of the report that the rest comes from, if there is one.
	report  string
	stopped result.Cause
	tally   v1.Tally
	// pendingUndo has the report's bypasses that may still be in place, and earlierUndo those of earlier reports.
	pendingUndo, earlierUndo []v1.PendingUndo
	// newMembers were not selected by the run before.
	newMembers  []string
	underNotice []noticedMember
	// archived says that the report and its orphans are in the API server.
	archived bool

	// These leave out what a retry has only carried over.
	took                    time.Duration
	members                 []memberResult
	forcedOn                []string
	forcedObjects, bypasses int
}

type memberResult struct {
	outcome result.Outcome
	took    time.Duration
}

// resultOf sums up a report, of whose invocations the last few belong to the run.
func resultOf(name string, r *report.Report, invocations int) *runResult {
	res := &runResult{at: time.Now(), report: name, stopped: r.LastRun().Stopped, tally: tally(r), pendingUndo: pendingUndoOf(name, r)}
	runs, ours := r.Runs[max(0, len(r.Runs)-invocations):], map[string]bool{}
	res.took = r.LastRun().Finished.Sub(runs[0].Started)
	for _, run := range runs {
		ours[run.ID] = true
	}
	for i := range r.Clusters {
		member := &r.Clusters[i]
		if ours[member.Run] && !member.Started.IsZero() {
			res.members = append(res.members, memberResult{member.Outcome, member.Finished.Sub(member.Started)})
		}
		before := res.forcedObjects + res.bypasses
		for _, decision := range member.Decisions {
			if ours[decision.Run] && decision.Action == result.ActionForced {
				res.forcedObjects++
			} else if ours[decision.Run] && decision.Action == result.ActionBypassed {
				res.bypasses++
			}
		}
		if res.forcedObjects+res.bypasses > before {
			res.forcedOn = append(res.forcedOn, member.Name)
		}
	}
	return res
}

func tally(r *report.Report) v1.Tally {
	t := v1.Tally{Summary: map[result.Outcome]int32{}}
	for _, outcome := range result.Outcomes() {
		for i := range r.Clusters {
			if r.Clusters[i].Outcome == outcome {
				count(&t, &r.Clusters[i])
			}
		}
	}
	return t
}

func count(t *v1.Tally, member *result.Cluster) {
	t.Summary[member.Outcome]++
	if wasForced(member) {
		t.Forced++
	}
	if member.Outcome.Finished() {
		t.Finished++
		return
	}
	if t.Unfinished++; t.Unfinished <= maxListed {
		t.UnfinishedClusters = append(t.UnfinishedClusters,
			v1.UnfinishedCluster{Name: oneLine(member.Name), Outcome: member.Outcome, Reason: member.Reason, Message: inSweepTerms(member.Message)})
	}
}

func wasForced(member *result.Cluster) bool {
	return slices.ContainsFunc(member.Decisions, func(d result.Decision) bool { return d.Action == result.ActionForced })
}

// conclude makes the current run the last one.
func conclude(status *v1.SweepStatus, res *runResult) {
	run := status.CurrentRun
	status.CurrentRun, status.LastRun = nil, run
	run.Finished, run.Stopped, run.Report = &metav1.Time{Time: res.at}, res.stopped, res.report
	if res.report == "" && run.Continues != "" {
		run.Report = run.Continues // It is still the one to retry, and the tally is still its own.
	} else {
		status.Tally = res.tally
		for _, member := range res.underNotice {
			status.UnderNotice, status.NoticeEnds = status.UnderNotice+1, &metav1.Time{Time: member.Until}
		}
	}
	status.New, status.NewClusters = int32(len(res.newMembers)), nil //nolint:gosec // no fleet is that large
	for _, name := range res.newMembers[:min(len(res.newMembers), maxListed)] {
		status.NewClusters = append(status.NewClusters, oneLine(name))
	}
	trackUndo(status, run, res)
	if res.err != nil {
		run.Error = inSweepTerms(res.err.Error())
	} else if status.Unfinished == 0 {
		status.LastSuccess = run.Finished
	}
}

// describe says how the last run ended and, for a retry, what was asked.
func describe(status *v1.SweepStatus) string {
	var notice string
	if status.NoticeEnds != nil {
		notice = fmt.Sprintf("Members under notice: %d, the last until %s", status.UnderNotice, status.NoticeEnds.UTC().Format(time.RFC3339))
	}
	return sentences(describeOutcome(status), notice, oneLine(describeRequest(status.LastRun, maxListed)))
}

func describeOutcome(status *v1.SweepStatus) string {
	run := status.LastRun
	what := fmt.Sprintf("Run %d (%s mode)", run.Number, run.Mode)
	if run.Error != "" {
		return what + " failed: " + run.Error
	}
	var counts []string
	for _, outcome := range result.Outcomes() {
		if n := status.Summary[outcome]; n > 0 {
			counts = append(counts, fmt.Sprintf("%d %s", n, outcome))
		}
	}
	if len(counts) == 0 {
		return what + " selected no member"
	}
	if run.Stopped != "" {
		what += fmt.Sprintf(" was stopped (%s)", run.Stopped)
	}
	return what + ": " + strings.Join(counts, ", ")
}

// sentences joins those that are not empty.
func sentences(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ". ")
}

// listNames shows at most limit names, and counts the rest.
func listNames(names []string, limit int) string {
	list := printable(strings.Join(names[:min(len(names), limit)], ", "))
	if more := len(names) - limit; more > 0 {
		list += fmt.Sprintf(" and %d more", more)
	}
	return list
}

// oneLine bounds text that comes from a cluster or a user, and replaces control characters.
func oneLine(text string) string {
	if len(text) > maxMessageBytes {
		text = strings.ToValidUTF8(text[:maxMessageBytes], "") + "…"
	}
	return printable(text)
}

func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, text)
}
