package cli

import (
	"errors"
	"path/filepath"
	"strconv"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fleetsweep/fleetsweep/cmd/internal/render"
	"github.com/fleetsweep/fleetsweep/executor/backup"
	"github.com/fleetsweep/fleetsweep/fleet"
	"github.com/fleetsweep/fleetsweep/fleet/report"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// backupFlags say whether a run saves what it deletes, and for whom.
type backupFlags struct {
	options fleet.BackupOptions
	off     bool
}

func (f *backupFlags) add(cmd *cobra.Command) {
	f.addKey(cmd)
	f.addArchive(cmd)
	cmd.Flags().BoolVar(&f.off, "no-backup", false, "save nothing, so that nothing can be restored")
	addSettings(cmd, func(flags *pflag.FlagSet) {
		flags.VarPF(&value{kind: "bool", set: func(text string) error {
			enabled, err := strconv.ParseBool(text)
			f.options.Enabled = &enabled
			return err
		}}, "backup", "", "save what is deleted or changed, even if the policy turns backups off").NoOptDefVal = "true"
	})
	groupBackup.add(cmd, "backup", "no-backup")
}

func (f *backupFlags) addKey(cmd *cobra.Command) {
	addSettings(cmd, func(flags *pflag.FlagSet) {
		flags.Var(pathValue(&f.options.Keys.File), "backup-key",
			"age private key of the backups (default: fleetsweep/backup.key in the user's config folder)")
	})
	groupBackup.add(cmd, "backup-key")
}

// addArchive declares the flags that the controller has too.
func (f *backupFlags) addArchive(cmd *cobra.Command) {
	addSettings(cmd, func(flags *pflag.FlagSet) {
		flags.Var(&value{kind: "key", repeatable: true, set: func(text string) error {
			recipient, err := expandHome(text)
			f.options.Keys.Recipients = append(f.options.Keys.Recipients, recipient)
			return err
		}}, "backup-recipient", "encrypt backups for this age public key, or for those in this file (repeatable)")
		flags.Var(&value{kind: "duration", text: step.NewDuration(backup.DefaultRetention).String(), set: func(text string) (err error) {
			if f.options.Retention, err = step.ParseDuration(text); err == nil && f.options.Retention == 0 {
				return errors.New("use a time above 0, or --no-backup")
			}
			return err
		}}, "backup-retention", "how long the backup is kept")
	})
	groupBackup.add(cmd, "backup-recipient", "backup-retention")
}

// read checks the flags. It comes before any request.
func (f *backupFlags) read(cmd *cobra.Command) (fleet.BackupOptions, error) {
	options := f.options
	if f.off && cmd.Flags().Changed("backup") && *options.Enabled {
		return options, errors.New("--backup and --no-backup contradict each other: pass one of them")
	} else if f.off {
		options.Enabled = new(false)
	}
	if folder, err := stateFolder(); err == nil {
		options.Index = filepath.Join(folder, "fleetsweep", "backups")
	}
	return options, options.Keys.Check()
}

// announceBackup says on stderr where a run's archive and its key are.
func (s *sweep) announceBackup(done *report.Report) {
	saved := done.LastRun().Backup
	if saved == nil || saved.File == "" {
		return
	}
	until := saved.Expires.Format(time.DateOnly)
	if s.logs.isJSON() {
		zerolog.Ctx(s.cmd.Context()).Log().Str("backup", saved.File).Str("key", saved.Key).Str("expires", until).Msg("backup written")
		return
	}
	details := "kept until " + until
	if saved.Key != "" {
		details += "; its key is " + saved.Key
	}
	s.cmd.PrintErrln("Backup:", render.Text(saved.File+" ("+details+")"))
}
