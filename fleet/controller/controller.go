// Package controller runs the Sweeps of one namespace, with the engine that the command line uses.
//
// A Sweep's status is the record of what runs: a run is stored there before it starts, so a controller that takes over
// finds it, and finishes it from its journal.
package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/rs/zerolog"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/fleetsweep/fleetsweep/executor"
	"github.com/fleetsweep/fleetsweep/executor/backup"
	"github.com/fleetsweep/fleetsweep/fleet"
	"github.com/fleetsweep/fleetsweep/fleet/api/store"
	v1 "github.com/fleetsweep/fleetsweep/fleet/api/v1"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies"
)

// DefaultLeaseDuration is how long a standby waits for a controller that has died.
const DefaultLeaseDuration = 15 * time.Second

// shutdownTimeout is how long runs get to undo their bypasses and store their reports.
const shutdownTimeout = 50 * time.Second

// ErrLeaseLost ends a controller that can no longer be sure that it is the only one. The process must exit.
var ErrLeaseLost = errors.New("the lease was lost, so this controller has stopped; the next to hold it finishes any run")

// Options configure a controller.
type Options struct {
	// Config and Namespace say where the Sweeps and their inventory are.
	Config    *rest.Config
	Namespace string
	// InventoryNamespaces are other namespaces whose inventory a Sweep may ask to read.
	InventoryNamespaces []string
	// StateDir holds the reports, in a folder for each Sweep.
	StateDir string
	// Catalog has the policies that a Sweep can name. Those that read files are left out.
	Catalog *policies.Catalog
	// Trust says what the members' kubeconfigs may do. No Sweep can widen it.
	Trust kube.Trust
	// Exclude names members that every Sweep leaves out.
	Exclude []string
	// Concurrency, MaxOpen and Connection set the pace of each run.
	Concurrency, MaxOpen int
	Connection           kube.Options
	// BackupRecipients are the public keys for backups. Without any, nothing is saved.
	BackupRecipients []string
	BackupRetention  time.Duration
	// Address is where /metrics, /healthz and /readyz are served.
	Address string
	// NoLeaderElection is for a controller that is certain to be the only one.
	NoLeaderElection bool
	// LeaseDuration is in whole seconds.
	LeaseDuration time.Duration

	// memory is shared by all runs, as the Pod's memory is.
	memory *kube.MemoryLimiter
}

// Run runs a controller until ctx ends, and its runs have stopped. It logs through zerolog.Ctx(ctx).
func Run(ctx context.Context, opts Options) error {
	if err := opts.complete(); err != nil {
		return err
	}
	life, end := context.WithCancelCause(ctx)
	defer end(executor.ErrAbandon)
	lost, markLost := context.WithCancel(context.Background())
	defer markLost()

	mgr, err := newManager(&opts, func() {
		end(executor.ErrAbandon)
		markLost()
	})
	if err != nil {
		return err
	}
	r := &reconciler{
		opts: &opts, client: mgr.GetClient(), cache: mgr.GetCache(), events: mgr.GetEventRecorder(fieldOwner),
		metrics: newMetrics(), notifier: newNotifier(mgr.GetClient()), background: &background{life: life, end: end},
		wake: make(chan event.GenericEvent), executions: map[string]*execution{}, archived: sets.New[string](),
	}
	for _, kind := range []string{v1.Kind, v1.RetryKind, v1.ReportKind, v1.OrphanRecordKind} {
		if err = canList(ctx, r.client, kind, opts.Namespace); err != nil {
			return err
		}
	}
	listener, err := net.Listen("tcp", opts.Address)
	if err != nil {
		return err
	}
	if err = errors.Join(mgr.Add(newServer(listener, r)), mgr.Add(r.background), watch(mgr, r)); err != nil {
		return errors.Join(err, listener.Close())
	}
	zerolog.Ctx(ctx).Info().Str("namespace", opts.Namespace).Str("stateDir", opts.StateDir).Msgf("serving on http://%s/metrics", listener.Addr())

	stopped := make(chan error, 1)
	go func() { stopped <- mgr.Start(life) }()
	select {
	case err = <-stopped:
	case <-lost.Done():
	}
	if lost.Err() != nil {
		return ErrLeaseLost
	}
	return err
}

func (o *Options) complete() error {
	o.Catalog, o.LeaseDuration = o.Catalog.WithoutFiles(), cmp.Or(o.LeaseDuration, DefaultLeaseDuration)
	o.Config, o.memory = rest.CopyConfig(o.Config), fleet.DefaultMemoryLimiter(o.Concurrency)
	o.Config.UserAgent, o.Config.QPS = kube.UserAgent, -1
	if o.Namespace == "" {
		return errors.New("the controller needs a namespace")
	}
	if err := (backup.Keys{Recipients: o.BackupRecipients}).Check(); err != nil {
		return err
	}
	o.InventoryNamespaces = sets.List(sets.New(o.InventoryNamespaces...).Insert(o.Namespace))
	for _, namespace := range o.InventoryNamespaces {
		if len(validation.IsDNS1123Label(namespace)) > 0 {
			return fmt.Errorf("%q is not the name of a namespace", namespace)
		}
	}
	if o.LeaseDuration < 2*time.Second || o.LeaseDuration%time.Second != 0 {
		return fmt.Errorf("a lease of %s will not do: give whole seconds, and at least 2", o.LeaseDuration)
	}
	if err := checkWritable(o.StateDir); err != nil {
		return fmt.Errorf("the folder for reports cannot be written: %w", err)
	}
	return nil
}

func checkWritable(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	probe, err := os.MkdirTemp(dir, ".probe")
	if err != nil {
		return err
	}
	return os.Remove(probe)
}

func newManager(opts *Options, leaseLost func()) (manager.Manager, error) {
	scheme, err := store.NewScheme()
	if err != nil {
		return nil, err
	}
	options := manager.Options{
		Scheme:                  scheme,
		Cache:                   cache.Options{DefaultNamespaces: map[string]cache.Config{opts.Namespace: {}}},
		Metrics:                 metricsserver.Options{BindAddress: "0"},
		GracefulShutdownTimeout: new(shutdownTimeout),
		NewClient: func(config *rest.Config, options client.Options) (client.Client, error) {
			options.Cache = nil
			return client.New(config, options)
		},
	}
	if !opts.NoLeaderElection {
		if err := electLeader(&options, opts, leaseLost); err != nil {
			return nil, err
		}
	}
	return manager.New(opts.Config, options)
}
