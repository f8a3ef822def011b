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

// ending is what a run came to. It is much smaller than the report.
type ending struct {
	at  time.Time
	err error
	// report is the name of the report that the rest comes from, if there is one.
	report  string
	stopped result.Cause
	tally   v1.Tally
	// pendingUndo has the report's bypasses that may be in place, and undone those of earlier reports that are not.
	pendingUndo, undone []v1.PendingUndo

	// These leave out what a retry has only carried over.
	took                    time.Duration
	settled                 []settledMember
	forcedOn                []string
	forcedObjects, bypasses int
}

type settledMember struct {
	outcome result.Outcome
	took    time.Duration
}

// endingOf sums up a report, of whose invocations the last few belong to the run.
func endingOf(name string, r *report.Report, invocations int) *ending {
	e := &ending{at: time.Now(), report: name, stopped: r.LastRun().Stopped, tally: tally(r)}
	runs, ours := r.Runs[max(0, len(r.Runs)-invocations):], map[string]bool{}
	e.took = r.LastRun().Finished.Sub(runs[0].Started)
	for _, run := range runs {
		ours[run.ID] = true
	}
	for i := range r.Clusters {
		member := &r.Clusters[i]
		if ours[member.Run] && !member.Started.IsZero() {
			e.settled = append(e.settled, settledMember{member.Outcome, member.Finished.Sub(member.Started)})
		}
		if member.NeedsUndo() {
			e.pendingUndo = append(e.pendingUndo, v1.PendingUndo{Cluster: member.Name, Report: name})
		}
		before := e.forcedObjects + e.bypasses
		for _, decision := range member.Decisions {
			if ours[decision.Run] && decision.Action == result.ActionForced {
				e.forcedObjects++
			} else if ours[decision.Run] && decision.Action == result.ActionBypassed {
				e.bypasses++
			}
		}
		if e.forcedObjects+e.bypasses > before {
			e.forcedOn = append(e.forcedOn, member.Name)
		}
	}
	return e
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
	if slices.ContainsFunc(member.Decisions, func(d result.Decision) bool { return d.Action == result.ActionForced }) {
		t.Forced++
	}
	if member.Outcome.Finished() {
		t.Finished++
		return
	}
	if t.Unfinished++; t.Unfinished <= maxListed {
		t.UnfinishedClusters = append(t.UnfinishedClusters,
			v1.UnfinishedCluster{Name: oneLine(member.Name), Outcome: member.Outcome, Reason: member.Reason, Message: oneLine(member.Message)})
	}
}

// conclude makes the current run the last one.
func conclude(status *v1.SweepStatus, e *ending) {
	run := status.CurrentRun
	status.CurrentRun, status.LastRun = nil, run
	run.Finished, run.Stopped, run.Report = &metav1.Time{Time: e.at}, e.stopped, e.report
	if e.report == "" && run.Continues != "" {
		run.Report = run.Continues // It is still the one to retry, and the tally is still its own.
	} else {
		status.Tally = e.tally
	}
	trackUndo(status, run, e)
	if e.err != nil {
		run.Error = oneLine(e.err.Error())
	} else if status.Unfinished == 0 {
		status.LastSuccess = run.Finished
	}
}

// describe says in one sentence how the last run ended.
func describe(status *v1.SweepStatus) string {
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

// oneLine bounds text that comes from a cluster or a user, and takes out what a terminal would act on.
func oneLine(text string) string {
	if len(text) > maxMessageBytes {
		text = strings.ToValidUTF8(text[:maxMessageBytes], "") + "…"
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, text)
}
