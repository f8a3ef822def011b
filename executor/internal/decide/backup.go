package decide

import (
	"github.com/fleetsweep/fleetsweep/executor/backup"
	"github.com/fleetsweep/fleetsweep/executor/internal/snapshot"
)

// Targets returns what the steps were to delete or change when they were first looked at.
func (s *Survey) Targets() (targets []snapshot.Object) {
	for _, need := range s.access {
		targets = append(targets, need.Objects...)
	}
	return targets
}

// appendIrreversible adds what no restore brings back once the objects are deleted.
func (tr tracker) appendIrreversible(sentences []string, objects []snapshot.Object) []string {
	for _, o := range objects {
		if backup.IrreversibleNeedsBody(o.Resource) {
			var err error
			o, err = tr.view.Whole(o)
			tr.found.fail(err)
		}
		if sentence := backup.Irreversible(o.Object); sentence != "" && (len(sentences) == 0 || sentence != sentences[len(sentences)-1]) {
			sentences = append(sentences, sentence)
		}
	}
	return sentences
}
