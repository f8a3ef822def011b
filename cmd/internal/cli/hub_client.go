package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleetsweep/fleetsweep/fleet/api/store"
	v1 "github.com/fleetsweep/fleetsweep/fleet/api/v1"
	"github.com/fleetsweep/fleetsweep/fleet/report"
	"github.com/fleetsweep/fleetsweep/inventory"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
)

// sweepRequestTimeout leaves time to download the largest report that the controller publishes.
const sweepRequestTimeout = 2 * time.Minute

var (
	errNoSweep  = errors.New("there is no Sweep")
	errNoReport = errors.New("there is no report")
)

// sweepName returns the NAME of an argument sweep/NAME, unless a file has that path.
func sweepName(argument string) (name string, ok bool) {
	kind, name, found := strings.Cut(argument, "/")
	kind = strings.TrimSuffix(strings.ToLower(kind), "."+v1.GroupVersion.Group) // as kubectl get -o name prints it
	isFile := func(path string) bool {
		info, err := os.Stat(path)
		return err == nil && !info.IsDir()
	}
	return name, found && (kind == "sweep" || kind == "sweeps") && !isFile(argument) && !isFile(report.JournalPath(argument))
}

func addSweepNamespaceFlag(cmd *cobra.Command, namespace *string) {
	addSettings(cmd, func(flags *pflag.FlagSet) {
		flags.VarP(textValue(namespace), "namespace", "n", "the namespace of sweep/NAME")
	})
}

// refuseFlags fails if one of the named flags is on the command line.
func refuseFlags(cmd *cobra.Command, why string, names ...string) error {
	if at := slices.IndexFunc(names, cmd.Flags().Changed); at >= 0 {
		return fmt.Errorf("--%s %s", names[at], why)
	}
	return nil
}

// sweepClient reads one Sweep, and what the controller has stored for it, from the API server.
type sweepClient struct {
	client.Client
	key client.ObjectKey
}

func newSweepClient(access *accessFlags, namespace, name string) (*sweepClient, error) {
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return nil, fmt.Errorf("%q is not the name of a Sweep, and there is no such file: `kubectl get sweeps` lists the names", name)
	}
	config, ofContext, err := inventory.LoadHub(access.kubeconfig, access.context)
	if err != nil {
		return nil, err
	}
	scheme, err := store.NewScheme()
	if err != nil {
		return nil, err
	}
	config.UserAgent, config.QPS, config.Timeout = kube.UserAgent, -1, sweepRequestTimeout
	c, err := client.New(config, client.Options{Scheme: scheme})
	return &sweepClient{Client: c, key: client.ObjectKey{Namespace: cmp.Or(namespace, ofContext, metav1.NamespaceDefault), Name: name}}, err
}

func (c *sweepClient) sweep(ctx context.Context) (*v1.Sweep, error) {
	sweep := &v1.Sweep{}
	err := c.Get(ctx, c.key, sweep)
	if apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("%w %s in the namespace %s: check -n, and the name with `kubectl get sweeps`", errNoSweep, c.key.Name, c.key.Namespace)
	}
	return sweep, explainAccess(err, "viewer")
}

// report returns the report of a run or, for run 0, the latest one.
func (c *sweepClient) report(ctx context.Context, sweep *v1.Sweep, run int64) (*report.Report, error) {
	for attempt := 1; ; attempt++ {
		stored, err := store.ListReports(ctx, c, sweep)
		if err != nil {
			return nil, explainAccess(err, "viewer")
		}
		chosen, err := chooseReport(stored, sweep, run)
		if err != nil {
			return nil, err
		}
		if r, err := chosen.Read(ctx, c); !errors.Is(err, store.ErrRemoved) || attempt == 3 {
			return r, err
		}
	}
}

func chooseReport(stored []*store.Report, sweep *v1.Sweep, run int64) (*store.Report, error) {
	last, available := sweep.Status.LastRun, "none"
	if len(stored) > 0 {
		available = fmt.Sprintf("those of runs %d to %d", stored[0].Run, stored[len(stored)-1].Run)
	}
	for _, r := range slices.Backward(stored) {
		// An older report must not pass for the latest.
		isLatest := last == nil || last.Report == "" || r.Name == last.Report || r.Run > last.Number
		if r.Run == run || run == 0 && isLatest {
			return r, nil
		}
	}
	switch {
	case run != 0:
		return nil, fmt.Errorf("%w of run %d; the API server has %s", errNoReport, run, available)
	case last == nil:
		return nil, fmt.Errorf("%w yet, because no run of the Sweep has ended", errNoReport)
	case last.Report == "":
		return nil, fmt.Errorf("%w, because run %d failed: %s", errNoReport, last.Number, last.Error)
	default:
		return nil, fmt.Errorf("%w of run %d in the API server, which has %s: the Sweep's events say why", errNoReport, last.Number, available)
	}
}

// explainAccess adds the way out to an error of the API server. The role is the chart's that allows the request.
func explainAccess(err error, role string) error {
	switch {
	case apierrors.IsForbidden(err):
		return fmt.Errorf("%w; the chart's Role fleetsweep-%s allows it", err, role)
	case meta.IsNoMatchError(err):
		return fmt.Errorf("%w: check --context, or apply the chart's CRDs", err)
	default:
		return err
	}
}
