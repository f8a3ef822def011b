package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fleetsweep/fleetsweep/cmd/internal/render"
	"github.com/fleetsweep/fleetsweep/executor/backup"
	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/fleet"
	"github.com/fleetsweep/fleetsweep/fleet/report"
	"github.com/fleetsweep/fleetsweep/inventory/kube/names"
	"github.com/fleetsweep/fleetsweep/policies"
)

// restoreCommand is a sweep that brings objects back.
type restoreCommand struct {
	sweep
	access  accessFlags
	named   nameFlags
	filter  backup.Filter
	restore fleet.RestoreOptions
	keepFor time.Duration
}

func newRestoreCommand(logs *logging) *cobra.Command {
	r := &restoreCommand{logs: logs}
	cmd := &cobra.Command{
		Use:        "restore REPORT.json",
		SuggestFor: []string{"undo"},
		Short:      "Bring back what a run deleted or changed",
		Long: `Bring back what a run deleted or changed, from the backup beside its report.

It shows what it would create, asks for confirmation, and creates it. It never overwrites
an object that exists, so you can run it again. The report of a retry also covers the
earlier runs. If the run was killed, give the path of its report anyway: the journal is read.

If the run had no --report, its report is in ~/.local/state/fleetsweep.
-o yaml only prints the objects of one member. The output includes Secrets.`,
		Example: `  # See what would come back, then restore it and protect it from the next sweep
  fleetsweep restore run.json --dry-run
  fleetsweep restore run.json --keep-for 7d

  # Only one namespace of one member, with its Jobs
  fleetsweep restore run.json --cluster prod-1 --in-namespace shop --include jobs --yes`,
		Args:              exactArgs("REPORT.json"),
		ValidArgsFunction: completeReports,
		RunE:              func(_ *cobra.Command, args []string) error { return r.run(args[0]) },
	}
	r.declare(cmd)
	return cmd
}

func (r *restoreCommand) declare(cmd *cobra.Command) {
	r.access.add(cmd)
	r.addCommon(cmd)
	r.addConsentAndBrakes(cmd)
	r.backup.addKey(cmd)
	r.addNarrowingFlags(cmd, &r.named)

	checked := func(check func(string) error) func(string) (string, error) {
		return func(text string) (string, error) { return text, check(text) }
	}
	flags := cmd.Flags()
	flags.BoolVar(&r.restore.DryRun, "dry-run", false, "change nothing; show what would be restored")
	flags.Var(listValue(&r.restore.Include, backup.ParseClass), "include",
		"also restore objects that would be provisioned or run again: volumes, load-balancers, operated, jobs")
	flags.Var(durationValue(&r.keepFor), "keep-for", "put a keep mark on restored objects for this long, such as 7d, so that no sweep deletes them again")
	flags.Var(optionalDurationValue(&r.options.Wait), "wait", "how long to wait for an old object to go, or for a webhook to start (default 1m)")
	flags.Var(listValue(&r.filter.Resources, checked(names.Check)), "resource", "only objects of these resources, such as secrets (repeatable)")
	flags.Var(listValue(&r.filter.Namespaces, checked(policies.CheckPatterns)), "in-namespace", "only objects in these namespaces or patterns (repeatable)")
	flags.Var(listValue(&r.filter.Names, verbatim), "name", "only objects with these names or patterns (repeatable)")
	flags.Var(&value{kind: "selector", repeatable: true, set: r.addSelector}, "object-selector", "only objects with these labels (repeatable)")
	flags.Var(choiceValue(&r.filter.On, sides...), "on", "only objects that were on the member, or on the hub")

	groupObjects.add(cmd, "resource", "in-namespace", "name", "object-selector", "on")

	completeFlag(cmd, "include", listOf(wordsOf(backup.Classes())))
	completeFlag(cmd, "resource", listOf(names.BuiltInPlurals()))
	completeFlag(cmd, "on", oneOf(sides))
}

func (r *restoreCommand) addSelector(text string) (err error) {
	if r.filter.Selector != nil {
		text = r.filter.Selector.String() + "," + text
	}
	r.filter.Selector, err = labels.Parse(text)
	return err
}

func (r *restoreCommand) run(path string) error {
	members, err := r.named.read(r.cmd)
	if err != nil {
		return err
	}
	if _, isSweep := sweepName(path); isSweep {
		return fmt.Errorf("the backups of %s are on the controller's volume: copy the Sweep's folder from there, and give the report in it", path)
	}
	source, err := loadEnded(path)
	if err != nil {
		return err
	}
	backups, err := fleet.OpenBackups(r.cmd.Context(), source, path, r.backup.options.Keys, fleet.BackupSelection{Names: members, Filter: r.filter})
	if err != nil {
		return err
	}
	defer backups.Close()
	if r.keepFor > 0 {
		r.restore.KeepUntil = time.Now().Add(r.keepFor)
	}
	// A format that the settings give to every command must neither print Secrets nor stop the restore.
	if r.output.format == render.FormatYAML && r.cmd.Flags().Changed("output") {
		return r.print(backups)
	}

	if !r.restore.DryRun {
		if err := r.checkConsent(); err != nil {
			return err
		}
	}
	r.options.Connection = r.access.connection
	if r.inventory, err = r.access.reopen(r.cmd, source.Inventory); err != nil {
		return err
	}
	defer r.inventory.Close()
	if r.yes || r.restore.DryRun {
		return r.carryOut(restoreJob(backups, r.restore))
	}

	dry := r.restore
	dry.DryRun = true
	return r.planAnd(restoreJob(backups, dry), func(plan *report.Report) error {
		if err := r.confirm(question{verb: "Start the", shown: plan, members: plan.Summary[result.Planned]}); err != nil {
			return err
		}
		return r.carryOut(restoreJob(backups, r.restore))
	})
}

func restoreJob(backups *fleet.Backups, options fleet.RestoreOptions) job {
	return func(ctx context.Context, engine *fleet.Engine) (*report.Report, error) {
		return engine.Restore(ctx, backups, options)
	}
}

func (r *restoreCommand) print(backups *fleet.Backups) error {
	if r.yes || r.options.ReportPath != "" && r.cmd.Flags().Changed("report") {
		return errors.New("-o yaml only prints the objects: leave out --yes and --report, or choose another format to restore them")
	}
	for _, warning := range backups.Warnings() {
		zerolog.Ctx(r.cmd.Context()).Warn().Msg(warning)
	}
	out := bufio.NewWriter(r.cmd.OutOrStdout())
	if err := backups.WriteYAML(out, r.restore.Options); err != nil {
		return err
	}
	if err := out.Flush(); err != nil {
		return fmt.Errorf("cannot print the objects: %w", err)
	}
	return nil
}
