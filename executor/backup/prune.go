package backup

import (
	"archive/tar"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"
)

// DefaultRetention is how long an archive is kept.
const DefaultRetention = 30 * 24 * time.Hour

// linkName matches the names that link gives.
var linkName = regexp.MustCompile(`^\d{8}-\d{6}-\w+\` + Suffix + `$`)

// link notes a run's archive in a folder, where Prune finds it.
func link(folder, run, archive string) error {
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	return os.Symlink(archive, filepath.Join(folder, run+Suffix))
}

// Prune removes the archives in a folder, or linked there, that have expired. Each archive says when it expires, so a
// run with a short retention does not shorten that of another. Any other file stays.
func Prune(folder string, now time.Time) error {
	entries, err := os.ReadDir(folder)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name(), Suffix) {
			continue
		}
		path := filepath.Join(folder, entry.Name())
		switch target, linkErr := filepath.EvalSymlinks(path); {
		case errors.Is(linkErr, fs.ErrNotExist) && linkName.MatchString(entry.Name()):
			err = errors.Join(err, remove(path))
		case linkErr == nil && hasExpired(target, now):
			err = errors.Join(err, remove(target), remove(path))
		}
	}
	return err
}

func hasExpired(path string, now time.Time) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	h, err := readHeader(tar.NewReader(file))
	return err == nil && h.Expires.Before(now)
}

func remove(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
