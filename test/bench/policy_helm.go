package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

var helmUninstall = []string{"helm-uninstall", "--set", "release=bench", "--set", "namespace=default"}

// helmPolicy uninstalls a small and a large release, first on a plain server and then among 100 more kinds.
func helmPolicy(l *lab) {
	member := l.pool.Lease(l, 1)[0]
	member.StartControllers()
	f := l.newFleet(member.Distant(roundTrip))
	far := []string{"KUBECONFIG=" + f.kubeconfigs[0], "KUBECACHEDIR=" + l.TempDir()}
	for _, crowded := range []bool{false, true} {
		among := ""
		if crowded {
			among = ", among 100 more kinds"
			l.installKinds(member)
		}
		// Helm gets a warm discovery cache, as kubectl does.
		l.measure(far, 0, l.programs.kubectl, "api-resources")
		for _, size := range []struct {
			objects int
			target  float64
		}{{8, 1.5}, {l.size(200, 12), 2}} {
			fmt.Printf("\n%d objects%s:\n", size.objects, among)
			chart := l.writeChart(size.objects, "ConfigMap", "Secret", "ServiceAccount", "Deployment")
			costs := l.compare(job{
				prepare: func() {
					l.installRelease(member, chart)
					sandbox.Eventually(l, "every Deployment has its Pod", func() bool { return len(member.Keys("pods")) == size.objects/4 })
				},
				verify: func() {
					l.mustHaveNone(member, "bench=true", "configmaps", "secrets", "deployments", "serviceaccounts")
					l.mustHaveNone(member, "owner=helm", "secrets")
					sandbox.Eventually(l, "the Pods are gone", func() bool { return len(member.Keys("pods")) == 0 })
				},
			},
				l.fleetsweep(f, result.Deleted, helmUninstall...),
				contender{"helm uninstall --wait", func() cost {
					c, _ := l.measure(far, 0, l.helm(), "uninstall", "bench", "--wait")
					return c
				}},
			)
			l.atLeast("helm / fleetsweep", ratio(costs[1].wall, costs[0].wall), size.target)
		}
	}
}

func (l *lab) helm() string {
	path, err := exec.LookPath("helm")
	if err != nil {
		l.Fatalf("install helm to run this workload: %v", err)
	}
	return path
}

func (l *lab) installRelease(member *sandbox.Cluster, chart string) {
	l.measure([]string{"KUBECONFIG=" + member.KubeconfigFile(l)}, 0, l.helm(), "install", "bench", chart, "--disable-openapi-validation")
}

// writeChart returns the folder of a chart with equally many objects of each kind.
func (l *lab) writeChart(objects int, kinds ...string) string {
	var template strings.Builder
	for i := range objects / len(kinds) {
		name := fmt.Sprintf("app-%d", i)
		for _, kind := range kinds {
			object := sandbox.NewObject("v1", kind, "default", name)
			if kind == "Deployment" {
				object = sandbox.Deployment("default", name)
			}
			text, err := sandbox.With(object, "true", "metadata", "labels", "bench").MarshalJSON()
			sandbox.Must(l, err)
			fmt.Fprintf(&template, "---\n%s", text)
		}
	}
	root := l.TempDir()
	sandbox.Must(l, os.Mkdir(filepath.Join(root, "templates"), 0o700))
	sandbox.Must(l, os.WriteFile(filepath.Join(root, "Chart.yaml"), []byte("{apiVersion: v2, name: bench, version: 1.0.0}"), 0o600))
	sandbox.Must(l, os.WriteFile(filepath.Join(root, "templates", "all.yaml"), []byte(template.String()), 0o600))
	return root
}
