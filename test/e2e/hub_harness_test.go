package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	v1 "github.com/fleetsweep/fleetsweep/fleet/api/v1"
	"github.com/fleetsweep/fleetsweep/fleet/report"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

const (
	hubSweeps  = "sweeps.fleetsweep.io"
	hubRetries = "sweepretries.fleetsweep.io"
	hubReports = "sweepreports.fleetsweep.io"
	hubOrphans = "orphanrecords.fleetsweep.io"
	// hubSweep is the name of a test's one Sweep.
	hubSweep = "tidy"
	// hubPolicy removes what hubLitter makes.
	hubPolicy = `policy: {steps: [{name: litter, delete: [{resource: configmaps, selector: litter}], owns: [], force: {finalizers: [example.com/held]}}]}`
	hubRun    = hubPolicy + ", all: true, mode: run, maxClusters: 100"
)

// hubLitter makes a ConfigMap in the default namespace, and returns its key.
func hubLitter(member *sandbox.Cluster, name string, finalizers ...string) string {
	object := sandbox.With(sandbox.NewObject("v1", "ConfigMap", "default", name), "true", "metadata", "labels", "litter")
	object.SetFinalizers(finalizers)
	member.Create(object)
	return "default/" + name
}

func hubRelease(member *sandbox.Cluster, key string) {
	member.Patch("configmaps", key, `{"metadata":{"finalizers":null}}`)
}

// hubProcess is a running `fleetsweep hub`.
type hubProcess struct {
	*sandbox.Process
	f   *fixture
	url string
}

func (f *fixture) installSweeps() {
	f.t.Helper()
	files, err := filepath.Glob(filepath.Join(sandbox.Root(f.t), "deploy/chart/crds/*.yaml"))
	require.NoError(f.t, err)
	for _, file := range files {
		f.hub.ApplyFile(file)
	}
}

func (f *fixture) hubStateDir() string { return filepath.Join(f.cli.Home, "reports") }

// startHub starts a hub that needs no lease, unless args say otherwise.
func (f *fixture) startHub(args ...string) *hubProcess {
	f.t.Helper()
	f.installSweeps()
	return f.launchHub(slices.Concat([]string{"hub", "--leader-elect=false"}, args))
}

var hubAddress = regexp.MustCompile(`serving on (http://\S+)/metrics`)

// launchHub runs a command line, with a port and a folder of the test's own.
func (f *fixture) launchHub(args []string) *hubProcess {
	f.t.Helper()
	h := &hubProcess{f: f, Process: f.cli.Start(slices.Concat(args, []string{"--listen=127.0.0.1:0", "--state-dir", f.hubStateDir()})...)}
	f.t.Cleanup(func() {
		if f.t.Failed() {
			f.t.Logf("the hub's log:\n%s", h.Stderr())
		}
	})
	h.WaitForOutput("/metrics")
	h.url = hubAddress.FindStringSubmatch(h.Stderr())[1]
	return h
}

func (h *hubProcess) get(path string) (code int, body string) {
	h.f.t.Helper()
	req, err := http.NewRequestWithContext(h.f.t.Context(), http.MethodGet, h.url+path, nil)
	require.NoError(h.f.t, err)
	req.Close = true
	resp, err := http.DefaultClient.Do(req)
	require.NoError(h.f.t, err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	require.NoError(h.f.t, err)
	return resp.StatusCode, string(text)
}

// metrics returns each series' value, by its name and labels as they are exposed.
func (h *hubProcess) metrics() map[string]float64 {
	h.f.t.Helper()
	_, body := h.get("/metrics")
	values := map[string]float64{}
	for lines := bufio.NewScanner(strings.NewReader(body)); lines.Scan(); {
		if line := lines.Text(); !strings.HasPrefix(line, "#") {
			space := strings.LastIndex(line, " ")
			values[line[:space]], _ = strconv.ParseFloat(line[space+1:], 64)
		}
	}
	return values
}

func (h *hubProcess) awaitMetric(series string, want float64) {
	h.f.t.Helper()
	sandbox.Eventually(h.f.t, fmt.Sprint(series, " is ", want), func() bool { return h.metrics()[series] == want })
}

func hubManifest(spec string) string {
	return fmt.Sprintf("{apiVersion: fleetsweep.io/v1, kind: Sweep, metadata: {name: %s}, spec: {%s}}", hubSweep, spec)
}

// applySweep takes the fields of the spec in YAML's flow style.
func (f *fixture) applySweep(spec string) {
	f.t.Helper()
	f.hub.Apply("---\n" + hubManifest(spec))
}

func (f *fixture) annotateSweep(key, value string) {
	f.t.Helper()
	f.hub.Patch(hubSweeps, hubSweep, fmt.Sprintf(`{"metadata":{"annotations":{%q:%q}}}`, key, value))
}

func hubDecode[T any](f *fixture, object *sandbox.Object) *T {
	f.t.Helper()
	var typed T
	require.NoError(f.t, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &typed))
	return &typed
}

// awaitStatus waits for a status that is of the latest spec, and holds.
func (f *fixture) awaitStatus(what string, holds func(*v1.SweepStatus) bool) *v1.SweepStatus {
	f.t.Helper()
	var sweep *v1.Sweep
	sandbox.Eventually(f.t, what, func() bool {
		sweep = hubDecode[v1.Sweep](f, f.hub.Get(hubSweeps, hubSweep))
		return sweep.Status.ObservedGeneration == sweep.Generation && holds(&sweep.Status)
	})
	return &sweep.Status
}

func (f *fixture) sweepStatus() *v1.SweepStatus {
	f.t.Helper()
	return f.awaitStatus("the hub has seen the spec", func(*v1.SweepStatus) bool { return true })
}

// awaitRun waits until this run, or a later one, has ended.
func (f *fixture) awaitRun(number int64) *v1.SweepStatus {
	f.t.Helper()
	return f.awaitStatus(fmt.Sprint("the end of run ", number), func(s *v1.SweepStatus) bool { return s.LastRun != nil && s.LastRun.Number >= number })
}

// runSweep asks for a run, which will have this number, and waits for its end.
func (f *fixture) runSweep(number int64) *v1.SweepStatus {
	f.t.Helper()
	f.annotateSweep(v1.RunAnnotation, fmt.Sprint(number))
	return f.awaitRun(number)
}

func (f *fixture) hubReportPath(name string) string {
	return filepath.Join(f.hubStateDir(), f.hub.Namespace, hubSweep, name)
}

func (f *fixture) hubReport(name string) *report.Report {
	f.t.Helper()
	loaded, err := report.Load(f.hubReportPath(name))
	require.NoError(f.t, err)
	return loaded
}

// awaitEvent returns the message of an event with this reason.
func (f *fixture) awaitEvent(reason string) (message string) {
	f.t.Helper()
	sandbox.Eventually(f.t, "an event "+reason, func() bool {
		events, err := f.hub.Client.CoreV1().Events(f.hub.Namespace).List(f.t.Context(), metav1.ListOptions{FieldSelector: "reason=" + reason})
		require.NoError(f.t, err)
		for _, event := range events.Items {
			message = event.Message
		}
		return len(events.Items) > 0
	})
	return message
}

// hubKubectl runs kubectl against the hub, with a text on its standard input.
func (f *fixture) hubKubectl(stdin string, args ...string) sandbox.Result {
	f.t.Helper()
	kubectl := sandbox.NewRunner(f.t, sandbox.Tool(f.t, "kubectl"))
	kubectl.Home, kubectl.Env, kubectl.Stdin = f.cli.Home, []string{"KUBECONFIG=" + f.hub.KubeconfigFile(f.t)}, stdin
	return kubectl.Run(args...)
}
