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

// confirm shows a report, or only the members that are named, and asks whether to act on so many members.
// Anything but yes is errDeclined.
func (s *sweep) confirm(shown *report.Report, verb string, members int, named ...string) error {
	if s.yes {
		return nil
	}
	stderr := s.cmd.ErrOrStderr()
	options := s.output.options(stderr)
	const questionRows = 5
	options.Format, options.Height = render.FormatTable, max(options.Height-questionRows, 0)
	options.Clusters = named
	if err := render.Summary(stderr, shown, options); err != nil {
		return err
	}
	fmt.Fprintln(stderr)
	if excluded := s.options.Exclude; len(excluded) > 0 {
		fmt.Fprintln(stderr, "Excluded:", render.Text(strings.Join(excluded, ", ")))
	}
	if s.options.Force {
		fmt.Fprintln(stderr, "With --force, finalizers are removed once the wait is over, so things may live on outside the clusters.")
	}
	if engine := (fleet.Engine{Policy: s.policy, Options: s.options}); !shown.IsRestore() && !engine.Saves(shown) {
		fmt.Fprintln(stderr, "Nothing is saved, so this cannot be undone.")
	}
	noun := "members"
	if members == 1 {
		noun = "member"
	}
	fmt.Fprintf(stderr, "%s %s on %d %s? [y/N] ", verb, render.Text(shown.Policy.Name), members, noun)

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
