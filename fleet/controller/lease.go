package controller

import (
	"context"
	"os"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

// LeaseName is that of the Lease, in the controller's namespace, which the active controller holds.
const LeaseName = "fleetsweep-hub"

// watchedLock calls lost as soon as the lease is in doubt. The leader elector says so too late for a program that
// deletes: it first goes on renewing a lease that another holds, and then tries to release it.
type watchedLock struct {
	resourcelock.Interface
	// validity is how long after a renewal was sent the lease is surely still ours.
	validity time.Duration
	lost     func()

	mu sync.Mutex
	// expiry is nil while the lease is not held.
	expiry *time.Timer
}

// electLeader sets the manager's options for leader election, in the proportions of Kubernetes' own controllers.
func electLeader(options *manager.Options, opts *Options, lost func()) error {
	renew, retry := opts.LeaseDuration*2/3, opts.LeaseDuration*2/15
	config := rest.CopyConfig(opts.Config)
	config.Timeout = renew / 2
	leases, err := coordinationv1.NewForConfig(config)
	if err != nil {
		return err
	}
	host, err := os.Hostname()
	if err != nil {
		return err
	}
	options.LeaderElection, options.LeaderElectionID, options.LeaderElectionReleaseOnCancel = true, LeaseName, true
	options.LeaseDuration, options.RenewDeadline, options.RetryPeriod = &opts.LeaseDuration, &renew, &retry
	options.LeaderElectionResourceLockInterface = &watchedLock{validity: renew + retry, lost: lost, Interface: &resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Namespace: opts.Namespace, Name: LeaseName},
		Client:     leases,
		LockConfig: resourcelock.ResourceLockConfig{Identity: host + "_" + string(uuid.NewUUID())},
	}}
	return nil
}

func (l *watchedLock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	record, raw, err := l.Interface.Get(ctx)
	l.mu.Lock()
	defer l.mu.Unlock()
	if err == nil && l.expiry != nil && record.HolderIdentity != l.Identity() {
		l.lost()
	}
	return record, raw, err
}

func (l *watchedLock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.write(ctx, record, l.Interface.Create)
}

func (l *watchedLock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.write(ctx, record, l.Interface.Update)
}

func (l *watchedLock) write(ctx context.Context, record resourcelock.LeaderElectionRecord, send func(context.Context, resourcelock.LeaderElectionRecord) error) error {
	sent := time.Now()
	if err := send(ctx, record); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.expiry != nil {
		l.expiry.Stop()
		l.expiry = nil
	}
	if record.HolderIdentity == l.Identity() {
		l.expiry = time.AfterFunc(l.validity-time.Since(sent), l.lost)
	}
	return nil
}
