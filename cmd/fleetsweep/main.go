// Fleetsweep removes things from many Kubernetes clusters at once, and proves that they are gone.
package main

import (
	"context"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"k8s.io/client-go/tools/metrics"

	"github.com/fleetsweep/fleetsweep/cmd/internal/cli"
)

func main() {
	// A sweep mostly waits for the network, so memory is worth more to it than the collector's time.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(65)
	}
	metrics.RequestResult = withoutHost{metrics.RequestResult}
	os.Exit(cli.Main(untilSignal(), os.Args, cli.Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr}))
}

// withoutHost counts the requests to all clusters together. client-go would keep a series for each address for ever, and
// the controller would publish those addresses.
type withoutHost struct{ metrics.ResultMetric }

func (m withoutHost) Increment(ctx context.Context, code, method, _ string) {
	m.ResultMetric.Increment(ctx, code, method, "")
}

// untilSignal returns a context that the first signal cancels. A second SIGINT or SIGTERM ends the process.
func untilSignal() context.Context {
	// A write to a closed pipe then fails, and does not end the process in the middle of a run.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	interrupts, hangups := make(chan os.Signal, 2), make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(hangups, syscall.SIGHUP)
	}
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		select {
		case <-interrupts:
		case <-hangups: // A terminal that closes may send several, so none counts as the second signal.
		}
		cancel()
		<-interrupts
		os.Exit(cli.ExitInterrupted)
	}()
	return ctx
}
