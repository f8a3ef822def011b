// Fleetsweep removes things from many Kubernetes clusters at once, and proves that they are gone.
package main

import (
	"context"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/fleetsweep/fleetsweep/cmd/internal/cli"
)

func main() {
	// A sweep mostly waits for the network, so memory is worth more to it than the collector's time.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(65)
	}
	os.Exit(cli.Main(untilSignal(), os.Args, cli.Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr}))
}

// untilSignal returns a context that the first signal cancels. The second one ends the process.
func untilSignal() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		// Ctrl-C also ends the rest of a pipeline, and a broken pipe must not cut the clean-up short.
		signal.Ignore(syscall.SIGPIPE)
		cancel()
		<-signals
		os.Exit(cli.ExitInterrupted)
	}()
	return ctx
}
