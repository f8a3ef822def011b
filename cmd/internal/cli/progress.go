package cli

import (
	"sync"

	"github.com/rs/zerolog"

	"github.com/fleetsweep/fleetsweep/cmd/internal/render"
	"github.com/fleetsweep/fleetsweep/executor/result"
)

// showProgress shows the members' progress on stderr, with the log lines in between, until stop is called.
func (s *sweep) showProgress(reportPath string) (update func(result.Progress), stop func()) {
	stderr, log := s.cmd.ErrOrStderr(), zerolog.Ctx(s.cmd.Context())
	terminal := render.Detect(stderr)
	terminal.Live = terminal.Live && !s.logs.isJSON()
	// Log lines go through the display in either format, because it never blocks on a slow reader.
	display := render.NewProgress(stderr, terminal)
	s.logs.redirect(display)

	var started sync.Once
	update = func(p result.Progress) {
		// Whoever kills the run needs the path for a retry, but not before something has started.
		started.Do(func() {
			if reportPath != s.options.ReportPath {
				log.Info().Str("report", reportPath).Msg("Started")
			}
		})
		switch {
		case !s.logs.isJSON():
			display.Update(p)
		case p.State == result.Settled:
			log.Info().Str("cluster", p.Cluster).Str("outcome", string(p.Result.Outcome)).
				Str("reason", string(p.Result.Reason)).Str("detail", p.Result.Message).Msg("member ended")
		}
	}
	return update, func() {
		display.Close()
		s.logs.redirect(stderr)
	}
}
