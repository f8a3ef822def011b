package render

import (
	"slices"

	"github.com/fleetsweep/fleetsweep/executor/result"
)

const lostLabel = "lost"

// irreversibleSection says what no restore brings back.
func (v *view) irreversibleSection() section {
	s := v.sentenceSection(lostLabel, func(m *member) []string { return m.Irreversible })
	if r := v.whole; v.isPlan() && r.Policy.NoBackup && r.Summary[result.Planned] > 0 && !r.AskedForBackup() {
		s.add(entry{label: lostLabel, text: "This policy saves no backup, so nothing can be restored.", brief: "no backup"})
	}
	return s
}

// undoCommands offer to bring back what the report's runs have saved.
func (v *view) undoCommands() []suggestion {
	if v.isPlan() || !v.whole.HasBackup() {
		return nil
	}
	var flags []string
	for _, run := range v.whole.Runs {
		if saved := run.Backup; saved != nil && saved.Key != "" && saved.Key != v.DefaultBackupKey {
			flags = []string{"--backup-key", shellQuote(saved.Key)}
		}
	}
	return []suggestion{v.suggest("To undo", "restore", flags...)}
}

// possibleOutcomes returns the outcomes that the report's objects can have. Only a restore has its own.
func (v *view) possibleOutcomes() []result.ObjectOutcome {
	return slices.DeleteFunc(slices.Clone(objectOutcomes), func(o result.ObjectOutcome) bool {
		return !v.whole.IsRestore() && (o == result.ObjectOmitted || o == result.ObjectRestored || o == result.ObjectExists)
	})
}
