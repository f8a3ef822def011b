// Package controller runs the Sweeps of one namespace, with the engine that the command line uses.
//
// A Sweep's status is the record of what runs: a run is stored there before it starts, so a hub that takes over finds
// it, and finishes it from its journal.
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
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/fleetsweep/fleetsweep/executor"
	"github.com/fleetsweep/fleetsweep/fleet"
	v1 "github.com/fleetsweep/fleetsweep/fleet/api/v1"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies"
)

// DefaultLeaseDuration is how long a standby waits for a hub that has died.
const DefaultLeaseDuration = 15 * time.Second

// shutdownTimeout is how long runs get to undo their bypasses and store their reports.
const shutdownTimeout = 50 * time.Second

// ErrLeaseLost ends a hub that can no longer be sure that it is the only one. The process must exit.
var ErrLeaseLost = errors.New("the lease was lost, so this hub has stopped; the next to hold it finishes any run")

// Options configure a hub.
type Options struct {
	// Config and Namespace say where the Sweeps and their inventory are.
	Config    *rest.Config
	Namespace string
	// StateDir holds the reports, in a folder for each Sweep.
	StateDir string
	// Catalog has the policies that a Sweep can name. Those that read files are left out.
	Catalog *policies.Catalog
	// Trust says what the members' kubeconfigs may do. No Sweep can widen it.
	Trust kube.Trust
	// Concurrency, MaxOpen and Connection set the pace of each run.
	Concurrency, MaxOpen int
	Connection           kube.Options
	// Address is where /metrics, /healthz and /readyz are served.
	Address string
	// NoLeaderElection is for a hub that is certain to be the only one.
	NoLeaderElection bool
	// LeaseDuration is in whole seconds.
	LeaseDuration time.Duration

	// budget is shared by all runs, as the Pod's memory is.
	budget *kube.Budget
}

// Run runs a hub until ctx ends, and its runs have stopped. It logs through zerolog.Ctx(ctx).
func Run(ctx context.Context, hub Options) error {
	if err := hub.complete(); err != nil {
		return err
	}
	life, end := context.WithCancelCause(ctx)
	defer end(executor.ErrAbandon)
	lost, markLost := context.WithCancel(context.Background())
	defer markLost()

	mgr, err := newManager(&hub, func() {
		end(executor.ErrAbandon)
		markLost()
	})
	if err != nil {
		return err
	}
	r := &reconciler{
		hub: &hub, client: mgr.GetClient(), events: mgr.GetEventRecorder(fieldOwner),
		metrics: newMetrics(), notifier: newNotifier(mgr.GetClient()), background: &background{life: life, end: end},
		wake: make(chan event.GenericEvent), executions: map[string]*execution{},
	}
	if err = canListSweeps(ctx, r.client, hub.Namespace); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", hub.Address)
	if err != nil {
		return err
	}
	if err = errors.Join(mgr.Add(newServer(listener, r)), mgr.Add(r.background), watchSweeps(mgr, r)); err != nil {
		return errors.Join(err, listener.Close())
	}
	zerolog.Ctx(ctx).Info().Str("namespace", hub.Namespace).Str("stateDir", hub.StateDir).Msgf("serving on http://%s/metrics", listener.Addr())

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
	o.Config, o.budget = rest.CopyConfig(o.Config), fleet.DefaultBudget(o.Concurrency)
	o.Config.UserAgent, o.Config.QPS = kube.UserAgent, -1
	if o.Namespace == "" {
		return errors.New("a hub needs a namespace")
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

func newManager(hub *Options, leaseLost func()) (manager.Manager, error) {
	scheme := runtime.NewScheme()
	if err := errors.Join(v1.AddToScheme(scheme), corev1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	options := manager.Options{
		Scheme:                  scheme,
		Cache:                   cache.Options{DefaultNamespaces: map[string]cache.Config{hub.Namespace: {}}},
		Metrics:                 metricsserver.Options{BindAddress: "0"},
		GracefulShutdownTimeout: new(shutdownTimeout),
		NewClient: func(config *rest.Config, options client.Options) (client.Client, error) {
			options.Cache = nil
			return client.New(config, options)
		},
	}
	if !hub.NoLeaderElection {
		if err := electLeader(&options, hub, leaseLost); err != nil {
			return nil, err
		}
	}
	return manager.New(hub.Config, options)
}

// watchSweeps watches metadata alone, so that a Sweep that cannot be decoded is no harm to the others.
func watchSweeps(mgr manager.Manager, r *reconciler) error {
	c, err := controller.New("sweep", mgr, controller.Options{
		Reconciler: r, ReconciliationTimeout: time.Minute, SkipNameValidation: new(true),
		RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](100*time.Millisecond, time.Minute),
	})
	if err != nil {
		return err
	}
	sweep := &metav1.PartialObjectMetadata{}
	sweep.SetGroupVersionKind(v1.GroupVersion.WithKind(v1.Kind))
	// A deletion raises the generation too.
	asked := predicate.Or[client.Object](predicate.GenerationChangedPredicate{}, predicate.AnnotationChangedPredicate{})
	return errors.Join(
		c.Watch(source.Kind[client.Object](mgr.GetCache(), sweep, &handler.EnqueueRequestForObject{}, asked)),
		c.Watch(source.Channel(r.wake, &handler.EnqueueRequestForObject{})),
	)
}
