package inventory

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/client-go/rest"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
)

var errNoKey = errors.New("has no key")

// newSecrets reads Secrets that each hold a kubeconfig.
func newSecrets(h hub, selector, key string) *layout {
	return &layout{
		hub: h, resource: kube.Secrets, selector: selector,
		credentials: func(_ context.Context, secret *kube.Object) (*rest.Config, error) { return h.kubeconfig(secret, key) },
	}
}

// secret reads the Secret that a record leads to. A refusal does not fail Load, because a policy that acts on
// the hub alone needs no right to read Secrets.
func (h hub) secret(ctx context.Context, namespace, name string) (*kube.Object, error) {
	secret, err := h.reader.Get(ctx, kube.Secrets, namespace, name)
	if errors.Is(err, kube.ErrNotFound) {
		return nil, fmt.Errorf("%w: the hub has no Secret %s/%s (%w)", kube.ErrNoCredentials, namespace, name, kube.ErrNotFound)
	} else if err != nil {
		return nil, fmt.Errorf("%w: %w", kube.ErrNoCredentials, err)
	}
	return secret, nil
}

func (h hub) kubeconfig(secret *kube.Object, key string) (*rest.Config, error) {
	data, err := secretData(secret, key)
	if err != nil {
		return nil, err
	}
	config, err := h.trust.RESTConfig(data[key])
	if err != nil {
		return nil, fmt.Errorf("%w (Secret %s/%s)", err, secret.Namespace, secret.Name)
	}
	return config, nil
}

// secretData returns the data of a Secret, which must have a value under the key.
func secretData(secret *kube.Object, key string) (map[string][]byte, error) {
	body, err := decode[struct {
		Data map[string][]byte `json:"data"`
	}](secret)
	if err != nil {
		return nil, err
	}
	if len(body.Data[key]) == 0 {
		delete(body.Data, key)
		others := ""
		if len(body.Data) > 0 {
			others = fmt.Sprintf(", only %.200s", strings.Join(slices.Sorted(maps.Keys(body.Data)), ", "))
		}
		return body.Data, fmt.Errorf("%w: Secret %s/%s %w %q%s", kube.ErrNoCredentials, secret.Namespace, secret.Name, errNoKey, key, others)
	}
	return body.Data, nil
}

func decode[T any](o *kube.Object) (T, error) {
	body, err := kube.Decode[T](o)
	if err != nil {
		return body, fmt.Errorf("%w: %s %s: %w", kube.ErrBadCredentials, o.Resource.Kind, o.Name, err)
	}
	return body, nil
}
