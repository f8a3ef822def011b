package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

func manifestPolicy(l *lab) {
	member := l.pool.Lease(l, 1)[0]
	member.StartControllers()
	f := l.newFleet(member.Distant(roundTrip))

	var manifest strings.Builder
	for i := range l.size(50, 1) {
		name := fmt.Sprintf("app-%d", i)
		for _, object := range append(sandbox.ClusterRole(name), sandbox.NewObject("v1", "ConfigMap", "default", name), sandbox.Deployment("default", name)) {
			text, err := sandbox.With(object, "true", "metadata", "labels", "bench").MarshalJSON()
			sandbox.Must(l, err)
			fmt.Fprintf(&manifest, "---\n%s", text)
		}
	}
	path := filepath.Join(l.TempDir(), "manifest.yaml")
	sandbox.Must(l, os.WriteFile(path, []byte(manifest.String()), 0o600))

	l.compare(job{
		prepare: func() { member.Create(sandbox.Parse(l, manifest.String())...) },
		verify: func() {
			l.mustHaveNone(member, "bench=true", "clusterroles", "clusterrolebindings", "configmaps", "deployments")
		},
	}, l.fleetsweep(f, result.Deleted, "manifest-uninstall", "--set", "manifest="+path), l.kubectl(f, "kubectl delete -f", "kubectl delete -f "+path))
}
