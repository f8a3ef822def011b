package controller

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	runtimemetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	v1 "github.com/fleetsweep/fleetsweep/fleet/api/v1"
)

const endpointTimeout = 10 * time.Second

// newServer serves the metrics and the probes, on a standby too. They hold nothing secret.
func newServer(listener net.Listener, r *reconciler) *manager.Server {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(prometheus.Gatherers{runtimemetrics.Registry, r.metrics.registry}, promhttp.HandlerOpts{}))
	mux.Handle("GET /healthz", healthz.CheckHandler{Checker: healthz.Ping})
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, req *http.Request) {
		if canList(req.Context(), r.client, v1.Kind, r.opts.Namespace) != nil {
			http.Error(w, "Sweeps cannot be listed", http.StatusServiceUnavailable)
		}
	})
	return &manager.Server{
		Name: "metrics and probes", Listener: listener, ShutdownTimeout: new(time.Second),
		Server: &http.Server{Handler: mux, ReadHeaderTimeout: endpointTimeout, IdleTimeout: 2 * time.Minute},
	}
}

func canList(ctx context.Context, c client.Reader, kind, namespace string) error {
	ctx, cancel := context.WithTimeout(ctx, endpointTimeout)
	defer cancel()
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(v1.GroupVersion.WithKind(kind + "List"))
	err := c.List(ctx, list, client.InNamespace(namespace), client.Limit(1))
	if meta.IsNoMatchError(err) {
		return fmt.Errorf("the hub cluster has no kind %s: install the chart, or apply deploy/chart/crds: %w", kind, err)
	}
	return err
}
