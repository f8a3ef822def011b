package executor

import (
	"cmp"
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

type viaKey struct {
	on     *kube.Cluster
	secret step.SecretKey
}

// guardCluster returns the cluster that a guard looks at.
func (p *pass) guardCluster(ctx context.Context, t *task, g *step.Guard) (*kube.Cluster, error) {
	cluster := p.cluster(cmp.Or(g.On, t.Side()))
	if g.Via == nil {
		return cluster, nil
	}
	key := viaKey{cluster, *g.Via}
	if p.via[key] == nil {
		other, err := ConnectVia(ctx, cluster.Reader, g.Via, p.Trust, p.Connection)
		if err != nil {
			return nil, err
		}
		p.via[key] = other
	}
	return p.via[key], nil
}

// ConnectVia connects to the cluster whose kubeconfig a guard finds in a Secret.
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
		return nil, fmt.Errorf("%s: %w", describe(o), err)
	}
	return kube.Connect(config, options)
}
