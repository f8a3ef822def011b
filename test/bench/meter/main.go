// Meter runs a command and writes what it cost to a file: meter FILE COMMAND [ARG...].
//
// It is a program of its own because Linux counts a parent's memory into its child's peak, and the benchmark is large.
package main

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"
)

func main() {
	cmd := exec.Command(os.Args[2], os.Args[3:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	began := time.Now()
	err := cmd.Run()
	wall, state := time.Since(began), cmd.ProcessState
	if state == nil {
		log.Fatal(err)
	}
	peak := state.SysUsage().(*syscall.Rusage).Maxrss
	if runtime.GOOS != "darwin" {
		peak *= 1024
	}
	cost := fmt.Appendf(nil, "%d %d %d", wall, state.UserTime()+state.SystemTime(), peak)
	if err := os.WriteFile(os.Args[1], cost, 0o600); err != nil {
		log.Fatal(err)
	}
	os.Exit(state.ExitCode())
}
