package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/fleetsweep/fleetsweep/cmd/internal/render"
	"github.com/fleetsweep/fleetsweep/fleet"
	"github.com/fleetsweep/fleetsweep/fleet/report"
)

var errDeclined = errors.New("not confirmed, so nothing was changed")

// checkConsent refuses a command that would write with nobody to ask. It comes before any request.
func (s *sweep) checkConsent() error {
	if s.yes {
		return nil
	}
	if !isTerminal(s.cmd.InOrStdin()) || !isTerminal(s.cmd.ErrOrStderr()) {
		return fmt.Errorf("%s changes clusters, and there is no terminal to ask on: pass --yes to go ahead", s.cmd.Name())
	}
	return s.checkReportPath()
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// question is what the user has to confirm.
type question struct {
	verb string
	// shown is the report to show: all of it, or only the members that are named.
	shown *report.Report
	named []string
	// members is how many members would be changed.
	members int
	// noBackup says that what is deleted would not be saved.
	noBackup bool
}

// lacksBackup reports whether a run that follows the report would save nothing.
func (s *sweep) lacksBackup(earlier *report.Report) bool {
	return !(&fleet.Engine{Policy: s.policy, Options: s.options}).Saves(earlier)
}

// confirm shows a report and asks. Anything but yes is errDeclined.
func (s *sweep) confirm(q question) error {
	if s.yes {
		return nil
	}
	stderr := s.cmd.ErrOrStderr()
	options := s.output.options(stderr)
	const questionRows = 5
	options.Format, options.Height = render.FormatTable, max(options.Height-questionRows, 0)
	options.Clusters = q.named
	if err := render.Summary(stderr, q.shown, options); err != nil {
		return err
	}
	fmt.Fprintln(stderr)
	if excluded := s.options.Exclude; len(excluded) > 0 {
		fmt.Fprintln(stderr, "Excluded:", render.Text(strings.Join(excluded, ", ")))
	}
	if s.options.Force {
		fmt.Fprintln(stderr, "With --force, finalizers are removed after the wait. This can leave resources behind outside the clusters.")
	}
	if q.noBackup {
		fmt.Fprintln(stderr, "Nothing is saved, so this cannot be undone.")
	}
	noun := "members"
	if q.members == 1 {
		noun = "member"
	}
	fmt.Fprintf(stderr, "%s %s on %d %s? [y/N] ", q.verb, render.Text(q.shown.Policy.Name), q.members, noun)

	answer, err := unlessInterrupted(s.cmd.Context(), func() (string, error) {
		return bufio.NewReader(s.cmd.InOrStdin()).ReadString('\n')
	})
	if err != nil {
		fmt.Fprintln(stderr)
		if !errors.Is(err, io.EOF) {
			return err
		}
		return errDeclined
	}
	if answer = strings.ToLower(strings.TrimSpace(answer)); answer != "y" && answer != "yes" {
		return errDeclined
	}
	return nil
}

// unlessInterrupted gives up on a read of stdin, which cannot be cancelled, when ctx ends.
func unlessInterrupted[T any](ctx context.Context, read func() (T, error)) (T, error) {
	var got T
	done := make(chan error, 1)
	go func() {
		var err error
		got, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return got, err
	case <-ctx.Done():
		return *new(T), ctx.Err()
	}
}
