package fleet_test

import (
	"context"
	"os"
	"testing"

	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

// TestMain gives the examples real clusters to sweep.
func TestMain(m *testing.M) {
	code := 1
	sandbox.Scope(context.Background(), func(t sandbox.T) {
		pool := sandbox.NewPool(2)
		t.Cleanup(pool.Close)
		clusters := pool.Lease(t, 2)
		trial, member := clusters[0], clusters[1]
		for _, cluster := range clusters {
			cluster.InstallBTP()
			cluster.Create(sandbox.BTPInstance("shop", "db"))
		}
		member.OperateBTP(0)

		hub, labels := trial, []string{"region=eu", "kyma-project.io/broker-plan-name=trial"}
		hub.Register("trial-1", member.Access, labels...)
		hub.Register("trial-2", member.Unreachable(), labels...)
		sandbox.Must(t, os.Setenv("KUBECONFIG", hub.KubeconfigFile(t)))
		sandbox.Must(t, os.Setenv("TRIAL_KUBECONFIG", trial.KubeconfigFile(t)))
		sandbox.Must(t, os.Setenv("REPORTS", t.TempDir()))
		sandbox.Must(t, os.Setenv("HOME", t.TempDir())) // for the key of backups
		sandbox.Must(t, os.Unsetenv("XDG_CONFIG_HOME"))
		code = m.Run()
	})
	os.Exit(code)
}
