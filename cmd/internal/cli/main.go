// Package cli is fleetsweep's command line: a file for each command, and the settings that they share.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fleetsweep/fleetsweep/cmd/internal/render"
)

// The exit codes, apart from 0.
const (
	exitUnfinished = 1
	exitNotStarted = 2
	// ExitInterrupted is the exit code after a signal.
	ExitInterrupted = 130
)

// exitError ends a command with an exit code other than exitNotStarted.
type exitError struct {
	code int
	// err is nil where the output has said it all.
	err error
}

func (e *exitError) Error() string {
	if e.err == nil {
		return ""
	}
	return e.err.Error()
}

func (e *exitError) Unwrap() error { return e.err }

// Main runs a command line, whose first element is the program, and returns the exit code.
// Cancelling ctx stops a sweep gracefully.
func Main(ctx context.Context, argv []string, streams Streams) int {
	root, args := NewCommand(), argv[1:]
	switch strings.TrimSuffix(filepath.Base(argv[0]), ".exe") {
	case "kubectl-fleetsweep":
		rename(root, "kubectl fleetsweep")
	case "kubectl_complete-fleetsweep": // kubectl runs this name to complete a plugin's arguments.
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
	}
	root.SetArgs(args)
	root.SetIn(streams.In)
	root.SetOut(ignoreClosedPipe(streams.Out))
	root.SetErr(ignoreClosedPipe(streams.Err))

	err := root.ExecuteContext(context.WithValue(ctx, typedArgsKey{}, args))
	if err == nil {
		return 0
	}
	exit, typed := errors.AsType[*exitError](err)
	switch {
	case typed:
	case ctx.Err() != nil:
		exit = &exitError{code: ExitInterrupted, err: errors.New("interrupted")}
	default:
		exit = &exitError{code: exitNotStarted, err: err}
	}
	printError(streams.Err, exit.Error())
	return exit.code
}

type typedArgsKey struct{}

// typedArgs returns the arguments as they were typed, without the name of cmd, which is a top-level command.
func typedArgs(cmd *cobra.Command) []string {
	args, _ := cmd.Context().Value(typedArgsKey{}).([]string)
	if i := slices.Index(args, cmd.Name()); i >= 0 {
		return slices.Concat(args[:i], args[i+1:])
	}
	return args
}

// printError indents all lines but the first, so that text from a cluster cannot pass for a message of its own.
func printError(w io.Writer, message string) {
	prefix := "Error: "
	for line := range strings.Lines(message) {
		if line = strings.TrimRight(line, "\r\n"); line != "" {
			fmt.Fprintln(w, prefix+render.Text(line))
			prefix = "  "
		}
	}
}

// rename makes help and hints show the program as the user calls it.
func rename(root *cobra.Command, name string) {
	root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: name}
	walk(root, func(cmd *cobra.Command) {
		cmd.Example = strings.ReplaceAll(cmd.Example, " fleetsweep ", " "+name+" ")
	})
}

func walk(cmd *cobra.Command, visit func(*cobra.Command)) {
	visit(cmd)
	for _, child := range cmd.Commands() {
		walk(child, visit)
	}
}
