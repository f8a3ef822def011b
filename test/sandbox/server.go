package sandbox

import (
	"context"
	"os"
	"path/filepath"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

// server is one kube-apiserver, with its own folder in the pool's etcd.
type server struct {
	plane    *plane
	dir      string
	port     string
	audited  bool
	client   *kubernetes.Clientset
	process  *child
	baseline baseline
}

func newServer(ctx context.Context, p *plane, audited bool) (*server, error) {
	port, err := freePort()
	if err != nil {
		return nil, err
	}
	s := &server{plane: p, dir: p.path("server-" + port), port: port, audited: audited}
	if err := os.Mkdir(s.dir, 0o700); err != nil {
		return nil, err
	}
	if s.client, err = kubernetes.NewForConfig(s.access(helperUser).RESTConfig()); err != nil {
		return nil, err
	}
	if err := s.start(ctx); err != nil {
		return nil, err
	}
	if err := s.recordBaseline(ctx); err != nil {
		s.process.kill()
		return nil, err
	}
	return s, nil
}

func (s *server) address() string { return "127.0.0.1:" + s.port }

func (s *server) prefix() string { return "/" + s.port }

func (s *server) auditLog() string { return filepath.Join(s.dir, "audit.log") }

func (s *server) access(user string) Access {
	return Access{URL: "https://" + s.address(), CA: s.plane.identity.certPEM, User: user, Token: s.plane.token(user)}
}

func (s *server) start(ctx context.Context) error {
	p := s.plane
	args := []string{
		"--etcd-servers=" + p.etcd.url, "--etcd-prefix=" + s.prefix(),
		// With Services on loopback too, a webhook or APIService without a backend is never dialled off the machine.
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--secure-port=" + s.port,
		"--endpoint-reconciler-type=none", "--service-cluster-ip-range=127.77.0.0/16",
		"--tls-cert-file=" + p.path("tls.crt"), "--tls-private-key-file=" + p.path("tls.key"),
		"--token-auth-file=" + p.path("tokens.csv"), "--authorization-mode=RBAC",
		"--service-account-issuer=https://" + s.address(),
		"--service-account-key-file=" + p.path("tls.key"), "--service-account-signing-key-file=" + p.path("tls.key"),
		// Without the controller manager no namespace has the default account that this plugin wants for a Pod.
		"--disable-admission-plugins=ServiceAccount",
		"--allow-privileged", "--profiling=false",
	}
	if s.audited {
		args = append(args, "--audit-policy-file="+p.path("audit.yaml"), "--audit-log-path="+s.auditLog(),
			"--audit-log-mode=blocking", "--audit-log-maxsize=100000")
	}
	process, err := startDaemon(ctx, s.dir, "kube-apiserver", args, func() bool { return s.ready(ctx) })
	if err == nil {
		s.process = process
	}
	return err
}

// ready also waits for the objects that a server makes for itself just after it reports ready.
func (s *server) ready(ctx context.Context) bool {
	core := s.client.CoreV1()
	if core.RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error() != nil {
		return false
	}
	if _, err := core.Services(metav1.NamespaceDefault).Get(ctx, "kubernetes", metav1.GetOptions{}); err != nil {
		return false
	}
	namespaces, err := core.Namespaces().List(ctx, metav1.ListOptions{})
	const builtIn = 4 // default, kube-system, kube-public and kube-node-lease
	return err == nil && len(namespaces.Items) >= builtIn
}
