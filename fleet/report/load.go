package report

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	kjson "sigs.k8s.io/json"

	"github.com/fleetsweep/fleetsweep/executor/result"
)

// MaxBytes bounds a report or a journal that is read.
const MaxBytes = 2 << 30

// Load reads the report at path or, where the run was killed or is still under way, its journal.
func Load(path string) (*Report, error) {
	data, err := readFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		if journal, journalErr := readFile(JournalPath(path)); !errors.Is(journalErr, fs.ErrNotExist) {
			path, data, err = JournalPath(path), journal, journalErr
		}
	}
	if err != nil {
		return nil, err
	}
	decode := decodeReport
	if strings.HasSuffix(path, journalSuffix) {
		decode = replay
	}
	r, err := decode(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return r, nil
}

func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	size := info.Size()
	var data bytes.Buffer
	if size <= MaxBytes {
		data.Grow(int(size) + bytes.MinRead)
		size, err = data.ReadFrom(transform.NewReader(io.LimitReader(file, MaxBytes+1), unicode.BOMOverride(transform.Nop)))
	}
	if size > MaxBytes {
		return nil, fmt.Errorf("%s is larger than %d GiB: split such a fleet with --shard", path, MaxBytes>>30)
	}
	return data.Bytes(), err
}

func decodeReport(data []byte) (*Report, error) {
	var r Report
	err := decodeStrictly(data, &r)
	if syntax, offset := kjson.SyntaxErrorOffset(err); syntax {
		return nil, fmt.Errorf("line %d: not a report, which is JSON: %w", 1+bytes.Count(data[:offset], []byte("\n")), err)
	}
	if r.APIVersion != APIVersion || r.Kind != Kind {
		return nil, fmt.Errorf("not a report: want apiVersion %s and kind %s, found %q and %q", APIVersion, Kind, r.APIVersion, r.Kind)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: the report was edited, or a newer fleetsweep wrote it", err)
	}
	return &r, r.check()
}

// decodeStrictly refuses what it does not know: a filter that was passed over would widen a step.
func decodeStrictly[T any](data []byte, into *T) error {
	strictErrs, err := kjson.UnmarshalStrict(data, into)
	if err == nil && len(strictErrs) > 0 {
		return strictErrs[0]
	}
	return err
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
