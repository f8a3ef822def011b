package controller

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fleetsweep/fleetsweep/fleet/report"
)

// latestLink leads to the report of the last run that ended.
const latestLink = "latest.json"

// folder holds one Sweep's reports and journals. Their names sort by age.
type folder string

var reportFile = regexp.MustCompile(`^(\d{8}T[\d.]+Z-(\d+)\.json)(\.journal)?$`)

func reportName(now time.Time, number int64) string {
	return fmt.Sprintf("%s-%d.json", now.UTC().Format("20060102T150405.000Z"), number)
}

// runNumber returns the number in a report's name, or 0.
func runNumber(name string) int64 {
	number, _ := strconv.ParseInt(reportFile.ReplaceAllString(name, "$2"), 10, 64)
	return number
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

// list returns the names of the reports, oldest first. A journal stands for its report.
func (f folder) list() (names []string, _ error) {
	entries, err := os.ReadDir(string(f))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if match := reportFile.FindStringSubmatch(entry.Name()); match != nil {
			names = append(names, match[1])
		}
	}
	return slices.Compact(names), err
}

// copyTo writes a report as JSON, even if there is only its journal.
func (f folder) copyTo(w io.Writer, name string) error {
	file, err := os.Open(f.path(name))
	if err == nil {
		defer file.Close()
		_, err = io.Copy(w, file)
		return err
	}
	replayed, err := report.Load(f.path(name))
	if err != nil {
		return err
	}
	return replayed.Encode(w)
}

// link makes a report the latest.
func (f folder) link(name string) error {
	if _, err := os.Stat(f.path(name)); err != nil {
		return err // There is only a journal, which is not read through a link of this name.
	}
	return f.replace(latestLink, func(temporary string) error { return os.Symlink(filepath.Base(name), temporary) })
}

// write writes a file whole, or not at all.
func (f folder) write(name string, content []byte) error {
	return f.replace(name, func(temporary string) error { return os.WriteFile(temporary, content, 0o600) })
}

func (f folder) replace(name string, create func(temporary string) error) error {
	temporary := f.path(".new")
	_ = os.Remove(temporary) // left by a controller that was killed here
	if err := create(temporary); err != nil {
		return err
	}
	return os.Rename(temporary, f.path(name))
}

// orphansFile lists the keys of a report's orphans. It is written once they are all in OrphanRecords.
func orphansFile(name string) string { return "." + name + ".orphans" }

func (f folder) recordedOrphans(name string) (keys []string, recorded bool) {
	content, err := os.ReadFile(f.path(orphansFile(name)))
	return strings.Fields(string(content)), err == nil
}

func (f folder) setRecordedOrphans(name string, keys []string) error {
	return f.write(orphansFile(name), []byte(strings.Join(keys, "\n")))
}

// prune removes the reports beyond the history, apart from those that are needed or whose orphans are not recorded.
func (f folder) prune(latest string, history int, needed sets.Set[string]) error {
	older, err := f.list()
	older = slices.DeleteFunc(older, func(name string) bool { return name == latest })
	for _, name := range older[:max(0, len(older)-max(0, history-1))] {
		if _, recorded := f.recordedOrphans(name); recorded && !needed.Has(name) {
			err = errors.Join(err, f.remove(name))
		}
	}
	return err
}

// remove removes a report with the files that belong to it.
func (f folder) remove(name string) error {
	for _, file := range []string{report.JournalPath(name), name, orphansFile(name)} {
		if err := os.Remove(f.path(file)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
