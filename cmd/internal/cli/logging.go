package cli

import (
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"github.com/rs/zerolog"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/klog/v2"
	runtimelog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/fleetsweep/fleetsweep/cmd/internal/render"
)

// logging is the log's settings, and the writer that its lines go through.
type logging struct {
	level, format string

	mu  sync.Mutex
	out io.Writer
}

func (l *logging) add(root *cobra.Command) {
	// There is no trace level: debug ends at klog's verbosity 4, and from 8 on client-go prints bodies, Secrets too.
	levels, formats := []string{"debug", "info", "warn", "error"}, []string{"text", "json"}
	l.level, l.format = "info", "text"
	addSettings(root, func(flags *pflag.FlagSet) {
		flags.Var(choiceValue(&l.level, levels...), "log-level", "lowest level to log: debug, info, warn or error")
		flags.Var(choiceValue(&l.format, formats...), "log-format", "format of logs and progress on stderr: text or json")
	})
	completeFlag(root, "log-level", oneOf(levels))
	completeFlag(root, "log-format", oneOf(formats))
}

func (l *logging) isJSON() bool { return l.format == "json" }

// start puts the logger into the command's context, and has the Kubernetes libraries use it too.
func (l *logging) start(cmd *cobra.Command) {
	l.out = cmd.ErrOrStderr()
	var w io.Writer = l
	if !l.isJSON() {
		w = zerolog.ConsoleWriter{
			Out: l, NoColor: !render.Detect(l.out).Color, TimeFormat: time.TimeOnly,
			// Fields are quoted where they need it, but the message is not.
			FormatMessage: func(message any) string {
				if message == nil {
					return ""
				}
				return render.Text(fmt.Sprint(message))
			},
		}
	}
	level, _ := zerolog.ParseLevel(l.level) // The flag has checked it.
	logger := zerolog.New(w).Level(level).With().Timestamp().Logger()
	cmd.SetContext(logger.WithContext(cmd.Context()))

	libraries := logr.FromSlogHandler(zerolog.NewSlogHandler(logger))
	klog.SetLoggerWithOptions(libraries, klog.ContextualLogger(true))
	runtimelog.SetLogger(libraries)
}

func (l *logging) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.out.Write(line)
}

// redirect sends the lines to w from now on.
func (l *logging) redirect(w io.Writer) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.out = w
}
