package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rs/zerolog"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/fleetsweep/fleetsweep/fleet/api/v1"
)

const (
	retryPollInterval = 250 * time.Millisecond
	withdrawTimeout   = 10 * time.Second
)

// retrySweep has the controller retry members of a Sweep's last report, and shows the report of that run.
func (s *sweep) retrySweep(c *sweepClient, names []string) error {
	if err := s.checkRetrySweep(names); err != nil {
		return err
	}
	ctx := s.cmd.Context()
	sweep, err := c.sweep(ctx)
	if err != nil {
		return err
	}
	if !s.yes {
		previous, err := c.report(ctx, sweep, 0)
		if err != nil {
			return err
		}
		if err := s.confirmRetry(previous, names, !meta.IsStatusConditionTrue(sweep.Status.Conditions, v1.ConditionBackup)); err != nil {
			return err
		}
	}

	request := s.newRetryRequest(sweep, names)
	if err := c.Create(ctx, request); err != nil {
		return explainAccess(err, "operator")
	}
	if err := s.awaitRetry(ctx, c, request, sweep.Status.CurrentRun); err != nil {
		return err
	}
	if request.Status.State == v1.RetryFailed {
		return errors.New(request.Status.Message)
	}
	done, err := c.report(ctx, sweep, request.Status.Run)
	if err != nil {
		return &exitError{code: exitUnfinished, err: fmt.Errorf("%s, but: %w", request.Status.Message, err)}
	}
	if path := s.options.ReportPath; path != "" {
		return s.finish(done, path, done.Save(path))
	}
	zerolog.Ctx(ctx).Info().Msgf("To see the report again: %s report sweep/%s -n %s --run %d",
		s.cmd.Root().DisplayName(), sweep.Name, sweep.Namespace, request.Status.Run)
	return s.show(done, "", nil)
}

func (s *sweep) checkRetrySweep(names []string) error {
	err := refuseFlags(s.cmd, "is not for sweep/NAME: the controller takes the backup and the brakes from the Sweep, and the rest from its own flags",
		"max-clusters", "max-objects", "max-failures", "waves", "concurrency", "max-open", "max-inflight", "qps", "connect-timeout",
		"allow-exec", "allow-insecure-tls", "allow-empty", "include-hub",
		"backup", "no-backup", "backup-key", "backup-recipient", "backup-retention")
	if err != nil {
		return err
	}
	if s.options.Force && (len(names) == 0 || s.options.Reason == "") {
		return errors.New("--force on a Sweep needs --cluster, the members to force, and --reason")
	}
	if err := s.checkConsent(); err != nil {
		return err
	}
	return s.checkReportPath()
}

func (s *sweep) newRetryRequest(sweep *v1.Sweep, names []string) *v1.SweepRetry {
	request := &v1.SweepRetry{
		Namespace: sweep.Namespace, GenerateName: sweep.Name + "-",
		OwnerReferences: []metav1.OwnerReference{{APIVersion: v1.GroupVersion.String(), Kind: v1.Kind, Name: sweep.Name, UID: sweep.UID}},
		Spec: v1.SweepRetrySpec{
			Sweep: sweep.Name, Clusters: sets.List(sets.New(names...)), Exclude: s.options.Exclude, Force: s.options.Force, Reason: s.options.Reason,
		},
	}
	if s.options.Wait != nil {
		request.Spec.Wait = s.options.Wait.String()
	}
	return request
}

// awaitRetry returns when the request has ended. A signal or --timeout withdraws it, which stops its run.
func (s *sweep) awaitRetry(ctx context.Context, c *sweepClient, request *v1.SweepRetry, running *v1.Run) error {
	log := zerolog.Ctx(ctx).With().Str("request", request.Name).Logger()
	if running != nil {
		log.Info().Msgf("Waiting for the controller to end run %d. Ctrl-C withdraws the request.", running.Number)
	} else {
		log.Info().Msg("Waiting for the controller. Ctrl-C withdraws the request.")
	}
	waiting := ctx
	if s.options.Timeout > 0 {
		var cancel context.CancelFunc
		waiting, cancel = context.WithTimeout(ctx, s.options.Timeout)
		defer cancel()
	}
	var said string
	err := wait.PollUntilContextCancel(waiting, retryPollInterval, false, func(ctx context.Context) (bool, error) {
		err := c.Get(ctx, client.ObjectKeyFromObject(request), request)
		news := request.Status.Message
		switch {
		case apierrors.IsNotFound(err), apierrors.IsForbidden(err):
			return false, &exitError{code: exitUnfinished, err: fmt.Errorf("cannot follow the request, so look at the Sweep: %w", err)}
		case err != nil && ctx.Err() == nil:
			news = "Still waiting: " + err.Error() // The run goes on without this command.
		}
		if news != said && request.Status.Finished == nil {
			log.Info().Msg(news)
		}
		said = news
		return request.Status.Finished != nil, nil
	})
	if !wait.Interrupted(err) {
		return err
	}
	code := exitUnfinished
	if ctx.Err() != nil {
		code = ExitInterrupted
	}
	return &exitError{code: code, err: withdraw(ctx, c, request)}
}

// withdraw deletes the request. Its error says whether that worked.
func withdraw(ctx context.Context, c *sweepClient, request *v1.SweepRetry) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), withdrawTimeout)
	defer cancel()
	if err := c.Delete(ctx, request); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("the SweepRetry %s still stands, so delete it to stop its run: %w", request.Name, err)
	}
	return errors.New("the request is withdrawn; if its run had begun, the controller stops it and stores its report")
}
