package fleet

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"time"

	"github.com/rs/zerolog"

	"github.com/fleetsweep/fleetsweep/executor/backup"
	"github.com/fleetsweep/fleetsweep/fleet/report"
)

// BackupOptions say how a run saves what it deletes and changes. With the zero value it does, unless its policy says
// otherwise, for the user's own key.
type BackupOptions struct {
	// Enabled overrides the policy.
	Enabled *bool
	Keys    backup.Keys
	// Retention is how long the archive is kept. The default is backup.DefaultRetention.
	Retention time.Duration
	// Index, if set, is a folder of links to the user's archives. A run removes the expired ones that lie beside its
	// report, and those that are linked there.
	Index string
}

// Saves reports whether a run that follows an earlier report, which may be nil, saves what it deletes and changes.
// A retry saves if an earlier run did, so that a backup does not end halfway.
func (e *Engine) Saves(earlier *report.Report) bool {
	if enabled := e.Options.Backup.Enabled; enabled != nil {
		return *enabled
	}
	return !e.Policy.Saved().NoBackup || earlier != nil && earlier.AskedForBackup()
}

// openBackup prepares the run's archive, and notes it in the report before the journal begins. It makes no file.
func (s *sweep) openBackup() error {
	run, options := s.report.LastRun(), s.Options.Backup
	if s.report.Mode == report.ModePlan || s.report.IsRestore() {
		return nil
	}
	if run.NoBackup = !s.Saves(s.report); run.NoBackup {
		return nil
	}
	if err := options.Keys.Check(); err != nil {
		return err
	}
	path, err := filepath.Abs(backup.Path(s.Options.ReportPath, s.id))
	if err != nil {
		return err
	}
	run.Backup = &report.Backup{File: path, Expires: s.now.Add(cmp.Or(options.Retention, backup.DefaultRetention))}
	if len(options.Keys.Recipients) == 0 {
		run.Backup.Key, _ = options.Keys.KeyFile() // that fails the first member that has something to save
	}
	s.archive = backup.NewWriter(path, s.id, run.Backup.Expires, options.Keys)
	s.archive.Index = options.Index
	return nil
}

// saver returns what a member saves with, or nil if the run does not.
func (s *sweep) saver(member string) *backup.Saver {
	if s.archive == nil {
		return nil
	}
	return s.archive.Saver(member)
}

// closeBackup ends the run's archive, and removes those of earlier runs that have expired.
func (s *sweep) closeBackup(ctx context.Context) {
	if s.report.Mode == report.ModePlan || s.report.IsRestore() {
		return
	}
	if s.archive != nil && !s.archive.Close() {
		s.report.LastRun().Backup = &report.Backup{}
	}
	var err error
	if index := s.Options.Backup.Index; index != "" {
		err = backup.Prune(index, s.now)
	}
	if err = errors.Join(err, backup.Prune(filepath.Dir(s.Options.ReportPath), s.now)); err != nil {
		zerolog.Ctx(ctx).Warn().Err(err).Msg("Could not remove the backups that have expired.")
	}
}
