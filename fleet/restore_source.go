package fleet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"filippo.io/age"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fleetsweep/fleetsweep/executor/backup"
	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/fleet/report"
)

// Backups are what the runs of one report have saved. Close them when the restore is over.
type Backups struct {
	report    *report.Report
	path      string
	selection BackupSelection
	// members are those of the report that are to be restored, and parts has their parts, oldest first.
	members  []*result.Cluster
	parts    map[string][]backup.Part
	archives []*backup.Archive
	warnings []string
}

// BackupSelection narrows what is restored. The zero value is everything.
type BackupSelection struct {
	// Names are members of the report.
	Names  []string
	Filter backup.Filter
}

// OpenBackups opens the archives of the report at path, and of the runs that it retries. It reads them through, so
// that a wrong key or any damage shows before a cluster is touched.
func OpenBackups(ctx context.Context, r *report.Report, path string, keys backup.Keys, selection BackupSelection) (*Backups, error) {
	if err := r.RefuseRestore(); err != nil {
		return nil, err
	}
	if err := checkNames(r, selection.Names); err != nil {
		return nil, err
	}
	b, named := &Backups{report: r, path: path, selection: selection, parts: map[string][]backup.Part{}}, sets.New(selection.Names...)
	for i := range r.Clusters {
		if c := &r.Clusters[i]; len(named) == 0 || named.Has(c.Name) {
			b.members = append(b.members, c)
		}
	}
	if err := b.open(ctx, keys); err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}

// Close closes the archives.
func (b *Backups) Close() {
	for _, archive := range b.archives {
		_ = archive.Close()
	}
}

func (b *Backups) open(ctx context.Context, keys backup.Keys) (err error) {
	var identities []age.Identity
	for i := range b.report.Runs {
		run := &b.report.Runs[i]
		if run.NoBackup {
			b.warnings = append(b.warnings, fmt.Sprintf("run %s was made without a backup, so what it deleted cannot be restored", run.ID))
		}
		if run.Backup == nil || run.Backup.File == "" {
			continue
		}
		if identities == nil && b.report.HasBackup() {
			if identities, err = keys.Identities(); err != nil {
				return b.withKeysUsed(err, keys)
			}
			// A retry that was not given the keys of the first run has used the user's own.
			if own, err := (backup.Keys{}).Identities(); err == nil && keys.File != "" {
				identities = append(identities, own...)
			}
		}
		if err := b.add(run, identities); err != nil {
			return err
		}
	}

	b.members = slices.DeleteFunc(b.members, func(c *result.Cluster) bool { return len(b.parts[c.Name]) == 0 })
	if len(b.members) == 0 {
		return b.nothingSaved()
	}
	if err := b.verify(ctx); errors.Is(err, backup.ErrWrongKey) {
		file, _ := keys.KeyFile()
		return b.withKeysUsed(fmt.Errorf("%w than those in %s: name the file of the right private key with --backup-key", err, file), keys)
	} else if err != nil {
		return err
	}
	return b.checkFilter()
}

// withKeysUsed adds to an error which other key a run was given. A report is not trusted to choose the key itself.
func (b *Backups) withKeysUsed(err error, tried backup.Keys) error {
	file, _ := tried.KeyFile()
	for _, run := range b.report.Runs {
		if run.Backup != nil && run.Backup.Key != "" && run.Backup.Key != file {
			return fmt.Errorf("%w; run %s used %s", err, run.ID, run.Backup.Key)
		}
	}
	return err
}

func (b *Backups) add(run *report.Run, identities []age.Identity) error {
	beside := filepath.Join(filepath.Dir(b.path), filepath.Base(run.Backup.File))
	archive, err := backup.Open(beside, run.ID, identities)
	if errors.Is(err, fs.ErrNotExist) {
		archive, err = backup.Open(run.Backup.File, run.ID, identities)
	}
	switch missing := errors.Is(err, fs.ErrNotExist); {
	case missing && !slices.ContainsFunc(b.members, func(c *result.Cluster) bool { return c.Backups[run.ID] > 0 }):
		return nil
	case missing && run.Backup.Expires.Before(now()):
		b.warnings = append(b.warnings, fmt.Sprintf("the backup of run %s expired on %s and is gone, so what that run deleted cannot be restored",
			run.ID, run.Backup.Expires.Format(time.DateOnly)))
		return nil
	case missing:
		return fmt.Errorf("the backup %s is missing: put it beside the report, as %s", run.Backup.File, beside)
	case err != nil:
		return err
	}
	b.archives = append(b.archives, archive)
	for _, c := range b.members {
		parts, err := archive.Parts(c.Name, c.Backups[run.ID])
		if err != nil {
			return err
		}
		b.parts[c.Name] = append(b.parts[c.Name], parts...)
	}
	return nil
}

func (b *Backups) nothingSaved() error {
	switch {
	case len(b.warnings) > 0:
		return fmt.Errorf("there is nothing to restore: %s", b.warnings[0])
	case b.report.Mode == report.ModePlan:
		return fmt.Errorf("%s is a plan, which changed nothing: restore takes the report of a run", b.path)
	default:
		return errors.New("there is nothing to restore: the report has no backup of the selected members")
	}
}

func (b *Backups) verify(ctx context.Context) error {
	checks, checking := errgroup.WithContext(ctx)
	checks.SetLimit(runtime.GOMAXPROCS(0))
	for _, c := range b.members {
		if checking.Err() == nil {
			checks.Go(func() error { return backup.Verify(b.parts[c.Name]) })
		}
	}
	if err := checks.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}

// checkFilter refuses a filter that matches nothing, which is likely to be a typing error.
func (b *Backups) checkFilter() error {
	if !b.selection.Filter.IsSet() {
		return nil
	}
	for _, c := range b.members {
		if contents, err := b.load(c.Name); err != nil || len(contents) > 0 {
			return err
		}
	}
	return errors.New("no saved object matches the filters: `restore --dry-run` without them shows what was saved")
}

func (b *Backups) load(member string) ([]*backup.Contents, error) {
	return backup.Load(b.parts[member], &b.selection.Filter)
}

// Warnings say what the report's runs deleted that is not among the backups.
func (b *Backups) Warnings() []string { return b.warnings }

// WriteYAML writes what a restore would create, as a stream for kubectl. It contacts no cluster. The objects have to be
// of one cluster, since kubectl would create them all in one.
func (b *Backups) WriteYAML(w io.Writer, options backup.Options) error {
	var (
		only   *backup.Contents
		member string
	)
	for _, c := range b.members {
		contents, err := b.load(c.Name)
		switch {
		case err != nil:
			return err
		case len(contents) > 1:
			return fmt.Errorf("%s has saved objects on the hub and on the member: choose one with --on", c.Name)
		case len(contents) == 1 && only != nil:
			return fmt.Errorf("several members have saved objects, such as %s and %s: choose one with --cluster", member, c.Name)
		case len(contents) == 1:
			only, member = contents[0], c.Name
		}
	}
	if only == nil {
		return nil
	}
	return only.WriteYAML(w, options)
}
