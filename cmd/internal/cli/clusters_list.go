package cli

import (
	"io"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/fleetsweep/fleetsweep/cmd/internal/render"
	"github.com/fleetsweep/fleetsweep/fleet"
	"github.com/fleetsweep/fleetsweep/fleet/report"
)

// memberList is what the clusters command prints.
type memberList struct {
	APIVersion string         `json:"apiVersion"`
	Kind       string         `json:"kind"`
	Items      []listedMember `json:"items"`

	checked bool
	now     time.Time
}

type listedMember struct {
	Name    string            `json:"name"`
	Labels  map[string]string `json:"labels,omitempty"`
	Created time.Time         `json:"created,omitzero"`
	// Hub and Protected are what the inventory says. A check may find out more.
	Hub       bool          `json:"hub,omitempty"`
	Protected bool          `json:"protected,omitempty"`
	Check     *fleet.Health `json:"check,omitempty"`
}

func newMemberList(checked bool) *memberList {
	return &memberList{APIVersion: report.APIVersion, Kind: "MemberList", Items: []listedMember{}, checked: checked, now: time.Now()}
}

func (l *memberList) write(w io.Writer, options render.Options) error {
	if options.Format == render.FormatJSON || options.Format == render.FormatYAML {
		return render.Data(w, l, options.Format)
	}
	header := l.columns(options.Format)
	rows := make([][]string, len(l.Items))
	for i, m := range l.Items {
		cells := m.cells(l.now)
		for _, column := range header {
			rows[i] = append(rows[i], cells[strings.ToUpper(column)])
		}
	}
	return render.Table(w, header, rows, options)
}

func (l *memberList) columns(format render.Format) []string {
	switch {
	case format == render.FormatCSV && l.checked:
		return []string{"name", "created", "status", "reason", "server", "version", "id", "expires", "notes", "labels"}
	case format == render.FormatCSV:
		return []string{"name", "created", "notes", "labels"}
	case !l.checked:
		return []string{"NAME", "AGE", "NOTES", "LABELS"}
	case format == render.FormatTable:
		return []string{"NAME", "STATUS", "VERSION", "ID", "EXPIRES IN", "NOTES"}
	default:
		return []string{"NAME", "AGE", "STATUS", "SERVER", "VERSION", "ID", "EXPIRES", "NOTES", "LABELS"}
	}
}

// cells returns the member's text for every column.
func (m listedMember) cells(now time.Time) map[string]string {
	var h fleet.Health
	if m.Check != nil {
		h = *m.Check
	}
	notes := []string{h.Message}
	if m.Hub || h.Hub {
		notes = append(notes, "the hub")
	}
	if m.Protected || h.Protected {
		notes = append(notes, "protected")
	}
	if skew := time.Duration(h.ClockSkewSeconds) * time.Second; skew > 0 {
		notes = append(notes, "clock skew: "+duration.HumanDuration(skew)+" ahead of this machine")
	} else if skew < 0 {
		notes = append(notes, "clock skew: "+duration.HumanDuration(-skew)+" behind this machine")
	}
	if len(h.SameAs) > 0 {
		notes = append(notes, "same cluster as "+strings.Join(h.SameAs, ", "))
	}
	cells := map[string]string{
		"NAME": m.Name, "LABELS": labels.Set(m.Labels).String(),
		"STATUS": h.Status, "REASON": string(h.Reason), "SERVER": h.Server, "VERSION": h.Version, "ID": string(h.ID),
		"NOTES": strings.Join(slices.DeleteFunc(notes, func(note string) bool { return note == "" }), "; "),
	}
	if !m.Created.IsZero() {
		cells["CREATED"], cells["AGE"] = m.Created.Format(time.RFC3339), duration.HumanDuration(max(0, now.Sub(m.Created)))
	}
	if !h.Expires.IsZero() {
		cells["EXPIRES"], cells["EXPIRES IN"] = h.Expires.Format(time.RFC3339), "expired"
		if h.Expires.After(now) {
			cells["EXPIRES IN"] = duration.HumanDuration(h.Expires.Sub(now))
		}
	}
	return cells
}
