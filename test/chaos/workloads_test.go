package chaos

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

// workload is a command, and what its manual says that it does. The functions that are nil do not apply to it.
type workload struct {
	name string
	// words makes what else the command needs. It returns the words before the flags, and those after them.
	words func(w *world, cli *sandbox.CLI) (before, after []string)
	// planWords take the place of the command's first word, to make a plan.
	planWords []string
	// selects says what the command is for, keep marks aside.
	selects func(*sandbox.Object) bool
	// releases says which of those only lose their finalizers.
	releases func(*sandbox.Object) bool
	// steps gives the order of kinds. Those that it leaves out come first.
	steps map[string]int
	// holds reports whether the keep mark of one object keeps another.
	holds func(marked, other *sandbox.Object) bool
	// bypasses says that force gets past the dead webhook.
	bypasses bool
	// knowsOperator says that the policy records IDs, wakes the operator, and declares what that removes by name.
	knowsOperator bool
	// pinsNames says that what comes back under the name of a planned object counts as planned.
	pinsNames bool
}

// workloads take turns, by seed.
var workloads = []*workload{policyFile, deleteCommand, manifestUninstall, policyFile, helmUninstall, vendorCleanup}

const policy = `
apiVersion: fleetsweep.io/v1
kind: Policy
metadata: {name: unplug}
spec:
  steps:
    - name: plugs
      delete: [{resource: plugs.example.com, selector: sweep=yes}]
      removes:
        - objects: {resource: configmaps, namespaces: [default]}
          match: has(object.spec.part) && other.metadata.name == object.spec.part
      hints: [{advice: the operator has backed off, wake: true}]
      settle: 0s
      record: {id: .spec.id}
      force: {finalizers: [example.com/*], webhooks: [plug-operator]}
    - name: sockets
      delete: [{resource: sockets.example.com, selector: sweep=yes}]
      settle: 0s
      record: {id: .spec.id}
      force: {finalizers: [example.com/*]}
`

var policyFile = &workload{
	name: "policy",
	words: func(_ *world, cli *sandbox.CLI) (_, _ []string) {
		return []string{"run", cli.WriteFile("policy.yaml", policy), "--all"}, nil
	},
	planWords: []string{"plan"},
	selects:   isLabelled,
	steps:     map[string]int{socketKind: 1},
	bypasses:  true, knowsOperator: true,
}

var deleteCommand = &workload{
	name: "delete",
	words: func(*world, *sandbox.CLI) (_, _ []string) {
		return []string{"delete", "--all"}, []string{"--", "plugs,sockets", "-n", "default", "-l", "sweep=yes", "--finalizer", domain + "/*", "--ignore-not-found"}
	},
	planWords: []string{"delete", "--dry-run"},
	selects:   isLabelled,
}

func isLabelled(o *sandbox.Object) bool { return isCustom(o) && o.GetLabels()["sweep"] == "yes" }

var uninstallWords = []string{"--all", "--set", "finalizers=" + domain + "/*", "--set", "webhooks=" + webhookName}

var manifestUninstall = &workload{
	name: "manifest-uninstall",
	words: func(w *world, cli *sandbox.CLI) (_, _ []string) {
		return append([]string{"run", "manifest-uninstall", "--set", "manifest=" + cli.WriteFile("manifest.yaml", manifestOf(w))}, uninstallWords...), nil
	},
	planWords: []string{"plan"},
	selects:   isListed,
	bypasses:  true, pinsNames: true,
}

func isListed(o *sandbox.Object) bool { return strings.HasPrefix(o.GetName(), listed) }

func manifestOf(w *world) string {
	var manifest strings.Builder
	for _, o := range w.objects() {
		if isListed(o) {
			fmt.Fprintf(&manifest, "---\napiVersion: %s\nkind: %s\nmetadata: {name: %s}\n", o.GetAPIVersion(), o.GetKind(), o.GetName())
		}
	}
	return manifest.String()
}

const (
	release    = "shop"
	releaseKey = "meta.helm.sh/release-name"
)

var helmUninstall = &workload{
	name: "helm-uninstall",
	words: func(w *world, _ *sandbox.CLI) (_, _ []string) {
		w.mustCreate(helmRecord(w, 1, "superseded"))
		w.mustCreate(helmRecord(w, 2, "deployed"))
		return append([]string{"run", "helm-uninstall", "--set", "release=" + release, "--set", "namespace=default"}, uninstallWords...), nil
	},
	planWords: []string{"plan"},
	selects:   isOfRelease,
	steps:     map[string]int{secretKind: 1},
	holds: func(marked, other *sandbox.Object) bool {
		return isOfRelease(marked) && hasOwnMark(marked) && (marked.GetKind() == secretKind || other.GetKind() == secretKind)
	},
	bypasses: true, pinsNames: true,
}

func isOfRelease(o *sandbox.Object) bool {
	return o.GetKind() == secretKind || isListed(o) && o.GetAnnotations()[releaseKey] == release
}

// helmRecord returns a revision as Helm stores it.
func helmRecord(w *world, revision int, status string) *sandbox.Object {
	manifest, err := json.Marshal(manifestOf(w))
	sandbox.Must(w.t, err)
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	_, err = fmt.Fprintf(compressor, `{"name":%q,"namespace":"default","version":%d,"info":{"status":%q},"chart":{"metadata":{"name":%[1]q,"version":"1.0.0"}},"manifest":%[4]s}`,
		release, revision, status, manifest)
	sandbox.Must(w.t, err)
	sandbox.Must(w.t, compressor.Close())

	record := newBlank(secretKind, fmt.Sprintf("sh.helm.release.v1.%s.v%d", release, revision))
	record.SetLabels(map[string]string{"owner": "helm", "name": release, "status": status, "version": fmt.Sprint(revision)})
	sandbox.With(record, "helm.sh/release.v1", "type")
	return sandbox.With(record, base64.StdEncoding.EncodeToString(packed.Bytes()), "stringData", "release")
}

var vendorCleanup = &workload{
	name: "vendor-cleanup",
	words: func(*world, *sandbox.CLI) (_, _ []string) {
		return []string{"run", "vendor-cleanup", "--all", "--set", "domain=" + domain}, nil
	},
	planWords: []string{"plan"},
	selects: func(o *sandbox.Object) bool {
		return isCustom(o) || o.GetKind() == crdKind || slices.ContainsFunc(o.GetFinalizers(), isForceable)
	},
	releases: func(o *sandbox.Object) bool { return o.GetKind() == configMapKind },
	steps:    map[string]int{configMapKind: 1, crdKind: 2},
	holds:    func(marked, other *sandbox.Object) bool { return defines(other, marked) },
}
