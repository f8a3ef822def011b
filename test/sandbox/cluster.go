package sandbox

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
)

// Cluster is a lease of one API server. Its methods stop the T that holds the lease when they fail.
//
// They name a resource as kubectl does ("secrets", "widgets.example.com") and an object by a key, "namespace/name"
// or "name". A namespaced object without a namespace is in the Access's Namespace.
type Cluster struct {
	// Access is an administrator's, for the program under test.
	Access
	// Name is "member-1", "member-2", … in the order of the lease, or "hub".
	Name string
	// Client and Dynamic act as the sandbox's own user, which the audit log leaves out.
	Client  kubernetes.Interface
	Dynamic dynamic.Interface

	t         T
	server    *server
	shared    bool
	resources *resources
	leasedAt  Mark
}

func newCluster(t T, s *server) *Cluster {
	t.Helper()
	client, err := dynamic.NewForConfig(s.access(helperUser).RESTConfig())
	Must(t, err)
	c := &Cluster{
		Access:    s.access(adminName(s.plane.leases.Add(1))),
		Client:    s.client,
		Dynamic:   client,
		t:         t,
		server:    s,
		resources: &resources{discovery: s.client.Discovery()},
	}
	if s.audited {
		c.leasedAt = c.Mark()
	}
	return c
}

// For returns the same cluster for use in a subtest: failures and clean-ups go to t.
func (c *Cluster) For(t T) *Cluster {
	bound := *c
	bound.t = t
	return &bound
}

// ID returns the UID of kube-system.
func (c *Cluster) ID() string {
	c.t.Helper()
	system, err := c.Client.CoreV1().Namespaces().Get(c.ctx(), metav1.NamespaceSystem, metav1.GetOptions{})
	Must(c.t, err)
	return string(system.UID)
}

// Stop kills the API server; what it has stored stays. A start costs seconds of CPU, so for a member that is down
// from the beginning use Unreachable.
func (c *Cluster) Stop() {
	c.t.Helper()
	c.mustOwn("stop the server")
	c.server.process.kill()
}

// Restart stops the API server if it runs, and starts it on the same address.
func (c *Cluster) Restart() {
	c.t.Helper()
	c.Stop()
	Must(c.t, c.server.start(c.ctx()))
}

// Reset takes the cluster back to how it was leased, but for its audit log. Stop its controllers first.
func (c *Cluster) Reset() {
	c.t.Helper()
	c.mustOwn("reset the server")
	Must(c.t, c.server.reset(c.ctx()))
}

// Unreachable returns access to a loopback port that refuses connections.
func (c *Cluster) Unreachable() Access {
	c.t.Helper()
	port, err := freePort()
	Must(c.t, err)
	dead := c.Access
	dead.URL = "https://127.0.0.1:" + port
	return dead
}

var controllers = []string{
	"namespace", "garbagecollector", "pvc-protection", "pv-protection", "persistentvolume-binder",
	"deployment", "replicaset", "serviceaccount", "endpointslice", "clusterrole-aggregation",
}

// StartControllers runs the controller manager until stop is called or the lease ends. Install CRDs first: the
// garbage collector takes up to 30 seconds to notice a later one. There is no scheduler or kubelet, so Pods stay
// pending, and go at once when deleted. more names controllers to run besides the usual ones.
func (c *Cluster) StartControllers(more ...string) (stop func()) {
	c.t.Helper()
	c.mustOwn("run the controllers")
	ctx, configMaps := c.ctx(), c.Client.CoreV1().ConfigMaps(metav1.NamespaceSystem)

	// The garbage collector is the last to be ready, and shows it by removing this.
	orphan, err := configMaps.Create(ctx, &corev1.ConfigMap{
		GenerateName:    "orphan-",
		OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: "none", UID: "none"}}}, metav1.CreateOptions{})
	Must(c.t, err)

	manager, err := startDaemon(ctx, c.server.dir, "kube-controller-manager", []string{
		"--kubeconfig=" + c.server.access(controllersUser).KubeconfigFile(c.t),
		"--controllers=" + strings.Join(slices.Concat(controllers, more), ","),
		"--service-account-private-key-file=" + c.server.plane.path("tls.key"),
		"--secure-port=0", "--leader-elect=false", "--kube-api-qps=500", "--kube-api-burst=1000",
		"--flex-volume-plugin-dir=" + c.server.dir + "/volume-plugins",
	}, func() bool {
		_, err := configMaps.Get(ctx, orphan.Name, metav1.GetOptions{})
		return apierrors.IsNotFound(err)
	})
	Must(c.t, err)
	c.t.Cleanup(manager.kill)
	return manager.kill
}

func (c *Cluster) mustOwn(action string) {
	c.t.Helper()
	if c.shared {
		c.t.Fatalf("cannot %s on the shared hub: lease a hub of your own", action)
	}
}

// ctx outlives the test's context, which ends before the operators and hooks that may be using the cluster are stopped.
func (c *Cluster) ctx() context.Context { return context.WithoutCancel(c.t.Context()) }
