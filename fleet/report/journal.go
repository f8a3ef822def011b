package report

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	jsonv2 "encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/gofrs/flock"

	"github.com/fleetsweep/fleetsweep/executor/result"
)

const journalSuffix = ".journal"

// JournalPath returns where the events of the report at path go while its run is under way.
func JournalPath(path string) string { return strings.TrimSuffix(path, journalSuffix) + journalSuffix }

// InProgress reports whether a live process is still writing the report at path.
func InProgress(path string) bool {
	lock := flock.New(JournalPath(path), flock.SetFlag(os.O_RDONLY))
	defer func() { _ = lock.Close() }()
	free, err := lock.TryRLock()
	return err == nil && !free
}

// Journal is the write-ahead log of a run: the report as it began, then a line for each event. After its
// first error it writes nothing more, so only its last line can be incomplete. It is safe for concurrent use.
type Journal struct {
	path string
	file *os.File
	lock *flock.Flock

	mu      sync.Mutex
	out     *bufio.Writer
	written int
	err     error

	syncMu sync.Mutex
	synced int
}

// Begin starts the journal of a new report.
func Begin(path string, start *Report) (*Journal, error) {
	if strings.HasSuffix(path, journalSuffix) {
		return nil, fmt.Errorf("%s: a report's name must not end in %s", path, journalSuffix)
	}
	if err := errors.Join(refuseExisting(path), refuseExisting(JournalPath(path))); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(JournalPath(path), os.O_WRONLY|os.O_CREATE|os.O_EXCL|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	j := &Journal{path: path, file: file, out: bufio.NewWriterSize(file, 1<<16), lock: flock.New(file.Name(), flock.SetFlag(os.O_WRONLY))}
	if _, err = appendLine(j, start); err == nil {
		err = j.lock.Lock()
	}
	if err != nil {
		return nil, errors.Join(err, file.Close(), os.Remove(file.Name()))
	}
	return j, nil
}

// Append adds an event that may be lost in a power cut.
func (j *Journal) Append(e result.Event) error {
	_, err := appendLine(j, e)
	return err
}

// Commit adds an event, and returns once it is on disk. Concurrent commits share one fsync.
func (j *Journal) Commit(e result.Event) error {
	line, err := appendLine(j, e)
	if err != nil {
		return err
	}
	j.syncMu.Lock()
	defer j.syncMu.Unlock()
	if j.synced >= line {
		return nil
	}
	j.mu.Lock()
	written, err := j.written, j.err
	j.mu.Unlock()
	if err == nil {
		err = j.file.Sync()
	}
	if err != nil {
		j.mu.Lock()
		defer j.mu.Unlock()
		j.err = err
		return err
	}
	if j.synced == 0 {
		syncFolderOf(j.path)
	}
	j.synced = written
	return nil
}

func appendLine[T any](j *Journal, entry T) (line int, _ error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.err == nil {
		// The line is streamed, since it may list all of a member's objects.
		j.err = jsonv2.MarshalWrite(j.out, entry, json.DefaultOptionsV1())
	}
	if j.err == nil {
		j.err = cmp.Or(j.out.WriteByte('\n'), j.out.Flush())
		j.written++
	}
	return j.written, j.err
}

// Finish saves the report in the journal's place. If it cannot, the journal stays, and Load reads that.
func (j *Journal) Finish(r *Packed) error {
	err := r.Save(j.path)
	_ = j.file.Close() // what had to be on disk was committed
	_ = j.lock.Close()
	if err != nil {
		return fmt.Errorf("the report could not be saved, so %s stays for report and retry to read: %w", j.file.Name(), err)
	}
	return os.Remove(j.file.Name())
}

// replay rebuilds a report from a journal. A last line that has no end was never committed.
func replay(from io.Reader) (*Report, error) {
	in := newInput(from)
	r, err := in.report()
	if err != nil {
		return nil, err
	}
	ledgers := make(map[string]*result.Ledger, len(r.Clusters))
	for i := range r.Clusters {
		ledgers[r.Clusters[i].Name] = result.NewLedger(r.Clusters[i])
	}
	number := in.line(0)
	events := bufio.NewReader(in.rest())
	for last := false; !last; number++ {
		line, err := events.ReadBytes('\n')
		if last = errors.Is(err, io.EOF); err != nil && !last {
			return nil, err
		}
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		var e result.Event
		if err := jsonv2.Unmarshal(line, &e, strictly); err != nil && last {
			break
		} else if err != nil {
			return nil, fmt.Errorf("line %d is damaged, and may have held a force decision: %w", number, err)
		}
		ledger, ok := ledgers[e.Cluster]
		if !ok || e.Replace != nil && e.Replace.Name != e.Cluster {
			return nil, fmt.Errorf("line %d is about a member that is not part of the run", number)
		}
		ledger.Apply(e)
	}
	for i := range r.Clusters {
		r.Clusters[i] = ledgers[r.Clusters[i].Name].Cluster()
	}
	return r, r.check()
}
