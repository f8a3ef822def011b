package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/fleetsweep/fleetsweep/fleet/report"
	"github.com/fleetsweep/fleetsweep/inventory"
	"github.com/fleetsweep/fleetsweep/policies"
	"github.com/fleetsweep/fleetsweep/policies/builtin"
)

// scopeFlags say what plan and run are to remove, and from which members.
type scopeFlags struct {
	source  inventoryFlags
	members selectionFlags
	set     []string
}

func (f *scopeFlags) add(cmd *cobra.Command) {
	f.source.add(cmd)
	f.members.add(cmd, &f.source)
	addSetFlag(cmd, &f.set)
	showParametersInHelp(cmd)
}

// scopeHelp is for the commands that have scopeFlags.
const scopeHelp = `POLICY is the name of a built-in policy, a YAML file, or - for stdin. Add --help after POLICY
to see its parameters. Choose members with -l, --cluster, --clusters-from or --all. If you give
several of these, a member must match all of them.`

var errStdinTwice = errors.New("stdin can be read only once, and --clusters-from - reads it too: put one of the two in a file")

// open reads the policy and opens the inventory, which the caller closes. It sends no request.
func (s *sweep) open(policy string, scope *scopeFlags) (_ inventory.Selection, err error) {
	if s.policy, err = scope.readPolicy(s.cmd, policy); err != nil {
		return inventory.Selection{}, err
	}
	return s.openFleet(scope)
}

// readPolicy opens a built-in policy, a file or, for -, stdin.
func (f *scopeFlags) readPolicy(cmd *cobra.Command, argument string) (policies.Policy, error) {
	parameters, err := policies.ParseSet(f.set)
	switch {
	case err != nil:
		return nil, err
	case argument == "-" && f.members.named.file == "-":
		return nil, errStdinTwice
	case argument == "-":
		return unlessInterrupted(cmd.Context(), func() (policies.Policy, error) {
			return builtin.Catalog().OpenStdin(cmd.InOrStdin(), parameters)
		})
	}
	policy, err := builtin.Catalog().Open(argument, parameters)
	if err != nil {
		return nil, notAPolicy(argument, err)
	}
	return policy, nil
}

// openFleet is open for a sweep that has its policy.
func (s *sweep) openFleet(scope *scopeFlags) (selection inventory.Selection, err error) {
	if selection, err = scope.members.read(s.cmd); err != nil {
		return selection, err
	}
	if err = selection.Validate(); err != nil {
		return selection, err
	}
	if s.options.Backup, err = s.backup.read(s.cmd); err != nil {
		return selection, err
	}
	s.options.Connection = scope.source.connection
	s.inventory, err = scope.source.open(s.cmd)
	return selection, err
}

// reopen is open with the policy and the inventory of an earlier report.
func (s *sweep) reopen(earlier *report.Report, access *accessFlags) (err error) {
	if err := earlier.RefuseRestore(); err != nil {
		return err
	}
	if s.options.Backup, err = s.backup.read(s.cmd); err != nil {
		return err
	}
	if s.policy, err = builtin.Catalog().Reopen(earlier.Policy); err != nil {
		return err
	}
	s.options.Connection = access.connection
	s.inventory, err = access.reopen(s.cmd, earlier.Inventory)
	return err
}

// loadEnded loads a report whose run has ended, or was killed.
func loadEnded(path string) (*report.Report, error) {
	if report.InProgress(path) {
		return nil, inProgressError(path)
	}
	loaded, err := report.Load(path)
	if err != nil {
		return nil, notAReport(path, err)
	}
	return loaded, nil
}

func inProgressError(path string) error {
	return fmt.Errorf("the run that writes %s is still in progress: wait for it to end, or stop it", path)
}
