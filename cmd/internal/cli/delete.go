package cli

import (
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fleetsweep/fleetsweep/cmd/internal/render"
	"github.com/fleetsweep/fleetsweep/fleet/report"
	"github.com/fleetsweep/fleetsweep/inventory"
	"github.com/fleetsweep/fleetsweep/policies"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// deletePolicyName is what reports call the policy that delete makes.
const deletePolicyName = "delete"

// deleteCommand is run, with a policy that is made from kubectl's words.
type deleteCommand struct {
	sweep
	scope               scopeFlags
	pin                 report.Pin
	dryRun, printPolicy bool
}

func newDeleteCommand(logs *logging) *cobra.Command {
	d := &deleteCommand{logs: logs, pin: report.PinObjects}
	cmd := &cobra.Command{
		Use:   "delete [flags] -- (RESOURCE[,RESOURCE] [NAME...] | RESOURCE/NAME... | -f FILE)",
		Short: "Delete objects, with the arguments of kubectl delete",
		Long: `Delete objects without a policy file. Like run, it makes a plan, shows it, asks for
confirmation, and removes what the plan lists.

Before --, the flags choose members, as for run. After --, the words choose objects, as for
kubectl delete. A namespaced resource needs -n or -A: no namespace is assumed.

After --:
` + strings.TrimRight(new(objectWords).flags().FlagUsages(), "\n"),
		Example: `  # Leaked ConfigMaps in one namespace of every dev member
  fleetsweep delete -l env=dev -- configmaps -n team-a -l leak=true

  # Two objects by name, on one member
  fleetsweep delete --cluster trial-7 -- deploy/web svc/web -n shop

  # Save a plan for old jobs in every namespace, and change nothing
  fleetsweep delete --all --dry-run --report plan.json -- jobs -A --older-than 30d

  # Delete objects whose controller is gone, and remove its finalizer
  fleetsweep delete --all --force --wait 30s -- widgets.example.com -A --all --finalizer example.com/cleanup

  # Start a policy file
  fleetsweep delete --print-policy -- -f app.yaml -n shop > app-policy.yaml`,
		ValidArgsFunction: completeObjectWords,
		RunE:              func(*cobra.Command, []string) error { return d.start() },
	}
	d.scope.source.add(cmd)
	d.scope.members.add(cmd, &d.scope.source)
	d.add(cmd)
	d.addWriteFlags(cmd)
	addPinFlag(cmd, &d.pin)
	cmd.Flags().BoolVar(&d.dryRun, "dry-run", false, "save and show the plan, and change nothing")
	cmd.Flags().BoolVar(&d.printPolicy, "print-policy", false, "print the command as a policy file, and contact no cluster")
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		if _, unknown := errors.AsType[*pflag.NotExistError](err); unknown {
			if misplaced := newDeleteLine(cmd, typedArgs(cmd)).checkSides(); misplaced != nil {
				return misplaced
			}
		}
		return usageError(cmd, err)
	})
	return cmd
}

func (d *deleteCommand) start() error {
	line := newDeleteLine(d.cmd, typedArgs(d.cmd))
	words, err := line.parse()
	if err != nil {
		return err
	}
	if words.readsStdin() && d.scope.members.named.file == "-" {
		return errStdinTwice
	}
	steps, err := unlessInterrupted(d.cmd.Context(), func() ([]step.Step, error) { return words.steps(d.cmd.InOrStdin()) })
	if err != nil {
		return err
	}
	if d.printPolicy {
		return writePolicyFile(d.cmd.OutOrStdout(), deletePolicyName, steps)
	}
	for i := range steps {
		steps[i].Hints = deleteHints
	}
	if !words.ignoreNotFound {
		d.review = words.checkFound
	}
	if d.policy, err = policies.FromSteps(deletePolicyName, steps); err != nil {
		return err
	}
	selection, err := d.openFleet(&d.scope)
	if err != nil {
		return err
	}
	defer d.inventory.Close()
	if d.options.Force && len(words.finalizers) == 0 {
		zerolog.Ctx(d.cmd.Context()).Warn().Msg("--force will remove no finalizer: name them with --finalizer, after --.")
	}
	if slices.ContainsFunc(steps, selectsPods) {
		// Creation times have whole seconds. From the next one on, they tell the Pods of now from their replacements.
		time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second)))
	}
	if d.dryRun {
		return d.carryOut(planJob(selection, d.pin))
	}
	if d.yes && d.review != nil && words.mayMisspellOneOfSeveral() {
		if err := d.checkSpelling(selection); err != nil {
			return err
		}
	}
	return d.run(selection, d.pin)
}

// checkSpelling makes a plan, only to learn which resources the members serve.
func (d *deleteCommand) checkSpelling(selection inventory.Selection) error {
	plan, _, err := d.planAside(planJob(selection, d.pin))
	if err != nil {
		return err
	}
	if err := checkServed(plan); err != nil {
		return &exitError{code: exitUnfinished, err: err}
	}
	return nil
}

func writePolicyFile(w io.Writer, name string, steps []step.Step) error {
	document := policies.Document{APIVersion: policies.APIVersion, Kind: policies.Kind, Metadata: policies.Metadata{Name: name}}
	for _, s := range steps {
		document.Spec.Steps = append(document.Spec.Steps, policies.Entry{Step: s})
	}
	var text strings.Builder
	if err := render.Data(&text, document, render.FormatYAML); err != nil {
		return err
	}
	// In a policy file, ${ starts a parameter.
	_, err := io.WriteString(w, strings.ReplaceAll(text.String(), "${", "$${"))
	return err
}
