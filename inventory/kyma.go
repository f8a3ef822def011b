package inventory

import (
	"cmp"
	"context"
	"errors"
	"time"

	"k8s.io/client-go/rest"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
)

const (
	kymaRuntimeID = "kyma-project.io/runtime-id"
	kymaKey       = "config"
	// The pauses for a rotation double from the first to the last, and come to about three seconds.
	firstRotationPause, lastRotationPause = 100 * time.Millisecond, 1600 * time.Millisecond
)

var kymaRuntimes = kube.Resource{Group: "infrastructuremanager.kyma-project.io", Version: "v1", Name: "runtimes", Kind: "Runtime"}

// kyma reads a Kyma control plane. A Secret's labels are never updated, so it still says "trial" after an
// upgrade to a paid plan: Secrets are the records only on a hub that is known to have no Runtime kind.
type kyma struct{ runtimes, secrets *layout }

func newKyma(h hub) *kyma {
	k := &kyma{
		runtimes: &layout{hub: h, resource: kymaRuntimes},
		secrets:  newSecrets(h, kymaRuntimeID+",operator.kyma-project.io/managed-by=infrastructure-manager", kymaKey),
	}
	k.runtimes.identify = func(record *kube.Object) (string, bool) { return runtimeID(record), false }
	k.secrets.identify = k.runtimes.identify
	k.runtimes.credentials = func(ctx context.Context, runtime *kube.Object) (*rest.Config, error) {
		secret, err := h.secret(ctx, runtime.Namespace, "kubeconfig-"+runtimeID(runtime))
		if err != nil {
			return nil, err
		}
		return h.kubeconfig(secret, kymaKey)
	}
	return k
}

func runtimeID(record *kube.Object) string { return cmp.Or(record.Labels[kymaRuntimeID], record.Name) }

func (k *kyma) String() string { return "Kyma runtimes" }

func (k *kyma) List(ctx context.Context) ([]Member, error) {
	members, err := k.runtimes.List(ctx)
	if errors.Is(err, errNotServed) {
		return k.secrets.List(ctx)
	}
	return members, err
}

// Load waits for the key that a forced rotation takes out of the Secret for a moment.
func (k *kyma) Load(ctx context.Context, m Member) (Entry, error) {
	source := k.runtimes
	if m.Record != nil && m.Record.Resource.Is(kube.Secrets) {
		source = k.secrets
	}
	for pause := firstRotationPause; ; pause *= 2 {
		entry, err := source.Load(ctx, m)
		if !errors.Is(entry.Err, errNoKey) || pause > lastRotationPause {
			return entry, err
		}
		if err := kube.Sleep(ctx, pause); err != nil {
			return Entry{}, err
		}
	}
}
