package sandbox

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"sync"
	"syscall"
)

// child is a process that does not outlive this one.
type child struct {
	cmd    *exec.Cmd
	exited chan struct{}
}

// startChild gives cmd a session of its own: an interrupt from the terminal then reaches only this process, which
// cleans up in order, and the child cannot prompt on that terminal.
func startChild(cmd *exec.Cmd) (*child, error) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Setsid = true
	dieWithParent(cmd.SysProcAttr)

	c := &child{cmd: cmd, exited: make(chan struct{})}
	started := make(chan error)
	go func() {
		// The kernel signals the child when the thread that started it ends, so that thread has to stay.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(c.exited)
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait() // The outcome is in cmd.ProcessState.
		}
	}()
	return c, <-started
}

func (c *child) running() bool {
	select {
	case <-c.exited:
		return false
	default:
		return true
	}
}

// kill ends the child and whatever it has started.
func (c *child) kill() {
	if c.running() {
		_ = syscall.Kill(-c.cmd.Process.Pid, syscall.SIGKILL) // It may just have ended by itself.
	}
	<-c.exited
}

// startDaemon starts a control plane binary, logging to dir, and waits until it is ready.
func startDaemon(ctx context.Context, dir, name string, args []string, ready func() bool) (*child, error) {
	tools, err := toolFolder()
	if err != nil {
		return nil, err
	}
	log, err := os.Create(filepath.Join(dir, name+".log"))
	if err != nil {
		return nil, err
	}
	defer log.Close()

	cmd := exec.Command(filepath.Join(tools, name), args...)
	cmd.Stdout, cmd.Stderr = log, log
	// No proxy or other setting is inherited. Collecting less often trades memory for CPU, which is scarcer.
	cmd.Env = []string{"GOGC=200"}
	daemon, err := startChild(cmd)
	if err != nil {
		return nil, err
	}
	err = poll(ctx, name+" is ready", func() (bool, error) {
		if !daemon.running() {
			return false, errors.New(cmd.ProcessState.String())
		}
		return ready(), nil
	})
	if err != nil {
		daemon.kill()
		said, _ := os.ReadFile(log.Name())
		return nil, fmt.Errorf("%w\n%s", err, said[max(0, len(said)-2000):])
	}
	return daemon, nil
}

var takenPorts sync.Map

// freePort picks below the range that the kernel hands out, so that a stopped server finds its port free again.
func freePort() (string, error) {
	for range 1000 {
		port := strconv.Itoa(12000 + rand.IntN(20000))
		if _, taken := takenPorts.LoadOrStore(port, true); taken {
			continue
		}
		if probe, err := net.Listen("tcp", "127.0.0.1:"+port); err == nil {
			return port, probe.Close()
		}
	}
	return "", errors.New("no free port on 127.0.0.1")
}
