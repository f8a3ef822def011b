package controller

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/fleetsweep/fleetsweep/executor/backup"
	"github.com/fleetsweep/fleetsweep/fleet"
	v1 "github.com/fleetsweep/fleetsweep/fleet/api/v1"
	"github.com/fleetsweep/fleetsweep/fleet/report"
)

const noRecipient = "the controller has no public key for backups: whoever installs it can set the chart's backup.recipients"

// backupOptions never lets a run make a key, which would be lost with the Pod or lie on the volume with the archives.
func backupOptions(spec *v1.SweepSpec, opts *Options) (fleet.BackupOptions, error) {
	options := fleet.BackupOptions{Enabled: spec.Backup, Keys: backup.Keys{Recipients: opts.BackupRecipients}, Retention: opts.BackupRetention}
	if len(opts.BackupRecipients) > 0 {
		return options, nil
	}
	if spec.Backup != nil && *spec.Backup {
		return options, field.Forbidden(field.NewPath("spec", "backup"), noRecipient)
	}
	options.Enabled = new(false)
	return options, nil
}

// setBackupCondition says whether the Sweep's runs save what they delete. The job is nil if the spec is invalid.
func setBackupCondition(sweep *v1.Sweep, j *job) {
	if j == nil {
		meta.RemoveStatusCondition(&sweep.Status.Conditions, v1.ConditionBackup)
		return
	}
	condition := metav1.Condition{Type: v1.ConditionBackup, Status: metav1.ConditionFalse, ObservedGeneration: sweep.Generation}
	switch engine := (fleet.Engine{Policy: j.policy, Options: j.options}); {
	case engine.Saves(nil):
		condition.Status, condition.Reason, condition.Message = metav1.ConditionTrue, "Enabled", "What a run deletes or changes is saved beside its report"
	case len(j.options.Backup.Keys.Recipients) == 0:
		condition.Reason, condition.Message = "NoRecipient", "Nothing is saved, since "+noRecipient
	default:
		condition.Reason, condition.Message = "Disabled", "Nothing is saved, unless spec.backup is true"
	}
	meta.SetStatusCondition(&sweep.Status.Conditions, condition)
}

// pruneBackups removes the archives whose reports have left the history, unless the report of a retry still needs them.
func (f folder) pruneBackups() error {
	reports, err := f.list()
	if err != nil {
		return err
	}
	entries, err := os.ReadDir(string(f))
	if err != nil {
		return err
	}
	unneeded := sets.New[string]()
	for _, entry := range entries {
		name := entry.Name()
		isItsReport := func(report string) bool { return strings.HasPrefix(name, strings.TrimSuffix(report, "json")) }
		if strings.HasSuffix(name, backup.Suffix) && !slices.ContainsFunc(reports, isItsReport) {
			unneeded.Insert(name)
		}
	}
	for i := 0; i < len(reports) && len(unneeded) > 0; i++ {
		r, err := report.Load(f.path(reports[i]))
		if err != nil {
			return err
		}
		for _, run := range r.Runs {
			if run.Backup != nil {
				unneeded.Delete(filepath.Base(run.Backup.File))
			}
		}
	}
	for name := range unneeded {
		err = errors.Join(err, os.Remove(f.path(name)))
	}
	return err
}
