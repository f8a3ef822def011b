package controller

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"time"

	"github.com/rs/zerolog"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetsweep/fleetsweep/executor/result"
	v1 "github.com/fleetsweep/fleetsweep/fleet/api/v1"
	"github.com/fleetsweep/fleetsweep/fleet/report"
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
			m, added = selectedMember{Run: run, Since: began}, append(added, c.Name)
		}
		if c.EntryUID != "" {
			m.EntryUID = c.EntryUID
		}
		members[c.Name] = m
	}
	s.Members = members
	return added
}
