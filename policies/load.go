package policies

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/fleetsweep/fleetsweep/policies/step"
)

// Limits on a policy file, together with all that it includes.
const (
	MaxFileSize     = 1 << 20
	MaxIncludes     = 64
	MaxIncludeDepth = 8
	MaxSteps        = 256
	MaxParameters   = 64
)

// source is all that was read for one policy. It is what Saved.Source holds for a file.
type source struct {
	// Name is that of a built-in policy, or else File is set.
	Name string `json:"name,omitempty"`
	File string `json:"file,omitempty"`
	// Text is the file's, or what the built-in policy has read.
	Text     string    `json:"text,omitempty"`
	Includes []*source `json:"includes,omitempty"`

	// stream, if set, is read in place of File.
	stream io.Reader
}

// loaded is a policy with its parameters filled in.
type loaded struct {
	Definition
	members string
	values  Values
	rules   Rules
}

// loader opens one policy, and those that it includes.
type loader struct {
	catalog *Catalog
	// replay says that the sources are complete, and nothing is read.
	replay bool
	// open lists the files that are being loaded, outermost first.
	open                  []string
	includes, size, spent int
}

// binder gives a policy's parameters their values.
type binder func([]Parameter) (Values, error)

// locate returns the source, still unread, of a built-in policy or of a file relative to dir.
func (l *loader) locate(nameOrFile, dir string) *source {
	if l.catalog.find(nameOrFile) != nil || l.catalog.noFiles {
		return &source{Name: nameOrFile}
	}
	path := relativeTo(dir, nameOrFile)
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) && !strings.ContainsAny(nameOrFile, `./\`) || nameOrFile == "" {
		return &source{Name: nameOrFile}
	}
	return &source{File: path}
}

func relativeTo(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

// load returns the policy. Where only its values are at fault, it returns the definition with the error.
func (l *loader) load(src *source, bind binder) (*loaded, error) {
	if src.File != "" {
		return l.loadFile(src, bind)
	}
	d := l.catalog.find(src.Name)
	if d == nil {
		return nil, fmt.Errorf("there is no built-in policy %.64q: %s", src.Name, choices(src.Name, l.catalog.Names()))
	}
	p := &loaded{Definition: *d}
	if err := l.build(p, src, bind); err != nil {
		return p, fmt.Errorf("policy %s: %w", d.Name, err)
	}
	return p, nil
}

func (l *loader) build(p *loaded, src *source, bind binder) (err error) {
	if p.values, err = bind(p.Parameters); err != nil {
		return err
	}
	if p.Read != nil && !l.replay {
		if l.catalog.noFiles {
			return errors.New("it reads files, and none can be read here")
		}
		if src.Text, err = p.Read(p.values); err != nil {
			return err
		}
	}
	p.rules, err = p.Build(p.values, src.Text)
	p.rules = p.rules.mapSteps(withOptionalGuards).mapSteps(withBuiltInHints)
	return err
}

// withOptionalGuards is for the steps of a built-in policy, in which no resource's name is a typing error.
func withOptionalGuards(s *step.Step) {
	s.Unless = slices.Clone(s.Unless)
	for i := range s.Unless {
		s.Unless[i].Optional = !step.IsBuiltIn(step.ParseResource(s.Unless[i].Exists.Resource))
	}
}

// withBuiltInHints replaces the general advice to edit the step's force rules, which the user of a built-in policy cannot do.
func withBuiltInHints(s *step.Step) {
	s.Hints = slices.Clone(s.Hints)
	answersAlways := func(h step.Hint) bool { return h.IsFor(step.ForFinalizer) && h.Where == "" && h.WaitsFor == nil }
	if len(s.Delete) > 0 && !slices.ContainsFunc(s.Hints, answersAlways) {
		s.Hints = append(s.Hints, step.Hint{
			UnlessForceable: true, Advice: "repair its controller, or take the finalizer off by hand, since this policy does not force it",
		})
	}
	if s.AdviceFor(step.ForDeadWebhook, "") == "" {
		s.Hints = append(s.Hints, step.Hint{
			Cause: step.ForDeadWebhook, Advice: "bring it back, or take it out of its configuration, since this policy does not bypass it",
		})
	}
}

func (l *loader) loadFile(src *source, bind binder) (_ *loaded, err error) {
	chain := strings.Join(append(slices.Clone(l.open), src.File), " -> ")
	switch {
	case slices.Contains(l.open, src.File):
		return nil, fmt.Errorf("the policy includes itself: %s", chain)
	case len(l.open) > MaxIncludeDepth:
		return nil, fmt.Errorf("includes are nested more than %d deep", MaxIncludeDepth)
	case !l.replay:
		if src.Text, err = src.read(); err != nil {
			return nil, fmt.Errorf("reading the policy: %w", err)
		}
	}
	if l.size += len(src.Text); l.size > MaxFileSize {
		return nil, fmt.Errorf("%s: a policy and its includes may hold %d MiB at most", src.File, MaxFileSize>>20)
	}
	l.open = append(l.open, src.File)
	defer func() { l.open = l.open[:len(l.open)-1] }()

	tree, err := parse(src.File, src.Text)
	if err != nil {
		return nil, err
	}
	return (&file{parsed: tree, loader: l, source: src}).load(bind)
}

// read reads no more than it takes to know that a file is too large.
func (s *source) read() (string, error) {
	in := s.stream
	if in == nil {
		f, err := os.Open(s.File)
		if err != nil {
			return "", err
		}
		defer f.Close()
		in = f
	}
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(in, unicode.BOMOverride(unicode.UTF8.NewDecoder())), MaxFileSize+1))
	return string(text), err
}
