package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/fleet"
)

// paceFlags bound how many members are worked on at once.
type paceFlags struct{ concurrency, maxOpen int }

func (f *paceFlags) add(cmd *cobra.Command) {
	f.concurrency, f.maxOpen = fleet.DefaultConcurrency, fleet.DefaultMaxOpen
	addSettings(cmd, func(flags *pflag.FlagSet) {
		flags.Var(countValue(&f.concurrency), "concurrency", "how many members to work on at once; a member that only waits does not count")
		flags.Var(countValue(&f.maxOpen), "max-open", "how many members may be started and unfinished at once, including those that wait")
	})
	groupPace.add(cmd, "concurrency", "max-open")
}

// add declares the flags that plan, run, apply and retry all have.
func (s *sweep) add(cmd *cobra.Command) {
	s.addCommon(cmd)
	o := &s.options
	addSettings(cmd, func(flags *pflag.FlagSet) {
		flags.Var(optionalDurationValue(&o.Wait), "wait", "how long each step waits for its objects to be gone (default: as the policy says)")
		flags.BoolVar(&o.IncludeHub, "include-hub", false, "do not skip a member that is the hub itself")
		flags.BoolVar(&o.AllowEmpty, "allow-empty", false, "exit 0 when no member is selected or eligible")
	})
	groupMembers.add(cmd, "include-hub")
	groupAutomation.add(cmd, "allow-empty")
}

// addCommon declares those of them that restore has too.
func (s *sweep) addCommon(cmd *cobra.Command) {
	s.cmd = cmd
	s.pace.add(cmd)
	s.output.add(cmd)
	o := &s.options
	addSettings(cmd, func(flags *pflag.FlagSet) {
		flags.Var(reportPathValue(&o.ReportPath), "report",
			"where to write the report; never overwritten (default: a new file in the user's state folder)")
		flags.Var(textValue(&o.Reason), "reason", "why you do this; it is saved in the report")
		flags.Var(durationValue(&o.Timeout), "timeout", "stop the whole run after this long (default: no limit)")
		// A brake of 0 would read as "none at all" to some and "no limit" to others, so it is refused.
		flags.Var(countValue(&o.MaxClusters), "max-clusters", "refuse to start with more members than this (default: no limit)")
		flags.Var(countValue(&o.MaxObjects), "max-objects", "block a member with more objects than this (default: no limit)")
		flags.Var(listValue(&s.failOn, result.ParseOutcome), "fail-on", "exit 1 on these outcomes too, such as forced,kept")
	})
	groupBrakes.add(cmd, "max-clusters", "max-objects", "timeout")
	groupAutomation.add(cmd, "fail-on")
	completeFlag(cmd, "fail-on", listOf(wordsOf(result.Outcomes())))
}

// addWriteFlags declares the flags of the commands that write to clusters.
func (s *sweep) addWriteFlags(cmd *cobra.Command) {
	s.addConsentAndBrakes(cmd)
	s.backup.add(cmd)
	cmd.Flags().BoolVar(&s.options.Force, "force", false,
		"after the wait, remove the finalizers that the policy names; this can leave resources behind outside the cluster")
}

// addConsentAndBrakes declares those of them that restore has too.
func (s *sweep) addConsentAndBrakes(cmd *cobra.Command) {
	o := &s.options
	cmd.Flags().BoolVarP(&s.yes, "yes", "y", false, "do not ask; required without a terminal")
	addSettings(cmd, func(flags *pflag.FlagSet) {
		flags.Var(&value{kind: "list", set: func(text string) (err error) {
			o.Waves, err = fleet.ParseWaves(text)
			return err
		}}, "waves", "work in waves, such as 1,10%,100%; stop if a wave changed members and none of them finished")
		flags.Var(parsedValue(&o.MaxFailures, "N|N%", fleet.ParseShare), "max-failures",
			"stop after this many changed members have failed; no more than this many run at once (default: no limit)")
	})
	groupBrakes.add(cmd, "waves", "max-failures")
}

func addSetFlag(cmd *cobra.Command, pairs *[]string) {
	addSettings(cmd, func(flags *pflag.FlagSet) {
		// A parameter may be an exception, which giving another parameter must not drop.
		overridden := func(pair string) bool {
			key, _, _ := strings.Cut(strings.TrimSpace(pair), "=")
			return slices.ContainsFunc(*pairs, func(given string) bool { return strings.HasPrefix(given, key+"=") })
		}
		flags.Var(adding(repeatedValue(pairs, "key=value"), overridden), "set", "a parameter of the policy (repeatable)")
	})
	completeFlag(cmd, "set", completeParameters)
}
