package snapshot

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// Clusters are the connections of one job. It is safe for concurrent use.
type Clusters struct {
	// Member and Hub may be nil where no step needs them.
	Member, Hub *kube.Cluster
	// Trust and Options apply to the clusters that are reached through a Secret.
	Trust   kube.Trust
	Options kube.Options

	mu  sync.Mutex
	via map[viaKey]*kube.Cluster
}

type viaKey struct {
	side   step.Side
	secret step.SecretKey
}

// On returns the hub or the member.
func (c *Clusters) On(side step.Side) *kube.Cluster {
	if side == step.Hub {
		return c.Hub
	}
	return c.Member
}

// Reader returns the reader of a source, and connects to it if it is behind a Secret.
func (c *Clusters) Reader(ctx context.Context, source Source) (*kube.Reader, error) {
	if source.Via == nil {
		return c.On(source.Side).Reader, nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	key := viaKey{source.Side, *source.Via}
	if c.via[key] == nil {
		cluster, err := ConnectVia(ctx, c.On(source.Side).Reader, source.Via, c.Trust, c.Options)
		if err != nil {
			return nil, err
		}
		if c.via == nil {
			c.via = map[viaKey]*kube.Cluster{}
		}
		c.via[key] = cluster
	}
	return c.via[key].Reader, nil
}

func (c *Clusters) clock(source Source) Clock {
	cluster := c.On(source.Side)
	if source.Via != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		cluster = c.via[viaKey{source.Side, *source.Via}]
	}
	if cluster == nil {
		return Clock{}
	}
	now := time.Now()
	return Clock{Offset: now.Sub(cluster.LocalTime(now)), Skew: cluster.Reader.Skew()}
}

// Close closes the connections that were made through Secrets.
func (c *Clusters) Close() {
	for _, cluster := range c.via {
		cluster.Close()
	}
}

// ConnectVia connects to the cluster whose kubeconfig is in a Secret.
func ConnectVia(ctx context.Context, on *kube.Reader, via *step.SecretKey, trust kube.Trust, options kube.Options) (*kube.Cluster, error) {
	o, err := on.Get(ctx, kube.Secrets, via.Namespace, via.Name)
	if err != nil {
		return nil, err
	}
	secret, err := kube.Decode[corev1.Secret](o)
	if err != nil {
		return nil, err
	}
	config, err := trust.RESTConfig(secret.Data[cmp.Or(via.Key, "kubeconfig")])
	if err != nil {
		return nil, fmt.Errorf("%s: %w", Object{o, &Origin{}}, err)
	}
	return kube.Connect(config, options)
}
