package sandbox

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
)

// The users whose requests are not the product's: the sandbox's own helpers, and the controller manager.
const (
	helperUser      = "sandbox"
	controllersUser = "system:kube-controller-manager"
)

// admins is how many administrators the servers know. Each lease takes the next, so that the audit log of a shared
// server tells its tenants apart.
const admins = 2000

const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
rules:
  - {level: None, users: [system:apiserver, ` + helperUser + `, ` + controllersUser + `]}
  - {level: Metadata}
`

// plane is what the servers of a pool have in common: a folder, a certificate, users and etcd.
type plane struct {
	dir      string
	identity *identity
	secret   string
	etcd     *etcd
	leases   atomic.Int64
}

func startPlane(ctx context.Context) (*plane, error) {
	id, err := newIdentity()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "fleetsweep-sandbox-")
	if err != nil {
		return nil, err
	}
	p := &plane{dir: dir, identity: id, secret: rand.Text()}
	err = errors.Join(
		os.WriteFile(p.path("tls.crt"), id.certPEM, 0o600),
		os.WriteFile(p.path("tls.key"), id.keyPEM, 0o600),
		os.WriteFile(p.path("tokens.csv"), p.tokenFile(), 0o600),
		os.WriteFile(p.path("audit.yaml"), []byte(auditPolicy), 0o600),
	)
	if err == nil {
		p.etcd, err = startEtcd(ctx, dir)
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	return p, nil
}

func (p *plane) close() error {
	p.etcd.kill()
	p.etcd.client.CloseIdleConnections()
	return os.RemoveAll(p.dir)
}

func (p *plane) path(name string) string { return filepath.Join(p.dir, name) }

func (p *plane) token(user string) string { return p.secret + "." + strings.ReplaceAll(user, ":", "-") }

func adminName(lease int64) string { return fmt.Sprintf("admin-%d", lease%admins) }

func (p *plane) tokenFile() []byte {
	users := []string{helperUser, controllersUser}
	for i := range int64(admins) {
		users = append(users, adminName(i))
	}
	var csv []byte
	for _, user := range users {
		csv = fmt.Appendf(csv, "%s,%s,%s,system:masters\n", p.token(user), user, user)
	}
	return csv
}
