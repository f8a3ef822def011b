// Peer holds the baselines that are not kubectl: peer [FLAG...] METHOD KUBECONFIG...
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"net/http"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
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
	"floor":           floor,
	"checks":          checks,
	"scan":            func(ctx context.Context, j job) error { return scan(ctx, j, false, "") },
	"namespaced-scan": func(ctx context.Context, j job) error { return scan(ctx, j, true, "") },
	"scan-and-floor":  scanAndFloor,
	"namespace-loop":  namespaceLoop,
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
	hub := flag.String("hub", "", "a kubeconfig for a hub, whose Secrets are read in place of the files that they are named as")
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

	load := func(kubeconfig string) (*rest.Config, error) { return clientcmd.BuildConfigFromFlags("", kubeconfig) }
	if *hub != "" {
		load = fromHub(*hub)
	}

	var clusters errgroup.Group
	clusters.SetLimit(*atOnce)
	for _, kubeconfig := range flag.Args()[1:] {
		clusters.Go(func() error {
			j := template
			config, err := load(kubeconfig)
			if err == nil {
				err = j.connect(config)
			}
			if err != nil {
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

// fromHub returns a function that reads a member's Secret.
func fromHub(kubeconfig string) func(string) (*rest.Config, error) {
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(&clientcmd.ClientConfigLoadingRules{ExplicitPath: kubeconfig}, nil)
	config, err := loader.ClientConfig()
	namespace, _, namespaceErr := loader.Namespace()
	if err := errors.Join(err, namespaceErr); err != nil {
		log.Fatal(err)
	}
	config.QPS = -1
	secrets := corev1client.NewForConfigOrDie(config).Secrets(namespace)
	return func(file string) (*rest.Config, error) {
		secret, err := secrets.Get(context.Background(), filepath.Base(file), metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		return clientcmd.RESTConfigFromKubeConfig(secret.Data["kubeconfig"])
	}
}

// connect gives the job one connection, and no client-side throttle.
func (j *job) connect(config *rest.Config) error {
	j.config = config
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
