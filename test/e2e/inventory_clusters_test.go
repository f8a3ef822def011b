package e2e

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/fleet"
)

func TestClustersListsMembersWithoutReadingTheirCredentials(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 0)
	nothing := f.run("clusters").exits(2).Stderr
	assert.Contains(t, nothing, "fleetsweep.io/member=true in namespace "+f.hub.Namespace)
	assert.Contains(t, f.run("clusters", "--allow-empty", "-o", "json").exits(0).Stdout, `"items": []`)
	f.hub.Register("web", f.hub.Unreachable(), "env=dev")
	f.hub.Register("shop", f.hub.Unreachable(), "env=prod", "fleetsweep.io/keep=true")

	assert.Regexp(t, `^NAME +AGE +NOTES +LABELS\nshop +\S+ +protected +env=prod,\S+\nweb +\S+ +- +env=dev,\S+\n$`, f.run("clusters").exits(0).Stdout)
	rows, err := csv.NewReader(strings.NewReader(f.run("clusters", "-l", "env=dev", "-o", "csv").exits(0).Stdout)).ReadAll()
	require.NoError(t, err)
	created := f.hub.Get("secrets", "web").GetCreationTimestamp().UTC().Format(time.RFC3339)
	assert.Equal(t, [][]string{{"name", "created", "notes", "labels"}, {"web", created, "", "env=dev,fleetsweep.io/member=true"}}, rows)
	assert.Contains(t, f.run("clusters", "--cluster", "wbe").exits(2).Stderr, `no member is named "wbe"`)
	assert.Empty(t, f.hub.Audit().Of("get", "secrets"))
}

func TestClustersCheckShowsReachVersionIDDuplicatesAndExpiry(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	f.hub.Register("twin", f.member.Link(nil).Access)
	f.hub.Register("down", f.member.Unreachable())
	f.hub.Register("home", f.hub.Access)
	f.hub.Register("powerless", f.member.NewUser())
	version, err := f.member.Client.Discovery().ServerVersion()
	require.NoError(t, err)

	asJSON := f.run("clusters", "--check", "-o", "json").exits(1).Stdout
	var list struct {
		Items []struct {
			Name  string
			Check fleet.Health
		}
	}
	require.NoError(t, json.Unmarshal([]byte(asJSON), &list))
	health := map[string]fleet.Health{}
	for _, item := range list.Items {
		health[item.Name] = item.Check
	}
	member := health["member-1"]
	assert.Equal(t, f.member.ID(), string(member.ID))
	assert.Equal(t, fleet.Health{Status: "ok", Server: f.member.URL, Version: version.GitVersion, ID: member.ID, SameAs: []string{"twin"}}, member)
	assert.True(t, health["home"].Hub)
	assert.Equal(t, result.CauseNoConnection, health["down"].Reason)
	assert.Empty(t, health["down"].SameAs)
	assert.Equal(t, result.CauseNoClusterID, health["powerless"].Reason)
	assert.WithinDuration(t, time.Now().Add(24*time.Hour), health["powerless"].Expires, time.Hour)

	asYAML, err := yaml.YAMLToJSON([]byte(f.run("clusters", "--check", "-o", "yaml").exits(1).Stdout))
	require.NoError(t, err)
	assert.JSONEq(t, asJSON, string(asYAML))
	table := f.run("clusters", "--check", "--cluster", "member-1,twin").exits(0).Stdout
	assert.Regexp(t, fmt.Sprintf(`twin +ok +\S+ +%s +- +same cluster as member-1\n`, member.ID), table)
	assert.Empty(t, f.writtenTo())
}
