package backup

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"filippo.io/age"
	"golang.org/x/sync/semaphore"
)

// readAheadSize bounds the bodies that all members of a run hold before their turn to be saved.
const readAheadSize = 16 << 20

// Writer writes the archive of one run. It makes no file, and no key, before there is something to save. After its
// first error it takes nothing more, so only its last part can be torn. It is safe for concurrent use.
type Writer struct {
	// Index, if set, is a folder that gets a link to the archive, for Prune.
	Index string

	path   string
	header header
	keys   Keys
	room   *semaphore.Weighted

	mu         sync.Mutex
	file       *os.File
	entries    *tar.Writer
	compressor *gzip.Writer
	recipients []age.Recipient
	err        error
}

// NewWriter prepares an archive at path, which Prune removes once it expires.
func NewWriter(path, run string, expires time.Time, keys Keys) *Writer {
	return &Writer{path: path, header: header{Version: formatVersion, Run: run, Expires: expires}, keys: keys, room: semaphore.NewWeighted(readAheadSize)}
}

// Close ends the archive, and reports whether there is one. All that was committed is on disk already.
func (w *Writer) Close() (exists bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.file == nil {
		return false
	}
	if w.err == nil {
		_ = w.entries.Close()
	}
	_ = w.file.Close()
	w.err = os.ErrClosed
	return true
}

func (w *Writer) create(ctx context.Context) (err error) {
	if w.recipients, err = w.keys.recipients(ctx, filepath.Dir(w.path)); err != nil {
		return err
	}
	if w.file, err = os.OpenFile(w.path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); err != nil {
		return err
	}
	if syncFolderOf(w.path); w.Index != "" {
		_ = link(w.Index, w.header.Run, w.path) // without it, the archive is still found in its own folder
	}
	w.entries = tar.NewWriter(w.file)
	if w.compressor, err = gzip.NewWriterLevel(nil, gzip.BestSpeed); err != nil {
		return err
	}
	data, err := json.Marshal(w.header)
	if err != nil {
		return err
	}
	return w.addEntry(headerName, data)
}

func (w *Writer) addEntry(name string, data []byte) error {
	if err := w.entries.WriteHeader(&tar.Header{Name: name, Mode: 0o600, Size: int64(len(data)), ModTime: time.Now()}); err != nil {
		return err
	}
	_, err := w.entries.Write(data)
	return cmp.Or(err, w.entries.Flush())
}

func (w *Writer) addPart(ctx context.Context, name string, records []byte) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.err == nil && w.file == nil {
		w.err = w.create(ctx)
	}
	var sealed []byte
	if w.err == nil {
		sealed, w.err = w.seal(records)
	}
	if w.err == nil {
		w.err = w.addEntry(name, sealed)
	}
	return w.err
}

func (w *Writer) seal(records []byte) ([]byte, error) {
	var sealed bytes.Buffer
	encryptor, err := age.Encrypt(&sealed, w.recipients...)
	if err != nil {
		return nil, err
	}
	w.compressor.Reset(encryptor)
	_, err = w.compressor.Write(records)
	err = errors.Join(err, w.compressor.Close(), encryptor.Close())
	return sealed.Bytes(), err
}

// sync runs without the lock, so that other members can add their parts meanwhile.
func (w *Writer) sync() error {
	err := w.file.Sync()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.err = cmp.Or(w.err, err)
	return w.err
}

// Saver adds one member's records to an archive. It holds at most one part in memory, and is safe for concurrent use.
type Saver struct {
	writer *Writer
	member string

	mu             sync.Mutex
	pending        bytes.Buffer
	parts, durable int
	err            error
}

// Saver returns the saver of a member. A run has one for each.
func (w *Writer) Saver(member string) *Saver { return &Saver{writer: w, member: member} }

// Reserve reports whether the run has room to hold a body that is to be added later. Release gives the room back.
func (s *Saver) Reserve(size int) bool { return s.writer.room.TryAcquire(int64(size)) }

// Release undoes Reserve.
func (s *Saver) Release(size int) { s.writer.room.Release(int64(size)) }

// Add adds a record. It is not safe from a crash before Commit returns.
func (s *Saver) Add(ctx context.Context, record *Record) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err == nil {
		s.err = json.MarshalWrite(&s.pending, record)
		s.pending.WriteByte('\n')
	}
	if s.pending.Len() >= partSize {
		s.flush(ctx)
	}
	return s.err
}

// Commit returns once all records are on disk, with the number of parts that the member has there.
func (s *Saver) Commit(ctx context.Context) (parts int, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.flush(ctx)
	s.pending = bytes.Buffer{} // the member may now wait for minutes
	if s.err == nil && s.durable < s.parts {
		if s.err = s.writer.sync(); s.err == nil {
			s.durable = s.parts
		}
	}
	return s.durable, s.err
}

func (s *Saver) flush(ctx context.Context) {
	if s.err == nil && s.pending.Len() > 0 {
		s.parts++
		s.err = s.writer.addPart(ctx, fmt.Sprintf("%s/%06d.jsonl.gz.age", folderOf(s.member), s.parts), s.pending.Bytes())
	}
	s.pending.Reset()
}

// syncFolderOf makes a file's name durable, on the systems that can.
func syncFolderOf(path string) {
	if folder, err := os.Open(filepath.Dir(path)); err == nil {
		_ = folder.Sync()
		_ = folder.Close()
	}
}
