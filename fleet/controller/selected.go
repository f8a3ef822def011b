package controller

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/rs/zerolog"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetsweep/fleetsweep/executor/result"
	v1 "github.com/fleetsweep/fleetsweep/fleet/api/v1"
	"github.com/fleetsweep/fleetsweep/fleet/report"
	"github.com/fleetsweep/fleetsweep/inventory"
)

const selectedFile = ".selected.json"

// selected remembers the members of a Sweep's last report, and since when each has been selected without a break.
// If it is lost, every member is new.
type selected struct {
	// Sweep tells this Sweep from an earlier one of the same name.
	Sweep   types.UID                 `json:"sweep"`
	Members map[string]selectedMember `json:"members"`
}

type selectedMember struct {
	// EntryUID is that of its inventory object. It is empty if no run has read that yet.
	EntryUID types.UID `json:"entryUID,omitempty"`
	// Run is the number of the first run that selected it, and Since is when that began.
	Run   int64     `json:"run"`
	Since time.Time `json:"since"`
	// Swept says that a run has carried the policy out on it, so that a notice would come too late.
	Swept bool `json:"swept,omitempty"`
}

// noticedMember is a member under notice.
type noticedMember struct {
	Name  string    `json:"name"`
	Until time.Time `json:"until"`
}

func loadSelected(ctx context.Context, reports folder, sweep *v1.Sweep) *selected {
	var stored selected
	content, err := os.ReadFile(reports.path(selectedFile))
	if err == nil {
		err = json.Unmarshal(content, &stored)
	}
	s := &selected{Sweep: sweep.UID}
	switch last := sweep.Status.LastRun; {
	case err == nil && stored.Sweep == sweep.UID:
		return &stored
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		zerolog.Ctx(ctx).Warn().Err(err).Msg("cannot read which members were selected before, so all count as new")
	case last != nil && last.Report != "":
		if previous, err := report.Load(reports.path(last.Report)); err == nil {
			s.update(previous, last.Number, last.Started.Time)
		}
	}
	return s
}

func (s *selected) save(reports folder) error {
	content, err := json.Marshal(s)
	if err != nil {
		return err
	}
	return reports.write(selectedFile, content)
}

// find does not take a member for an earlier one of the same name.
func (s *selected) find(name string, entryUID types.UID) (selectedMember, bool) {
	m, found := s.Members[name]
	return m, found && (m.EntryUID == "" || entryUID == "" || m.EntryUID == entryUID)
}

// noticeUntil returns the engine's test for a run that began at the given time.
func (s *selected) noticeUntil(notice time.Duration, began time.Time) func(inventory.Member) time.Time {
	return func(m inventory.Member) time.Time {
		switch known, found := s.find(m.Name, m.Record.UID); {
		case !found:
			return began.Add(notice)
		case known.Swept:
			return time.Time{}
		default:
			return known.Since.Add(notice)
		}
	}
}

// underNotice returns the members that a report only planned, by the time at which their notice ends.
func (s *selected) underNotice(r *report.Report, notice time.Duration) (members []noticedMember) {
	for i := range r.Clusters {
		if m, found := s.Members[r.Clusters[i].Name]; found && r.Clusters[i].UnderNotice() {
			members = append(members, noticedMember{Name: r.Clusters[i].Name, Until: m.Since.Add(notice).UTC()})
		}
	}
	slices.SortStableFunc(members, func(a, b noticedMember) int { return a.Until.Compare(b.Until) })
	return members
}

// update takes the members from a run's report, and returns those that are new. It may be repeated for one run.
func (s *selected) update(r *report.Report, run int64, began time.Time) (added []string) {
	members := make(map[string]selectedMember, len(r.Clusters))
	for i := range r.Clusters {
		c := &r.Clusters[i]
		if c.Outcome == result.Skipped {
			continue
		}
		m, found := s.find(c.Name, c.EntryUID)
		if !found || m.Run == run {
			// Whole seconds, so that a notice of a day has ended by the same tick of the next day.
			m, added = selectedMember{Run: run, Since: began.Truncate(time.Second)}, append(added, c.Name)
		}
		if c.EntryUID != "" {
			m.EntryUID = c.EntryUID
		}
		if r.Mode == report.ModeRun && !c.UnderNotice() && (c.Outcome.Finished() || c.Outcome == result.Stuck) {
			m.Swept = true
		}
		members[c.Name] = m
	}
	s.Members = members
	return added
}
