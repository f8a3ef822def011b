package builtin

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/fleetsweep/fleetsweep/inventory/kube/names"
	"github.com/fleetsweep/fleetsweep/policies"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

func manifestUninstall() policies.Definition {
	return policies.Definition{
		Name:    "manifest-uninstall",
		Summary: "Delete the objects of a manifest, in dependency order",
		Parameters: append([]policies.Parameter{
			{Name: "manifest", Description: "a YAML or JSON file, or a folder of them", Type: policies.Path},
			{Name: "namespace", Description: "the namespace of objects that name none", Type: policies.Name, Default: "default"},
			{Name: "owner", Description: "what applies the manifest, to delete first: RESOURCE/[NAMESPACE/]NAME, or its file", Optional: true},
		}, removalParameters...),
		Read:  readManifestSource,
		Build: buildManifest,
	}
}

// manifest is what is saved of the files.
type manifest struct {
	Objects []identity `json:"objects"`
	// Owner has for a kind whichever name of its resource the user gave.
	Owner *identity `json:"owner,omitempty"`

	namespace string
	removal   removal
}

func readManifestSource(values policies.Values) (string, error) {
	var (
		m   manifest
		err error
	)
	if m.Objects, err = readManifest(values["manifest"]); err != nil {
		return "", err
	}
	if owner := values["owner"]; owner != "" {
		if m.Owner, err = readManifestOwner(owner); err != nil {
			return "", fmt.Errorf("parameter owner: %w", err)
		}
	}
	source, err := json.Marshal(m)
	return string(source), err
}

func readManifestOwner(text string) (*identity, error) {
	if isManifestFile(text) {
		objects, err := readManifest(text)
		if err != nil {
			return nil, err
		}
		if len(objects) > 1 {
			return nil, fmt.Errorf("%s holds %d objects: give a file with the owner alone", text, len(objects))
		}
		return &objects[0], nil
	}
	parts := strings.Split(text, "/")
	if len(parts) < 2 || len(parts) > 3 || names.Check(parts[0]) != nil {
		return nil, fmt.Errorf("%q is not RESOURCE/[NAMESPACE/]NAME, such as samples.operator.kyma-project.io/default/sample", text)
	}
	resource := names.Parse(parts[0])
	owner := &identity{Group: resource.Group, Kind: resource.Word, Name: parts[len(parts)-1]}
	if len(parts) == 3 {
		owner.Namespace = parts[1]
	}
	return owner, owner.check()
}

func buildManifest(values policies.Values, source string) (policies.Rules, error) {
	m := &manifest{namespace: values["namespace"], removal: newRemoval(values)}
	m.removal.Hints = append(m.removal.Hints, step.Hint{
		Cause: step.ForRecreated, Advice: "stop that first, or run again with --set owner=RESOURCE/NAMESPACE/NAME, if that object applies the manifest",
	})
	if err := json.Unmarshal([]byte(source), m); err != nil || len(m.Objects) == 0 {
		return policies.Rules{}, errors.New("the saved manifest is damaged: make a new plan")
	}
	outline := m.outline()
	return policies.Rules{
		Steps:           outline,
		ExactNamespaces: true,
		Resolve:         m.resolve,
		Reads:           m.reads(outline),
		Remarks: []string{
			"The steps show a guess. Each member says which resource a kind is, and its objects' finalizers and references give the order.",
			"It also deletes the webhook configurations and APIServices that the installation has registered for itself.",
		},
	}, nil
}
