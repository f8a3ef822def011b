package sandbox

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/creack/pty"
)

// CLI runs a program with a home folder of its own, and of the caller's environment only PATH and GOCOVERDIR.
type CLI struct {
	// Program is the path of the binary.
	Program string
	// Home is HOME and the working folder. The XDG folders are in their usual places under it.
	Home string
	// Env holds more variables, as "KEY=value".
	Env []string
	// Stdin is what the program reads when it is not on a terminal.
	Stdin string
	// Timeout bounds each wait for the program to end.
	Timeout time.Duration

	t T
}

// NewCLI returns a runner for fleetsweep; see [Binary].
func NewCLI(t T) *CLI {
	t.Helper()
	return NewRunner(t, Binary(t))
}

// NewRunner returns a runner for any program.
func NewRunner(t T, program string) *CLI {
	return &CLI{Program: program, Home: t.TempDir(), Timeout: Patience, t: t}
}

// WriteFile writes a file under Home and returns its path.
func (c *CLI) WriteFile(name, content string) string {
	c.t.Helper()
	path := filepath.Join(c.Home, name)
	Must(c.t, os.MkdirAll(filepath.Dir(path), 0o700))
	Must(c.t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// Run runs the program to its end. An exit code other than 0 is a result, not a failure.
func (c *CLI) Run(args ...string) Result {
	c.t.Helper()
	return c.Start(args...).Wait()
}

// Start starts the program without a terminal. It is killed when the T ends.
func (c *CLI) Start(args ...string) *Process {
	c.t.Helper()
	p, cmd := c.prepare(args)
	cmd.Stdout, cmd.Stderr = &p.stdout, &p.stderr
	if c.Stdin != "" {
		cmd.Stdin = strings.NewReader(c.Stdin)
	}
	p.start(cmd)
	return p
}

// StartOnTerminal starts the program on a terminal of 120 columns. All that it prints counts as Stdout.
func (c *CLI) StartOnTerminal(args ...string) *Process {
	c.t.Helper()
	terminal, device, err := pty.Open()
	Must(c.t, err)
	defer device.Close()
	c.t.Cleanup(func() { _ = terminal.Close() })
	Must(c.t, pty.Setsize(terminal, &pty.Winsize{Rows: 40, Cols: 120}))

	p, cmd := c.prepare(args)
	cmd.Env = append([]string{"TERM=xterm-256color"}, cmd.Env...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = device, device, device
	cmd.SysProcAttr = &syscall.SysProcAttr{Setctty: true}
	p.terminal = terminal
	p.start(cmd)
	p.copying.Go(func() { _, _ = io.Copy(&p.stdout, terminal) }) // A terminal reports its end as an error.
	return p
}

func (c *CLI) prepare(args []string) (*Process, *exec.Cmd) {
	cmd := exec.Command(c.Program, args...)
	cmd.Dir = c.Home
	cmd.Env = append([]string{
		"HOME=" + c.Home,
		"XDG_CONFIG_HOME=" + filepath.Join(c.Home, ".config"),
		"XDG_CACHE_HOME=" + filepath.Join(c.Home, ".cache"),
		"XDG_STATE_HOME=" + filepath.Join(c.Home, ".local", "state"),
		"PATH=" + os.Getenv("PATH"),
		"GOCOVERDIR=" + os.Getenv("GOCOVERDIR"),
		"GORACE=atexit_sleep_ms=0",
	}, c.Env...)
	return &Process{t: c.t, timeout: c.Timeout}, cmd
}

// Process is a program that a CLI has started.
type Process struct {
	t              T
	child          *child
	timeout        time.Duration
	terminal       *os.File
	copying        sync.WaitGroup
	stdout, stderr output
}

// Result is how a program ended.
type Result struct {
	Args           []string
	Stdout, Stderr string
	// Code is the exit code, or -1 if a signal ended the program.
	Code int
}

// String shows the whole result, for the message of a failed assertion.
func (r Result) String() string {
	return fmt.Sprintf("%s\nexit code %d\n--- stdout\n%s--- stderr\n%s", strings.Join(r.Args, " "), r.Code, r.Stdout, r.Stderr)
}

func (p *Process) start(cmd *exec.Cmd) {
	p.t.Helper()
	var err error
	p.child, err = startChild(cmd)
	Must(p.t, err)
	p.t.Cleanup(p.child.kill)
}

// Wait waits until the program has ended. It fails on a timeout, and on a report from the race detector.
func (p *Process) Wait() Result {
	p.t.Helper()
	var problem string
	select {
	case <-p.child.exited:
	case <-p.t.Context().Done():
		problem = "interrupted"
	case <-time.After(p.timeout):
		problem = "still running after " + p.timeout.String()
		p.Signal(syscall.SIGQUIT) // A Go program then prints where it is stuck.
		select {
		case <-p.child.exited:
		case <-time.After(5 * time.Second):
		}
	}
	p.child.kill()
	p.copying.Wait()
	cmd := p.child.cmd
	result := Result{Args: cmd.Args, Stdout: p.Stdout(), Stderr: p.Stderr(), Code: cmd.ProcessState.ExitCode()}
	if p.printed("WARNING: DATA RACE") {
		problem = "data race"
	}
	if problem != "" {
		p.t.Fatalf("%s: %s", problem, result)
	}
	return result
}

// Signal sends a signal, unless the program has ended.
func (p *Process) Signal(signal os.Signal) { _ = p.child.cmd.Process.Signal(signal) }

// Kill sends SIGKILL and returns when the program is dead. A link's hook may call it.
func (p *Process) Kill() { p.child.kill() }

// Running reports whether the program has not ended yet.
func (p *Process) Running() bool { return p.child.running() }

// PID returns the process ID.
func (p *Process) PID() int { return p.child.cmd.Process.Pid }

// Stdout returns what the program has printed there so far.
func (p *Process) Stdout() string { return p.stdout.String() }

// Stderr returns what the program has printed there so far.
func (p *Process) Stderr() string { return p.stderr.String() }

// WaitForOutput waits until the program has printed text on either stream.
func (p *Process) WaitForOutput(text string) {
	p.t.Helper()
	Eventually(p.t, "the program prints "+text, func() bool { return p.printed(text) || !p.Running() })
	if !p.printed(text) {
		if result := p.Wait(); !p.printed(text) {
			p.t.Fatalf("ended without printing %q: %s", text, result)
		}
	}
}

// Type sends keys to a program on a terminal.
func (p *Process) Type(keys string) {
	p.t.Helper()
	_, err := p.terminal.WriteString(keys)
	Must(p.t, err)
}

func (p *Process) printed(text string) bool {
	return strings.Contains(p.Stdout(), text) || strings.Contains(p.Stderr(), text)
}

// output is a buffer that can be read while a process writes to it.
type output struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.String()
}
