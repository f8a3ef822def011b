package report

import (
	"fmt"
	"slices"
	"time"
)

// Backup says where a run saves what it deletes and changes. It is empty if the run ended with nothing to save.
type Backup struct {
	// File is the archive. One of the same name beside the report is used before it.
	File string `json:"file,omitempty"`
	// Key is the file of the private key, unless the archive is encrypted for recipients.
	Key string `json:"key,omitempty"`
	// Expires is when a later run may remove the archive.
	Expires time.Time `json:"expires,omitzero"`
}

// IsRestore reports whether the report is that of a restore, or of its plan.
func (r *Report) IsRestore() bool { return r.Restores != "" }

// RefuseRestore returns an error if the report is that of a restore, which no command continues.
func (r *Report) RefuseRestore() error {
	if r.IsRestore() {
		return fmt.Errorf("this is the report of a restore: to carry that out or finish it, restore %s again", r.Restores)
	}
	return nil
}

// HasBackup reports whether anything that the report's runs deleted or changed was saved.
func (r *Report) HasBackup() bool {
	for i := range r.Clusters {
		if len(r.Clusters[i].Backups) > 0 {
			return true
		}
	}
	return false
}

// AskedForBackup reports whether one of the report's runs was to save what it deleted.
func (r *Report) AskedForBackup() bool {
	return slices.ContainsFunc(r.Runs, func(run Run) bool { return run.Backup != nil })
}
