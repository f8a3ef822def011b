package e2e

import (
	"encoding/base64"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

// restorePassword is the value of every Secret that must not leak.
const restorePassword = "correct-horse-battery-staple"

// restore restores what an earlier run saved.
func (s ruleScene) restore(earlier ruleRun, flags ...string) ruleRun {
	s.t.Helper()
	report := filepath.Join(s.t.TempDir(), "restore.json")
	return ruleRun{s.run(append([]string{"restore", earlier.reportPath, "--yes", "--report", report}, flags...)...)}
}

// archive returns the path of the run's backup.
func (r ruleRun) archive() string { return r.report().LastRun().Backup.File }

// clusterState has objects by "Kind namespace/name", without what the server assigns to each of them.
type clusterState map[string]*sandbox.Object

// stateOf reads the objects that are wanted. The UID of an owner is replaced by that owner's name, if it exists.
func stateOf(cluster *sandbox.Cluster, wanted func(*sandbox.Object) bool, resources ...string) clusterState {
	state, names := clusterState{}, map[types.UID]types.UID{}
	for _, resource := range resources {
		for _, o := range cluster.List(resource) {
			name := o.GetKind() + " " + sandbox.Key(&o)
			if names[o.GetUID()] = types.UID(name); wanted(&o) {
				state[name] = &o
			}
		}
	}
	for _, o := range state {
		owners := o.GetOwnerReferences()
		for i := range owners {
			owners[i].UID = names[owners[i].UID]
		}
		slices.SortFunc(owners, func(a, b metav1.OwnerReference) int { return strings.Compare(string(a.UID), string(b.UID)) })
		o.SetOwnerReferences(owners)

		var managers []string
		for _, entry := range o.GetManagedFields() {
			if entry.Manager != "kube-controller-manager" && entry.Subresource == "" {
				managers = append(managers, fmt.Sprint(entry.Manager, " ", entry.Operation))
			}
		}
		o.Object["managers"] = strings.Join(managers, ", ")
		for _, field := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"} {
			unstructured.RemoveNestedField(o.Object, "metadata", field)
		}
		delete(o.Object, "status")
	}
	return state
}

// hasNoLeak fails the test if the password is, in the clear or in base64, in the output of a command, or in a file in
// the home folder or beside a report.
func (f *fixture) hasNoLeak(runs ...*invocation) {
	f.t.Helper()
	check := func(where, text string) {
		assert.NotContains(f.t, text, restorePassword, where)
		assert.NotContains(f.t, text, base64.StdEncoding.EncodeToString([]byte(restorePassword))[:32], where)
	}
	folders := []string{f.cli.Home}
	for _, run := range runs {
		check("the output", run.String())
		if run.reportPath != "" {
			folders = append(folders, filepath.Dir(run.reportPath))
		}
	}
	for _, folder := range folders {
		require.NoError(f.t, filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() {
				var data []byte
				data, err = os.ReadFile(path)
				check(path, string(data))
			}
			return err
		}))
	}
}
