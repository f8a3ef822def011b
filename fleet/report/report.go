// Package report holds the one file that serves as plan, result and input to a retry, and the journal
// that it is built from while a run is under way.
package report

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/inventory"
	"github.com/fleetsweep/fleetsweep/policies"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// The type of a report.
const (
	APIVersion = "fleetsweep.io/v1"
	Kind       = "Report"
)

// Mode says whether a report is of what would happen, or of what did.
type Mode string

// The modes.
const (
	ModePlan Mode = "plan"
	ModeRun  Mode = "run"
)

// Pin is how much of a plan binds the run that applies it.
type Pin string

// The kinds of pinning.
const (
	// PinObjects allows only the planned objects to be touched.
	PinObjects Pin = "objects"
	// PinClusters fixes the members' IDs, the policy and its parameters, but not the objects.
	PinClusters Pin = "clusters"
)

// Report records a teardown, with all of its runs. It holds no credential, manifest body or Secret data.
type Report struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Mode       Mode   `json:"mode"`
	// Pin is empty for a run that no plan preceded.
	Pin     Pin     `json:"pin,omitempty"`
	Summary Summary `json:"summary"`
	// Warnings concern the fleet as a whole, such as a targeted kind that no member serves.
	Warnings []string `json:"warnings,omitempty"`

	Policy    policies.Saved      `json:"policy"`
	Inventory inventory.Settings  `json:"inventory"`
	Selection inventory.Selection `json:"selection"`
	// HubID is the UID of the hub's kube-system namespace. It is empty where there is no hub.
	HubID types.UID `json:"hubID,omitempty"`
	// Restores is set in the report of a restore. It is the path of the report whose runs are undone.
	Restores string `json:"restores,omitempty"`

	// Runs lists every invocation that went into the report, oldest first. There is at least one.
	Runs []Run `json:"runs"`

	// Clusters is sorted by name.
	Clusters []result.Cluster `json:"clusters"`
}

// Summary counts members by outcome.
type Summary map[result.Outcome]int

// Run is one invocation.
type Run struct {
	ID string `json:"id"`
	// Command is plan, run, apply, retry or restore.
	Command string `json:"command"`
	// Caller is the identity on the hub or, without a hub, the local user.
	Caller string `json:"caller,omitempty"`
	Reason string `json:"reason,omitempty"`
	// Digest is that of the plan that was applied.
	Digest string `json:"digest,omitempty"`
	// Clusters are the members to which that plan was narrowed, if it was.
	Clusters []string       `json:"clusters,omitempty"`
	DryRun   bool           `json:"dryRun,omitempty"`
	Force    bool           `json:"force,omitempty"`
	Wait     *step.Duration `json:"wait,omitempty"`
	Brakes   Brakes         `json:"brakes,omitzero"`
	Started  time.Time      `json:"started"`
	// Finished is zero if the run was killed, or is still under way.
	Finished time.Time `json:"finished,omitzero"`
	// Backup is set if the run saves what it deletes, and NoBackup if it may write and does not. A plan has neither.
	Backup   *Backup `json:"backup,omitempty"`
	NoBackup bool    `json:"noBackup,omitempty"`
	// Stopped says what ended the run early.
	Stopped result.Cause `json:"stopped,omitempty"`
}

// Brakes are the limits that an invocation was given, written as for the flags of these names.
// A retry does not inherit them. They are recorded for the commands that are suggested next.
type Brakes struct {
	MaxClusters int            `json:"maxClusters,omitempty"`
	MaxObjects  int            `json:"maxObjects,omitempty"`
	Waves       string         `json:"waves,omitempty"`
	MaxFailures string         `json:"maxFailures,omitempty"`
	MaxOpen     int            `json:"maxOpen,omitempty"`
	Timeout     *step.Duration `json:"timeout,omitempty"`
}

// LatestBrakes returns each brake as the newest invocation that had it set it.
func (r *Report) LatestBrakes() (latest Brakes) {
	for i := range r.Runs {
		b := &r.Runs[i].Brakes
		latest = Brakes{
			MaxClusters: cmp.Or(b.MaxClusters, latest.MaxClusters),
			MaxObjects:  cmp.Or(b.MaxObjects, latest.MaxObjects),
			Waves:       cmp.Or(b.Waves, latest.Waves),
			MaxFailures: cmp.Or(b.MaxFailures, latest.MaxFailures),
			MaxOpen:     cmp.Or(b.MaxOpen, latest.MaxOpen),
			Timeout:     cmp.Or(b.Timeout, latest.Timeout),
		}
	}
	return latest
}

// LastRun returns the newest invocation.
func (r *Report) LastRun() *Run { return &r.Runs[len(r.Runs)-1] }

// Summarize counts the members again.
func (r *Report) Summarize() {
	r.Summary = Summary{}
	for i := range r.Clusters {
		r.Summary[r.Clusters[i].Outcome]++
	}
}

// Unfinished counts the members that a retry would work on.
func (s Summary) Unfinished() int {
	var n int
	for outcome, count := range s {
		if !outcome.Finished() {
			n += count
		}
	}
	return n
}
