package cli

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/fleet/report"
	"github.com/fleetsweep/fleetsweep/inventory"
)

// nameFlags name members.
type nameFlags struct {
	names []string
	file  string
}

func (f *nameFlags) declare(flags *pflag.FlagSet) {
	flags.Var(listValue(&f.names, verbatim), "cluster", "only the members with these names (repeatable)")
	flags.Var(pathValue(&f.file), "clusters-from", "only the members named in this file, one on each line; - is stdin")
}

// read returns nil if neither flag is set, and otherwise at least one name: those that both flags have.
func (f *nameFlags) read(cmd *cobra.Command) ([]string, error) {
	if f.file == "" {
		return f.names, nil
	}
	in := cmd.InOrStdin()
	if f.file != "-" {
		file, err := os.Open(f.file)
		if err != nil {
			return nil, fmt.Errorf("--clusters-from: %w", err)
		}
		defer file.Close()
		in = file
	}
	listed, err := unlessInterrupted(cmd.Context(), func() ([]string, error) { return inventory.ReadNames(in) })
	if err != nil {
		return nil, fmt.Errorf("--clusters-from %s: %w", f.file, err)
	}
	if len(f.names) == 0 {
		return listed, nil
	}
	both := sets.List(sets.New(f.names...).Intersection(sets.New(listed...)))
	if len(both) == 0 {
		return nil, fmt.Errorf("--cluster narrows --clusters-from, and %s has none of its names: use one of the two", f.file)
	}
	return both, nil
}

// addExcludeFlag is for every command that works on members, so that none ignores an exclusion in the settings.
func addExcludeFlag(cmd *cobra.Command, names *[]string) {
	addSettings(cmd, func(flags *pflag.FlagSet) {
		flags.Var(adding(listValue(names, verbatim), nil), "exclude", "leave out the members with these names (repeatable)")
	})
	groupMembers.add(cmd, "exclude")
}

// addNarrowingFlags declares the flags that narrow the members of a plan or a report.
func (s *sweep) addNarrowingFlags(cmd *cobra.Command, named *nameFlags) {
	named.declare(cmd.Flags())
	addExcludeFlag(cmd, &s.options.Exclude)
	groupMembers.add(cmd, "cluster", "clusters-from")
	completeFlag(cmd, "cluster", completeReportedMembers)
	completeFlag(cmd, "exclude", completeReportedMembers)
}

// countMembers counts the members of a report that are wanted, and that neither names nor exclusions leave out.
func (s *sweep) countMembers(r *report.Report, names []string, wanted func(result.Outcome) bool) (n int) {
	named, excluded := sets.New(names...), sets.New(s.options.Exclude...).Insert(r.Selection.Exclude...)
	for i := range r.Clusters {
		if c := &r.Clusters[i]; wanted(c.Outcome) && (len(named) == 0 || named.Has(c.Name)) && !excluded.Has(c.Name) {
			n++
		}
	}
	return n
}

// selectionFlags choose members.
type selectionFlags struct {
	named     nameFlags
	selectors []string
	selection inventory.Selection
}

func (f *selectionFlags) add(cmd *cobra.Command, source *inventoryFlags) {
	s := &f.selection
	cmd.Flags().BoolVar(&s.All, "all", false, "every member, unless other flags narrow it")
	addSettings(cmd, func(flags *pflag.FlagSet) {
		f.named.declare(flags)
		// To let the last one win, as kubectl does, would widen the selection.
		flags.VarP(repeatedValue(&f.selectors, "selector"), "selector", "l", "only the members with these labels (repeatable)")
		flags.Var(optionalDurationValue(&s.OlderThan), "older-than", "only the members older than this, such as 14d")
		flags.Var(parsedValue(&s.Shard, "I/N", inventory.ParseShard), "shard", "only part I of N of the fleet; I counts from 0")
	})
	addExcludeFlag(cmd, &s.Exclude)
	groupMembers.add(cmd, "all", "cluster", "clusters-from", "selector", "older-than", "shard")
	completeFlag(cmd, "cluster", source.completeMembers)
	completeFlag(cmd, "exclude", source.completeMembers)
}

// read does not validate the selection.
func (f *selectionFlags) read(cmd *cobra.Command) (selection inventory.Selection, err error) {
	selection = f.selection
	selection.Selector = strings.Join(f.selectors, ",")
	selection.Names, err = f.named.read(cmd)
	return selection, err
}
