package backup

import (
	"fmt"
	"io"
	"strconv"

	"sigs.k8s.io/yaml"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
)

// WriteYAML writes what a restore would create, in its order and with the Secrets, as a stream for kubectl. What it
// would omit or revert is named in comments. References to deleted owners are left out, since their new UIDs are not
// known.
func (c *Contents) WriteYAML(w io.Writer, options Options) error {
	plan := c.Plan(c.Unseen(), options)
	for _, t := range plan.Tasks {
		why := t.Message
		if !t.deleted {
			why = "it was only changed, and restore reverts that"
		}
		if t.Outcome == result.ObjectOmitted {
			if _, err := fmt.Fprintf(w, "# Omitted: %s\n", strconv.QuoteToASCII(t.String()+": "+why)); err != nil {
				return err
			}
		}
	}
	for _, stage := range plan.Stages() {
		err := c.Each(stage.Create, func(t *Task, saved *kube.Object) error {
			manifest, err := t.Manifest(saved)
			if err != nil {
				return err
			}
			data, err := yaml.Marshal(manifest.Object)
			if err == nil {
				_, err = fmt.Fprintf(w, "---\n%s", data)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
