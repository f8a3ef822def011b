package builtin

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

func manifestUninstall() policies.Definition {
	return policies.Definition{
		Name:    "manifest-uninstall",
		Summary: "Delete the objects of a manifest, in dependency order",
		Parameters: []policies.Parameter{
			{Name: "manifest", Description: "a YAML or JSON file, or a folder of them", Type: policies.Path},
			{Name: "namespace", Description: "the namespace of objects that name none", Type: policies.Name, Default: "default"},
			{Name: "owner", Description: "what applies the manifest, to delete first: RESOURCE.GROUP/[NAMESPACE/]NAME, or its file", Optional: true},
			{
				Name: "instances", Description: "whether other instances of the manifest's CRDs block, or are deleted",
				OneOf: []string{"block", "delete"}, Default: "block",
			},
			{
				Name: "gitops", Description: "whether objects that Flux or Argo CD manage block, or are deleted all the same",
				OneOf: []string{"block", "ignore"}, Default: "block",
			},
			{
				Name: "finalizers", Type: policies.List, Optional: true,
				Description: "what --force may remove; by default, those in the domains of the manifest's CRDs and of the owner",
			},
		},
		Read:  readManifestSource,
		Build: buildManifest,
	}
}

// manifest is what is saved of the files.
type manifest struct {
	Objects []identity `json:"objects"`
	// Owner has a resource's plural for a kind, if that is how the user named it.
	Owner *identity `json:"owner,omitempty"`

	namespace                     string
	deleteInstances, ignoreGitOps bool
	force                         *step.Force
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
	resource := step.ParseResource(parts[0])
	if len(parts) < 2 || len(parts) > 3 || resource.Group == "" && !step.IsBuiltIn(resource) {
		return nil, fmt.Errorf("%q is not RESOURCE.GROUP/[NAMESPACE/]NAME, such as samples.operator.kyma-project.io/default/sample", text)
	}
	owner := &identity{Group: resource.Group, Kind: resource.Resource, Name: parts[len(parts)-1]}
	if len(parts) == 3 {
		owner.Namespace = parts[1]
	}
	return owner, owner.check()
}

func buildManifest(values policies.Values, source string) (policies.Rules, error) {
	m := &manifest{namespace: values["namespace"], deleteInstances: values["instances"] == "delete", ignoreGitOps: values["gitops"] == "ignore"}
	if err := json.Unmarshal([]byte(source), m); err != nil || len(m.Objects) == 0 {
		return policies.Rules{}, errors.New("the saved manifest is damaged: make a new plan")
	}
	m.force = m.forceRules(values.List("finalizers"))
	return policies.Rules{
		Steps:   m.guess().steps(),
		Resolve: m.resolve,
		Reads:   []policies.Read{{Resource: crds}, {Resource: fluxKustomizations}, {Resource: fluxHelmReleases}, {Resource: argoApplications}},
		Remarks: []string{"Each member says which resource a kind is, and whether it has a namespace: the steps show a guess."},
	}, nil
}

// forceRules cover the manifest's own webhooks, and the finalizers that its operator and its owner's would use.
func (m *manifest) forceRules(finalizers []string) *step.Force {
	var (
		groups   []string
		webhooks []string
	)
	if m.Owner != nil {
		groups = append(groups, m.Owner.Group)
	}
	for _, id := range m.Objects {
		switch {
		case id.Group == kube.CRDs.Group:
			groups = append(groups, schema.ParseGroupResource(id.Name).Group)
		case id.Group == admissionGroup && strings.HasSuffix(id.Kind, "WebhookConfiguration"):
			webhooks = append(webhooks, id.Name)
		}
	}
	if finalizers == nil {
		for _, group := range groups {
			finalizers = append(finalizers, finalizersOfGroup(group)...)
		}
		slices.Sort(finalizers)
	}
	if len(finalizers)+len(webhooks) == 0 {
		return nil
	}
	return &step.Force{Finalizers: slices.Compact(finalizers), Webhooks: webhooks}
}

// finalizersOfGroup goes one label up from a subdomain: operator.kyma-project.io has sample.kyma-project.io/finalizer.
func finalizersOfGroup(group string) []string {
	switch strings.Count(group, ".") {
	case 0:
		return nil
	case 1:
	default:
		_, group, _ = strings.Cut(group, ".")
	}
	return []string{group + "/*", "*." + group, "*." + group + "/*"}
}
