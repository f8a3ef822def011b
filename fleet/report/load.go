package report

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/fleetsweep/fleetsweep/executor/result"
)

const (
	// MaxBytes bounds a report or a journal that is read.
	MaxBytes = 2 << 30
	// maxTokenBytes bounds one string in it. The longest is the text of a policy file.
	maxTokenBytes = 16 << 20
)

var (
	errTooLarge  = fmt.Errorf("it is larger than %d GiB: split such a fleet with --shard", MaxBytes>>30)
	errLongToken = fmt.Errorf("not a report: one value in it is longer than %d MiB", maxTokenBytes>>20)

	// strictly refuses unknown fields, because a step whose filter was ignored would select more.
	strictly = json.RejectUnknownMembers(true)
)

// Load reads the report at path or, where the run was killed or is still under way, its journal.
func Load(path string) (*Report, error) { return loadWith(path) }

// loadWith is Load with options for decoding a report. A journal is decoded without them.
func loadWith(path string, options ...json.Options) (*Report, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		if journal, journalErr := os.Open(JournalPath(path)); !errors.Is(journalErr, fs.ErrNotExist) {
			path, file, err = JournalPath(path), journal, journalErr
		}
	}
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.Size() > MaxBytes {
		return nil, fmt.Errorf("%s: %w", path, errTooLarge)
	}
	decode := func(from io.Reader) (*Report, error) { return readWith(from, options...) }
	if strings.HasSuffix(path, journalSuffix) {
		decode = replay
	}
	r, err := decode(transform.NewReader(file, unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return r, nil
}

// Read reads a report, but not a journal, from a stream.
func Read(from io.Reader) (*Report, error) { return readWith(from) }

func readWith(from io.Reader, options ...json.Options) (*Report, error) {
	in := newInput(from, options...)
	r, err := in.report()
	if err != nil {
		return nil, err
	}
	if _, err := in.decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("line %d: there is more after the report: give each report a file of its own", in.line(0))
	}
	return r, nil
}

// input decodes a stream as it comes, so that what is not a report is refused at its first wrong byte.
type input struct {
	from    io.Reader
	decoder *jsontext.Decoder
	// size and newlines count what the decoder has been given.
	size     int64
	newlines int
}

func newInput(from io.Reader, options ...json.Options) *input {
	in := &input{from: from}
	in.decoder = jsontext.NewDecoder(in, options...)
	return in
}

// Read feeds the decoder, within the limits.
func (in *input) Read(p []byte) (int, error) {
	switch {
	case in.size > MaxBytes:
		return 0, errTooLarge
	case in.decoder != nil && in.size-in.decoder.InputOffset() > maxTokenBytes:
		return 0, errLongToken
	}
	n, err := in.from.Read(p)
	in.size += int64(n)
	in.newlines += bytes.Count(p[:n], []byte("\n"))
	return n, err
}

// rest returns what follows the last value that was decoded, for a caller that is done with the decoder.
func (in *input) rest() io.Reader {
	unread := in.decoder.UnreadBuffer()
	in.decoder = nil
	return io.MultiReader(bytes.NewReader(unread), in)
}

// line returns the line of an offset, or of the decoder's own if that is further on.
func (in *input) line(offset int64) int {
	unread := in.decoder.UnreadBuffer()
	before := min(max(offset-in.decoder.InputOffset(), 0), int64(len(unread)))
	return 1 + in.newlines - bytes.Count(unread[before:], []byte("\n"))
}

// report decodes the next value as a report.
func (in *input) report() (*Report, error) {
	var r Report
	err := json.UnmarshalDecode(in.decoder, &r, strictly)
	syntax, notJSON := errors.AsType[*jsontext.SyntacticError](err)
	_, otherShape := errors.AsType[*json.SemanticError](err)
	switch {
	case errors.Is(err, io.EOF):
		return nil, errors.New("not a report: it is empty")
	case errors.Is(err, errLongToken):
		return nil, errLongToken
	case notJSON:
		return nil, fmt.Errorf("line %d: not a report, which is JSON: %w", in.line(syntax.ByteOffset), syntax.Err)
	case err != nil && !otherShape:
		return nil, err
	// After an error, the kind may not have been read yet.
	case r.APIVersion != APIVersion || r.Kind != Kind && (r.Kind != "" || err == nil):
		return nil, fmt.Errorf("not a report: want apiVersion %s and kind %s, found %.80q and %.80q", APIVersion, Kind, r.APIVersion, r.Kind)
	case err != nil:
		return nil, fmt.Errorf("line %d: %w: the report was edited, or a newer fleetsweep wrote it", in.line(0), err)
	}
	return &r, r.check()
}

// check refuses a report that makes no sense, and puts the rest in order.
func (r *Report) check() error {
	switch {
	case r.Mode != ModePlan && r.Mode != ModeRun:
		return fmt.Errorf("mode %q is neither %s nor %s", r.Mode, ModePlan, ModeRun)
	case r.Pin != PinObjects && r.Pin != PinClusters && (r.Pin != "" || r.Mode == ModePlan):
		return fmt.Errorf("pin %q is neither %s nor %s", r.Pin, PinObjects, PinClusters)
	case len(r.Runs) == 0:
		return errors.New("the report lists no runs")
	}
	slices.SortFunc(r.Clusters, func(a, b result.Cluster) int { return strings.Compare(a.Name, b.Name) })
	for i := range r.Clusters {
		c := &r.Clusters[i]
		if _, err := result.ParseOutcome(string(c.Outcome)); err != nil {
			return fmt.Errorf("member %q: %w", c.Name, err)
		}
		if i > 0 && r.Clusters[i-1].Name == c.Name {
			return fmt.Errorf("member %q is listed twice", c.Name)
		}
	}
	r.Summarize()
	return nil
}
