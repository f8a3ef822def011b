package inventory_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/fleetsweep/fleetsweep/internal/duration"
	"github.com/fleetsweep/fleetsweep/inventory"
)

var (
	now   = time.Date(2030, 1, 31, 0, 0, 0, 0, time.UTC)
	week  = &duration.Duration{Duration: 7 * 24 * time.Hour}
	fleet = []inventory.Member{
		{Name: "new-dev", Labels: map[string]string{"env": "dev"}, Created: now.Add(-time.Hour)},
		{Name: "old-dev", Labels: map[string]string{"env": "dev"}, Created: now.AddDate(0, -1, 0)},
		{Name: "old-prod", Labels: map[string]string{"env": "prod"}, Created: now.AddDate(0, -1, 0)},
	}
)

func names(members []inventory.Member) (names []string) {
	for _, m := range members {
		names = append(names, m.Name)
	}
	return names
}

func TestPartsOfASelectionIntersect(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		selection inventory.Selection
		want      []string
	}{
		{inventory.Selection{All: true}, []string{"new-dev", "old-dev", "old-prod"}},
		{inventory.Selection{All: true, Selector: "env=dev"}, []string{"new-dev", "old-dev"}},
		{inventory.Selection{All: true, Names: []string{"old-dev", "old-dev"}}, []string{"old-dev"}},
		{inventory.Selection{Selector: "env=dev", Names: []string{"old-prod"}}, nil},
		{inventory.Selection{Selector: "env=dev", OlderThan: week}, []string{"old-dev"}},
		{inventory.Selection{All: true, OlderThan: week, Exclude: []string{"old-dev"}}, []string{"old-prod"}},
	} {
		selected, err := test.selection.Select(fleet, now)
		require.NoError(t, err)
		assert.Equal(t, test.want, names(selected), "%+v", test.selection)
		var fitting []string
		for _, m := range fleet {
			if test.selection.Fits(m, now) == nil {
				fitting = append(fitting, m.Name)
			}
		}
		assert.Equal(t, test.want, fitting, "%+v", test.selection)
	}
}

func TestMistakenSelectionIsRefused(t *testing.T) {
	t.Parallel()
	for says, selection := range map[string]inventory.Selection{
		"must be more than zero":            {All: true, OlderThan: &duration.Duration{Duration: 0}},
		"no members are chosen":             {OlderThan: week, Exclude: []string{"old-dev"}},
		"-l is blank":                       {Selector: " "},
		"not a label selector":              {Selector: "env in dev"},
		`no member is named ""`:             {Names: []string{""}},
		`"e", and 2 more`:                   {Names: strings.Fields("a b c d e f g old-dev")},
		`--exclude: no member is named "x"`: {All: true, Exclude: []string{"x"}},
		"there is no shard 0/0":             {All: true, Shard: &inventory.Shard{}},
	} {
		_, err := selection.Select(fleet, now)
		assert.ErrorContains(t, err, says)
	}
	_, err := inventory.Selection{All: true, OlderThan: week}.Select([]inventory.Member{{Name: "ageless"}}, now)
	assert.ErrorContains(t, err, "--older-than needs")
}

func TestShardsSplitAFleetEvenlyAndStayPutWhenItChanges(t *testing.T) {
	t.Parallel()
	var all []inventory.Member
	for i := range 2000 {
		all = append(all, inventory.Member{Name: fmt.Sprint("trial-", i)})
	}
	var together []string
	for index := range 4 {
		shard, err := inventory.ParseShard(fmt.Sprint(index, "/4"))
		require.NoError(t, err)
		selection := inventory.Selection{All: true, Shard: shard}
		part, err := selection.Select(all, now)
		require.NoError(t, err)
		assert.InDelta(t, 500, len(part), 75)
		together = append(together, names(part)...)

		ofFewer, err := selection.Select(all[701:], now)
		require.NoError(t, err)
		assert.Equal(t, names(part[len(part)-len(ofFewer):]), names(ofFewer))
	}
	assert.ElementsMatch(t, names(all), together)

	for _, text := range []string{"", "1", "4/4", "-1/4", "0/0", "/4", "a/b", "0/4/8"} {
		_, err := inventory.ParseShard(text)
		assert.Error(t, err, text)
	}
}

func TestListOfNamesAsPeopleSaveIt(t *testing.T) {
	t.Parallel()
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("a\r\nb#1\r\n")
	require.NoError(t, err)
	for _, text := range []string{"a\nb#1\n", "\ufeffa\r\nb#1", "a\rb#1\r", wide, "# ticket 7\n\n b#1\t# and this\na\u00a0\n\na\n"} {
		read, err := inventory.ReadNames(strings.NewReader(text))
		require.NoError(t, err, "%q", text)
		assert.Equal(t, []string{"a", "b#1"}, read, "%q", text)
	}
	for text, says := range map[string]string{"": "names no cluster", "\ufeff# none\n \n": "names no cluster", strings.Repeat("a\n", 5<<20): "8 MiB"} {
		_, err := inventory.ReadNames(strings.NewReader(text))
		assert.ErrorContains(t, err, says)
	}
}
