package controller

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/fleet/report"
)

// latestLink leads to the report of the last run that ended.
const latestLink = "latest.json"

// folder holds one Sweep's reports and journals. Their names sort by age.
type folder string

func reportName(now time.Time, number int64) string {
	return fmt.Sprintf("%s-%d.json", now.UTC().Format("20060102T150405.000Z"), number)
}

// path stays within the folder, because names come from a Sweep's status.
func (f folder) path(name string) string { return filepath.Join(string(f), filepath.Base(name)) }

// has reports whether there is a report of this name, or its journal.
func (f folder) has(name string) bool {
	return name != "" && slices.ContainsFunc([]string{name, report.JournalPath(name)}, func(file string) bool {
		_, err := os.Stat(f.path(file))
		return !errors.Is(err, fs.ErrNotExist)
	})
}

// settle makes a report the latest, and removes all but the newest history.
func (f folder) settle(latest string, history int) error {
	return errors.Join(f.link(latest), f.prune(latest, history))
}

func (f folder) link(name string) error {
	if _, err := os.Stat(f.path(name)); err != nil {
		return err // There is only a journal, which is not read through a link of this name.
	}
	temporary := f.path("." + latestLink)
	_ = os.Remove(temporary) // left by a hub that was killed here
	if err := os.Symlink(filepath.Base(name), temporary); err != nil {
		return err
	}
	return os.Rename(temporary, f.path(latestLink))
}

func (f folder) prune(latest string, history int) error {
	entries, err := os.ReadDir(string(f))
	if err != nil {
		return err
	}
	ours := regexp.MustCompile(`^(\d{8}T[\d.]+Z-\d+\.json)(\.journal)?$`)
	var older []string
	for _, entry := range entries {
		if match := ours.FindStringSubmatch(entry.Name()); match != nil && match[1] != latest {
			older = append(older, match[1])
		}
	}
	older = slices.Compact(older)
	var errs []error
	for _, name := range older[:max(0, len(older)-max(0, history-1))] {
		errs = append(errs, removeUnlessNeeded(f.path(name)))
	}
	return errors.Join(errs...)
}

// removeUnlessNeeded keeps a report that holds an undo that is still to be done, or that cannot be seen not to.
func removeUnlessNeeded(path string) error {
	if report.InProgress(path) {
		return nil
	}
	old, err := report.Load(path)
	if err != nil {
		return fmt.Errorf("kept a report that cannot be read: %w", err)
	}
	if slices.ContainsFunc(old.Clusters, func(c result.Cluster) bool { return c.NeedsUndo() }) {
		return nil
	}
	return removeReport(path)
}

func removeReport(path string) error {
	for _, file := range []string{report.JournalPath(path), path} {
		if err := os.Remove(file); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
