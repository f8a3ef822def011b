// Peer holds the baselines that are not kubectl: peer [FLAG...] METHOD KUBECONFIG...
package main

import (
	"context"
	"flag"
	"log"
	"net/http"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// job is to remove objects from one cluster, a resource after the other.
type job struct {
	config    *rest.Config
	http      *http.Client
	resources []schema.GroupVersionResource
	selection metav1.ListOptions
}

var methods = map[string]func(context.Context, job) error{
	"floor":          floor,
	"scan":           scan,
	"namespace-loop": namespaceLoop,
	"gardener": func(ctx context.Context, j job) error {
		j.config.QPS, j.config.Burst = 50, 100
		return gardener(ctx, j, 5*time.Second)
	},
	"gardener-unthrottled": func(ctx context.Context, j job) error { return gardener(ctx, j, time.Second) },
}

func main() {
	resources := flag.String("resources", "", "the resources to remove, in order, each as plural.version.group")
	selector := flag.String("selector", "", "a label selector")
	atOnce := flag.Int("at-once", -1, "how many clusters to work on at once; -1 is all")
	flag.Parse()
	method := methods[flag.Arg(0)]
	if method == nil {
		log.Fatalf("unknown method %q", flag.Arg(0))
	}
	template := job{selection: metav1.ListOptions{LabelSelector: *selector}}
	for name := range strings.FieldsSeq(*resources) {
		resource, _ := schema.ParseResourceArg(name)
		template.resources = append(template.resources, *resource)
	}

	var clusters errgroup.Group
	clusters.SetLimit(*atOnce)
	for _, kubeconfig := range flag.Args()[1:] {
		clusters.Go(func() error {
			j := template
			if err := j.connect(kubeconfig); err != nil {
				return err
			}
			defer j.http.CloseIdleConnections()
			return method(context.Background(), j)
		})
	}
	if err := clusters.Wait(); err != nil {
		log.Fatal(err)
	}
}

// connect gives the job one connection, and no client-side throttle.
func (j *job) connect(kubeconfig string) (err error) {
	if j.config, err = clientcmd.BuildConfigFromFlags("", kubeconfig); err != nil {
		return err
	}
	j.config.QPS = -1
	j.config.WarningHandler = rest.NoWarnings{}
	tls, err := rest.TLSConfigFor(j.config)
	if err != nil {
		return err
	}
	transport, err := rest.HTTPWrappersForConfig(j.config, &http.Transport{TLSClientConfig: tls, ForceAttemptHTTP2: true, MaxConnsPerHost: 1})
	j.http = &http.Client{Transport: transport}
	return err
}
