package report

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/internal/parallel"
)

// Encode writes the report as JSON, with each member on a line of its own.
func (r *Report) Encode(w io.Writer) error { return AsPacked(r).Encode(w) }

// Encode is as for a Report.
func (p *Packed) Encode(w io.Writer) error {
	r := p.Outline
	header := *r
	header.Clusters = nil
	head, err := json.MarshalIndent(header, "", "  ")
	if err != nil {
		return err
	}
	// A bufio.Writer keeps its first error for Flush.
	out := bufio.NewWriterSize(w, 1<<16)
	_, _ = out.Write(bytes.TrimSuffix(Visible(head), []byte("null\n}")))
	_ = out.WriteByte('[')
	separator := "\n    "
	for _, line := range parallel.Map(r.Clusters, p.encodeMember) {
		if line.err != nil {
			return line.err
		}
		_, _ = out.WriteString(separator)
		_, _ = out.Write(line.text)
		separator = ",\n    "
	}
	_, _ = out.WriteString("\n  ]\n}\n")
	return out.Flush()
}

type encoded struct {
	text []byte
	err  error
}

func (p *Packed) encodeMember(outline result.Cluster) encoded {
	text, err := json.Marshal(p.Member(&outline))
	return encoded{Visible(text), err}
}

// Visible escapes the characters that encoding/json lets through although a terminal acts on them or hides
// them, such as C1 and bidi controls. The JSON's value stays the same.
func Visible(text []byte) []byte {
	first := slices.IndexFunc(text, func(b byte) bool { return b > '~' })
	if first < 0 {
		return text
	}
	visible := slices.Clone(text[:first])
	for _, r := range string(text[first:]) {
		if r <= '~' || unicode.IsGraphic(r) {
			visible = utf8.AppendRune(visible, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			visible = fmt.Appendf(visible, `\u%04x`, unit)
		}
	}
	return visible
}

// Digest identifies the report's content. It is also the SHA-256 of the file as Save writes it.
func (r *Report) Digest() string { return AsPacked(r).Digest() }

// Digest is as for a Report.
func (p *Packed) Digest() string {
	hash := sha256.New()
	_ = p.Encode(hash) // a hash takes every write
	return fmt.Sprintf("sha256:%x", hash.Sum(nil))
}

// Save writes the report to a new file of mode 0600, whole or not at all.
func (r *Report) Save(path string) error { return AsPacked(r).Save(path) }

// Save is as for a Report.
func (p *Packed) Save(path string) error { return WriteNew(path, p.Encode) }

// WriteNew makes a new file of mode 0600 from what encode writes, whole or not at all.
func WriteNew(path string, encode func(io.Writer) error) error {
	temp, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+"-*")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(temp.Name()) }()
	if err := errors.Join(encode(temp), temp.Sync(), temp.Close()); err != nil {
		return err
	}
	if err := refuseExisting(path); err != nil {
		return err
	}
	if err := os.Rename(temp.Name(), path); err != nil {
		return err
	}
	syncFolderOf(path)
	return nil
}

func refuseExisting(path string) error {
	if _, err := os.Lstat(path); err == nil {
		return fmt.Errorf("%s: %w, and a report is never overwritten: choose another path", path, fs.ErrExist)
	}
	return nil
}

// syncFolderOf makes a file's name durable, on the systems that can.
func syncFolderOf(path string) {
	if folder, err := os.Open(filepath.Dir(path)); err == nil {
		_ = folder.Sync()
		_ = folder.Close()
	}
}
