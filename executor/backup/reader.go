package backup

import (
	"archive/tar"
	"bufio"
	"compress/gzip"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"os"
	"path"

	"filippo.io/age"
)

// Why an archive cannot be read.
var (
	ErrWrongKey = errors.New("was encrypted for another key")
	ErrDamaged  = errors.New("is damaged")
)

// Archive is an archive that is open for reading. It is safe for concurrent use.
type Archive struct {
	file       *os.File
	identities []age.Identity
	// parts has the complete parts, by their folder.
	parts map[string][]Part
}

// Part is some of one member's records.
type Part struct {
	archive      *Archive
	offset, size int64
}

// Open finds the parts of a run's archive, and decrypts none of them. A last part that is incomplete was never
// committed, and is left out.
func Open(name, run string, identities []age.Identity) (*Archive, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	a := &Archive{file: file, identities: identities, parts: map[string][]Part{}}
	if err := a.index(run); err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
		_ = file.Close()
		return nil, a.damaged(err)
	}
	return a, nil
}

// Close closes the file.
func (a *Archive) Close() error { return a.file.Close() }

func (a *Archive) index(run string) error {
	info, err := a.file.Stat()
	if err != nil {
		return err
	}
	entries := tar.NewReader(a.file)
	if h, err := readHeader(entries); err != nil {
		return err
	} else if h.Run != run {
		return fmt.Errorf("it is of run %q, not %q", h.Run, run)
	}
	for {
		entry, err := entries.Next()
		if err != nil {
			return err
		}
		offset, err := a.file.Seek(0, io.SeekCurrent)
		if err != nil || entry.Size > info.Size()-offset {
			return err
		}
		folder := path.Dir(entry.Name)
		a.parts[folder] = append(a.parts[folder], Part{archive: a, offset: offset, size: entry.Size})
	}
}

func (a *Archive) damaged(why error) error {
	return fmt.Errorf("the backup %s %w (%w): use another copy of it", a.file.Name(), ErrDamaged, why)
}

// Parts returns a member's parts, oldest first. It fails if there are fewer than were committed.
func (a *Archive) Parts(member string, committed int) ([]Part, error) {
	parts := a.parts[folderOf(member)]
	if len(parts) < committed {
		return nil, a.damaged(fmt.Errorf("it has %d of the %d parts of member %q", len(parts), committed, member))
	}
	return parts, nil
}

func (p Part) decrypt() (io.Reader, error) {
	plain, err := age.Decrypt(io.NewSectionReader(p.archive.file, p.offset, p.size), p.archive.identities...)
	if _, wrong := errors.AsType[*age.NoIdentityMatchError](err); wrong {
		return nil, fmt.Errorf("the backup %s %w", p.archive.file.Name(), ErrWrongKey)
	} else if err != nil {
		return nil, p.archive.damaged(err)
	}
	return plain, nil
}

// Verify checks that every part can be decrypted, and is as it was written.
func Verify(parts []Part) error {
	for i, p := range parts {
		plain, err := p.decrypt()
		// Damage to the encrypted file key looks like a wrong key, but all parts of an archive have the same recipients.
		if errors.Is(err, ErrWrongKey) && p.archive.hasReadablePart() {
			return p.archive.damaged(fmt.Errorf("the key does not open part %d", i+1))
		} else if err != nil {
			return err
		}
		if _, err := io.Copy(io.Discard, plain); err != nil {
			return p.archive.damaged(err)
		}
	}
	return nil
}

func (a *Archive) hasReadablePart() bool {
	for _, parts := range a.parts {
		for _, p := range parts {
			if _, err := p.decrypt(); err == nil {
				return true
			}
		}
	}
	return false
}

// each calls visit with the records whose line numbers are wanted, in order.
func (p Part) each(wanted func(line int) bool, visit func(line int, record *Record) error) error {
	plain, err := p.decrypt()
	if err != nil {
		return err
	}
	unpacked, err := gzip.NewReader(plain)
	if err != nil {
		return p.archive.damaged(err)
	}
	lines := bufio.NewScanner(io.LimitReader(unpacked, maxPartSize))
	lines.Buffer(nil, maxPartSize)
	for line := 0; lines.Scan(); line++ {
		if !wanted(line) {
			continue
		}
		var record Record
		// The decoder's error is left out, since it may quote a Secret.
		if json.Unmarshal(lines.Bytes(), &record) != nil {
			return p.archive.damaged(fmt.Errorf("line %d of a part is not a record", line+1))
		}
		if err := visit(line, &record); err != nil {
			return err
		}
	}
	if err := lines.Err(); err != nil {
		return p.archive.damaged(err)
	}
	return nil
}
