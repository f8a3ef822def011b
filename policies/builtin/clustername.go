package builtin

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/fleetsweep/fleetsweep/policies"
)

func clusterNameParameter(what string) policies.Parameter {
	return policies.Parameter{Name: "clusterName", Description: what + "; the member's name by default", Type: policies.Name, Optional: true}
}

// clusterName returns the name that was set, or else the member's without its namespace or its file's extension.
func clusterName(set string, member policies.Member) string {
	name := path.Base(member.Name)
	// Only these: a context named after a host must not pass for the cluster that has its first label.
	extensions := []string{".yaml", ".yml", ".json", ".kubeconfig", ".config", ".conf"}
	for member.Record == nil && slices.Contains(extensions, strings.ToLower(path.Ext(name))) {
		name = strings.TrimSuffix(name, path.Ext(name))
	}
	return cmp.Or(set, name)
}
