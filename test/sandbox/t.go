package sandbox

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// Patience bounds each wait of the sandbox. It is long because it only matters when something is broken.
const Patience = 2 * time.Minute

// T is the part of testing.TB that the sandbox needs.
type T interface {
	Helper()
	Context() context.Context
	Cleanup(func())
	TempDir() string
	Logf(format string, args ...any)
	Fatalf(format string, args ...any)
}

// Must stops t if err is not nil.
func Must(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// Eventually waits until holds returns true, and stops t if it never does.
func Eventually(t T, what string, holds func() bool) {
	t.Helper()
	Must(t, poll(t.Context(), what, func() (bool, error) { return holds(), nil }))
}

func poll(ctx context.Context, what string, done func() (bool, error)) error {
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		ok, err := done()
		if ok && err == nil {
			return nil
		}
		if err == nil && !sleep(ctx, pause) {
			err = ctx.Err()
		}
		if err != nil {
			return fmt.Errorf("waiting until %s: %w", what, err)
		}
	}
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// Main runs a program on a T whose context ends on an interrupt, cleans up, and exits.
func Main(program func(T)) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	ok := Scope(ctx, program)
	stop()
	if !ok {
		os.Exit(1)
	}
}

// Scope is to a program what a subtest is to a test: it runs work, then its clean-ups, and reports success.
func Scope(ctx context.Context, work func(T)) bool {
	s := &scope{}
	s.ctx, s.cancel = context.WithCancel(ctx)
	untilExit(func() { work(s) })
	s.cancel()
	for cleanup := s.pop(); cleanup != nil; cleanup = s.pop() {
		untilExit(cleanup)
	}
	return !s.failed.Load()
}

// untilExit gives f a goroutine of its own, which Fatalf may end.
func untilExit(f func()) {
	var wg sync.WaitGroup
	wg.Go(f)
	wg.Wait()
}

type scope struct {
	ctx    context.Context
	cancel context.CancelFunc
	failed atomic.Bool

	mu       sync.Mutex
	cleanups []func()
}

func (s *scope) Helper() {}

func (s *scope) Context() context.Context { return s.ctx }

func (s *scope) Logf(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }

func (s *scope) Fatalf(format string, args ...any) {
	s.Logf("error: "+format, args...)
	s.failed.Store(true)
	s.cancel()
	runtime.Goexit()
}

func (s *scope) TempDir() string {
	dir, err := os.MkdirTemp("", "fleetsweep-")
	Must(s, err)
	s.Cleanup(func() { Must(s, os.RemoveAll(dir)) })
	return dir
}

func (s *scope) Cleanup(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cleanups = append(s.cleanups, f)
}

func (s *scope) pop() func() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.cleanups) == 0 {
		return nil
	}
	last := s.cleanups[len(s.cleanups)-1]
	s.cleanups = s.cleanups[:len(s.cleanups)-1]
	return last
}
