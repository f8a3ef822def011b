package builtin

import (
	"encoding/json/v2"
	"errors"
	"fmt"
	"strconv"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// helmRecordKey is the key under which a record's Secret or ConfigMap has the release.
const helmRecordKey = "release"

// helmRevision is one stored revision of a release. Its manifests hold the release's values, so nothing but the
// identities of their objects may reach a step or a message.
type helmRevision struct {
	Namespace string `json:"namespace"`
	Info      struct {
		Status string `json:"status"`
	} `json:"info"`
	Chart struct {
		Metadata struct {
			Name    string `json:"name"`
			Version string `json:"version"`
		} `json:"metadata"`
		Files []struct {
			Name string `json:"name"`
			Data []byte `json:"data"`
		} `json:"files"`
	} `json:"chart"`
	Manifest string     `json:"manifest"`
	Hooks    []helmHook `json:"hooks"`

	record *kube.Object
	digest string
}

type helmHook struct {
	Name           string   `json:"name"`
	Manifest       string   `json:"manifest"`
	Events         []string `json:"events"`
	Weight         int      `json:"weight"`
	DeletePolicies []string `json:"delete_policies"`
}

// revisionOf returns the number of a record.
func revisionOf(record *kube.Object) int {
	number, _ := strconv.Atoi(record.Labels["version"])
	return number
}

// decodeRevision reads a record that has its body.
func decodeRevision(record *kube.Object) (*helmRevision, error) {
	stored, err := kube.Decode[struct {
		Data map[string]string `json:"data"`
	}](record)
	if err != nil {
		return nil, err
	}
	packed := stored.Data[helmRecordKey]
	revision := &helmRevision{record: record, digest: step.Digest(packed)}
	document, err := step.Unpack(packed, record.Resource.Is(kube.Secrets))
	// A name that is repeated, or in another case, could show a plan one hook and have the executor create another.
	if err == nil && json.Unmarshal(document, revision) != nil {
		err = errors.New("it is not a release in JSON")
	}
	if err != nil {
		return nil, damagedRecord(record, err.Error())
	}
	return revision, nil
}

func damagedRecord(record *kube.Object, why string) error {
	return &policies.Refusal{Reason: "damaged-release", Message: fmt.Sprintf(
		"The Helm record %s cannot be read (%s): delete it, and remove what is left of the release with manifest-uninstall.", identityOf(record), why)}
}

// objectsIn returns the objects of one of the revision's manifests. The decoder's error is left out, as it may quote a value.
func (r *helmRevision) objectsIn(manifest string) (objects []manifestObject, _ error) {
	err := decodeManifest(manifest, func(o *manifestObject) error {
		if o.Items = nil; o.Kind != "" {
			objects = append(objects, *o)
		}
		return nil
	})
	if err != nil {
		return nil, damagedRecord(r.record, "a manifest in it is not valid YAML, or is too large")
	}
	return objects, nil
}

// isOf reports whether the revision's chart matches one of the patterns, by its name or as helm list shows it.
func (r *helmRevision) isOf(charts []string) bool {
	chart := r.Chart.Metadata
	return step.MatchAny(charts, chart.Name) || step.MatchAny(charts, chart.Name+"-"+chart.Version)
}
